"""Evaluates an objective and constraints that are given as in scipy."""

import contextlib
import dataclasses
import multiprocessing
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from .._arguments import whole
from .._arrays import Array, is_on_gpu, on_host
from ._session import OptimizeResult

Objective = Callable[..., Any]
Workers = int | Callable[[Callable[[Array], Any], Iterable[Array]], Iterable[Any]]


@dataclasses.dataclass
class _WithArguments:
    """Unlike a closure, this can go to another process."""

    function: Objective
    arguments: tuple[Any, ...]

    def __call__(self, x: Array) -> Any:
        return self.function(x, *self.arguments)


def wants_to_stop(callback: Callable[..., Any], *arguments: Any, **keywords: Any) -> bool:
    try:
        return bool(callback(*arguments, **keywords))
    except StopIteration:
        return True


def stopped_by_callback(result: OptimizeResult) -> OptimizeResult:
    return OptimizeResult(result, success=False, message="callback function requested stop early")


class Problem(contextlib.ExitStack):
    """A context, since it may own a pool of processes."""

    def __init__(
        self,
        func: Objective,
        bounds: Any,
        args: Any,
        constraints: Any,
        vectorized: bool,
        workers: Workers,
    ) -> None:
        super().__init__()
        if vectorized and workers != 1:
            raise ValueError("a vectorized objective cannot have workers")
        if is_on_gpu(bounds) and not vectorized:
            raise ValueError("with bounds on the GPU, the objective must be vectorized")
        if not callable(workers):
            workers = whole(workers, "workers")
        self.constraints = list(constraints) if isinstance(constraints, Iterable) else [constraints]
        if not all(hasattr(each, "lb") and hasattr(each, "ub") for each in self.constraints):
            raise TypeError(
                "a constraint must be a NonlinearConstraint, LinearConstraint or Bounds"
            )
        self.evaluations = 0
        self._objective = _WithArguments(func, () if args is None else tuple(args))
        self._is_vectorized = vectorized
        self._map: Any = workers
        if not callable(workers):
            processes = None if workers == -1 else workers
            self._map = (
                map if workers == 1 else self.enter_context(multiprocessing.Pool(processes)).map
            )

    def _excess(self, constraint: Any, points: Array) -> Array:
        """By how much each point is beyond each limit."""
        if not hasattr(constraint, "fun"):
            values = on_host(points)
            values = (constraint.A @ values.T).T if hasattr(constraint, "A") else values
        elif self._is_vectorized:
            values = on_host(constraint.fun(points.T)).reshape(-1, len(points)).T
        else:
            values = np.array([np.ravel(constraint.fun(x)) for x in points.copy()])
        lower, upper = np.broadcast_arrays(constraint.lb, constraint.ub, values)[:2]
        with np.errstate(invalid="ignore"):
            below = np.where(np.isneginf(lower), 0, lower - values)
            return np.hstack([below, np.where(np.isposinf(upper), 0, values - upper)])

    def _costs(self, points: Array) -> Array:
        self.evaluations += len(points)
        if self._is_vectorized:
            costs = on_host(self._objective(points.T))
        else:
            costs = np.hstack(
                [on_host(cost).ravel() for cost in self._map(self._objective, points)]
            )
        if costs.size != len(points) or costs.dtype.kind not in "fiub":
            raise TypeError(
                f"the objective gave {costs.size} values of {costs.dtype} for {len(points)} points,"
                " but must give one real number for each"
            )
        return costs.ravel().astype(np.float64)

    def _costs_if_defined(self, points: Array) -> Array:
        """An objective need not be defined outside the constraints."""
        try:
            with np.errstate(all="ignore"):
                return self._costs(points)
        except (ArithmeticError, ValueError):
            return np.inf

    def excesses(self, points: Array) -> list[Array]:
        """For each constraint, a row per point: the excess below each limit, then that above it."""
        return [self._excess(each, points) for each in self.constraints]

    def evaluate(self, points: Array, bands: Array) -> tuple[Array, Array]:
        """The costs, and the excesses or None. On the host, a point beyond `bands` gets no call."""
        if not self.constraints:
            return self._costs(points), None
        excesses = np.hstack(self.excesses(points))
        if is_on_gpu(points):
            return self._costs(points), excesses
        costs, is_feasible = np.full(len(points), np.inf), (excesses <= 0).all(axis=1)
        is_near = ~is_feasible & (True if bands is None else (excesses <= bands).all(axis=1))
        if is_feasible.any():
            costs[is_feasible] = self._costs(points[is_feasible])
        if is_near.any():
            costs[is_near] = self._costs_if_defined(points[is_near])
        return costs, excesses
