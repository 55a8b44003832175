"""From a detector's images to line integrals that fit their geometry."""
