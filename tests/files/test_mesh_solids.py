"""A mesh means the solid that a person sees, however its facets are wound, repeated, cracked or lost."""

import itertools

import numpy as np
import pytest
import trimesh
from truth import ball, error

import napari_tomoed as ted
from napari_tomoed.data import Mesh
from napari_tomoed.simulation import rays
from napari_tomoed.simulation.meshes import grid_around


def box(low, high):
    """Triangles as (triangle, corner, zyx), like those of all shapes here."""
    return np.array(trimesh.creation.box(bounds=[np.broadcast_to(low, 3), np.broadcast_to(high, 3)]).triangles)


def sphere(radius, centre=0, level=3):
    return trimesh.creation.icosphere(level, radius).triangles + centre


def inverted(triangles):
    return triangles[:, ::-1]


def soup(*shapes):
    corners = np.concatenate(shapes).reshape(-1, 3)
    return Mesh(corners, np.arange(len(corners)).reshape(-1, 3))


def solid(*shapes, size=0.5):
    return ted.voxelize(soup(*shapes), size, attenuation=1)


def volume_of(part):
    return part.data.sum(dtype=float) * np.prod(part.grid.voxel_size)


def said(part, words):
    return any(words in note for note in part.notes)


CELLS = [box(2 * np.array(cell), 2 * np.array(cell) + 2) for cell in itertools.product(range(3), repeat=3)]
ARRANGEMENTS = {
    "cavity": ([box(0, 10), box(2, 8)], 784),
    "two cavities": ([box(0, 10), box(1, 3), box(5, 8)], 965),
    "body in a cavity": ([box(0, 10), box(2, 8), box(4, 6)], 792),
    "hollow body in a cavity": ([box(0, 10), box(1, 9), box(2, 8), box(4, 6)], 696),
    "apart": ([box(0, 4), box(5, 7)], 72),
    "overlapping": ([box(0, 4), box(2, 6)], 120),
    "overlapping from one edge": ([box(0, (2, 2, 8)), box(0, (2, 8, 2))], 56),
    "face to face": ([box(0, 4), box((4, 0, 0), (8, 4, 4))], 128),
    "face to face, mirrored": ([box(0, 4), inverted(box(0, 4) * (1, 1, -1))], 128),
    "small face on large": ([box(0, 4), box((1, 1, 4), (3, 3, 6))], 72),
    "edge to edge": ([box(0, 4), box((4, 4, 0), (8, 8, 4))], 128),
    "corner to corner": ([box(0, 4), box(4, 8)], 128),
    "twice": ([box(0, 4), box(0, 4)], 64),
}


@pytest.mark.parametrize("name", ARRANGEMENTS)
def test_bodies_and_cavities_whichever_way_each_is_wound(name):
    shapes, volume = ARRANGEMENTS[name]
    for turns in itertools.product((1, -1), repeat=len(shapes)):
        part = solid(*(shape[:, ::turn] for shape, turn in zip(shapes, turns, strict=True)))
        assert volume_of(part) == pytest.approx(volume, rel=1e-5), turns


@pytest.mark.parametrize("name", ARRANGEMENTS)
def test_bodies_and_cavities_with_facets_flipped_and_repeated_at_random(name):
    shapes, volume = ARRANGEMENTS[name]
    for seed in range(4):
        rng, triangles = np.random.default_rng(seed), np.concatenate(shapes)
        triangles = rng.permutation(np.r_[triangles, rng.choice(triangles, seed)])
        flipped = rng.random(len(triangles)) < 0.5
        triangles[flipped] = inverted(triangles[flipped])
        assert volume_of(solid(triangles)) == pytest.approx(volume, rel=1e-5), seed


@pytest.mark.parametrize(
    ("shapes", "volume"),
    [
        (CELLS, 216),
        (CELLS[:13] + CELLS[14:], 208),
        ([box(0, 10), inverted(box(2, 8)), box(2, 8)], 1000),  # an insert that fills a cavity
        ([box(0, 10), inverted(box(2, 8)), inverted(box(2, 8))], 784),
        ([box(0, 10), box(2, 8), inverted(box(0, 10)), inverted(box(2, 8))], 784),  # with two sides throughout
        ([box(0, 10), inverted(box(2, 8)), box((4, 4, 1), (6, 6, 9))], 808),  # a strut across a cavity
        ([box(0, 10), inverted(box(2, 6)), inverted(box(4, 8))], 880),
        ([box(0, 10), box((2, 2, 5), (4, 4, 10))], 1000),  # sunk in, and flush with a side
        ([box(0, 4), box(0, (4, 4, 2))], 64),
        ([box(0, 4), inverted(box(0, 4) * (1, 1, -1) + (0, 0, 4))], 64),  # twice, in other triangles
        ([box(0, 10), inverted(box((2, 2, 5), (4, 4, 10)))], 980),  # a pocket
        ([box(0, 4), box((4, 0, 0), (8, 4, 4))[box(0, 4)[:, :, 0].max(axis=1) > 0]], 128),  # one wall between two
    ],
)
def test_pieces_that_meet(shapes, volume):
    assert volume_of(solid(*shapes)) == pytest.approx(volume, rel=1e-5)


