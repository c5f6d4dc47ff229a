"""The optimisers that scipy does not have."""

import functools
from collections.abc import Callable
from typing import Any

from .._progress import Meter, Progress
from ._problem import Objective, Problem, Workers, stopped_by_callback, wants_to_stop
from ._session import OptimizeResult, Session, limits_of

_EVALUATIONS_PER_VARIABLE = 20000
_ARGUMENTS = """

`func`, `bounds`, `args`, `constraints`, `integrality`, `vectorized` and `workers` are as in
scipy.optimize.differential_evolution. `callback` gets the result so far after each step, and stops the
search by returning True. The other keywords:

maxfev      the evaluations of each run; 20,000 per variable by default
runs        independent searches, whose candidates are evaluated together
population  the candidates of a step, or of the first
x0          a point, or rows of points, for the first population
polish      whether a local search ends each run; with constraints one always does
xtol        a run ends once its population is within this share of the bounds' width
rng         a seed, or a generator of NumPy
"""


def _minimize(
    method: str,
    func: Objective,
    bounds: Any,
    args: Any = (),
    *,
    constraints: Any = (),
    vectorized: bool = False,
    workers: Workers = 1,
    callback: Callable[[OptimizeResult], Any] | None = None,
    progress: Progress = None,
    **options: Any,
) -> OptimizeResult:
    session = Session(method, bounds, **options)
    budget = options.get("maxfev") or _EVALUATIONS_PER_VARIABLE * limits_of(bounds).shape[1]
    steps = done = 0
    with (
        Problem(func, bounds, args, constraints, vectorized, workers) as problem,
        Meter(progress, "evaluations") as meter,
    ):

        def so_far() -> OptimizeResult:
            return OptimizeResult(session.result(), nit=steps, nfev=problem.evaluations)

        while (points := session.ask()) is not None:
            session.tell(*problem.evaluate(points, session.bands))
            steps, done = steps + 1, done + len(points)
            meter(done, int(budget * options.get("runs", 1)))
            if callback is not None and wants_to_stop(callback, so_far()):
                return stopped_by_callback(so_far())
        return so_far()


def _named(method: str, summary: str) -> "functools.partial[OptimizeResult]":
    function = functools.partial(_minimize, method)
    function.__doc__ = summary + _ARGUMENTS
    return function


cma_es = _named(
    "cma_es",
    "CMA-ES with restarts, which needs the fewest evaluations. Its own options are `step_size`, as a\n"
    "share of the bounds' width, and `restarts`.",
)
lshade = _named("lshade", "L-SHADE, a Differential Evolution that finds its own settings.")
scatter_search = _named("scatter_search", "Scatter Search. Its own option is `local_steps`.")
harmony_search = _named(
    "harmony_search", "Harmony Search. Its own options are `memory_rate` and `pitch_rate`."
)
bacterial_foraging = _named(
    "bacterial_foraging",
    "Bacterial Foraging. Its own options are `lifetime`, `dispersal_rate` and `swarming`.",
)
