"""Evidence for or against a design."""
