"""Encoders, recurrent cores, heads, action distributions and normalizers."""
