"""One training loop for every recipe and device."""
