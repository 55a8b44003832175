"""Formats that hold a stack of slices and its spacing."""
