"""The built-in domains other than `multigrid`."""
