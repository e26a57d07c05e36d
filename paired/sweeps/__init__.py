"""Sweeps: one training run for each combination of preset, varied values and seed, on Ray."""
