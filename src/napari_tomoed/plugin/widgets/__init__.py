"""The five widgets, and what they are built from."""
