"""The model of `plan` in Numba: `thin` projects a few slices, and `thick` more."""
