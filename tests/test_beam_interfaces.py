"""A tube, materials, poses, flaws and the correction of beam hardening, from the widgets and from the command."""

import subprocess
import sys
import threading
from html import unescape

import numpy as np
import pytest
import test_cli
import test_plugin
import trimesh
from napari.layers import Image, Labels
from qtpy.QtWidgets import QMenu
from test_plugin import copied_result, fill

import napari_tomoed as ted
from napari_tomoed.plugin.snapshots import Copier
from napari_tomoed.simulation import forward

tomoed = test_cli.tomoed
viewer, panel, press = test_plugin.viewer, test_plugin.panel, test_plugin.press

PREFILLED = ted.Beam(180, {"Cu": 1}, {"CsI": 0.6}, blur=0.7, scatter=0.02)
SOFT = ted.Beam(80, {"Al": 1}, scatter=0.01)
SOFT_OPTIONS = "--kv 80 --filters 'Al 1' --scatter 0.01"


@pytest.fixture
def block():
    """20 mm square, and one slice high."""
    return ted.Volume(np.pad(np.ones((1, 20, 20), np.float32), ((0, 0), (4, 4), (4, 4))))


@pytest.fixture
def meshes(tmp_path):
    """A plate and a pin beside it, in cm."""
    shapes = {"plate": trimesh.creation.box((0.4, 1.2, 0.3)), "pin": trimesh.creation.box((0.2, 0.2, 0.3))}
    shapes["pin"].apply_translation((0.9, 0, 0))
    for name, shape in shapes.items():
        shape.export(tmp_path / f"{name}.stl")
        shape.apply_scale(10).export(tmp_path / f"{name}-mm.stl")
    return ted.made_of([ted.read_mesh(tmp_path / f"{name}-mm.stl") for name in shapes], ["Al", "steel"], voxel_size=1)


def hardened(block, material="titanium", beam=SOFT):
    """As a scanner would give it: without its curve."""
    scan = ted.simulate(ted.made_of(block, material), ted.scanner_for(block.grid, 24), beam=beam)
    return ted.Scan(scan.data, scan.geometry, scan.grid)


def forecast(opened, qtbot):
    qtbot.waitUntil(lambda: "Working out" not in opened.forecast.text(), timeout=60_000)
    return unescape(opened.forecast.text())


def test_a_tube_a_pose_and_flaws_give_pythons_scan(viewer, block, panel, press):
    ted.show(block, viewer)
    simulator = panel("Simulate projections", angle_count="6", xrays="tube", noise="current and time", time="0.5")
    fill(simulator, turn="20", shift="0, 1, 2", pores="1", cracks="1", flaw_size="3", seed="4")
    menu = simulator.material.native.findChild(QMenu)
    next(action for action in menu.actions() if action.text() == "titanium").trigger()
    assert "takes 3 s" in simulator.status.value
    assert "may leave the detector" in simulator.status.value

    part = ted.made_of(block, "titanium")
    part = ted.with_flaws(part, ted.random_flaws(part, pores=1, cracks=1, flaw_size=3, seed=4))
    pose, noise = ted.Pose(20, shift=(0, 1, 2)), ted.Exposure(time=0.5)
    expected = ted.simulate(part, ted.scanner_for(block.grid, 6), noise, beam=PREFILLED, pose=pose, seed=4)
    assert np.array_equal(press(simulator), expected)
    assert np.array_equal(copied_result(simulator), expected)
    assert "3 s of exposure" in simulator.outcome.value

    plain = ted.simulate(block, expected.geometry, ted.GaussianNoise(), seed=4)
    assert np.array_equal(press(fill(simulator, xrays="one energy", turn="", shift="", pores="", cracks="")), plain)


def test_the_transmission_comes_by_itself_once_the_form_rests(viewer, block, panel, qtbot, monkeypatch):
    threads, darkest_ray = [], forward.darkest_ray
    monkeypatch.setattr(
        forward, "darkest_ray", lambda *a: threads.append(threading.current_thread()) or darkest_ray(*a)
    )
    (layer,) = ted.show(block, viewer)
    simulator = panel("Simulate projections", angle_count="4", xrays="tube", material="steel")
    for kv in ("6", "60", "90"):
        simulator.kv.value = kv
    assert "too few" in forecast(simulator, qtbot)
    assert len(threads) == 1
    assert threads[0] is not threading.main_thread()
    assert simulator.forecast.answer.lengths["steel"] == pytest.approx(20, rel=0.05)

    layer.scale = layer.scale / 10
    assert "too few" not in forecast(simulator, qtbot)
    assert simulator.forecast.answer.lengths["steel"] == pytest.approx(2, rel=0.05)
    assert "Did you mean 'steel'" in forecast(fill(simulator, material="steeel"), qtbot)
    assert fill(simulator, xrays="one energy").forecast.isHidden()


