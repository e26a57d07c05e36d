"""Benchmarks of speed, memory and recovery from failures. See docs/speed.md."""
