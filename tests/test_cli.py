import shlex
import subprocess
import sys

import numpy as np
import pytest
from truth import error

import napari_tomoed as ted
from napari_tomoed import cli


@pytest.fixture
def tomoed(tmp_path, monkeypatch, capsys, finned):
    """Runs a command line in a folder that has part.tif, and gives its exit status and all its output."""
    monkeypatch.chdir(tmp_path)
    ted.write(ted.Volume(finned.data[2:5]), "part.tif")

    def run(line):
        monkeypatch.setattr(sys, "argv", ["tomoed", *shlex.split(line)])
        with pytest.raises(SystemExit) as end:
            cli.main()
        printed = "".join(capsys.readouterr())
        return (1, printed + end.value.code) if isinstance(end.value.code, str) else (end.value.code or 0, printed)

    return run


def test_a_diameter_makes_flaws_the_goal(tomoed):
    line = "design part.tif -o d.json --views 2 --angle-count 2 --snr-db 5 --regularizer tikhonov --false-calls 0.1"
    assert "--diameter" in tomoed(line)[1]
    assert "of the pores of 4 mm" in tomoed(f"{line} --diameter 4")[1]
    assert ted.read_design("d.json").study.goal == ted.Defects(4, 0.1)


def test_a_mounted_design_brings_its_mounting_and_its_turntable(tomoed):
    status, output = tomoed(
        "design part.tif -o d.json --views 1 --angle-count 1 --snr-db 5 --mounting best --up y --zero 9"
    )
    assert (status, "stand the part +y up" in output) == (0, True)
    assert ted.read_angles("d.csv").tolist() == [9]
    assert tomoed("simulate part.tif -o a.tif --geometry d.json")[0] == 0
    assert ted.read("a.tif").grid.shape == (40, 3, 40)


def test_design_then_scan_then_reconstruct_a_batch(tomoed, tmp_path):
    assert (
        tomoed("design part.tif -o d.json --views 4 --angle-count 24 --snr-db 25 --effort 0.01 --excluded 80:100")[0]
        == 0
    )
    design = ted.read_design("d.json")
    assert 90 not in design.angles
    for name in "ab":
        assert tomoed(f"simulate part.tif -o {name}.tif --geometry d.json --angles d.csv --snr-db 25")[0] == 0
    (tmp_path / "out").mkdir()
    status, output = tomoed("reconstruct a.tif lost.tif b.tif --design d.json -o out")
    assert status == 1
    assert "lost.tif: there is no such file" in output
    assert error(ted.read("out/b.ome.zarr"), design.reconstruct(ted.read("b.tif")).volume) < 1e-5
    assert "Design of 4 of 24" in tomoed("info d.json")[1]


def test_volumes_are_exported_for_other_programs(tomoed):
    part = ted.read("part.tif")
    for line, path in [("-o a.vgi --dtype uint16", "a.vol"), ("-o a.nrrd", "a.nrrd"), ("-o out/a --slices", "out/a")]:
        assert tomoed(f"export part.tif {line}")[0] == 0
        assert ted.read(path).grid.matches(part.grid)
        assert np.allclose(ted.read(path), part, atol=1e-6)
    assert "never written to" in tomoed("export a.vol -o a.vgi --overwrite")[1]
    tomoed("simulate part.tif -o s.tif --angle-count 8")
    assert tomoed("reconstruct s.tif -o volumes/ --method fdk --dtype uint16 --slices")[0] == 0
    assert error(ted.read("volumes/s"), ted.reconstruct(ted.read("s.tif"), "fdk").volume) < 1e-3


def test_options_reach_the_functions(tomoed):
    tomoed("simulate part.tif -o s.zarr --angle-count 30 --source-origin 200 --photons 1e4 --seed 2 --attenuation 0.02")
    scan = ted.read("s.zarr")
    part = ted.with_attenuation(ted.read("part.tif"), 0.02)
    assert np.array_equal(
        scan, ted.simulate(part, ted.scanner_for(part.grid, 30, source_origin=200), ted.PoissonNoise(1e4), seed=2)
    )
    tomoed("reconstruct s.zarr -o t.tif --method tikhonov --alpha 1e-6 --bounds 0,none --iterations 9")
    assert np.array_equal(
        ted.read("t.tif"), ted.reconstruct(scan, "tikhonov", None, 1e-6, (0, None), iterations=9).volume
    )
    tomoed("reconstruct s.zarr -o f.zarr --method fdk --filter hann --memory 0.5 --binning 2")
    assert error(ted.read("f.zarr"), ted.reconstruct(scan.binned(2), "fdk", filter="hann").volume) < 1e-5
    assert "simulated with noise PoissonNoise" in tomoed("info t.tif")[1]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("info nothing.tif", "no such file"),
        ("simulate part.tif -o part.tif", "exists already"),
        ("simulate part.tif -o s.png", "saved as .zarr"),
        ("simulate part.tif -o s.tif --pixel-size 1,7", "one number or two"),
        ("simulate part.tif -o s.tif --snr-db 20 --photons 9", "not both"),
        ("reconstruct part.tif -o v.tif", "a scan is needed"),
        ("design part.tif -o d.json --views 500", "views must lie between"),
    ],
)
def test_errors_are_one_line(tomoed, line, cause):
    status, output = tomoed(line)
    assert status == 1
    assert cause in output
    assert len(output.splitlines()) == 1


