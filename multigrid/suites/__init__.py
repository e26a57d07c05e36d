"""Held-out levels. Importing this package does not load TensorFlow."""
