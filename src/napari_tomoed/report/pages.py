"""Results as HTML."""

import base64
from html import escape
from os import PathLike
from pathlib import Path

from ..data import Mesh, Scan, Volume
from ..data.hardening import Hardening
from ..design.evidence.results import Comparison, Tabular, Verdict, ViewCurve
from ..design.fixture import DRAWN, Mounting, described
from ..design.results import Design
from ..inspection.results import Inspection
from ..io.writing import check_suffix, replacing
from .inspections import OUTCOME_COLOURS, flaw_table, pose_lines, table_caption

_TITLES: dict[type, str] = {
    Design: "The design",
    Comparison: "Beside equidistant views",
    Verdict: "Verdict",
    ViewCurve: "How many views are needed",
    Hardening: "Beam hardening",
}
_STYLE = "body{font:16px sans-serif;max-width:62em;margin:2em auto}img{max-width:100%}td,th{padding:.2em .8em}"


def summary(result: object, full: bool = False) -> str:
    """A result's table and conclusion, or else its description and notes. `full` is for a page, not a widget."""
    timed = result.design if isinstance(result, Comparison) else result
    seconds = timed.duration if isinstance(timed, Scan | Design) else None
    lines = [f"Duration: {exposure_time(seconds)}"] if seconds else []
    if isinstance(timed, Design) and (timed is result or not full):  # a page has a section for the design
        lines += mounting_lines(timed)
    return _description(result, full) + paragraphs(*lines)


def mounting_lines(design: Design) -> list[str]:
    """How to stand the part, and what the other mountings would cost."""
    if not design.mountings and design.pose == DRAWN:
        return []
    text = Mounting.with_misses if design.study.goal else str
    others = [f"Instead {text(one)}." for one in design.mountings if one.pose != design.pose]
    doubts = [f"But {one.obstacle}." for one in design.mountings if one.pose == design.pose and one.obstacle]
    return [f"At 0°, stand the part {described(design.pose, fully=True)}.", *doubts, *others]


def exposure_time(seconds: float) -> str:
    """A scan's duration in words."""
    minutes = f", or {seconds / 60:.3g} min," if seconds >= 120 else ""
    return f"{seconds:.6g} s{minutes} of exposure"


def applied_curve(result: object) -> Hardening | None:
    """The curve that linearised `result`, if it is such a scan."""
    return result.hardening if isinstance(result, Scan) and result.linear else None


def _description(result: object, full: bool) -> str:
    match result:
        case Tabular():
            return paragraphs(result.conclusion) + _table(result.table(), "inherit" if full else "10px")
        case Volume() | Scan() | Mesh() if result.notes:
            return paragraphs(repr(result), *result.notes) if full else paragraphs(*result.notes)
        case Hardening():
            return paragraphs(result.describe())
        case Inspection():
            return _outcome(result.outcome, result.cause) + (_details(result) if full else "")
    return paragraphs(repr(result))


def _outcome(outcome: str, cause: str) -> str:
    style = f"font-size:24px;font-weight:bold;color:{OUTCOME_COLOURS.get(outcome, 'inherit')}"
    return f"<p style='{style}'>{outcome.capitalize()}</p>{paragraphs(cause)}"


def _details(found: Inspection) -> str:
    flaws = paragraphs(table_caption(found)) + _table(flaw_table(found), "inherit") if found.defects else ""
    return f"{flaws}<h3>Pose</h3>{paragraphs(*pose_lines(found.pose))}"


def save_report(path: str | PathLike[str], *results: object, title: str | None = None, overwrite: bool = False) -> Path:
    """One HTML file, pictures included, with a section for each result.

    A design or its evidence is followed by its study, unless the last one stated holds for it too, and a linearised
    scan by its curve.
    """
    path = Path(path).expanduser()
    check_suffix(path, "a report", ".html")
    if title is None:
        title = "Part inspection" if any(isinstance(result, Inspection) for result in results) else "Scan design"
    with replacing(path, overwrite) as temporary:
        temporary.write_text(page(*results, title=title), "utf-8")
    return path


def page(*results: object, title: str) -> str:
    """The text of a report."""
    parts = [_head(title)]
    stated = None
    for result in results:
        parts.append(_section(result))
        if applied_curve(result):
            parts.append(_section(applied_curve(result)))
        if isinstance(result, Design | Comparison | Verdict) and not (
            stated and stated.has_conditions_of(result.study)
        ):
            stated = result.study
            parts.append(_table([["Made for", ""], *map(list, stated.facts())], "inherit"))
    return "\n".join(parts)


def error_page(cause: str, title: str) -> str:
    """In place of a report that could not be made."""
    return _head(title) + _outcome("error", cause)


def _head(title: str) -> str:
    return (
        f"<!doctype html><meta charset='utf-8'><title>{escape(title)}</title>\n"
        f"<style>{_STYLE}</style><h1>{escape(title)}</h1>"
    )


def _section(result: object) -> str:
    from .figures import as_png  # matplotlib is slow to import, and a summary needs none of it

    name = type(result).__name__
    picture = base64.b64encode(as_png(result)).decode()
    return (
        f"<h2>{_TITLES.get(type(result), name)}</h2>{summary(result, full=True)}"
        f"<img alt='{name}' src='data:image/png;base64,{picture}'>"
    )


def paragraphs(*lines: str) -> str:
    """Plain text as HTML."""
    return "".join(f"<p>{escape(line)}</p>" for line in lines)


def _table(table: list[list[str]], font_size: str) -> str:
    heading, *rows = table
    lines = ["".join(f"<th align='left'>{escape(cell)}</th>" for cell in heading)]
    lines += ["".join(f"<td>{escape(cell)}</td>" for cell in row) for row in rows]
    body = "".join(f"<tr>{line}</tr>" for line in lines)
    return f"<table cellspacing='4' style='font-size:{font_size}'>{body}</table>"
