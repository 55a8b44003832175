"""3MF files that lib3mf wrote from known shapes: see foreign/lib3mf/make.py."""

from pathlib import Path
from zipfile import ZipFile

import numpy as np
import pytest
import trimesh
from damage import assert_survives_damage

import napari_tomoed as ted
from napari_tomoed.io.reading import contents

FILES = Path(__file__).parent / "foreign/lib3mf"
MODEL = "3D/3dmodel.model"
with ZipFile(FILES / "pegs_mm.3mf") as archive:
    ENTRIES = {name: archive.read(name) for name in archive.namelist()}


def rewritten(file, changes):
    with ZipFile(file, "w") as archive:
        for name, data in (ENTRIES | changes).items():
            archive.writestr(name, data)
    return file


@pytest.mark.parametrize(("unit", "length"), [("mm", 1), ("inch", 25.4)])
def test_nested_turned_and_mirrored_instances_in_the_files_unit(unit, length):
    file = FILES / f"pegs_{unit}.3mf"
    assert contents(file) == ["all 3 bodies", "plate", "peg", "peg (2)"]
    places = {"plate": [(0, 0, 0), (1, 3, 4)], "peg": [(1, 1, 3), (1.5, 3, 4)], "peg (2)": [(1, 1, 1), (1.5, 3, 2)]}
    for name, corners in places.items():
        assert ted.read_mesh(file, item=name).bounds() == pytest.approx(length * np.array(corners))
    part = ted.voxelize(ted.read_mesh(file), length / 2, attenuation=1)
    assert part.data.sum() / 8 == pytest.approx(14)
    assert "supports" in part.notes[0]


def test_a_stated_unit_is_applied_once():
    mesh = ted.read_mesh(FILES / "pegs_inch.3mf", item="plate")
    assert ted.voxelize(mesh, 25.4).grid == ted.voxelize(mesh, 25.4, "inch").grid == ted.Grid((5, 7, 8), 25.4)
    with pytest.raises(ValueError, match="unit as inch, not cm"):
        ted.voxelize(mesh, unit="cm")


def test_unit_is_for_those_meshes_that_state_none(tmp_path):
    trimesh.creation.box(bounds=[(1, 0, 0), (2, 1, 1)]).export(tmp_path / "a.stl")
    files = [FILES / "pegs_mm.3mf", tmp_path / "a.stl"]
    part = ted.voxelize([ted.read_mesh(file) for file in files], 0.5, "cm", 1)
    assert part.data.sum() / 8 == pytest.approx(1014)
    with pytest.raises(ValueError, match="some of these meshes state their unit"):
        ted.read_mesh(files)


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        (b'unit="millimeter"', b'unit="furlong"', "its unit must be one of"),
        (b'<item objectid="1"', b'<item objectid="77"', "does not define"),
        (b"<components>", b'<components><component objectid="4"/>', "contain themselves"),
        (b"</triangles>", b"</triangles><beamlattice/>", "beam lattice"),
        (b'v1="0"', b'v1="8"', "not among"),
    ],
)
def test_what_cannot_be_read_whole_is_refused(tmp_path, old, new, cause):
    with pytest.raises(ValueError, match=cause):
        ted.read_mesh(rewritten(tmp_path / "a.3mf", {MODEL: ENTRIES[MODEL].replace(old, new)}))


def test_a_slicers_modifier_is_not_taken_for_material(tmp_path):
    settings = '<config><object id="4"><part id="2" subtype="{}"/></object></config>'
    file, name = tmp_path / "a.3mf", "Metadata/model_settings.config"
    assert len(ted.read_mesh(rewritten(file, {name: settings.format("normal_part")})).faces) == 36
    with pytest.raises(ValueError, match="slicer's project"):
        ted.read_mesh(rewritten(file, {name: settings.format("negative_part")}))


def test_damage_to_the_archive_and_to_the_model_in_it(tmp_path):
    file, model = rewritten(tmp_path / "a.3mf", {}), tmp_path / "b.3mf"
    assert_survives_damage(file, ted.read_mesh, reach=file.stat().st_size)
    model.write_bytes(ENTRIES[MODEL])
    (tmp_path / "zipped").mkdir()

    def read(model):
        return ted.read_mesh(rewritten(tmp_path / "zipped/b.3mf", {MODEL: model.read_bytes()}))

    assert_survives_damage(model, read, rounds=100, reach=len(ENTRIES[MODEL]))
