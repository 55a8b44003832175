"""Material beyond the grid or the detector."""
