"""Inferring where a competition's images and labels are, and what its submission looks like, from its files."""
