"""Training logs: counters, scalars, TensorBoard events and console output."""
