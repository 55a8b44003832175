"""Compares a scan with the part that it should show."""
