"""The run directory: stored settings, checkpoints, exports and migrations."""
