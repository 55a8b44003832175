"""`tomoed prepare`: a scan that is cleaned and saved, and the cleaning that `reconstruct` shares."""

from pathlib import Path
from typing import Annotated, Any

import typer

import napari_tomoed as ted

from ..data import Scan
from ..data.hardening import Hardening
from ..io.writing import SCAN_SUFFIXES
from . import outputs
from .bar import run
from .inputs import show_notes
from .options import Given, Typed, given_for, refuse, with_options
from .outputs import Overwrite
from .protection import protect
from .xrays import beam_from

CurveFile = Annotated[
    Path | None,
    typer.Option("--hardening-from", help="Correct beam hardening by the curve of a scan that `prepare` has saved"),
]
CLEANING = (ted.read, ted.prepare, ted.Beam, ted.made_of)  # whose options count here
type Cleaning = dict[str, Any]  # arguments of `ted.prepare`


@with_options(*CLEANING)
def prepare(
    scan: Annotated[Path, typer.Argument(help="A scanner's file or a saved scan")],
    output: Annotated[str, typer.Option("--output", "-o", metavar="PATH", help="A .zarr or .tif file, or a folder")],
    hardening_from: CurveFile = None,
    overwrite: Overwrite = False,
    **given: Typed,
) -> None:
    """Clean a scan and save it. With --hardening it keeps its curve, which --hardening-from applies to others."""
    target = outputs.file_for(output, f"{outputs.stem_of(scan)}-prepared.ome.zarr")
    protect([scan, hardening_from], [target], given)
    outputs.check(target, overwrite, "a scan", *SCAN_SUFFIXES)
    result = prepared(scan, cleaning_from(given, hardening_from), given)
    run(ted.write.steps(result, outputs.with_folder(target), overwrite=overwrite))
    print(f"{target}: {result}")


def cleaning_from(given: Given, curve_file: Path | None) -> Cleaning:
    """The curve for beam hardening comes from `curve_file`, from a known tube and material, or from the scan."""
    cleaning, material = given_for(ted.prepare, given), given_for(ted.made_of, given)
    known = [*given_for(ted.Beam, given), *material]
    if curve_file:
        refuse(known, "--hardening-from gives the curve")
        return cleaning | {"hardening": _curve_in(curve_file)}
    if not cleaning.get("hardening"):
        refuse(known, "a tube and a material serve only --hardening")
    if not known:
        return cleaning
    if not {"kv", "material"} <= {*known}:
        raise ValueError("the curve of a known tube needs both --kv and --material; without any, it is fitted")
    return cleaning | {
        "beam": beam_from(given),
        "material": ted.material(material["material"], material.get("density")),
    }


def prepared(path: Path, cleaning: Cleaning, given: Given) -> Scan:
    """Read and cleaned, with its notes shown."""
    scan = ted.read(path, align=cleaning.get("centre") != "keep", **given_for(ted.read, given))
    if not isinstance(scan, Scan):
        raise ValueError(f"{path} holds a volume, and a scan is needed")
    if cleaning:
        cleaning = {"centre": "keep", **cleaning}  # reading has checked the axis
        scan = run(ted.prepare.steps(scan.accepted(), **cleaning))
    scan = scan.settled()
    show_notes(scan)
    return scan


def _curve_in(path: Path) -> Hardening:
    scan = ted.read(path, align=False)
    if not (isinstance(scan, Scan) and scan.hardening):
        raise ValueError(f"{path} holds no hardening curve: save a scan with one by `tomoed prepare --hardening`")
    return scan.hardening
