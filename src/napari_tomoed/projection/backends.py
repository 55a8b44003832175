"""Which kernels can run here, and which of them `auto` takes."""

import functools
import os
import sys
import threading
from importlib.util import find_spec
from typing import get_args

import torch

from ..geometry.grid import Grid
from ..geometry.vectors import ViewVectors
from ..parameters import checks
from ..parameters.choices import BackendName
from .detector import Averaged, Kernels, PlainKernels, Warped, is_level, is_upright, rays_per_pixel
from .faces import Faces

EXACT = ("cpu", "cuda")  # whose back projection is the transpose
_LOADING = threading.Lock()  # a second thread would take the changed flags for the usual ones, and restore those


@functools.cache
def obstacle(backend: BackendName) -> str | None:
    """Why `backend` cannot run here, if it cannot."""
    if backend == "cpu":
        return None
    if backend == "cuda":
        if not torch.cuda.is_available():
            return "torch finds no CUDA GPU"
        return None if find_spec("triton") else "Triton is not installed"
    try:
        import astra
    except (ImportError, OSError) as error:
        return f"it needs an NVIDIA GPU and astra-toolbox, which did not load ({error})"
    if not astra.use_cuda():  # projecting regardless would kill the interpreter
        return "ASTRA finds no CUDA GPU"
    return "tomosipo is not installed" if backend == "tomosipo" and not find_spec("tomosipo") else None


def choose(backend: str) -> BackendName:
    """The back end that `backend` stands for on this machine."""
    names: tuple[BackendName, ...] = get_args(BackendName)
    backend = checks.choice("backend", backend, names)
    if backend == "auto":
        return next(name for name in names[1:] if not obstacle(name))
    reason = obstacle(backend)
    if reason:
        raise ValueError(f"backend {backend!r} cannot run here: {reason}. Use backend 'cpu' or 'auto'")
    return backend


def for_small_problems(backend: BackendName) -> BackendName:
    """As `choose`, but `auto` takes an exact pair: on a small problem ASTRA's overhead exceeds even the CPU's time."""
    if backend != "auto":
        return choose(backend)
    return "cpu" if obstacle("cuda") else "cuda"


def describe(backend: str) -> str:
    """For the user: the back end and the hardware it runs on."""
    backend = choose(backend)
    if backend == "cpu":
        return f"cpu ({torch.get_num_threads()} threads)"
    return f"{backend} ({torch.cuda.get_device_name() if torch.cuda.is_available() else 'GPU'})"


def device_of(backend: str) -> torch.device:
    """Where a back end's tensors lie. If torch has no CUDA, as from PyPI on Windows, ASTRA takes host arrays."""
    on_gpu = backend != "cpu" and torch.cuda.is_available()
    return torch.device("cuda", torch.cuda.current_device()) if on_gpu else torch.device("cpu")


def require_memory(backend: BackendName, values: float, job: str) -> None:
    """Refuse a job that would hold more float32 `values` than the back end's device has room for."""
    if device_of(backend).type == "cpu":
        checks.require_memory(4 * values, job)
    elif 4 * values > checks.GIB / 4:
        free = torch.cuda.mem_get_info()[0] + torch.cuda.memory_reserved() - torch.cuda.memory_allocated()
        checks.require_memory(4 * values, job, free, "GPU memory")


def load_triton() -> None:
    """Bound to its own LLVM. Mesa, which may be drawing napari's canvas, exports another, and mixing them crashes."""
    with _LOADING:
        if sys.platform != "linux" or "triton" in sys.modules:
            return
        usual = sys.getdlopenflags()
        sys.setdlopenflags(usual | os.RTLD_DEEPBIND)
        try:
            import triton  # noqa: F401
        finally:
            sys.setdlopenflags(usual)


def make_kernels(backend: BackendName, vectors: ViewVectors, grid: Grid) -> Kernels:
    """For any views. ASTRA takes them as they are, and ours need adapters."""
    plain = functools.partial(plain_kernels, backend)
    if backend not in EXACT:
        return plain(vectors, grid)

    def one_ray_each(vectors: ViewVectors, grid: Grid) -> Kernels:
        if not is_level(vectors, grid):
            return Faces(plain, vectors, grid, device_of(backend))
        return plain(vectors, grid) if is_upright(vectors) else Warped.around(plain, vectors, grid)

    rays = rays_per_pixel(vectors, grid)
    return one_ray_each(vectors, grid) if rays == (1, 1) else Averaged(one_ray_each, vectors, grid, rays)


def plain_kernels(backend: str, vectors: ViewVectors, grid: Grid) -> PlainKernels:
    """For upright detectors. They smear rays of any steepness and spacing, but project only level and dense ones."""
    if backend == "cpu":
        from .cpu.thick import CpuKernels
        from .cpu.thin import ThinKernels
        from .cpu.thin_kernels import MOST_SLICES

        return ThinKernels(vectors, grid) if grid.shape[0] <= MOST_SLICES else CpuKernels(vectors, grid)
    if backend == "cuda":
        load_triton()
        from .cuda.launching import CudaKernels

        return CudaKernels(vectors, grid, device_of(backend))
    from .astra import AstraKernels, TomosipoKernels

    kind = TomosipoKernels if backend == "tomosipo" else AstraKernels
    return kind(vectors, grid, device_of(backend))
