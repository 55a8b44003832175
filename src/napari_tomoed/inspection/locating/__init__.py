"""Finds the pose of a known part, and calibrates the beam against it."""
