"""Files in and out. Each format is a module."""
