"""The searches for the best views."""
