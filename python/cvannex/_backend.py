"""Where calls on host arrays run."""

from . import _core
from ._options import choice


def get_backend() -> str:
    """'cuda' or 'cpu': the choice of `set_backend`, else of ANNEX_BACKEND, else a GPU if there is one."""
    return "cuda" if _core.uses_cuda() else "cpu"


def set_backend(name: str) -> None:
    """Chooses 'cuda' or 'cpu' for all threads. Raises RuntimeError if CUDA cannot be used."""
    _core.use_cuda(choice(name, ("cpu", "cuda"), "the back end") == 1)


def device_count() -> int:
    """The number of GPUs; 0 if none can run this build."""
    return _core.device_count()


def cuda_unavailable_reason() -> str:
    """Why the current GPU cannot be used, or '' if it can."""
    return _core.unavailable_reason()


def trim_memory() -> None:
    """Gives back the current GPU's memory that is kept for reuse. Synchronise your streams first."""
    _core.trim_memory()
