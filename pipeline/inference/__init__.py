"""From a trained model and pixels to probabilities."""
