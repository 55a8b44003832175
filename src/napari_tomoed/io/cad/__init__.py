"""One module for each format of mesh or CAD file."""
