"""The widgets in a real viewer."""

import gc
import logging
import threading
import time
import weakref
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import dask.array
import numpy as np
import psutil
import pytest
import tifffile
import trimesh
from napari.components import ViewerModel
from napari.layers import Image, Layer, Surface
from napari.utils.notifications import notification_manager
from qtpy.QtCore import QTimer
from qtpy.QtWidgets import QApplication, QFileDialog
from truth import error
from typer.testing import CliRunner

import napari_tomoed as ted
from napari_tomoed.cli.app import app
from napari_tomoed.data.lazy import Lazy
from napari_tomoed.plugin.calls import Call, Stored
from napari_tomoed.plugin.saving import save_design
from napari_tomoed.plugin.snapshots import Copier
from napari_tomoed.plugin.widgets.chart import Chart
from napari_tomoed.progress import Progress, Steps, stepwise

NAMES = [
    "Simulate projections",
    "Reconstruct",
    "Design angles",
    "Inspect",
    "Import scan",
    "Prepare scan",
    "Open with options",
]
pytestmark = pytest.mark.filterwarnings("error:Inconsistent units")


@pytest.fixture
def viewer(make_napari_viewer, npe2pm, qtbot):
    from npe2 import PluginManifest
    from qtpy.QtCore import QThreadPool

    npe2pm.register(PluginManifest.from_distribution("napari-tomoed"))
    yield make_napari_viewer()
    qtbot.waitUntil(lambda: not QThreadPool.globalInstance().activeThreadCount(), timeout=60_000)
    qtbot.wait(80)


@pytest.fixture
def panel(viewer):
    def open_panel(name, **values):
        return fill(viewer.window.add_plugin_dock_widget("napari-tomoed", name)[1], **values)

    return open_panel


@pytest.fixture
def press(qtbot):
    def press_button(panel, button="run", expect="Done"):
        getattr(panel, button).native.click()
        qtbot.waitUntil(lambda: not panel.job, timeout=180_000)
        assert expect in panel.status.value
        return panel.result

    return press_button


@pytest.fixture
def part(viewer, finned):
    return ted.show(ted.Volume(finned.data[2:5].copy()), viewer, "part")[0]


def fill(panel, **values):
    for name, value in values.items():
        getattr(panel, name).value = value
    return panel


def copied_result(panel):
    panel.copy.native.click()
    exec(QApplication.clipboard().text(), scope := {"viewer": panel.viewer})
    return scope["result"]


@pytest.mark.parametrize("name", NAMES)
def test_a_widget_opens_without_layers_and_says_what_it_needs(panel, name):
    opened = panel(name)
    opened.run.native.click()
    assert "first" in opened.status.value or "Choose" in opened.status.value
    assert all(control.tooltip for control in (*opened.usual, *opened.advanced))
    assert opened.native.minimumSizeHint().height() < 400


def test_a_file_with_several_images_says_so_and_lets_one_be_chosen(viewer, panel, press, tmp_path):
    with tifffile.TiffWriter(tmp_path / "two.tif") as file:
        for value, shape in [(1, (5, 8, 8)), (2, (6, 7, 7))]:
            file.write(np.full(shape, value, np.float32), photometric="minisblack")
    with notification_manager:
        (layer,) = viewer.open(tmp_path / "two.tif", plugin="napari-tomoed")
        assert "was taken" in notification_manager.records[-1].message
    opener = panel("Open with options", path=tmp_path / "two.tif")
    opener.item.value = opener.item.choices[1]
    assert (layer.data.max(), press(opener).data.max(), copied_result(opener).data.max()) == (1, 2, 2)


