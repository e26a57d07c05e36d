"""Evaluates policies on held-out levels."""
