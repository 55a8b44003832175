"""A geometry in the figures that scanners' files state."""


def summary(geometry):
    """Source to axis, to detector, rows, columns, pitch, views, first and last angle, axis column."""
    distances = geometry.source_origin, geometry.source_detector
    turn = len(geometry.angles), *geometry.angles[[0, -1]]
    return (*distances, *geometry.detector_shape, geometry.pixel_size[1], *turn, geometry.axis_column)