@pytest.mark.parametrize(
    ("failure", "unexpected"),
    [
        (RuntimeError("shapes differ"), True),
        (KeyError("shapes differ"), True),
        (ValueError("bad input"), False),
        (RuntimeError("CUDA out of memory"), False),
    ],
)
@pytest.mark.parametrize(("line", "count"), [("info a.tif", 1), ("reconstruct a.tif b.tif -o .", 2)])
def test_only_unexpected_errors_show_a_traceback(tomoed, monkeypatch, caplog, failure, unexpected, line, count):
    def faulty(*arguments, **options):
        raise failure

    for module in ("io.reading", "cli.info"):
        monkeypatch.setattr(f"napari_tomoed.{module}.read_any", faulty)
    status, output = tomoed(line)
    assert (status, output.count(failure.args[0]), len(output.splitlines())) == (1, count, count)
    assert [record.name for record in caplog.records] == ["napari_tomoed"] * count * unexpected
    assert ("in faulty" in caplog.text) == unexpected


def test_the_demo_without_a_display_prints_its_table_and_saves_a_figure(tomoed, tmp_path, monkeypatch, finned, cone):
    monkeypatch.setattr("napari_tomoed.cli.demo._has_window", lambda: False)
    monkeypatch.setattr("napari_tomoed.cli.demo.cooling_device", lambda: ted.Volume(finned.data[3:4]))
    monkeypatch.setattr("napari_tomoed.cli.demo.SCANNER", cone(11, detector_shape=(1, 64)))
    (tmp_path / "tomoed-demo.png").write_text("mine")
    status, output = tomoed("demo")
    assert status == 0
    assert "PSNR" in output
    assert (tmp_path / "tomoed-demo.png").read_text() == "mine"
    assert (tmp_path / "tomoed-demo-1.png").read_bytes().startswith(b"\x89PNG")


def test_the_package_the_command_and_the_forms_import_nothing_heavy():
    code = (
        "import sys, napari_tomoed.cli; print({'torch', 'numba', 'napari', 'scipy', 'matplotlib'} & set(sys.modules))"
    )
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "set()\n"


def test_opening_a_tiff_loads_no_other_formats_library(tmp_path):
    others = {"h5py", "mrcfile", "olefile", "SimpleITK", "trimesh", "zarr", "imageio", "scipy", "torch", "numba"}
    code = f"import sys, napari_tomoed as ted; ted.read(sys.argv[1]); print({others} & set(sys.modules))"
    path = ted.write(np.ones((2, 3, 5)), tmp_path / "a.tif")
    assert subprocess.run([sys.executable, "-c", code, path], capture_output=True, text=True).stdout == "set()\n"


@pytest.mark.parametrize("method", ["tv", "fdk"])
def test_a_volume_that_does_not_explain_its_scan_is_kept_but_no_success(tomoed, method):
    tomoed("simulate part.tif -o right.tif --angle-count 60 --snr-db 30")
    scan = ted.read("right.tif")
    ted.write(scan.changed(geometry=scan.geometry.with_axis_at(scan.geometry.axis_column + 5)), "wrong.tif")
    status, output = tomoed(f"reconstruct right.tif -o right.zarr --method {method}")
    assert (status, "residual" in output, "does not explain" in output) == (0, True, False)
    status, output = tomoed(f"reconstruct wrong.tif -o wrong.zarr --method {method}")
    assert (status, "likely cause: the geometry is wrong" in output) == (1, True)
    assert "does not explain" in ted.read("wrong.zarr").notes[-1]


def test_the_axis_is_kept_and_the_values_are_stated_on_request(tomoed):
    import h5py

    true = ted.ParallelBeam(detector_shape=(3, 64), pixel_size=1, angles=np.arange(91) * 2, axis_offset=2)
    images = ted.simulate(ted.read("part.tif"), true).data
    with h5py.File("scan.h5", "w") as file:
        file["exchange/data"], file["exchange/theta"] = images, true.angles
    as_stated = ted.reconstruct(ted.Scan(images, ted.read_geometry("scan.h5")), "fdk").volume
    for options in ("--centre keep", "--despeckle", ""):
        tomoed(f"reconstruct scan.h5 -o v.tif --overwrite --method fdk {options}")
        assert np.array_equal(ted.read("v.tif"), as_stated) == ("keep" in options)
    assert "taken as line integrals" in tomoed("info scan.h5 --values 'line integrals'")[1]
    assert "taken as line integrals" not in tomoed("info scan.h5 --values counts --flats 2")[1]


def test_from_a_measured_casting_to_its_short_scan(tomoed, casting):
    ted.write(casting, "full.tif")
    assert tomoed("design full.tif -o d.json --views 10 --effort 0.01")[0] == 0
    assert tomoed("reconstruct full.tif --design d.json -o short.tif")[0] == 0
    assert error(ted.read("short.tif"), ted.reconstruct(casting, "fdk").volume) < 0.17
