"""Which of a folder's images are views, flats and darks, by their names."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ..geometry.grid import Floats
from . import series
from .runs import Run, left_out, named, runs_in

# A name with words of both kinds, such as flat_dark, is the dark that goes with the flats.
_ROLES = {
    "darks": re.compile(r"dark.*|dc|df"),
    "flats": re.compile(r"(flat|white|bright|gain|ff)([fs].*)?|ob|openbeams?"),
}
_SHORT_NAMES = {"io": "flat", "di": "dark"}  # only where they are the whole name
_BEFORE = re.compile(r"(?<![a-z])(before|pre|start|begin|initial)(?![a-z])|^io_?0+$")
_AFTER = re.compile(r"(?<![a-z])(after|post|end|final)(?![a-z])|^io_?0*1$")
_FILLER = re.compile(r"fields?|images?|img|frames?|current")


@dataclass(frozen=True)
class Roles:
    """A folder's image files."""

    views: list[Path]
    flats: list[Path]
    darks: list[Path]
    unread: list[Path]

    @property
    def notes(self) -> tuple[str, ...]:
        fields = {"flats": self.flats, "darks": self.darks}
        taken = (f"{role} found by name: {named(files)}" for role, files in fields.items() if files)
        return (*taken, *left_out(self.unread))


def roles_in(folder: Path) -> Roles:
    """Flats and darks lie among the views, or else in folders there that are named as such."""
    files = series.images_in(folder)
    if not files:
        raise ValueError(f"there are no numbered images in {folder}")
    views = max(runs_in(files), key=_likeness_to_views).whole()
    sample = _words(views[0].stem)
    others = {file: _role(file.stem, sample) for file in sorted({*files} - {*views})}
    folders = sorted(entry for entry in folder.iterdir() if entry.is_dir() and _is_plain_field(_words(entry.name)))

    def found(role: str) -> list[Path]:
        here = [file for file in others if others[file] == role]
        return here or [file for below in folders if _role(below.name) == role for file in fields_in(below, role)]

    return Roles(views, found("flats"), found("darks"), [file for file in others if not others[file]])


def fields_in(folder: Path, role: str) -> list[Path]:
    """The images of a folder given as "flats" or "darks": those named so, or else those not named otherwise."""
    roles = {file: _role(file.stem) for file in series.images_in(folder)}
    named_so, unnamed = ([file for file in roles if roles[file] == wanted] for wanted in (role, None))
    return named_so or unnamed or list(roles)


def flat_times(flats: Sequence[Path], count: int, views: Sequence[Path] = ()) -> Floats | None:
    """When each flat was taken, counted in views, if all names say before or after, or share the views' numbering."""
    names = [file.stem.lower() for file in flats]
    before, after = (np.array([bool(word.search(name)) for name in names]) for word in (_BEFORE, _AFTER))
    theirs, ours = ([int(["-1", *re.findall(r"\d+", file.stem)][-1]) for file in files] for files in (views, flats))
    if names and (before != after).all():
        earlier_views = np.where(after, count, 0)
    elif ours and theirs and (np.diff(sorted(ours + theirs)) == 1).all():
        earlier_views = np.cumsum([0, *series.lengths(views)])[np.searchsorted(theirs, ours)]
    else:
        return None
    return np.repeat(earlier_views - 0.5, series.lengths(flats))


def _likeness_to_views(run: Run) -> tuple[float, int]:
    """Its length, of which each word such as flat leaves a tenth, since a sample may be a flat plate; then its size."""
    words = _words(run.files[0].stem)
    doubts = sum(map(_is_field, words)) + 2 * _is_plain_field(words)
    return len(run.files) / 10**doubts, run.files[0].stat().st_size


def _role(name: str, sample: Sequence[str] = ()) -> str | None:
    """By the words of a name, other than those that repeat the sample's name."""
    words = Counter(_words(name))
    if not all(_is_field(word) for word in words if word in sample):
        words -= Counter(sample)
    return next((role for role, pattern in _ROLES.items() if any(map(pattern.fullmatch, words))), None)


def _words(name: str) -> list[str]:
    """In lower case. Digits, signs and capitals all set words apart."""
    joined = re.sub(r"open[_ -]?beam", "_openbeam_", name, flags=re.IGNORECASE)
    words = [word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", joined)]
    return [_SHORT_NAMES.get(words[0], words[0])] if len(words) == 1 else words


def _is_field(word: str) -> bool:
    return any(pattern.fullmatch(word) for pattern in _ROLES.values())


def _is_plain_field(words: Sequence[str]) -> bool:
    """Whether a name says flat or dark, and nothing that could be a sample's name."""
    telling = [word for word in words if not any(known.fullmatch(word) for known in (_FILLER, _BEFORE, _AFTER))]
    return bool(telling) and all(map(_is_field, telling))
