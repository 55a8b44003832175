"""Seeded damage to a file, and what a reader must make of it."""

import time

import numpy as np

import napari_tomoed as ted

JUNK = [b"", b"-", b"9" * 12, b"nan", b"\xff\x00", b"\n", b"e999", b"\xff\xff\xff\x7f", b"\x00" * 4]
PATIENCE = 5  # seconds of processor time; a reader that loops or allocates by a damaged count takes far longer


def damaged(whole, rng, reach):
    """With junk in place of some bytes, or pushed in among them, or cut short."""
    at, junk = rng.integers(min(len(whole), reach)), JUNK[rng.integers(len(JUNK))]
    rest = [whole[at + len(junk) :], whole[at + len(junk) :], whole[at + rng.integers(4) :], b""]
    return whole[:at] + junk + rest[rng.integers(len(rest))]


def assert_survives_damage(file, read=ted.read_geometry, rounds=40, reach=1200):
    """Each copy of `file` with damage in its first `reach` bytes reads as finite values, or is refused by name."""
    whole, rng, refusals = file.read_bytes(), np.random.default_rng(0), []
    read(file)
    for _ in range(rounds):
        file.write_bytes(damaged(whole, rng, reach))
        started = time.process_time()
        try:
            found = read(file)
            assert np.isfinite(_numbers_of(found)).all()
        except ValueError as refusal:
            refusals.append(str(refusal))
        assert time.process_time() - started < PATIENCE
    file.write_bytes(whole)
    assert refusals
    assert [refusal for refusal in refusals if file.name not in refusal] == []


def _numbers_of(found):
    if isinstance(found, ted.Volume | ted.Scan):
        return np.asarray(found.data)
    if isinstance(found, np.ndarray):
        return found
    return found.vertices if hasattr(found, "vertices") else found.vectors().centre
