"""The adversary's action spaces for constructing a maze."""