@pytest.mark.parametrize(("air", "solid"), [(-1000, 800), (0, 255), (0, 1)])
def test_widget_command_and_python_scan_the_same_values(viewer, panel, press, finned, tmp_path, air, solid):
    np.save(tmp_path / "part.npy", np.where(finned.data[2:5], solid, air).astype(np.int16))
    part = ted.read(tmp_path / "part.npy")
    expected = ted.simulate(part, ted.scanner_for(part.grid, 4)).data
    CliRunner().invoke(app, ["simulate", f"{tmp_path}/part.npy", "-o", f"{tmp_path}/s.tif", "--angle-count", "4"])
    viewer.open(tmp_path / "part.npy", plugin="napari-tomoed")
    assert expected.min() == 0
    assert np.array_equal(ted.read(tmp_path / "s.tif"), expected)
    assert np.array_equal(press(panel("Simulate projections", angle_count="4", noise="none")), expected)


def test_samples(viewer):
    for key in ("cooling-device", "shepp-logan"):
        (layer,) = viewer.open_sample("napari-tomoed", key)
        assert (layer.ndim, str(layer.units[0])) == (3, "millimeter")


def test_from_a_mesh_to_a_short_scans_reconstruction(viewer, panel, press, tmp_path):
    plates = [trimesh.creation.box((2, 24, 3)).apply_translation((x, 0, 0)) for x in (-9, -3, 3, 9)]
    trimesh.util.concatenate(plates).export(tmp_path / "plates.stl")
    (mesh,) = viewer.open(tmp_path / "plates.stl", plugin="napari-tomoed")
    designer = panel("Design angles", voxel_size="1", views="3", angle_count="12", effort="0.01", show_scanner=True)
    reach = np.ptp(viewer.layers["scanner"].extent.world[:, 1])
    fill(designer, source_origin="200", source_detector="300")
    assert np.ptp(viewer.layers["scanner"].extent.world[:, 1]) > 2 * reach
    fill(designer, show_scanner=False, voxel_size="1.0")

    design = press(designer).design
    assert {0, 180} & set(design.angles)
    ours, theirs = (viewer.layers[name] for name in ("designed", design.equidistant.name))
    ours.contrast_limits = (0, 0.01)
    assert list(theirs.contrast_limits) == [0, 0.01]
    assert "On the training parts" in press(designer, "verdict").conclusion
    assert list(press(designer, "curve").designs) == [2, 3, 6, 9]
    designer.save_design(tmp_path / "d.json")
    assert ted.read_angles(tmp_path / "d.csv").tolist() == sorted(design.angles)
    designer.save_report(tmp_path / "report.html")
    press(designer)
    assert (tmp_path / "report.html").read_text("utf-8").count("data:image/png") == 4

    directions = viewer.layers["3 designed views"]
    short = press(panel("Simulate projections", part=mesh, voxel_size="1", design=directions))
    assert short.geometry == design.geometry.select(design.indices)
    result = press(panel("Reconstruct", design=directions))
    assert result.alpha == pytest.approx(design.alpha)
    assert result.quality.mse == pytest.approx(design.mse, rel=0.4)


def test_simulate_reconstruct_and_design_share_one_geometry(viewer, part, panel, press):
    simulator = panel("Simulate projections", angle_count="16", source_origin="170", source_detector="400")
    scan = press(simulator)
    layer = viewer.layers[-1]
    assert viewer.dims.nsteps[0] == 16
    viewer.dims.set_current_step(0, 3)
    assert "view 3 at 67.5°" in viewer.canvas.overlays.text.text
    viewer.add_labels(np.zeros(part.data.shape, int), scale=part.scale, translate=part.translate, units=part.units)

    reconstructor = panel("Reconstruct")
    result = press(reconstructor)
    assert error(result.volume, part.data) < 0.3
    np.testing.assert_allclose(viewer.layers["tv"].extent.world, part.extent.world)
    assert "ted.reconstruct(viewer.layers[" in viewer.layers["tv"].metadata["made_by"]

    designer = panel("Design angles", part=part, views="3", effort="0.01")
    design = press(designer).design
    assert design.geometry == scan.geometry
    assert np.array_equal(copied_result(simulator), scan)
    assert np.array_equal(copied_result(fill(reconstructor, scan=layer)).volume, result.volume)
    assert copied_result(designer).indices.tolist() == design.indices.tolist()
    assert press(fill(designer, part=layer)).design.geometry == scan.geometry


