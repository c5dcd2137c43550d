"""Writing, validating, scoring and uploading submission files."""
