"""Figures and reports, drawn once for the widgets, the console and the command line."""