def test_a_real_scan_is_prepared_reconstructed_saved_and_opened_again(viewer, panel, press, data, tmp_path):
    viewer.open(data / "dxchange/tooth/tooth.h5", plugin="napari-tomoed")
    preparer = panel("Prepare scan", binning="2", rings=True)
    assert "px or" in preparer.status.value
    scan = press(preparer)
    assert scan.data.shape == (181, 1, 320)
    assert press(preparer, "quick_look").volume.grid.shape[1] < 200
    volume = press(panel("Reconstruct", method="fdk")).volume
    for name, original in [("fdk", volume), ("tooth, prepared", scan)]:
        for suffix in ("tif", "zarr"):
            viewer.layers[name].save(str(tmp_path / f"{name}.{suffix}"), plugin="napari-tomoed")
            (again,) = viewer.open(tmp_path / f"{name}.{suffix}", plugin="napari-tomoed")
            assert np.array_equal(again.data, original)
            np.testing.assert_allclose(again.extent.world, viewer.layers[name].extent.world, atol=1e-4)
            assert "rings removed" in again.metadata["notes"]


def test_least_squares_fails_and_a_sweep_finds_alpha(viewer, part, panel, press):
    press(panel("Simulate projections", angle_count="40", snr_db="15"))
    reconstructor = panel("Reconstruct", method="least-squares", iterations="100")
    noisy = press(reconstructor).quality.mse
    for method in ("tikhonov", "tv"):
        sweep = press(fill(reconstructor, method=method, iterations="30"), "sweep")
        assert sweep.mse.min() < noisy / 2
        viewer.dims.set_current_step(0, 2)
        assert f"α = {sweep.alphas[2]:.3g}" in viewer.canvas.overlays.text.text


def test_images_are_imported_with_a_typed_geometry(viewer, finned, cone, panel, press):
    truth = ted.simulate(finned, cone(20))
    counts = viewer.add_image(4000 * np.exp(-truth.data))
    scan = press(panel("Import scan", layer=counts, pixel_size="1.8", source_origin="150", source_detector="300"))
    assert scan.geometry == truth.geometry
    assert error(scan, truth) < 1e-3


def test_a_users_own_layer_works_whatever_its_unit(viewer, finned, panel, press):
    own = viewer.add_labels(
        (255 * (finned.data > 0)).astype(np.uint8), scale=(40, 20, 20), translate=(500, 0, 90), units="um"
    )
    scan = press(panel("Simulate projections", noise="Poisson", angle_count="30"))
    assert scan.grid.voxel_size == pytest.approx((0.04, 0.02, 0.02))
    assert 0.5 < scan.data.max() < 6
    press(panel("Reconstruct", method="fdk"))
    np.testing.assert_allclose(1000 * (viewer.layers["fdk"].translate), own.translate, atol=1e-6)


CHANGES = {
    "Simulate projections": [
        {"attenuation": "0.02"}, {"angle_count": "9"}, {"arc": "200"}, {"snr_db": "33"}, {"seed": "1"}, {"refine": "2"},
        {"noise": "Poisson"}, {"photons": "300"}, {"detector_shape": "8, 70"}, {"pixel_size": "1.9"},
        {"detector_offset": "0, 3"}, {"axis_offset": "1"}, {"detector_roll": "2"},
        {"source_origin": "120"}, {"source_detector": "260"}, {"beam": "parallel"},
    ],
    "Reconstruct": [
        {"iterations": "12", "alpha": "0.1"}, {"alpha": "1e-6"}, {"bounds": "0, 0.04"},
        {"fidelity": "weighted"}, {"l2": "5"},
        {"iterations": "40"}, {"tolerance": "5"}, {"method": "smoothed-tv", "alpha": "0.1"}, {"smoothing": "1e-4"},
        {"method": "fdk"}, {"filter": "hann"}, {"voxel_size": "2"}, {"shape": "2, 9, 9"},
        {"method": "tsvd"}, {"rank": "3"},
    ],
    "Prepare scan": [
        {"centre": "keep"}, {"centre": "30"}, {"flip": True}, {"rings": True}, {"despeckle": True},
        {"rows": "1, 5"}, {"columns": "2, 60"}, {"binning": "2"},
    ],
}  # fmt: skip


