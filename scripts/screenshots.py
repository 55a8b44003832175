"""Makes the pictures in docs/ by doing the tutorials' jobs in a real window.

TOMOED_TEST_DATA=… xvfb-run -a -s "-screen 0 1600x1000x24" python scripts/screenshots.py [folder] [job …]
"""

import os
import sys
import time
from pathlib import Path

import napari
from PIL import Image
from qtpy.QtWidgets import QApplication

FOLDER = Path(sys.argv[1] if len(sys.argv) > 1 else Path(__file__).parent.parent / "docs" / "pictures")
DATA = Path(os.environ["TOMOED_TEST_DATA"])


def settle(seconds=0.4, busy=lambda: False):
    """Run the window's events, and return the longest stall."""
    longest, end = 0, time.monotonic() + seconds
    while busy() or time.monotonic() < end:
        start = time.monotonic()
        QApplication.processEvents()
        time.sleep(0.005)
        longest = max(longest, time.monotonic() - start)
    return longest


def open_widget(viewer, name, **values):
    for other in list(viewer.window.dock_widgets.values()):
        viewer.window.remove_dock_widget(other.native)
    start = time.monotonic()
    panel = viewer.window.add_plugin_dock_widget("napari-tomoed", name)[1]
    print(f"{name} opened in {time.monotonic() - start:.2f} s")
    for control, value in values.items():
        getattr(panel, control).value = value
    return panel


def press(panel, button="run"):
    settle()
    start = time.monotonic()
    getattr(panel, button).native.click()
    stall = settle(0, lambda: panel.job)
    print(f"{button}: {time.monotonic() - start:.1f} s, longest stall {stall:.2f} s", panel.status.value)


def shoot(viewer, name):
    for toast in QApplication.allWidgets():
        if type(toast).__name__ == "NapariQtNotification":
            toast.hide()
    settle(2)
    picture = Image.fromarray(viewer.window.screenshot(canvas_only=False, flash=False)).convert("RGB")
    picture.save(FOLDER / f"{name}.png", optimize=True)


def inspection(viewer):
    import trimesh

    import napari_tomoed as ted
    from napari_tomoed.data import Mesh

    def bracket(bore):
        ring = trimesh.creation.annulus(bore, 15, 14)
        arms = [((26, 12, 14), (25, 0, 0)), ((5, 22, 14), (34, 14, 0)), ((5, 18, 14), (22, -12, 0))]
        boxes = [trimesh.creation.box(size).apply_translation(place) for size, place in arms]
        whole = trimesh.util.concatenate([ring, *boxes])
        whole.apply_translation(-whole.bounds.mean(axis=0))
        return Mesh(whole.vertices[:, ::-1], whole.faces[:, ::-1])

    made = ted.made_of(ted.voxelize(bracket(bore=7.3), 0.3), "aluminium")
    flaws = [ted.Pore((1, 2, 10), 3), ted.Pore((1, -14, -12), 2.2), ted.Inclusion((-3, -3, 1), 1.5, "steel")]
    scanner = ted.scanner_for(ted.Grid((32, 90, 90), 0.6), 10, 180)
    tube = ted.Beam(kv=160, filters={"Cu": 1}, blur=0.7, scatter=0.02)
    scan = ted.simulate(ted.with_flaws(made, flaws), scanner, ted.PoissonNoise(2e4), beam=tube, pose=ted.Pose(25))
    ted.show(bracket(bore=7), viewer, "bracket")
    ted.show(scan, viewer, "part 17")
    press(open_widget(viewer, "Inspect"))
    shoot(viewer, "inspect")


def cooler(viewer):
    viewer.open_sample("napari-tomoed", "cooling-device")
    panel = open_widget(viewer, "Design angles")
    press(panel)
    shoot(viewer, "design")


def mesh(viewer):
    viewer.open(DATA / "stl/ansys/crossed_walls_p.stl", plugin="napari-tomoed")
    panel = open_widget(viewer, "Design angles", voxel_size="0.6", views="6", show_scanner=True)
    shoot(viewer, "scanner")
    panel.show_scanner.value = False
    press(panel)
    press(panel, "verdict")
    shoot(viewer, "verdict")


def flaws(viewer):
    viewer.open(DATA / "stl/trimesh/featuretype.STL", plugin="napari-tomoed")
    settings = {"unit": "inch", "voxel_size": "2", "goal": "find flaws", "diameter": "3", "mounting": "best"}
    panel = open_widget(viewer, "Design angles", **settings, xrays="tube", kv="160")
    press(panel)
    press(panel, "verdict")
    shoot(viewer, "flaws")


def tube(viewer):
    viewer.open_sample("napari-tomoed", "cooling-device")
    panel = open_widget(viewer, "Simulate projections", xrays="tube", kv="120", noise="current and time")
    print(f"transmission: longest stall {settle(1, lambda: not panel.forecast.answer):.2f} s", panel.forecast.answer)
    shoot(viewer, "beam")


def real_scan(viewer):
    viewer.open(DATA / "dxchange/tooth/tooth.h5", plugin="napari-tomoed")
    panel = open_widget(viewer, "Prepare scan", rings=True)
    press(panel)
    press(panel, "sweep")
    shoot(viewer, "prepare")


def lecture(viewer):
    import napari_tomoed as ted

    ted.show(ted.Volume(ted.shepp_logan(128).data[60:68]), viewer, "head")
    press(open_widget(viewer, "Simulate projections", snr_db="30"))
    shoot(viewer, "simulate")
    panel = open_widget(viewer, "Reconstruct", method="least-squares", iterations="150")
    press(panel)
    shoot(viewer, "least-squares")
    viewer.theme = "light"
    panel.method.value, panel.iterations.value = "tv", ""
    press(panel, "sweep")
    shoot(viewer, "sweep")

    small = ted.Volume(ted.shepp_logan(32).data[16:17])
    scan = ted.simulate(small, ted.scanner_for(small.grid, 45, 180), ted.GaussianNoise(30))
    ted.plot(ted.spectrum(scan)).savefig(FOLDER / "spectrum.png", dpi=110)


if __name__ == "__main__":
    FOLDER.mkdir(exist_ok=True)
    for job in sys.argv[2:] or ("inspection", "cooler", "mesh", "flaws", "tube", "real_scan", "lecture"):
        window = napari.Viewer()
        window.theme = "dark"
        window.window.resize(1366, 768)
        globals()[job](window)
        window.close()
