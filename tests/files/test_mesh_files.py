"""STL, OBJ and PLY."""

import numpy as np
import pytest
import trimesh
from damage import assert_survives_damage
from truth import ball, error

import napari_tomoed as ted
from napari_tomoed.io.reading import contents, recognises


@pytest.mark.parametrize(
    ("name", "triangles", "extent", "volume"),
    [
        ("trimesh/featuretype.STL", 3476, (5, 2.5, 1.375), 11.628),
        ("trimesh/idler_riser.STL", 1572, (2.656, 2.953, 0.625), 1.488),
        ("trimesh/angle_block.STL", 704, (1.339, 1, 1.352), 1.146),
        ("trimesh/plate_holes.STL", 1252, (203.2, 304.8, 12.7), 767362),
        ("ansys/crossed_walls_p.stl", 44, (60, 60, 40), 44000),
        ("ansys/cantilever_s.stl", 180, (38.5, 10, 9), 1575),
        ("ansys/double_arches_p.stl", 244, (45, 10, 28), 6263.95),
        ("gears/gears.stl", 19426, (51.7, 51.7, 15), 22141.5),
    ],
)
def test_real_meshes(data, name, triangles, extent, volume):
    mesh = ted.read_mesh(data / "stl" / name)
    part = ted.voxelize(mesh, unit="inch", attenuation=2)
    assert len(mesh.faces) == triangles
    assert np.ptp(mesh.vertices, axis=0)[::-1] == pytest.approx(extent, abs=1e-3)
    assert part.data.sum(dtype=float) / 2 * (part.grid.voxel_size[0] / 25.4) ** 3 == pytest.approx(volume, rel=0.015)


@pytest.mark.parametrize("suffix", ["stl", "obj", "ply"])
def test_a_hollow_ball_gets_partial_volumes(tmp_path, suffix):
    cavity = trimesh.creation.icosphere(4, 3).apply_translation((4, -2, 1))
    cavity.invert()
    (trimesh.creation.icosphere(4, 10) + cavity).export(tmp_path / f"ball.{suffix}")
    part = ted.voxelize(ted.read_mesh(tmp_path / f"ball.{suffix}"), 1, attenuation=1)
    assert error(part, ball(part.grid, 10, samples=8) - ball(part.grid, 3, (1, -2, 4), samples=8)) < 0.015


def test_an_open_mesh_is_refused(tmp_path):
    whole = trimesh.creation.icosphere(2)
    trimesh.Trimesh(whole.vertices, whole.faces[:-30]).export(tmp_path / "open.stl")
    with pytest.raises(ValueError, match=r"open\.stl.*not closed"):
        ted.read(tmp_path / "open.stl")


CUBE, BAR = trimesh.creation.box(bounds=[(0, 0, 0), (4, 4, 4)]), trimesh.creation.box(bounds=[(6, 0, 0), (8, 1, 3)])


def stl_text(name, triangles):
    corners = ["".join(f"vertex {x} {y} {z}\n" for x, y, z in triangle) for triangle in triangles]
    facets = "".join(f"facet normal 0 0 0\nouter loop\n{three}endloop\nendfacet\n" for three in corners)
    return f"solid {name}\n{facets}endsolid {name}\n"


def obj_text(heading, mesh):
    """With indices that count back from the last vertex so far."""
    vertices = "".join(f"v {x} {y} {z}\n" for x, y, z in mesh.vertices)
    return f"{heading}\n{vertices}" + "".join(f"f {a}//1 {b}//1 {c}//1\n" for a, b, c in mesh.faces - 8)


def volume_of(mesh):
    return ted.voxelize(mesh, 1, attenuation=1).data.sum()


TWO_BODIES = {
    "two.stl": stl_text("cube", CUBE.triangles) + stl_text("solid bar", BAR.triangles),
    "objects.obj": obj_text("o cube\ng steel", CUBE) + obj_text("o solid bar\ng steel", BAR),
    "groups.obj": obj_text("g cube", CUBE) + obj_text("g solid bar", BAR),
}