@pytest.mark.parametrize("name", CHANGES)
def test_every_control_changes_the_result(viewer, part, cone, panel, name):
    from napari_tomoed.progress import finish

    scan = ted.simulate(part, cone(12, detector_shape=(6, 64)), ted.GaussianNoise(20))
    scan.data[3, 3, 30] = 9
    scan.data[..., 12] += 1
    ted.show(scan, viewer)
    opened, seen = panel(name), set()
    for change in CHANGES[name]:
        result = finish(fill(opened, **change).call().steps())
        seen.add((np.asarray(getattr(result, "volume", result)).tobytes(), getattr(result, "geometry", None)))
        assert change != {"alpha": "1e-6"} or result.alpha == 1e-6
    assert len(seen) == len(CHANGES[name])


def test_a_mounted_design_is_shown_standing_and_rehearsed_so(viewer, part, panel, finned, cone, tmp_path):
    designing = panel("Design angles", part=part)
    low = designing.geometry().detector_shape[0]
    assert fill(designing, mounting="best").geometry().detector_shape[0] > 2 * low

    pose = ted.Pose(tilt=90)
    design = ted.design_angles(finned, cone(1, detector_shape=(48, 64)), 1, ted.GaussianNoise(5), mounting=pose)
    standing, views = ted.show(design, viewer)
    assert np.array_equal(standing.data, np.rot90(finned.data, -1))
    assert "pose=ted.Pose(tilt=(0, 90))" in panel("Simulate projections", part=part, design=views).call().script()

    designing.evidence = {type(design): design}
    fill(designing, zero="25").save_design(tmp_path / "design.json")
    assert ted.read_angles(tmp_path / "design.csv").tolist() == [25]


def test_the_goal_of_finding_flaws_reaches_the_function(part, panel):
    designing = panel("Design angles", part=part, diameter="3")
    assert "goal" not in designing.call().script()
    assert "goal=ted.Defects(diameter=3" in fill(designing, goal="find flaws").call().script()


def test_every_design_control_reaches_the_function(viewer, part, panel):
    region, other = (
        viewer.add_labels(np.ones(part.data.shape, int), units="mm"),
        ted.show(ted.Volume(part.data[::-1]), viewer)[0],
    )
    texts = {
        "views": "5",
        "seed": "2",
        "bounds": "none",
        "required": "0, 90",
        "excluded": "10:30 200",
        "turn": "1",
        "shift": "0.5",
    }
    texts |= {
        "mounting": "best",
        "up": "z, -y",
        "max_tilt": "5",
        "refine": "1",
        "starts": "2",
        "batch": "3",
        "effort": "2",
        "accuracy": "50",
        "method": "maid",
        "regularizer": "tikhonov",
        "fidelity": "weighted",
    }
    call = panel("Design angles", part=part, region=region, more_parts=[other], backend="cpu", **texts).call()
    assert call.arguments[0] == [part, other]
    assert call.options.keys() == {*texts, "noise", "region", "backend"}
    assert [call.options[name] for name in ("bounds", "required", "excluded")] == [None, [0, 90], [(10, 30), 200]]


def test_an_error_is_a_plain_message_and_the_widget_works_on(part, panel, press):
    simulator = panel("Simulate projections", source_origin="5")
    press(simulator, expect="source is inside")
    press(fill(simulator, source_origin="<b>"), expect="&lt;b&gt;")

    @stepwise
    def out_of_memory() -> Steps[None]:
        yield Progress("working", 0)
        raise RuntimeError("CUDA out of memory")

    simulator.start(Call(out_of_memory))
    press(simulator, expect="out of memory")
    assert press(fill(simulator, source_origin="100")).data.any()


