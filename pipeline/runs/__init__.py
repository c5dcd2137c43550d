"""Run directories: their format, identity and lookup."""
