"""Times calls from Python, to set beside the C++ benchmarks. It needs a GPU, PyTorch and Pillow.

usage: overhead.py MOSAIC_1080P_PNG
"""

import statistics
import sys
import timeit
from collections.abc import Callable

import numpy as np
import torch
from PIL import Image

import cvannex


def show(name: str, call: Callable[[], object]) -> None:
    def calls() -> None:
        for _ in range(200):
            call()
        torch.cuda.synchronize()

    calls()
    seconds = statistics.median(timeit.repeat(calls, number=1, repeat=5)) / 200
    print(f"| {name} | {1e6 * seconds:.1f} |")


def main() -> None:
    image = np.array(Image.open(sys.argv[1]).convert("L"))
    tensor = torch.as_tensor(image, device="cuda")
    sift = cvannex.SIFT_create()
    matrix, rhs = np.eye(3), np.ones((3, 1))
    on_gpu = torch.eye(3, device="cuda")
    print("| Call | Microseconds |\n| --- | --- |")
    show("SIFT at 1080p, CUDA tensor to tensors", lambda: sift.detectAndComputeArrays(tensor))
    show("SIFT at 1080p, NumPy to NumPy", lambda: sift.detectAndComputeArrays(image))
    show(
        "`solve` of order 3, NumPy",
        lambda: cvannex.solve(matrix, rhs, None, cvannex.DECOMP_CHOLESKY),
    )
    show("`linalg.cho_logdet` of order 3, CUDA tensor", lambda: cvannex.linalg.cho_logdet(on_gpu))


if __name__ == "__main__":
    main()
