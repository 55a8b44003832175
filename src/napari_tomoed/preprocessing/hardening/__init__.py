"""The beam-hardening curve of a one-material scan, from the scan alone."""
