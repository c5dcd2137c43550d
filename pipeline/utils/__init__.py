"""Files, logging, errors, input limits and processes."""