def test_a_spoke_with_both_ends_in_a_ring_is_no_cavity():
    ring = trimesh.creation.annulus(4, 8, 4).triangles
    part = solid(ring, inverted(box((-6, -1, -1), (6, 1, 1))))
    assert part.data[:, 17:19, 5:7][4:-4].min() == 1


def test_one_flipped_facet_leaves_a_cavity_empty(tmp_path):
    triangles = np.r_[box(0, 10), inverted(box(2, 8))]
    triangles[0] = triangles[0, ::-1]
    trimesh.Trimesh(**trimesh.triangles.to_kwargs(triangles)).export(tmp_path / "a.stl")
    part = ted.voxelize(ted.read_mesh(tmp_path / "a.stl"), 0.5, attenuation=1)
    assert volume_of(part) == pytest.approx(784)
    assert part.notes[0] == "1 of the mesh's facets faced the wrong way and were turned"


def test_only_a_guessed_cavity_is_noted():
    assert len(solid(box(0, 10), inverted(box(2, 8))).notes) == 1
    assert said(solid(box(0, 10), box(2, 8)), "taken as cavities: 1")
    assert said(solid(box(0, 1), box(2, 3), box(4, 5)), "3 solids")


@pytest.mark.parametrize("shape", [box(0, 4), sphere(10, level=4)])
def test_one_missing_facet_is_put_back(shape):
    part = solid(np.delete(shape, 5, axis=0))
    assert np.allclose(part, solid(shape), atol=1e-6)
    assert said(part, "holes in the mesh were closed: 1,")


@pytest.mark.parametrize("seed", range(8))
def test_every_damage_at_once(seed):
    rng = np.random.default_rng(seed)
    centre = rng.uniform(-1, 1, 3)
    triangles = np.r_[sphere(10), sphere(6, centre), sphere(3, centre), sphere(4, (0, 0, 12))]
    triangles = triangles[rng.random(len(triangles)) > 0.03]
    if seed % 2:
        triangles += rng.normal(0, 0.003, triangles.shape)
    triangles = rng.permutation(np.r_[triangles, rng.choice(triangles, 50)])
    flipped = rng.random(len(triangles)) < rng.random()
    triangles[flipped] = inverted(triangles[flipped])
    part = solid(triangles, size=1)
    grid = ted.Grid(part.grid.shape, 1, part.to_cad[:3, 3])
    hollow = ball(grid, 10) - ball(grid, 6, centre) + ball(grid, 3, centre)
    assert np.abs(part.data - np.minimum(1, hollow + ball(grid, 4, (0, 0, 12)))).max() < 0.35
    assert volume_of(part) == pytest.approx(4 / 3 * np.pi * (1000 - 216 + 27 + 64) - 32.5, rel=0.015)
    assert all(said(part, words) for words in ("repeat", "holes", "turned", *["cracks"] * (seed % 2)))


def test_halves_with_a_crack_between_them_are_one_body():
    whole = trimesh.creation.uv_sphere(10, (17, 16)).triangles
    upper = whole[:, :, 2].mean(axis=1) > 0
    assert volume_of(solid(whole[upper] + (0, 0, 0.05), inverted(whole[~upper]))) == pytest.approx(
        volume_of(solid(whole)), rel=0.006
    )


def test_faces_that_were_tessellated_apart_are_one_body():
    coarse, fine = (trimesh.creation.cylinder(8, 6, sections=count) for count in (48, 60))
    ends, side = (np.abs(mesh.face_normals[:, 2]) > 0.5 for mesh in (coarse, fine))
    part = solid(inverted(coarse.triangles[ends]), fine.triangles[~side])
    assert np.abs(part.data - solid(fine.triangles).data).max() <= 2 / 16


def test_a_vertex_in_the_middle_of_an_edge_opens_nothing():
    cube = box(0, 4)
    split = trimesh.Trimesh(**trimesh.triangles.to_kwargs(cube[:5])).subdivide().triangles
    assert np.array_equal(solid(split, cube[5:]), solid(cube))


def test_stray_facets_add_nothing():
    fin, loose = [[0, 0, 0], [0, 0, 10], [1, 1, 5]], [[3, 3, 3], [4, 3, 4], [3, 4, 5]]
    assert volume_of(solid(box(0, 10), np.array([fin, loose, [[1, 1, 1]] * 3]))) == pytest.approx(1000)


@pytest.mark.parametrize(
    "shapes",
    [
        [sphere(5)[sphere(5)[:, :, 0].mean(axis=1) > 0]],
        [box(0, 4)[box(0, 4)[:, :, 1].min(axis=1) < 4]],
        [trimesh.creation.cylinder(3, 6).triangles[np.abs(trimesh.creation.cylinder(3, 6).face_normals[:, 2]) < 0.5]],
        [np.array([[[0, 0, 0], [1, 2, 3], [3, 1, 2]]])],
        [box(6, 9), sphere(5)[:600]],
    ],
    ids=["bowl", "open box", "tube", "sheet", "beside a solid"],
)
def test_a_sheet_or_a_large_opening_is_refused(shapes):
    with pytest.raises(ValueError, match=r"not closed.*sheet, or has large openings.*near x, y, z = .*% of"):
        solid(*shapes)


