"""Filtered back projection."""
