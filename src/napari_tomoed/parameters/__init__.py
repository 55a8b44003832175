"""What users choose: declared once, and checked at the boundary."""
