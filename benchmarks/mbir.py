"""mbirjax and mbirtorch set up on our geometry. Their volumes are (y, x, z), with y mirrored and z downwards."""

from importlib import import_module

import numpy as np


def model(geometry, grid, library="mbirjax"):
    pixel, voxel = geometry.pixel_size[0], grid.voxel_size[0]
    result = import_module(library).ConeBeamModel(
        geometry.shape,
        np.deg2rad(geometry.angles),
        source_detector_dist=geometry.source_detector,
        source_iso_dist=geometry.source_origin,
    )
    result.set_params(delta_det_channel=pixel, delta_det_row=pixel, verbose=0)
    result.set_params(delta_voxel=voxel, recon_shape=(*grid.shape[1:], grid.shape[0]))
    return result


def volume(array):
    return np.ascontiguousarray(array[::-1, ::-1].transpose(1, 2, 0))


def our_volume(array):
    return np.asarray(array).transpose(2, 0, 1)[::-1, ::-1]


def select_views(part, geometry, views, library="mbirjax"):
    scanner = model(geometry, part.grid, library)
    return np.sort(import_module(library).get_opt_views(scanner, volume(part.data), views, seed=0)[0])
