"""Inspection from the widget and the shell, and its reports, on one slice with a pore at a known place."""

import csv
import shlex
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from test_plugin import copied_result, panel, press, viewer  # noqa: F401
from typer.testing import CliRunner

import napari_tomoed as ted
from napari_tomoed.cli.app import app
from napari_tomoed.inspection.results import Defect

pytestmark = pytest.mark.filterwarnings("error:Inconsistent units")

PORE, TURN = ted.Pore((0, -4, -5), 4), 40
TO_CAD = np.array([[1, 0, 0, 10], [0, 1, 0, 20], [0, 0, 1, 30], [0, 0, 0, 1.0]])
IN_CAD = (25, 16, 10)  # the pore's x, y, z
ODD_NAME = "=1+<b>.tif"
OPTIONS = "--part part.tif --smallest 3"


def table(path):
    with Path(path).open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """An L-shaped part, a design, and scans that pass, fail, show too little, and cannot be read."""
    folder, grid = tmp_path_factory.mktemp("inspection"), ted.Grid((1, 80, 80), 0.4)
    _, y, x = grid.coordinates()
    fine = ted.Volume.on(grid, 0.05 * ((abs(x) < 12) & (abs(y) < 9) & ((y < 1) | (x > 4))))
    part = fine.binned((1, 2, 2))
    part.to_cad = TO_CAD
    ted.write(part, folder / "part.tif")
    geometry = ted.ConeBeam(
        source_origin=200, source_detector=400, detector_shape=(1, 56), pixel_size=1.4, angles=np.arange(10) * 18
    )
    cases = {"good.tif": (fine, 1e5), ODD_NAME: (ted.with_flaws(fine, PORE), 1e5), "dim.tif": (fine, 40)}
    for name, (real, photons) in cases.items():
        scan = ted.simulate(real, geometry, ted.PoissonNoise(photons), pose=ted.Pose(TURN))
        ted.write(ted.Scan(scan.data, geometry), folder / name)
    (folder / "broken.tif").write_text("no image")
    shutil.copy(Path(__file__).parent / "stored/design-v2.json", folder / "d.json")
    return folder


@pytest.fixture
def tomoed(folder, monkeypatch):
    monkeypatch.chdir(folder)
    return lambda line: CliRunner().invoke(app, shlex.split(line))


@pytest.fixture(scope="module")
def found(folder):
    return ted.inspect(ted.read(folder / ODD_NAME), ted.read(folder / "part.tif"), smallest=3)


def test_a_batch_goes_past_a_bad_scan_and_keeps_names_as_text(tomoed, found):
    assert tomoed(f"inspect broken.tif good.tif '{ODD_NAME}' dim.tif {OPTIONS} -o all").exit_code == 1
    parts = table("all/parts.csv")
    assert [row["outcome"] for row in parts] == ["error", "pass", "fail", "undecided"]
    assert (parts[0]["flaws"], parts[1]["flaws"]) == ("", "0")
    assert (parts[2]["scan"], parts[2]["report"], parts[2]["cause"]) == (f"'{ODD_NAME}", "'=1+<b>.html", found.cause)
    assert float(parts[2]["turn_deg"]) == pytest.approx(TURN, abs=0.5)

    flaw = table("all/flaws.csv")[0]
    assert (flaw["scan"], flaw["kind"]) == (f"'{ODD_NAME}", "missing")
    assert [float(flaw[f"{axis}_mm"]) for axis in "zyx"] == pytest.approx(PORE.position, abs=0.5)
    assert [float(flaw[f"cad_{axis}_mm"]) for axis in "xyz"] == pytest.approx(IN_CAD, abs=0.5)
    page = Path("all/=1+<b>.html").read_text("utf-8")
    assert "=1+&lt;b&gt;.tif" in page
    assert "<b>" not in page
    assert ">Error<" in Path("all/broken.html").read_text("utf-8")


@pytest.mark.parametrize(("scans", "status"), [("good.tif", 0), ("dim.tif good.tif", 4), (f"dim.tif '{ODD_NAME}'", 3)])
def test_the_exit_status_is_the_worst_outcome(tomoed, tmp_path, monkeypatch, scans, status):
    monkeypatch.setattr("napari_tomoed.report.figures.as_png", lambda _: b"")
    assert tomoed(f"inspect {scans} {OPTIONS} -o '{tmp_path}'").exit_code == status