def logged(caplog, level):
    """The tracebacks of our records at this level, all of which must come from the GUI thread."""
    records = [record for record in caplog.records if record.name == "napari_tomoed" and record.levelno == level]
    assert all(record.thread == threading.main_thread().ident for record in records)
    return "".join(logging.Formatter().format(record) for record in records)


def test_only_an_unexpected_error_of_a_job_points_to_its_traceback(part, panel, press, caplog):
    simulator = panel("Simulate projections", source_origin="5")
    press(simulator, expect="source is inside")
    assert "traceback" not in simulator.status.value
    assert "in shadow" in logged(caplog, logging.INFO)
    assert not logged(caplog, logging.ERROR)

    arrays = []

    def faulty_solver():
        workspace = np.ones(9)
        arrays.append(weakref.ref(workspace))
        return {}["step"]

    simulator.start(Call(faulty_solver))
    press(simulator, expect="KeyError")
    assert "Help &gt; Show logs" in simulator.status.value
    assert "in faulty_solver" in logged(caplog, logging.ERROR)
    assert arrays[0]() is None  # although the log still holds the error


def test_errors_in_showing_a_result_keep_their_tracebacks(viewer, part, panel, press, qtbot, caplog, monkeypatch):
    def broken(*arguments, **options):
        raise ValueError("no way")

    simulator = panel("Simulate projections", angle_count="4")
    monkeypatch.setattr("napari_tomoed.plugin.layers.frame", broken)
    press(simulator, expect="ValueError: no way. The traceback is")
    assert "in add_result" in logged(caplog, logging.ERROR)

    monkeypatch.setattr("napari_tomoed.report.figures.plot", broken)
    simulator.draw(ted.as_volume(part))
    qtbot.waitUntil(lambda: "no way. The traceback is" in simulator.native.findChild(Chart).text(), timeout=60_000)
    assert "in _render" in logged(caplog, logging.ERROR)

    caplog.clear()

    @stepwise
    def previewing() -> Steps[None]:
        while True:
            time.sleep(0.01)
            yield Progress("working", 0, preview=lambda: ted.Volume(np.ones((2, 2, 2))))

    monkeypatch.setattr("napari_tomoed.plugin.jobs._PICTURE_GAPS", (0,))
    monkeypatch.setattr("napari_tomoed.plugin.widgets.panel.as_layer_data", broken)
    simulator.start(Call(previewing))
    try:
        qtbot.waitUntil(lambda: "in _show_preview" in logged(caplog, logging.ERROR))
    finally:
        press(simulator, "cancel", expect="Cancelled")


def test_cancel_keeps_the_best_design_and_closing_in_mid_run_is_safe(viewer, part, panel, press, qtbot):
    designer = panel("Design angles", views="4", effort="1000")
    designer.run.native.click()
    first = designer.job
    designer.start(designer.call())
    assert designer.job is first
    qtbot.waitUntil(lambda: "Swapping" in designer.status.value, timeout=120_000)
    viewer.layers.remove(part)
    assert len(press(designer, "cancel", expect="best so far").angles) == 4

    ted.show(ted.simulate(part, ted.scanner_for(ted.Grid(part.data.shape), 20)), viewer)
    reconstructor = panel("Reconstruct", iterations="1000000", alpha="0.1")
    reconstructor.run.native.click()
    qtbot.waitUntil(lambda: "preview" in viewer.layers, timeout=120_000)
    viewer.window.remove_dock_widget(reconstructor.native)
    qtbot.waitUntil(lambda: not reconstructor.job, timeout=30_000)
    assert "preview" not in viewer.layers


@pytest.fixture
def held(monkeypatch):
    """Jobs that start within `with held():` take their first step only after it."""
    gate, steps = threading.Event(), Call.steps
    gate.set()

    def waiting(call):
        if threading.current_thread() is not threading.main_thread():
            gate.wait()
        return (yield from steps(call))

    @contextmanager
    def holding():
        gate.clear()
        try:
            yield
        finally:
            gate.set()

    monkeypatch.setattr(Call, "steps", waiting)
    return holding