@pytest.mark.parametrize("name", TWO_BODIES)
def test_all_bodies_are_taken_unless_one_is_named(tmp_path, name):
    file = tmp_path / name
    file.write_text(TWO_BODIES[name])
    assert contents(file) == ["all 2 bodies", "cube", "solid bar"]
    assert volume_of(ted.read_mesh(file)) == 70
    assert ted.read_mesh(file, item="solid bar").bounds().tolist() == [[0, 0, 6], [3, 1, 8]]
    assert "all 2 bodies" in ted.read(file).notes[0]


def test_named_pieces_of_one_surface_make_one_solid(tmp_path):
    (tmp_path / "a.stl").write_text(stl_text("inlet", CUBE.triangles[:5]) + stl_text("wall", CUBE.triangles[5:]))
    assert volume_of(ted.read_mesh(tmp_path / "a.stl")) == 64


def test_a_concave_polygon_of_an_obj_covers_no_more_than_itself(tmp_path):
    outline = [(4, 0), (4, 1), (1, 1), (1, 4), (0, 4), (0, 0)]
    lines = [f"v {x} {y} {z}" for z in (0, 2) for x, y in outline] + ["f 6 5 4 3 2 1", "f 7 8 9 \\\n10 11 12 # top"]
    lines += [f"f\t{n + 1} {(n + 1) % 6 + 1} {(n + 1) % 6 + 7} {n + 7}" for n in range(6)]
    (tmp_path / "a.obj").write_text("\n".join(lines))
    assert volume_of(ted.read_mesh(tmp_path / "a.obj")) == 14


def test_several_files_keep_their_relative_place(tmp_path):
    CUBE.export(tmp_path / "cube.stl")
    BAR.export(tmp_path / "bar.ply")
    both = ted.read_mesh([tmp_path / "cube.stl", str(tmp_path / "bar.ply")])
    assert both.bounds().tolist() == [[0, 0, 0], [4, 4, 8]]
    assert volume_of(both) == 70


@pytest.mark.parametrize(
    ("name", "data", "cause"),
    [
        ("a.stl", TWO_BODIES["two.stl"].encode()[:-200], "cut short"),
        ("a.stl", TWO_BODIES["two.stl"].replace("vertex 8.0 1.0 3.0\n", "", 3).encode(), "exactly three"),
        ("a.stl", TWO_BODIES["two.stl"].replace(".", ",").encode(), "could not convert"),
        ("a.stl", CUBE.export(file_type="stl")[:-50], "cut short.*12 triangles"),
        ("a.ply", CUBE.export(file_type="ply", encoding="ascii")[:-16], "cut short"),
        ("a.obj", b"v 0 0 0\nv 1 0 0\nv 0 1 0\nf 0 1 2", "not among"),
        ("a.obj", b"v 0 0 0\nv 1 0 0\nv 0 1 nan\nf 1 2 3", "not numbers"),
        ("a.obj", b"v 0 0 0\nv 1 0 0\nv 0 1 0", "no triangles"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_is_not_read_in_part(tmp_path, name, data, cause):
    (tmp_path / name).write_bytes(data)
    assert not recognises(tmp_path / name)
    with pytest.raises(ValueError, match=f"{name}.*{cause}"):
        ted.read_mesh(tmp_path / name)


@pytest.mark.parametrize(
    ("name", "data"),
    [
        ("binary.stl", CUBE.export(file_type="stl")),
        ("binary.ply", CUBE.export(file_type="ply")),
        ("text.ply", CUBE.export(file_type="ply", encoding="ascii")),
        *((name, text.encode()) for name, text in TWO_BODIES.items()),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_damaged_files(tmp_path, name, data):
    (tmp_path / name).write_bytes(data)
    assert_survives_damage(tmp_path / name, ted.read_mesh, reach=len(data))


def test_an_stl_is_welded_and_padding_is_passed_over(tmp_path):
    (tmp_path / "a.stl").write_bytes(CUBE.export(file_type="stl") + b"\r\n")
    assert np.shape(ted.read_mesh(tmp_path / "a.stl").vertices) == (8, 3)
