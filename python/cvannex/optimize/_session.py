"""Ask and tell."""

import os
import pathlib
import tempfile
from typing import Any

import numpy as np

from .. import _core
from .._arguments import checked_methods, real, whole
from .._arrays import DEPTHS, FLOATS, HOST, Array, Call, dtype_of, is_on_gpu, on_host
from .._options import choice, seed_from

_METHODS = (
    "cma_es",
    "lshade",
    "best1bin",
    "rand1bin",
    "scatter_search",
    "harmony_search",
    "bacterial_foraging",
)
_WHOLE_OPTIONS = "population", "runs", "restarts", "local_steps", "lifetime"
_MESSAGES = {
    _core.Stop.EVALUATIONS: "The evaluations are spent.",
    _core.Stop.CONVERGED: "The search has converged.",
    _core.Stop.CANCELLED: "The search was stopped.",
}


class OptimizeResult(dict[str, Any]):
    """As in scipy, a dict whose keys are attributes: x, fun, nfev, nit, success and message."""

    def __getattr__(self, name: str) -> Any:
        if name not in self:
            raise AttributeError(name)
        return self[name]

    def __setattr__(self, name: str, value: Any) -> None:
        self[name] = value


def limits_of(bounds: Any) -> Array:
    """The lower and the upper bounds, from scipy's Bounds or a (min, max) per variable."""
    if hasattr(bounds, "lb"):
        bounds = np.transpose(np.broadcast_arrays(np.atleast_1d(bounds.lb), bounds.ub))
    pairs = np.array(on_host(bounds), np.float64)
    if pairs.ndim != 2 or pairs.shape[1] != 2 or not len(pairs):
        raise ValueError("bounds must be a (min, max) pair for each variable")
    return pairs.T


def _call_for(like: Array) -> Call:
    call = Call(like)
    if not call.is_on_gpu:
        call.queue = _core.Queue.cpu()  # Each step would otherwise cross the bus twice.
    return call


@checked_methods
class Session:
    """A search in which the caller evaluates the candidates. It can be pickled or saved at any step.

    `method` is the name of one of this module's functions, or 'best1bin' or 'rand1bin'. Those two
    have the options `weight`, `dither` and `crossover`. For the other arguments see `cma_es`.
    """

    def __init__(
        self,
        method: str,
        bounds: Any,
        *,
        maxfev: int | None = None,
        x0: Array = None,
        integrality: Array = None,
        polish: bool = False,
        xtol: float = 1e-12,
        rng: Any = None,
        **options: float,
    ) -> None:
        choice(method, _METHODS, "method")
        limits = limits_of(bounds)
        dtype = dtype_of(bounds) if is_on_gpu(bounds) else "float64"
        if dtype not in FLOATS:
            raise TypeError(f"bounds on the GPU are {dtype} but must be float32 or float64")
        if maxfev is not None and not 1 <= maxfev < 2**31:
            raise ValueError(f"maxfev is {maxfev} but must be from 1 to 2^31 - 1")
        for name, value in options.items():
            options[name] = (whole if name in _WHOLE_OPTIONS else real)(value, name)
        is_integer = np.broadcast_to(False if integrality is None else integrality, limits.shape[1])
        self._call = _call_for(bounds)
        self._native = _core.Session(
            method,
            {"seed": seed_from(rng), **options},
            HOST.take(limits, "bounds", FLOATS),
            HOST.take(None if x0 is None else np.atleast_2d(on_host(x0)), "x0", FLOATS, True),
            np.flatnonzero(is_integer).tolist(),
            int(maxfev or 0),
            xtol,
            bool(polish),
            DEPTHS[dtype],
            self._call.queue,
        )

    def ask(self) -> Array:
        """The next candidates, a row each, or None once the search has ended."""
        result = self._native.ask(self._call.queue)
        self._call.queue.wait()  # The caller may be on another stream by now.
        self._dtype = "float32" if result.depth == DEPTHS["float32"] else "float64"
        return self._call.give_rows(result, result.cols, self._dtype) if result.rows else None

    def tell(self, costs: Array, constraints: Array = None) -> None:
        """A cost per candidate and, if there are constraints, a row of values that must not be above 0."""
        call = Call(costs, constraints)
        if not (call.is_on_gpu and self._call.is_on_gpu):
            costs, constraints = (
                on_host(costs),
                None if constraints is None else on_host(constraints),
            )
        dtypes = [getattr(self, "_dtype", "float64")]
        taken = (
            call.take(costs, "costs", dtypes, True),
            call.take(constraints, "constraints", dtypes, True),
        )
        if call.is_on_gpu and call.queue.address() != self._call.queue.address():
            call.queue.wait()
        self._native.tell(*taken)

    def end_global_search(self) -> None:
        """Goes on to the polish now, if there is one. With constraints there always is."""
        self._native.end_global_search()

    @property
    def bands(self) -> Array:
        """By how much each constraint may be exceeded for now, which is 0 except for equalities.

        A candidate that is further out may be told the cost inf without evaluating it. This is None
        during the polish, which needs every cost.
        """
        bands = self._native.bands()
        return None if bands is None else np.array(bands or 0.0)

    def results(self) -> list[OptimizeResult]:
        """The best so far of each run. `x` is None while no cost has been below +inf."""
        return [
            OptimizeResult(
                x=np.array(x) if x else None,
                fun=cost,
                nfev=evaluations,
                maxcv=violation,
                success=reason != _core.Stop.CANCELLED and cost < np.inf,
                message=_MESSAGES[reason] if cost < np.inf else "No point was feasible and finite.",
            )
            for x, cost, violation, evaluations, reason in self._native.results()
        ]

    def result(self) -> OptimizeResult:
        """The best of all runs, with the evaluations of all."""
        runs = self.results()
        best = min(runs, key=lambda run: (run.maxcv, run.fun))
        return OptimizeResult(best, nfev=sum(run.nfev for run in runs))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes the state, under a name that ends in .yml, .xml or .json."""
        self._native.save(os.fsdecode(path))

    @classmethod
    def load(cls, path: str | os.PathLike[str], *, like: Array = None) -> "Session":
        """Goes on from a saved state: on the host, or on the GPU of the CUDA array `like`."""
        session = cls.__new__(cls)
        session._call = _call_for(like)
        session._native = _core.Session(os.fsdecode(path), session._call.queue)
        session.ask()
        return session

    def __getstate__(self) -> bytes:
        with tempfile.TemporaryDirectory() as folder:
            self.save(path := pathlib.Path(folder, "session.yml"))
            return path.read_bytes()

    def __setstate__(self, state: bytes) -> None:
        with tempfile.TemporaryDirectory() as folder:
            (path := pathlib.Path(folder, "session.yml")).write_bytes(state)
            vars(self).update(vars(self.load(path)))