@pytest.fixture
def touched(monkeypatch):
    """The attributes of layers that were read off the GUI thread."""
    names = []

    def watching(layer, name):
        if threading.current_thread() is not threading.main_thread():
            names.append(name)
        return object.__getattribute__(layer, name)

    monkeypatch.setattr(Layer, "__getattribute__", watching)
    return names


def spoil(viewer, layer):
    """Everything that a user can do to a layer while a job runs."""
    if isinstance(layer, Surface):
        layer.vertices[:] *= 0.5
    else:
        layer.data[..., ::2] = 0
    layer.scale, layer.translate, layer.name = 3 * layer.scale, layer.translate + 7, "renamed"
    viewer.layers.remove(layer)
    layer.units = "cm"
    layer.metadata.clear()


@pytest.mark.parametrize("name", ["Simulate projections", "Reconstruct", "Import scan", "Prepare scan", "mesh"])
def test_edits_during_a_job_do_not_reach_its_result(viewer, part, cone, panel, press, held, touched, name):
    scan = ted.simulate(part, cone(6, detector_shape=(6, 64)))  # its part shares the layer's array
    if name == "Simulate projections":
        layer, opened, title = part, panel(name, angle_count="6", attenuation="0.02"), "part, 6 views"
    elif name == "mesh":
        box = trimesh.creation.box((4, 8, 12))
        layer = viewer.add_surface((np.array(box.vertices), np.array(box.faces)), name="box", units=("mm",) * 3)
        opened, title = panel("Simulate projections", part=layer, voxel_size="1", angle_count="6"), "box, 6 views"
    elif name == "Import scan":
        layer, title = viewer.add_image(scan.data, name="images", units="mm"), "images scan"
        typed = {"pixel_size": "1.8", "source_origin": "150", "source_detector": "300", "values": "line integrals"}
        opened = panel(name, layer=layer, **typed)
    else:
        (layer,) = ted.show(scan, viewer)
        opened = panel(name, method="fdk") if name == "Reconstruct" else panel(name, binning="2")
        title = "fdk" if name == "Reconstruct" else "scan, prepared"
    script = opened.call().script()
    exec(script, scope := {"viewer": viewer})
    expected = scope["result"]
    (shown,) = ted.show(expected, ViewerModel())

    with held():
        opened.run.native.click()
        spoil(viewer, layer)
        part.data[:] = 1
    result = press(opened, expect="")
    assert np.array_equal(viewer.layers[title].data, shown.data)
    assert np.array_equal(viewer.layers[title].extent.world, shown.extent.world)
    assert viewer.layers[title].metadata["made_by"] == script
    assert name != "Reconstruct" or result.quality == expected.quality
    assert not touched


def test_a_design_and_its_comparison_see_the_part_and_region_as_they_were(viewer, finned, panel, press, held, touched):
    truth = finned.data[3:4, ::2, ::2].copy()
    (part,) = ted.show(ted.Volume(truth.copy()), viewer)
    region = viewer.add_labels(np.zeros(truth.shape, np.uint8), translate=part.translate, units=part.units)
    region.data[..., :8] = 1
    designer = panel("Design angles", part=part, region=region, views="2", angle_count="6", effort="0.01")
    expected = copied_result(designer)
    with held():
        designer.run.native.click()
        region.paint((0, 10, 14), 2)
        spoil(viewer, part)
    comparison = press(designer)
    assert (comparison.design.angles.tolist(), comparison.design.mse) == (expected.angles.tolist(), expected.mse)
    assert np.array_equal(comparison.truth, truth)
    assert not touched


