"""Designs for what an inspection finds."""
