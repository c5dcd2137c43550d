"""Finding and reading a competition's training labels."""