def test_a_snapshot_copies_an_array_once_and_reads_nothing_from_disk(cone, tmp_path):
    values, read = np.random.default_rng(0).random((3, 900, 900), np.float32), []
    np.save(tmp_path / "a.npy", values)
    mapped = np.asarray(np.load(tmp_path / "a.npy", mmap_mode="r"))[1:]
    lazy = Lazy(values.shape, lambda index, rows: read.append(index) or values[index, rows])
    graph = dask.array.ones((2, 4, 4))
    layers = [Image(data, rgb=False) for data in (values, mapped, lazy, graph, [values, values[:, ::2, ::2]])]
    layers[2].metadata["part"] = ted.Volume(values)
    read.clear()

    copier = Copier()
    call = Call(print, layers, Stored(layers[2], "part"), again=layers[0]).on_snapshots(copier.take)
    assert list(copier.fill())[-1] == 1
    graph[0] = 0
    (plain, on_disk, unread, delayed, pyramid), stored = call.arguments
    assert np.array_equal(plain.data, values)
    assert not np.shares_memory(plain.data, values)
    assert plain.data is call.options["again"].data is pyramid.data[0] is stored.layer.metadata["part"].data
    assert np.shares_memory(on_disk.data, mapped)
    assert unread.data is lazy
    assert not read
    assert ted.as_volume(delayed).data.all()


def test_a_layer_too_large_to_copy_is_refused_with_advice(part, panel, press, monkeypatch):
    simulator = panel("Simulate projections", angle_count="4")
    with monkeypatch.context() as patch:
        patch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(available=part.data.nbytes - 1))
        press(simulator, expect="no room for &#x27;part&#x27;")
    assert ".zarr" in simulator.status.value
    press(simulator)


def test_the_window_draws_during_a_long_copy(part, panel, press, monkeypatch):
    monkeypatch.setattr("napari_tomoed.plugin.widgets.panel._REPAINT_EVERY", -1)
    simulator, seen = panel("Simulate projections", angle_count="4"), []

    def meanwhile():
        seen.append(simulator.status.value)
        simulator.start(simulator.call())
        seen.append(simulator.job)

    QTimer.singleShot(0, meanwhile)
    press(simulator)
    assert seen == ["<span>Copying the layers, 100%</span>", None]


def test_two_jobs_at_once_are_both_right(viewer, part, panel, press, qtbot):
    simulator = panel("Simulate projections", angle_count="20")
    scan = press(simulator)
    reconstructor = panel("Reconstruct", alpha="0.05")
    reconstructor.run.native.click()
    assert np.array_equal(press(simulator), scan)
    qtbot.waitUntil(lambda: not reconstructor.job, timeout=120_000)
    assert np.array_equal(reconstructor.result.volume, ted.reconstruct(scan, alpha=0.05).volume)


@pytest.fixture(scope="module")
def two_designs():
    first = ted.read_design(Path(__file__).parent / "stored/design-v1.json")
    return first, replace(first, score=replace(first.score, indices=(first.indices + 1) % len(first.weights)))


def contents(folder):
    return {file.name: file.read_bytes() for file in folder.iterdir()}


def test_a_design_that_is_saved_again_agrees_with_its_angle_list(viewer, panel, two_designs, tmp_path, monkeypatch):
    def saved_angles():
        assert contents(tmp_path).keys() == {"d.json", "d.csv"}
        return sorted(ted.read_design(tmp_path / "d.json").angles), sorted(ted.read_angles(tmp_path / "d.csv"))

    monkeypatch.setattr(QFileDialog, "getSaveFileName", lambda *_: (str(tmp_path / "d.json"), ""))
    designer = panel("Design angles")
    for design in two_designs:
        designer.evidence = {type(design): design}
        designer.refresh()
        designer.save.native.click()
        assert saved_angles() == (sorted(design.angles),) * 2
        assert "Saved d.json and d.csv" in designer.status.value
    ted.show(two_designs[0], viewer)[0].save(str(tmp_path / "d.json"), plugin="napari-tomoed")
    assert saved_angles() == (sorted(two_designs[0].angles),) * 2

    (tmp_path / "d.csv").write_text("part,mass\nA,3\n")
    before = contents(tmp_path)
    designer.save.native.click()
    assert "d.csv, which is not an angle list" in designer.status.value
    assert contents(tmp_path) == before


