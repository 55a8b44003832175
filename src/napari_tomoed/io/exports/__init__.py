"""Writers of the formats in which other programs open our volumes."""
