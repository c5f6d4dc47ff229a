"""Minimises Rastrigin's function, which has a local minimum at every whole step from its centre."""

import numpy as np
from numpy.typing import NDArray

from cvannex import optimize


def ripples(columns: NDArray[np.float64]) -> NDArray[np.float64]:
    offsets = columns - 1.5
    return np.asarray((offsets**2 + 10 * (1 - np.cos(2 * np.pi * offsets))).sum(0))


result = optimize.lshade(ripples, [(-5, 5)] * 6, maxfev=60000, vectorized=True, rng=0)
print(f"the minimum is at {result.x[0]:.2f}")
