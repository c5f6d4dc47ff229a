"""Global minimisation within bounds, with the arguments and the result of scipy.optimize.

An objective runs on the host, unless `bounds` is a CUDA array. Then it must be `vectorized`, and it
gets its candidates as an array of that kind and dtype, on the GPU.
"""

from ._evolution import differential_evolution
from ._methods import bacterial_foraging, cma_es, harmony_search, lshade, scatter_search
from ._session import OptimizeResult, Session

__all__ = [
    "OptimizeResult",
    "Session",
    "bacterial_foraging",
    "cma_es",
    "differential_evolution",
    "harmony_search",
    "lshade",
    "scatter_search",
]
