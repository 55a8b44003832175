"""The model of `plan` in Triton. Call `backends.load_triton` before importing these modules."""
