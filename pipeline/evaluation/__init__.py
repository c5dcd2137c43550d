"""Metrics, significance tests and ensembling, computed from probabilities without torch."""
