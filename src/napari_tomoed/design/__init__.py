"""Which angles to scan."""
