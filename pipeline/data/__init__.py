"""From the competition's files to labels, splits and cached pixels."""
