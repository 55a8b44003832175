"""Files in and out. Each format is a module, registered in `formats.py`."""
