"""The choice of α."""
