"""The arithmetic on which solvers spend their time."""
