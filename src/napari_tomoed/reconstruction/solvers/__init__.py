"""Iterative solvers, and the one loop that runs them."""
