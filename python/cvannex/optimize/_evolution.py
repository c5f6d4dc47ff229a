"""scipy.optimize.differential_evolution."""

import inspect
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from .._arrays import Array, is_on_gpu, on_host
from .._options import choice, seed_from
from .._progress import Meter, Progress
from ._problem import Objective, Problem, Workers, stopped_by_callback, wants_to_stop
from ._session import OptimizeResult, Session, limits_of

_LEAST_MEMBERS = 5
_MOST_EVALUATIONS = 2**31 - 1


def _first_population(
    init: Array, popsize: int, x0: Array, limits: Array, random: np.random.Generator
) -> Array:
    lower, upper = limits
    if isinstance(init, str):
        shape = (
            max(_LEAST_MEMBERS, popsize * max(1, int(np.count_nonzero(lower != upper)))),
            len(lower),
        )
        shares = random.random(shape)
        if choice(init, ("latinhypercube", "random"), "init") == 0:
            shares = random.permuted(shares + np.arange(shape[0])[:, None], axis=0) / shape[0]
        points = lower + shares * (upper - lower)
    else:
        points = np.array(on_host(init), np.float64)
        if points.ndim != 2 or len(points) < _LEAST_MEMBERS or points.shape[1] != len(lower):
            raise ValueError(f"init must have the shape (S, {len(lower)}), with S at least 5")
    if x0 is not None:
        points[0] = on_host(x0)
        if np.any((points[0] < lower) | (points[0] > upper)):
            raise ValueError("x0 is outside the bounds")
    return points


class _Population:
    """Follows the members for scipy's stopping rule and result: a trial replaces its own parent."""

    def __init__(self, first: Array) -> None:
        self.points = first.copy()
        self.costs = np.full(len(first), np.inf)
        self._violations = self.costs.copy()

    def select(self, trials: Array, costs: Array, excesses: Array) -> None:
        """`trials` is None if they are on the GPU."""
        violations = (
            np.zeros(len(costs)) if excesses is None else np.maximum(excesses, 0).sum(axis=1)
        )
        costs = np.where(np.isnan(costs) | (violations != 0), np.inf, costs)
        wins = (violations <= self._violations) & (costs <= self.costs)
        self.costs[wins], self._violations[wins] = costs[wins], violations[wins]
        if trials is not None:
            self.points[wins] = trials[wins]

    def spread(self) -> tuple[float, float]:
        """The costs' standard deviation, and the magnitude of their mean."""
        if not np.isfinite(self.costs).all():
            return np.inf, 1
        return float(self.costs.std()), abs(float(self.costs.mean()))


def _calls_for_stop(callback: Callable[..., Any], result: OptimizeResult) -> bool:
    if list(inspect.signature(callback).parameters) == ["intermediate_result"]:
        return wants_to_stop(callback, intermediate_result=result)
    return wants_to_stop(callback, result.x, result.convergence)


def _polish(
    problem: Problem, bounds: Any, integrality: Array, best: OptimizeResult
) -> OptimizeResult:
    # A population of equal points has converged at once, so the polish gets the whole budget.
    copies = np.tile(best.x, (4, 1))
    budget = 1000 * (2 * len(best.x) + 4)
    session = Session(
        "best1bin",
        bounds,
        x0=copies,
        population=4,
        maxfev=budget,
        integrality=integrality,
        polish=True,
        rng=0,
    )
    while (points := session.ask()) is not None:
        session.tell(*problem.evaluate(points))
    polished = session.result()
    return polished if (polished.maxcv, polished.fun) < (best.maxcv, best.fun) else best


def differential_evolution(
    func: Objective,
    bounds: Any,
    args: Any = (),
    strategy: str = "best1bin",
    maxiter: int = 1000,
    popsize: int = 15,
    tol: float = 0.01,
    mutation: float | Sequence[float] = (0.5, 1),
    recombination: float = 0.7,
    rng: Any = None,
    callback: Callable[..., Any] | None = None,
    disp: bool = False,
    polish: bool = True,
    init: Array = "latinhypercube",
    atol: float = 0,
    updating: str = "deferred",
    workers: Workers = 1,
    constraints: Any = (),
    x0: Array = None,
    *,
    integrality: Array = None,
    vectorized: bool = False,
    seed: Any = None,
    progress: Progress = None,
) -> OptimizeResult:
    """As in scipy, with the strategies 'best1bin' and 'rand1bin', and `updating` 'deferred'.

    `init` is 'latinhypercube', 'random' or an array. `nfev` counts points, also if `vectorized`.
    """
    choice(strategy, ("best1bin", "rand1bin"), "strategy")
    choice(updating, ("deferred",), "updating")
    if callable(polish):
        raise TypeError("polish must be True or False")
    if rng is not None and seed is not None:
        raise TypeError("give rng or seed, not both")
    random = np.random.default_rng(seed_from(seed if rng is None else rng))
    first = _first_population(init, popsize, x0, limits_of(bounds), random)
    least, most = float(np.min(mutation)), float(np.max(mutation))
    generations = min(maxiter + 1, _MOST_EVALUATIONS // len(first))
    session = Session(
        strategy,
        bounds,
        maxfev=generations * len(first),
        x0=first,
        integrality=integrality,
        xtol=0,
        rng=random,
        population=len(first),
        weight=least,
        dither=most - least,
        crossover=recombination,
    )
    population = _Population(first)
    nit, has_converged, is_stopped = -1, False, False

    def described(best: OptimizeResult) -> OptimizeResult:
        # As in scipy, the best point comes first, and the polish improves it.
        order = np.argsort(population.costs, kind="stable")
        points, costs = population.points[order], population.costs[order]
        if best.x is not None:
            points[0], costs[0] = best.x, best.fun
        result = OptimizeResult(best, nit=nit, nfev=problem.evaluations, population_energies=costs)
        return result if is_on_gpu(bounds) else OptimizeResult(result, population=points)

    with (
        Problem(func, bounds, args, constraints, vectorized, workers) as problem,
        Meter(progress, "generations") as meter,
    ):
        while not (has_converged or is_stopped) and (points := session.ask()) is not None:
            trials = None if is_on_gpu(points) else points.copy()
            costs, excesses = problem.evaluate(points)
            session.tell(costs, excesses)
            population.select(trials, costs, excesses)
            meter(nit := nit + 1, maxiter)
            if nit == 0:
                continue
            deviation, size = population.spread()
            has_converged = deviation <= atol + tol * size
            if disp:
                print(f"differential_evolution step {nit}: f(x)= {population.costs.min()}")
            if callback is not None:
                convergence = tol * size / deviation if deviation > 0 else np.inf
                so_far = OptimizeResult(described(session.result()), convergence=convergence)
                is_stopped = _calls_for_stop(callback, so_far)
        best = session.result()
        if polish and best.x is not None:
            best = _polish(problem, bounds, integrality, best)
    result = described(best)
    result.constr_violation = result.maxcv
    if best.fun < np.inf:
        result.success = has_converged or nit < generations - 1
        result.message = (
            "Optimization terminated successfully."
            if result.success
            else "Maximum number of iterations has been exceeded."
        )
    return stopped_by_callback(result) if is_stopped else result
