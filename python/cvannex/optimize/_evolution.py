"""scipy.optimize.differential_evolution."""

import importlib
import inspect
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from .._arguments import checked
from .._arrays import Array, Call, is_on_gpu, on_host
from .._options import choice, seed_from
from .._progress import Meter, Progress
from ._problem import Objective, Problem, Workers, stopped_by_callback, wants_to_stop
from ._session import OptimizeResult, Session, limits_of

_LEAST_MEMBERS = 5
_MOST_EVALUATIONS = 2**31 - 1


def _unit_points(init: str, count: int, dims: int, random: np.random.Generator) -> Array:
    choice(init, ("latinhypercube", "random", "sobol", "halton"), "init")
    if init in ("sobol", "halton"):
        qmc = importlib.import_module("scipy.stats.qmc")
        if init == "halton":
            return qmc.Halton(dims, seed=random).random(count)
        # As in scipy, the population grows to a power of two.
        return qmc.Sobol(dims, seed=random).random_base2((count - 1).bit_length())
    shares = random.random((count, dims))
    if init == "random":
        return shares
    return random.permuted(shares + np.arange(count)[:, None], axis=0) / count


def _first_population(
    init: Array, popsize: int, x0: Array, limits: Array, random: np.random.Generator
) -> Array:
    lower, upper = limits
    if isinstance(init, str):
        shape = (
            max(_LEAST_MEMBERS, popsize * max(1, int(np.count_nonzero(lower != upper)))),
            len(lower),
        )
        points = lower + _unit_points(init, *shape, random) * (upper - lower)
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

    def select(self, trials: Array, costs: Array, excesses: Array, bands: Array) -> None:
        """`trials` is None if they are on the GPU."""
        if excesses is not None and bands is not None:
            excesses = excesses - np.where(costs[:, None] < np.inf, bands, 0)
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


def _polish(session: Session, problem: Problem, evaluations: int) -> None:
    session.end_global_search()
    while evaluations > 0 and (points := session.ask()) is not None:
        session.tell(*problem.evaluate(points, None))
        evaluations -= len(points)


def _violations_at(x: Array, problem: Problem, bounds: Any) -> list[Array]:
    """As scipy's `constr`: by how much each value of each constraint is beyond its limits."""
    points = x[None]
    if is_on_gpu(bounds):
        points = Call(bounds).framework.xp.asarray(points, dtype=bounds.dtype, device=bounds.device)
    return [np.maximum(each.reshape(2, -1), 0).sum(axis=0) for each in problem.excesses(points)]


@checked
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
    polish: Any = True,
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
    """As in scipy, with the strategies 'best1bin' and 'rand1bin'. Updating is always deferred.

    `init` 'sobol' and 'halton' need scipy. `nfev` counts points, also if `vectorized`.
    """
    choice(strategy, ("best1bin", "rand1bin"), "strategy")
    choice(updating, ("deferred", "immediate"), "updating")
    if callable(polish):
        raise TypeError("polish must be True or False")
    if rng is not None and seed is not None:
        raise TypeError("give rng or seed, not both")
    random = np.random.default_rng(seed_from(seed if rng is None else rng))
    first = _first_population(init, popsize, x0, limits_of(bounds), random)
    least, most = float(np.min(mutation)), float(np.max(mutation))
    # The loop below ends the global search. The session keeps up to half its budget for the polish.
    polish_evaluations = min(1000 * (2 * first.shape[1] + 5), _MOST_EVALUATIONS // 4)
    generations = min(maxiter + 1, _MOST_EVALUATIONS // 4 // len(first))
    session = Session(
        strategy,
        bounds,
        maxfev=2 * (generations * len(first) + polish_evaluations),
        x0=first,
        integrality=integrality,
        polish=bool(polish),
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
        while not (has_converged or is_stopped) and nit + 1 < generations:
            bands = session.bands
            if bands is None or (points := session.ask()) is None:
                has_converged = True  # All members are one point.
                break
            trials = None if is_on_gpu(points) else points.copy()
            costs, excesses = problem.evaluate(points, bands)
            session.tell(costs, excesses)
            population.select(trials, costs, excesses, session.bands if nit < 0 else bands)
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
                so_far.update(message="in progress", success=True, constr_violation=so_far.maxcv)
                is_stopped = _calls_for_stop(callback, so_far)
        # Without the polish, no point would lie on an equality.
        if polish or session.bands is None or session.bands.any():
            _polish(session, problem, polish_evaluations)
        best = session.result()
        result = described(best)
        if problem.constraints and best.x is not None:
            result.constr = _violations_at(best.x, problem, bounds)
            result.maxcv = float(np.max(np.concatenate(result.constr)))
    result.constr_violation = result.maxcv
    if best.fun == np.inf:
        result.success = False
        if result.maxcv > 0 and problem.constraints:
            result.message = (
                f"The solution does not satisfy the constraints, MAXCV = {result.maxcv}"
            )
    else:
        result.success = has_converged
        result.message = (
            "Optimization terminated successfully."
            if result.success
            else "Maximum number of iterations has been exceeded."
        )
    return stopped_by_callback(result) if is_stopped else result
