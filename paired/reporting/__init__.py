"""Builds a self-contained HTML report about runs."""