@pytest.mark.parametrize("name", ["d.json", "d.csv"])
@pytest.mark.parametrize("text", ["", "view,angle_deg\n1,30\n", "{ours}9,40,checked by Kim\n"])
def test_a_csv_of_the_users_own_is_never_replaced(two_designs, tmp_path, name, text):
    table = ted.write(two_designs[0], tmp_path / "d.csv")
    table.write_text(text.format(ours=table.read_text()))
    before = contents(tmp_path)
    with pytest.raises(ValueError, match="not an angle list"):
        save_design(two_designs[1], tmp_path / name, add_angles=True)
    assert contents(tmp_path) == before


@pytest.mark.parametrize("locked", ["d.json", "d.csv"])
def test_neither_file_of_a_design_changes_alone(two_designs, tmp_path, monkeypatch, locked):
    save_design(two_designs[0], tmp_path / "d.json", add_angles=True)
    before, move = contents(tmp_path), Path.replace
    with pytest.raises(ValueError, match=r"belongs to d\.json"):
        save_design(two_designs[1], tmp_path / "d.csv", add_angles=True)

    def unless_locked(source, target):
        if tmp_path / locked in (source, target):
            raise PermissionError(13, "it is open in another program")
        return move(source, target)

    monkeypatch.setattr(Path, "replace", unless_locked)
    with pytest.raises(OSError, match="another program"):
        save_design(two_designs[1], tmp_path / "d.json", add_angles=True)
    assert contents(tmp_path) == before


@pytest.mark.slow
def test_fifty_runs_leave_memory_flat(viewer, cone, panel, press):
    """Each result takes 3.3 MB, so keeping them would add 130 MB after the first ten."""
    ted.show(ted.simulate(np.ones((8, 40, 40)), cone(4)), viewer)
    reconstructor, used = panel("Reconstruct", method="fdk", shape="50, 128, 128"), []
    for run in range(1, 51):
        press(reconstructor)
        viewer.layers.remove("fdk")
        if run in (10, 50):
            gc.collect()
            used.append(psutil.Process().memory_info().rss)
    assert used[1] - used[0] < 40e6


def test_results_draw_themselves_and_reports_keep_text_as_text(finned, cone, tmp_path):
    scan = ted.simulate(ted.Volume(finned.data[3:4, ::2, ::2]), cone(8, detector_shape=(1, 32)), ted.GaussianNoise(30))
    results = [
        finned,
        scan.noted("<script>"),
        ted.reconstruct(scan, "tsvd"),
        ted.reconstruct(scan, iterations=5),
        ted.sweep_alpha(scan, iterations=5),
    ]
    assert results[2]._repr_png_().startswith(b"\x89PNG")
    page = ted.save_report(tmp_path / "r.html", *results, title="<i>").read_text("utf-8")
    assert page.count("<img") == 5
    assert "<script>" not in page
    assert "<i>" not in page


def test_a_scan_on_disk_is_browsed_one_view_at_a_time(viewer, cone):
    read = set()
    images = Lazy((3000, 24, 64), lambda index, rows: read.add(index) or np.full((24, 64), index)[rows])
    ted.show(ted.Scan(images, cone(3000)), viewer)
    viewer.dims.set_current_step(0, 77)
    assert 77 in read
    assert len(read) < 6


def test_a_result_that_does_not_explain_its_scan_is_not_done(viewer, panel, press, finned, cone):
    scan = ted.simulate(ted.Volume(finned.data[3:4]), cone(40, detector_shape=(1, 64)))
    ted.show(scan.changed(geometry=scan.geometry.with_axis_at(37)), viewer)
    reconstructor = panel("Reconstruct")
    press(reconstructor, expect="does not explain its scan")
    assert "the geometry is wrong" in reconstructor.status.value
    assert "tv" in viewer.layers


@pytest.mark.slow
def test_from_a_measured_casting_to_its_short_scan(viewer, panel, press, casting):
    (full,) = ted.show(casting, viewer)
    press(panel("Design angles", part=full, effort="0.01"))
    result = press(panel("Reconstruct", scan=full, design=viewer.layers["10 designed views"]))
    assert error(result.volume, ted.reconstruct(casting, "fdk").volume) < 0.17
