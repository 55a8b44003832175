"""The Triton kernels where there is no GPU: run by the interpreter, and compiled for an H100."""

import os
import subprocess
import sys
from functools import partial

import pytest
import torch
from truth import error, orbit

import napari_tomoed as ted
from napari_tomoed.geometry.trajectory import from_vectors
from napari_tomoed.projection.cpu.thick import CpuKernels
from napari_tomoed.projection.faces import Faces

triton = pytest.importorskip("triton")
pytestmark = pytest.mark.skipif(torch.cuda.is_available(), reason="the kernels run on the GPU itself")


def compare_with_cpu():
    from napari_tomoed.projection.cuda.launching import CudaKernels

    interpreted = partial(CudaKernels, device=torch.device("cpu"))
    geometry = ted.ConeBeam(
        source_origin=20, source_detector=40, detector_shape=(9, 11), pixel_size=1.7, angles=[44, 170]
    )
    grid = ted.Grid((5, 6, 7), (1, 1.2, 0.9))
    cpu, cuda = CpuKernels(geometry.vectors(), grid), interpreted(geometry.vectors(), grid)
    torch.manual_seed(0)
    x, y = torch.randn(grid.shape), torch.randn(geometry.shape)
    assert error(cuda.forward(x), cpu.forward(x)) < 1e-5
    assert error(cuda.back(y), cpu.back(y)) < 1e-5
    assert error(cuda.back(y, smear=True), cpu.back(y, smear=True)) < 1e-5

    # Steep, wide cones, whose rays leave through two faces. The boards reach behind the source, and one skims it.
    for view, grid in [
        (orbit([10], 50, near=4, far=8), ted.Grid((2, 12, 5), offset=0.3)),
        (orbit([10], 40, near=2.5, far=5), ted.Grid((2, 6, 5))),
    ]:
        vectors = from_vectors(*view, (4, 4)).vectors()
        cpu, cuda = (Faces(kind, vectors, grid, torch.device("cpu")) for kind in (CpuKernels, interpreted))
        x, y = torch.randn(grid.shape), torch.randn(vectors.shape)
        assert error(cuda.forward(x), cpu.forward(x)) < 1e-5
        assert error(cuda.back(y), cpu.back(y)) < 1e-5


def test_interpreted_kernels_agree_with_the_cpu():
    run = subprocess.run([sys.executable, __file__], env=os.environ | {"TRITON_INTERPRET": "1"}, capture_output=True)
    assert run.returncode == 0, run.stderr.decode()


@pytest.mark.parametrize("name", ["sum_planes", "sums_to_images", "images_to_lines", "lines_to_sums", "spread_sums"])
def test_kernels_compile_for_sm_90(name):
    from triton.backends.compiler import GPUTarget

    from napari_tomoed.projection.cuda import kernels

    kernel = getattr(kernels, name)
    constants = {"GROUP": 4, "FANS": 4, "Z": 64, "ROWS": 32, "TAPS": 3, "SMEAR": True, "ADD": True, "SIDE": 2}
    kinds = {int: "i32", float: "fp32", triton.language.constexpr: "constexpr", triton.language.tensor: "*fp32"}
    signature = {argument: kinds[kernel.fn.__annotations__[argument]] for argument in kernel.arg_names}
    source = triton.compiler.ASTSource(kernel, signature, {k: v for k, v in constants.items() if k in signature})
    assert triton.compile(source, GPUTarget("cuda", 90, 32)).asm["cubin"]


if __name__ == "__main__":
    compare_with_cpu()
