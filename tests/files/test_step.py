"""STEP files that OpenCASCADE wrote from known shapes: see foreign/ocp/make.py."""

from pathlib import Path

import numpy as np
import pytest
from damage import assert_survives_damage

import napari_tomoed as ted
from napari_tomoed.io.cad import step
from napari_tomoed.io.reading import recognises

FILES = Path(__file__).parent / "foreign/ocp"
ROD = (FILES / "rod_inch.step").read_text()


def volume_of(mesh, size=0.25):
    return ted.voxelize(mesh, size, attenuation=1).data.sum(dtype=float) * size**3


@pytest.mark.parametrize("unit", ["mm", "inch", "m"])
def test_a_rod_has_its_size_place_and_axis_in_any_unit(unit):
    rod = ted.read_mesh(FILES / f"rod_{unit}.step")
    assert (rod.stated_unit, rod.notes) == (unit, ())
    assert rod.bounds() == pytest.approx(np.array([(30, 7.3, -2.7), (80.8, 32.7, 22.7)]), abs=0.005)
    assert volume_of(rod, 0.5) == pytest.approx(np.pi * 12.7**2 * 50.8, rel=1e-3)


def test_an_assembly_places_each_instance():
    bodies = step.read(FILES / "assembly_inch.step")
    assert [name for name, _ in bodies] == ["float", "pin", "pin"]
    expected = [[(-6, -6, -6), (6, 6, 6)], [(3, -10, 8), (7, 0, 12)], [(3, -11, 18), (7, -1, 22)]]
    assert np.array([mesh.bounds() for _, mesh in bodies]) == pytest.approx(np.array(expected), abs=0.01)
    part = ted.voxelize([mesh for _, mesh in bodies], 0.25, attenuation=1)
    assert part.data.sum() / 64 == pytest.approx(np.pi * (4 / 3 * (216 - 27) + 80), rel=2e-3)
    assert part.notes[:-1] == ("the part is the union of the mesh's 3 solids",)


def test_a_solid_within_another_is_no_cavity():
    both = ted.read_mesh(FILES / "bodies_mm.step")
    assert "2 'cast', 3 'cast (2)'" in both.notes[0]
    assert volume_of(both) == pytest.approx(4 / 3 * np.pi * 216, rel=2e-3)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (ROD[:2000], "cut short"),
        (ROD.replace("CARTESIAN_POINT('',(", "CARTESIAN_POINT('',(((", 3), "damaged"),
        (ROD.replace("#20 = ", "#2000 = "), "damaged"),
        (ROD.replace("DATA;", "DATA;\n#999 = DOCUMENT_FILE('pin.stp','','',#1,'',$);"), "pin.stp is not beside"),
    ],
    ids=["short", "syntax", "reference", "other file"],
)
def test_a_damaged_file_is_refused_in_silence(tmp_path, capfd, text, cause):
    (tmp_path / "µ rod.stp").write_text(text)
    with pytest.raises(ValueError, match=rf"rod\.stp.*{cause}"):
        ted.read_mesh(tmp_path / "µ rod.stp")
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize(("script", "cause"), [("import os; os._exit(139)", "damaged"), ("while 1: pass", "within")])
def test_a_crash_or_a_hang_of_the_library_is_an_error(monkeypatch, script, cause):
    monkeypatch.setattr(step, "_TESSELLATE", script)
    monkeypatch.setattr(step, "_PATIENCE", 0 if cause == "within" else 60)
    assert recognises(FILES / "rod_mm.step")
    with pytest.raises(ValueError, match=cause):
        ted.read_mesh(FILES / "rod_mm.step")


def test_seeded_damage(tmp_path, capfd):
    (tmp_path / "µ rod.step").write_text(ROD)
    assert_survives_damage(tmp_path / "µ rod.step", ted.read_mesh, rounds=5, reach=len(ROD))
    assert capfd.readouterr() == ("", "")
