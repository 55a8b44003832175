"""Parts, noise, and the scans they give."""
