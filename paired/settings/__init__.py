"""The settings of a run: their types, names, gin files and validation."""
