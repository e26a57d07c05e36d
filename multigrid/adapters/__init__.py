"""Gymnasium and TF-Agents environments over `MazeGame`."""