def test_nothing_is_replaced_unasked_and_an_input_never(tomoed, tmp_path):
    report, line = tmp_path / "broken.html", f"inspect broken.tif {OPTIONS} -o '{tmp_path}'"
    report.write_text("Pass")
    assert "exists already" in str(tomoed(line).exception)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["Pass"]
    tomoed(f"{line} --overwrite")
    assert "Pass" not in report.read_text("utf-8")
    assert "never written to" in str(tomoed(f"{line} '{tmp_path}/parts.csv' --overwrite").exception)


def test_a_cluster_gives_the_same_rows_and_scans_may_share_a_name(tomoed, tmp_path, found):
    from distributed import LocalCluster

    twin = shutil.copy("broken.tif", tmp_path / ODD_NAME)
    settings = {"n_workers": 1, "threads_per_worker": 1, "processes": False, "dashboard_address": None}
    with LocalCluster(host="127.0.0.1", protocol="tcp", **settings) as cluster:
        tomoed(f"inspect '{twin}' '{ODD_NAME}' {OPTIONS} -o '{tmp_path}' --cluster {cluster.scheduler_address}")
        assert cluster.scheduler.n_tasks == 2
    error, failed = table(tmp_path / "parts.csv")
    assert (error["outcome"], failed["cause"]) == ("error", found.cause)
    assert ">Fail<" in (tmp_path / failed["report"]).read_text("utf-8")
    assert ">Error<" in (tmp_path / error["report"]).read_text("utf-8")


def test_locate_writes_the_turned_angles(tomoed, tmp_path):
    line = f"locate good.tif --part part.tif -o '{tmp_path}/angles.csv'"
    assert "--design" in str(tomoed(line).exception)
    assert "Turn: " in tomoed(f"{line} --design d.json").output
    turned = np.sort((ted.read_design("d.json").angles + TURN) % 360)
    assert ted.read_angles(tmp_path / "angles.csv") == pytest.approx(turned, abs=0.5)
    assert "exists already" in str(tomoed(f"{line} --design d.json").exception)


def test_a_report_has_the_outcome_the_pose_and_cad_positions(found, tmp_path):
    lump = Defect((1, 2, 3), (11, 22, 33), 1.5, "extra", 0.8)
    page = ted.save_report(tmp_path / "r.html", replace(found, cause="1 < 2", defects=(lump,))).read_text("utf-8")
    row = "".join(f"<td>{cell}</td>" for cell in ("1", "extra", "1.5", "33.0", "22.0", "11.0", "80.0%"))
    for text in (">Fail<", "1 &lt; 2", f"Turn: {found.pose.turn:.2f}°", "the CAD file", row, "<img"):
        assert text in page


def test_the_widget_inspects_jumps_copies_and_locates(viewer, panel, press, folder, found, tmp_path):  # noqa: F811
    origin = np.array([3, 50, -20])
    (part,) = ted.show(ted.read(folder / "part.tif"), viewer, "part", origin=origin)
    (design,) = ted.show(ted.read_design(folder / "d.json"), viewer)
    ted.show(ted.read(folder / ODD_NAME), viewer, ODD_NAME)
    widget = panel("Inspect", smallest="3")
    assert press(widget).cause == found.cause
    assert ">Fail<" in widget.outcome.value
    assert "<b>" not in widget.outcome.value
    assert [float(widget.table.item(0, column).text()) for column in (3, 4, 5)] == pytest.approx(IN_CAD, abs=0.5)

    flaws, place = viewer.layers["flaws"], origin + PORE.position
    assert flaws.data_to_world(flaws.data[0]) == pytest.approx(place, abs=0.5)
    low, high = viewer.layers["deviation (mm)"].contrast_limits
    assert low == -high
    viewer.dims.set_point(-1, 0)
    widget.table.setCurrentCell(0, 0)
    assert viewer.dims.point[-3:] == pytest.approx(place, abs=0.5)
    assert viewer.scene.camera.center[1:] == pytest.approx(place[1:], abs=0.5)
    assert [layer.name for layer in widget.part.choices] == [part.name, ODD_NAME]
    assert copied_result(widget).defects == widget.result.defects

    widget.design.value = design
    assert press(widget, "locate").turn == pytest.approx(TURN, abs=0.5)
    assert ("Fail" in widget.outcome.value, widget.table.rowCount()) == (False, 0)
    widget.save_angles(tmp_path / "angles.csv")
    turned = np.sort((design.metadata["design"].angles + TURN) % 360)
    assert ted.read_angles(tmp_path / "angles.csv") == pytest.approx(turned, abs=0.5)
