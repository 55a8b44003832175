"""Forward and back projection behind one interface."""
