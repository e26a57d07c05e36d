"""CPU fast paths. Each is tested against a reference implementation."""
