"""The training entry point and loop, and the factories that assemble a run."""
