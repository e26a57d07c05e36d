"""Renders levels and episodes as images, animations and terminal output."""
