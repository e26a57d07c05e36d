"""Compilation, sharding, random keys, files and process state. It imports no other subpackage."""