@pytest.mark.parametrize("name", ["trimesh/featuretype.STL", "ansys/cantilever_s.stl", "gears/gears.stl"])
def test_real_meshes_survive_damage(data, name):
    mesh, rng = ted.read_mesh(data / "stl" / name), np.random.default_rng(0)
    whole = ted.voxelize(mesh, np.ptp(mesh.vertices, axis=0).max() / 50, attenuation=1)
    faces = np.r_[mesh.faces, rng.choice(mesh.faces, 10)]
    faces = rng.permuted(faces[rng.random(len(faces)) > 0.02], axis=1)
    assert error(ted.voxelize(Mesh(mesh.vertices, faces), attenuation=1, like=whole), whole.data) < 0.01


def test_full_voxels_hold_exactly_the_attenuation():
    turn = trimesh.transformations.euler_matrix(0.3, 0.5, 0.7)[:3, :3]
    part = ted.voxelize(soup(*(cell @ turn for cell in CELLS)), 0.3, attenuation=0.07)
    z, y, x = part.grid.coordinates()
    assert np.unique(part.data[z**2 + y**2 + x**2 < 2.6**2]).tolist() == [np.float32(0.07)]
    assert part.data.max() == np.float32(0.07)


def test_rays_in_several_bands_give_the_same(monkeypatch):
    whole = solid(sphere(5), sphere(2, 1))
    monkeypatch.setattr(rays, "_RAYS_AT_ONCE", 700)
    assert np.array_equal(solid(sphere(5), sphere(2, 1)), whole)


def test_several_meshes_keep_their_places_and_none_is_a_cavity_in_another():
    meshes = [soup(box(10, 14)), soup(box(11, 13)), soup(box((10, 10, 20), (12, 12, 22)))]
    part = ted.voxelize(meshes, 1, attenuation=1)
    expected = np.zeros((8, 8, 16))
    expected[2:6, 2:6, 2:6] = expected[2:4, 2:4, 12:14] = 1
    assert np.array_equal(part, expected)
    assert part.grid == grid_around(meshes, 1)


def test_a_part_remembers_its_cad_coordinates():
    part = ted.voxelize(soup(box((1, 2, 3), (2, 4, 6))), 1, unit="cm")
    first_corner = part.grid.origin + np.argwhere(part.data)[0] - 0.5
    assert part.to_cad @ (*first_corner, 1) == pytest.approx((10, 20, 30, 1))


@pytest.mark.parametrize(("low", "high"), [((11, 12, 13), (13, 16, 19)), (-1e6, (12, 14, 16)), ((18, 14, 12), 1e6)])
def test_another_mesh_lands_on_a_parts_voxels_and_is_cut_to_them(low, high):
    part = ted.voxelize(soup(box(10, 20)), 1).binned((1, 2, 1))
    other = ted.voxelize(soup(box(low, high)), attenuation=1, like=part)
    z, y, x = (line + 15 for line in part.grid.coordinates())
    (z0, y0, x0), (z1, y1, x1) = np.broadcast_to(low, 3), np.broadcast_to(high, 3)
    assert np.array_equal(other, (z0 < z) & (z < z1) & (y0 < y) & (y < y1) & (x0 < x) & (x < x1))
    assert other.grid == part.grid
    assert np.array_equal(other.to_cad, part.to_cad)
    assert said(other, "cut off") == (np.abs([*np.ravel(low), *np.ravel(high)]).max() > 100)


def test_what_lies_beyond_a_parts_voxels_still_tells_a_body_from_a_cavity():
    part = ted.voxelize(soup(box(4, 6)), 1)
    assert ted.voxelize(soup(box(0, 10), box(4, (6, 6, 30))), attenuation=1, like=part).data.min() == 1


def test_mistakes_are_named():
    cube = soup(box(0, 4))
    part = ted.voxelize(cube, 1)
    for cause, call in {
        "made from a mesh": lambda: ted.voxelize(cube, like=ted.Volume(part.data)),
        "leave voxel_size out": lambda: ted.voxelize(cube, 2, like=part),
        "lies outside": lambda: ted.voxelize(soup(box(50, 54)), like=part),
        "at least one mesh": lambda: ted.voxelize([]),
        "must be a Mesh, got str": lambda: ted.voxelize("part.stl"),
        "flat sheet": lambda: solid(box(0, 4) * (0, 1, 1)),
        "not among": lambda: Mesh(cube.vertices, cube.faces + 1),
        "NaN": lambda: Mesh(cube.vertices * np.nan, cube.faces),
    }.items():
        with pytest.raises(ValueError, match=cause):
            call()
