"""`tomoed inspect`: pass or fail for each scan of a batch."""

import os
from collections import Counter, deque
from collections.abc import Callable, Generator, Sequence
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

import napari_tomoed as ted

from ..data import Mesh, Scan, Volume
from ..io.findings import Finding, write_flaws, write_parts
from ..io.writing import replacing
from ..report.pages import error_page, page
from . import outputs
from .bar import run
from .errors import explained, warn
from .inputs import nominal_from
from .options import Given, Typed, given_for, with_options
from .outputs import Overwrite
from .prepare import prepared
from .protection import protect

type Job = Callable[[], tuple[Finding, str]]  # with the text of its report
_STATUS = {"error": 1, "fail": 3, "undecided": 4, "pass": 0}  # the first that occurs is the batch's; 2 is the parser's


@with_options(ted.inspect, ted.voxelize, ted.read)
def inspect(
    scans: Annotated[list[Path], typer.Argument(help="One scan for each part")],
    part: Annotated[Path, typer.Option(help="The nominal part: a mesh, a volume, or the full scan of a good part")],
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="FOLDER", help="For parts.csv, flaws.csv and a report for each")
    ],
    cluster: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Of a Dask scheduler, whose workers can read the scans")
    ] = None,
    overwrite: Overwrite = False,
    **given: Typed,
) -> None:
    """Find each part's flaws, and say pass or fail. A scan that cannot be inspected does not stop the others.

    The exit status is 1 after any error, or else 3 if a part fails, or else 4 if one is undecided, or else 0.
    """
    folder = output.expanduser()
    parts, flaws = folder / "parts.csv", folder / "flaws.csv"
    reports = [folder / name for name in _report_names(scans)]
    protect([*scans, part], [parts, flaws, *reports], given)
    for target in (parts, flaws, *reports):
        outputs.check(target, overwrite, "this", target.suffix)
    for source in (ted.inspect, ted.read):
        given_for(source, given)  # a typing error is no fault of a scan's
    nominal = nominal_from(part, given)

    jobs = [
        partial(_inspected, scan.expanduser().absolute(), _text(scan), report.name, nominal, given)
        for scan, report in zip(scans, reports, strict=True)
    ]
    findings = []
    with closing(_started(jobs, cluster)) as started:
        for job, scan, report in zip(started, scans, reports, strict=True):
            findings.append(_reported(job, _text(scan), report, overwrite))
    write_parts(findings, outputs.with_folder(parts), overwrite)
    write_flaws(findings, flaws, overwrite)

    counts = Counter[str](finding.outcome for finding in findings)
    print(f"{', '.join(f'{counts[outcome]} {outcome}' for outcome in reversed(_STATUS))}. Saved in {_text(folder)}")
    raise typer.Exit(next(status for outcome, status in _STATUS.items() if counts[outcome]))


def _text(path: Path) -> str:
    return os.fsencode(path).decode(errors="replace")


def _report_names(scans: list[Path]) -> list[str]:
    """Scans of one name in different folders are told apart by their place in the batch."""
    names = [f"{_text(Path(outputs.stem_of(scan)))}.html" for scan in scans]
    if len({name.casefold() for name in names}) == len(names):
        return names
    return [f"{number}-{name}" for number, name in enumerate(names, 1)]


def _inspected(path: Path, name: str, report: str, nominal: Mesh | Volume | Scan, given: Given) -> tuple[Finding, str]:
    found = run(ted.inspect.steps(prepared(path, {}, given), nominal, **given_for(ted.inspect, given)))
    return Finding(name, report, found.outcome, found.cause, found.defects, found.pose), page(found, title=name)


def _started(jobs: Sequence[Job], address: str | None) -> Generator[Job, None, None]:
    """For each job, a call that gives its result or raises its error, which may be the loss of its worker."""
    if address is None:
        yield from jobs
        return
    try:
        from distributed import Client
    except ImportError:
        raise ValueError("--cluster needs Dask's scheduler: pip install distributed") from None
    with Client(address, set_as_default=False) as client:
        futures = deque(client.submit(job, pure=False) for job in jobs)
        while futures:
            yield futures.popleft().result


def _reported(job: Job, name: str, report: Path, overwrite: bool) -> Finding:
    """An error gets a report too, so that none of an earlier run stays in its place."""
    try:
        finding, text = job()
        print(f"{name}: {finding.outcome}. {finding.cause}", flush=True)
    except Exception as error:
        finding = Finding(name, report.name, "error", explained(error))
        text = error_page(finding.cause, name)
        warn(f"{name}: {finding.cause}")
    with replacing(outputs.with_folder(report), overwrite) as temporary:
        temporary.write_text(text, "utf-8", "replace")
    return finding
