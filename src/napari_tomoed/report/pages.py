"""Results as HTML."""

import base64
from html import escape
from os import PathLike
from pathlib import Path
from typing import Any

from ..io.writing import check_suffix, replacing

_TITLES = {
    "Design": "The design",
    "Comparison": "Beside equidistant views",
    "Verdict": "Verdict",
    "ViewCurve": "Error against views",
}
_STYLE = "body{font:16px sans-serif;max-width:62em;margin:2em auto}img{max-width:100%}td,th{padding:.2em .8em}"


def summary(result: Any, full: bool = False) -> str:
    """A result's table and conclusion, or else its description and notes."""
    if not hasattr(result, "table"):
        notes = getattr(result, "notes", ())
        lines = [repr(result), *notes] if full or not notes else list(notes)
        lines += [f"Candidates: {result.geometry}"] if full and hasattr(result, "indices") else []
        return "".join(f"<p>{escape(line)}</p>" for line in lines)
    heading, *rows = result.table()
    cells = ["".join(f"<th align='left'>{escape(cell)}</th>" for cell in heading)]
    cells += ["".join(f"<td>{escape(cell)}</td>" for cell in row) for row in rows]
    size, body = "inherit" if full else "10px", "".join(f"<tr>{row}</tr>" for row in cells)
    return f"<p>{escape(result.conclusion)}</p><table cellspacing='4' style='font-size:{size}'>{body}</table>"


def save_report(path: str | PathLike[str], *results: Any, title: str = "Scan design", overwrite: bool = False) -> Path:
    """One HTML file, pictures included, with a section for each result."""
    from .figures import as_png

    check_suffix(path := Path(path).expanduser(), "a report", ".html")
    page = [
        f"<!doctype html><meta charset='utf-8'><title>{escape(title)}</title>",
        f"<style>{_STYLE}</style><h1>{escape(title)}</h1>",
    ]
    for result in results:
        name, picture = type(result).__name__, base64.b64encode(as_png(result)).decode()
        page.append(
            f"<h2>{_TITLES.get(name, name)}</h2>{summary(result, True)}"
            f"<img alt='{name}' src='data:image/png;base64,{picture}'>"
        )
    with replacing(path, overwrite) as temporary:
        temporary.write_text("\n".join(page), "utf-8")
    return path
