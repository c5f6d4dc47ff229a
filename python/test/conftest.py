import importlib
import os

import numpy as np
import pytest

import cvannex


class Kind:
    """Makes and reads the arrays of one framework."""

    def __init__(self, name):
        self.name = name
        self.module = importlib.import_module(name)

    def __call__(self, values):
        if self.name == "torch":
            return self.module.tensor(np.ascontiguousarray(values), device="cuda")
        return self.module.asarray(values)

    def read(self, array):
        assert type(array) is type(self(np.zeros(1)))
        if self.name == "torch":
            assert array.is_cuda
            return array.cpu().numpy()
        return array.get() if self.name == "cupy" else np.asarray(array)


def gpu_kind(name):
    if not os.environ.get("ANNEX_REQUIRE_GPU"):
        if not cvannex.device_count():
            pytest.skip(cvannex.cuda_unavailable_reason())
        pytest.importorskip(name)
    return Kind(name)


def pytest_configure():
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")


@pytest.fixture(params=["numpy", "torch", "cupy", "jax.numpy"])
def kind(request):
    return Kind("numpy") if request.param == "numpy" else gpu_kind(request.param)


@pytest.fixture(params=["torch", "cupy"])
def kind_with_streams(request):
    return gpu_kind(request.param)


@pytest.fixture
def rng():
    return np.random.default_rng(1)


@pytest.fixture(scope="session")
def image():
    """Blobs of many sizes, 241 x 323."""
    rng = np.random.default_rng(2)
    y, x = np.ogrid[:241, :323]
    pixels = sum(
        rng.normal(0, 50) * np.exp(-((x - u) ** 2 + (y - v) ** 2) / rng.uniform(5, 80))
        for u, v in rng.uniform(0, (323, 241), (900, 2))
    )
    return np.clip(pixels + 128, 0, 255).astype(np.uint8)
