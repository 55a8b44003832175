"""Chambolle-Pock for TV as the textbooks give it, and the race against it."""

import time

import numpy as np
import torch

import napari_tomoed as ted
from napari_tomoed.reconstruction.kernels.differences import add_adjoint, differences, dot

SCALES = (1.0, 1.0, 1.0)


def iterates(forward, back, b, shape, alpha):
    """Equal steps of 1/‖K‖ for K = (A, ∇), with x ≥ 0."""
    x = torch.rand(shape, device=b.device)
    for _ in range(10):
        x = add_adjoint(back(forward(x)), differences(x, SCALES), SCALES)
        x /= (norm := x.norm())
    step, x = 0.99 / float(norm.sqrt()), torch.zeros_like(x)
    ahead, y, p = x, torch.zeros_like(b), x.new_zeros((3, *shape))
    while True:
        y = (y + step * (forward(ahead) - b)) / (1 + step)
        p.add_(differences(ahead, SCALES), alpha=step)
        p /= (dot(p, p).sqrt() / alpha).clamp(min=1)
        x, before = (x - step * add_adjoint(back(y), p, SCALES)).clamp(min=0), x
        ahead = 2 * x - before
        yield x


def time_until(steps, reached, patience):
    """Seconds and iterations until `reached(x)`, not counting the checks; or until `patience` seconds are over."""
    spent = 0.0
    for count in range(10, 10**6, 10):
        start = time.perf_counter()
        for _ in range(10):
            x = next(steps)
        float(x[0, 0, 0])  # waits for a GPU
        spent += time.perf_counter() - start
        if (done := reached(x)) or spent > patience:
            return spent, count, done


def our_time(scan, alpha, backend, column, target):
    """Seconds and iterations of a whole `ted.reconstruct` call that brings a column of its history to `target`."""
    options = {"alpha": alpha, "backend": backend}
    history = ted.reconstruct(scan, iterations=300, reference=scan.part, **options).history
    count = int(history.iteration[np.flatnonzero(getattr(history, column) <= target)[0]])
    start = time.perf_counter()
    ted.reconstruct(scan, iterations=count, **options)
    return time.perf_counter() - start, count