def test_choosing_a_tube_loads_nothing_heavy_on_the_gui_thread(qapp):
    script = """
import sys, numpy as np
from napari.components import ViewerModel
from napari_tomoed.plugin.widgets import controls, panel, simulate
from magicgui import use_app
use_app().native
controls.preferences = panel.preferences = lambda: type("Usual", (), {"backend": "auto"})
viewer = ViewerModel()
viewer.add_image(np.ones((2, 8, 8)))
form = simulate.SimulatePanel(viewer)
form.xrays.value = "tube"
form.noise.value = "current and time"
print(form.forecast.text(), {"torch", "xraylib"} & set(sys.modules))
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert "Working out" in done.stdout, done.stderr
    assert "set()" in done.stdout


def test_meshes_and_labels_get_a_material_each(viewer, meshes, panel, press, tmp_path):
    plate, pin = (viewer.open(tmp_path / f"{name}.stl", plugin="napari-tomoed")[0] for name in ("plate", "pin"))
    simulator = panel("Simulate projections", part=plate, unit="cm", voxel_size="1", angle_count="4", xrays="tube")
    fill(simulator, noise="none", more_meshes=[pin], material="Al, steel, PLA")
    press(simulator, expect="one for each of plate, pin")
    expected = ted.simulate(meshes, ted.scanner_for(meshes.grid, 4), beam=PREFILLED)
    np.testing.assert_allclose(press(fill(simulator, material="Al, steel")), expected, atol=1e-4)
    assert np.array_equal(copied_result(simulator), simulator.result)
    designer = panel("Design angles", part=plate)
    assert (designer.more_meshes.value, designer.geometry()) == ([pin], expected.geometry)

    numbers = np.pad(np.repeat([[[1, 2]]], 4, axis=1), ((0, 0), (2, 2), (3, 3)))
    fill(simulator, part=viewer.add_labels(numbers, units="mm"), material="steel")
    press(simulator, expect="a material for each number")
    part = press(fill(simulator, material="1=steel, 2=nylon")).part
    assert [material.name for material in part.composition.materials] == ["steel", "nylon"]

    fill(simulator, part=ted.show(meshes, viewer)[0])
    assert not simulator.material.visible
    np.testing.assert_allclose(press(simulator), expected, atol=1e-4)


def test_a_design_takes_the_tube_from_simulate_and_hands_it_back(viewer, block, panel, press):
    (layer,) = ted.show(block.binned((1, 2, 2)), viewer)
    simulator = panel("Simulate projections", angle_count="6", xrays="tube", kv="150", material="Ti", density="4")
    fill(simulator, noise="current and time", time="2").call()
    designer = panel("Design angles", part=layer, views="2", effort="0.01")
    assert "takes 4 s" in designer.status.value
    design = press(designer).design
    assert design.study.beam == ted.Beam(**PREFILLED.arguments() | {"kv": 150})
    assert design.study.noise == ted.Exposure(time=2)
    assert "4 s of exposure" in designer.outcome.value
    assert copied_result(designer).mse == design.mse

    fill(simulator, kv="99", filters="", material="PLA", time="1", xrays="one energy").reset_choices()
    short = press(fill(simulator, design=viewer.layers["2 designed views"]))
    assert (short.hardening, short.duration) == (design.study.hardening, 4)


def test_the_curve_comes_from_the_scan_a_tube_or_another_scan(viewer, block, panel, press, qtbot):
    scan = hardened(block)
    (layer,) = ted.show(scan, viewer)
    preparer = panel("Prepare scan", centre="keep", hardening=True, curve_from="another scan")
    press(preparer, expect="No scan has a curve yet")
    press(fill(preparer, curve_from="a known tube", kv="80", filters="Al 1", scatter="0.01"), expect="Material needs")
    expected = ted.prepare(scan, centre="keep", hardening=True, beam=SOFT, material="titanium")
    assert np.array_equal(copied_result(fill(preparer, material="titanium")), expected)
    assert np.array_equal(press(preparer, expect="Beam hardening corrected"), expected)
    assert preparer._chart._result == expected.hardening

    preparer.reset_choices()
    fill(preparer, scan=layer, hardening=True, curve_from="another scan")
    assert np.array_equal(copied_result(preparer), expected)
    assert np.array_equal(press(preparer), expected)

    fill(preparer, scan=ted.show(scan.select([0, 1, 2]), viewer)[0], hardening=True, curve_from="this scan")
    press(preparer, expect="was not corrected: that takes at least")
    assert preparer._chart.isHidden()


def test_the_report_of_a_linearised_scan_shows_its_curve(block, tmp_path):
    scan = ted.simulate(ted.made_of(block, "Al"), ted.scanner_for(block.grid, 4), beam=SOFT)
    page = ted.save_report(tmp_path / "r.html", scan, ted.prepare(scan, centre="keep", hardening=True)).read_text(
        "utf-8"
    )
    assert (page.count("<img"), page.count("<h2>Beam hardening")) == (3, 1)


def test_a_snapshot_keeps_the_shares_of_each_material():
    part = ted.made_of(Labels(np.array([[[0, 1, 2]]])), {1: "Al", 2: "steel"})
    copier = Copier()
    known = copier.take(Image(part.data, rgb=False, metadata={"composition": part.composition, "part": part})).metadata
    list(copier.fill())
    part.composition.others[0][1][:] = 0
    for composition in (known["composition"], known["part"].composition):
        assert composition.others[0][1].tolist() == [[[0, 0, 1]]]


def test_the_command_scans_with_a_tube_a_pose_and_flaws(tomoed, block):
    ted.write(block, "block.tif")
    status, output = tomoed(
        f"simulate block.tif -o s.tif --angle-count 4 --source-origin 99 {SOFT_OPTIONS} --scintillator 'CsI 0.5' "
        "--blur 0.5 --anode Mo --material Al --density 2 "
        "--current 0.1 --time 40 --turn 9 --shift 0,1,2 --pores 2 --seed 3"
    )
    assert status == 0, output
    part, pose = ted.made_of(block, "Al", 2), ted.Pose(9, shift=(0, 1, 2))
    part = ted.with_flaws(part, ted.random_flaws(part, 2, seed=3))
    scanner = ted.scanner_for(ted.posed(block, pose).grid, 4, source_origin=99)
    beam = ted.Beam(80, "Al 1", "CsI 0.5", 0.5, 0.01, "Mo")
    assert np.array_equal(
        ted.read("s.tif"), ted.simulate(part, scanner, ted.Exposure(0.1, 40), beam=beam, pose=pose, seed=3)
    )
    assert output.index("least transmission") < output.index("s.tif: Scan")
    assert "Duration: 160 s" in tomoed("info s.tif")[1]


def test_the_command_designs_for_an_assembly_and_scans_with_the_designs_tube(tomoed, meshes):
    part = "plate.stl pin.stl --unit cm --voxel-size 1 --material 'Al, steel'"
    status, output = tomoed(
        f"design {part} -o d.json {SOFT_OPTIONS} --photons 20 --views 2 --angle-count 4 --effort 0.01"
    )
    assert status == 0, output
    assert output.index("too few") < output.index("Design of")
    design = ted.read_design("d.json")
    assert (design.study.beam, len(design.study.parts)) == (SOFT, 1)
    for options, beam in [("", SOFT), ("--scatter 0", ted.Beam(80, "Al 1")), ("--kv 200", ted.Beam(200))]:
        tomoed(f"simulate {part} -o s.tif --overwrite --geometry d.json {options}")
        np.testing.assert_allclose(ted.read("s.tif"), ted.simulate(meshes, design.geometry, beam=beam), atol=1e-4)


def test_the_command_saves_a_curve_and_applies_it_to_the_next_scan(tomoed, block):
    ted.write(scan := hardened(block), "raw.tif")
    known = f"--hardening {SOFT_OPTIONS} --material titanium"
    assert tomoed(f"prepare raw.tif -o ready.tif {known}")[0] == 0
    assert "Hardening curve, applied" in tomoed("info ready.tif")[1]
    expected = ted.reconstruct(ted.prepare(scan, centre="keep", hardening=True, beam=SOFT, material="titanium"), "fdk")
    for options in (known, "--hardening-from ready.tif"):
        tomoed(f"reconstruct raw.tif -o v.tif --overwrite --method fdk {options}")
        assert np.array_equal(ted.read("v.tif"), expected.volume)
    assert "beam hardening" in tomoed("reconstruct raw.tif -o fitted.tif --method fdk --hardening")[1]
    for command in ("prepare", "reconstruct"):
        assert "never written to" in tomoed(f"{command} raw.tif -o ready.tif --overwrite --hardening-from ready.tif")[1]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("simulate part.tif --filters 'Cu 1' --material Al", "--filters would be ignored"),
        ("simulate part.tif --time 2", "no tube without --kv"),
        ("simulate part.tif --kv 90", "give --material"),
        ("simulate part.tif --density 2", "--density would be ignored"),
        ("simulate part.tif --material Al --attenuation 1", "--attenuation would be ignored"),
        ("simulate part.tif --kv 90 --material Al --photons 9 --current 1", "one kind of noise"),
        ("simulate part.tif --material Al,steel", "2 materials for 1"),
        ("simulate part.tif part.tif", "only meshes"),
        ("simulate part.tif --flaw-size 3", "--flaw-size would be ignored"),
        ("simulate part.tif --pores 1 --inclusion Cu", "--inclusion would be ignored"),
        ("design raw.tif --kv 90 --material Al", "a scan is not simulated"),
        ("reconstruct raw.tif --kv 90 --material Al", "serve only --hardening"),
        ("reconstruct raw.tif --hardening --material Al", "both --kv and --material"),
        ("reconstruct raw.tif --hardening-from raw.tif --kv 90", "--kv would be ignored"),
        ("reconstruct raw.tif --hardening-from raw.tif", "no hardening curve"),
    ],
)
def test_an_option_that_would_be_ignored_is_refused(tomoed, cone, tmp_path, line, cause):
    ted.write(ted.Scan(np.ones((2, 24, 64)), cone(2)), "raw.tif")
    status, output = tomoed(f"{line} -o out/")
    assert status == 1
    assert cause in output
    assert not (tmp_path / "out").exists()
