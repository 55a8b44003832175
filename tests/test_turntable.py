"""Angle lists in a scanner's own readings."""

import csv
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from typer.testing import CliRunner

import napari_tomoed as ted
from napari_tomoed.cli.app import app
from napari_tomoed.design.turning import designed_views
from napari_tomoed.io import designs

TURNTABLE = ted.Turntable(zero=90, direction="counter-clockwise", step=1, scouts=3)


@pytest.fixture(scope="module")
def design(finned, cone):
    scanner, required = cone(50, detector_shape=(12, 64)), [14.4, 93.6, 194.4, 201.6]
    options = {"required": required, "excluded": [(50, 70)]}
    return ted.design_angles(finned, scanner, 4, ted.GaussianNoise(10), **options)


def table(text):
    rows = list(csv.DictReader(line for line in text.splitlines() if not line.startswith("#")))
    return {name: [row[name] for row in rows] for name in rows[0]}


def test_readings_scouts_and_exposures_stay_with_their_views(design):
    timed = replace(design, study=replace(design.study, noise=ted.Exposure(time=2)))
    columns = table(designs.as_csv(timed.on(TURNTABLE)))
    assert columns["angle_deg"] == ["18", "90", "328", "76", "248", "256", "356"]  # no scout at the excluded 60°
    assert columns["role"] == ["scout"] * 3 + ["designed"] * 4
    assert columns["exposure_s"] == ["2"] * 7


def test_a_scan_at_the_written_readings_has_the_designed_views(design, finned, tmp_path):
    readings = ted.read_angles(ted.write(design.on(TURNTABLE), tmp_path / "angles.csv"))
    assert designs.is_angle_list(tmp_path / "angles.csv")
    scan = ted.simulate(finned, design.geometry.changed(angles=TURNTABLE.angles(readings)))
    assert designed_views(design.angles, scan, None, design.pose).tolist() == [3, 6, 5, 4]


@pytest.mark.parametrize(("direction", "turn"), [("clockwise", -30), ("counter-clockwise", 30)])
def test_a_reading_turns_the_part_in_the_stated_direction(finned, cone, direction, turn):
    angles = ted.Turntable(100, direction).angles([130])
    turned = ted.simulate(finned, cone(1), pose=ted.Pose(turn))
    assert ted.simulate(finned, cone(angles=angles)).data == pytest.approx(turned.data, abs=1e-4)


@given(
    st.floats(-720, 720), st.sampled_from(["clockwise", "counter-clockwise"]), st.floats(0.001, 1), st.floats(0, 360)
)
def test_a_reading_is_a_whole_step_and_leads_back_to_its_angle(zero, direction, step, angle):
    turntable = ted.Turntable(zero, direction, step)
    (reading,) = turntable.readings([angle])
    assert reading / step == pytest.approx(round(reading / step), abs=1e-6)
    assert abs((turntable.angles(reading) - angle + 180) % 360 - 180) <= step / 2 + 1e-6


def test_a_saved_design_keeps_its_turntable_and_export_changes_it(design, tmp_path):
    path = ted.write(design.on(TURNTABLE), tmp_path / "design.json")
    result = CliRunner().invoke(app, ["export", str(path), "-o", str(tmp_path / "a.csv"), "--scouts", "0"])
    assert result.exit_code == 0, result.output
    assert np.array_equal(ted.read_angles(tmp_path / "a.csv"), [76, 248, 256, 356])


def test_coarse_steps_and_bad_settings_are_refused(design):
    with pytest.raises(ValueError, match=r"steps of 5° miss an angle by 1\.6°"):
        design.on(ted.Turntable(step=5))
    for name, value in {"direction": "left", "step": -1, "scouts": 4, "zero": np.nan}.items():
        with pytest.raises(ValueError, match=name):
            ted.Turntable(**{name: value})
