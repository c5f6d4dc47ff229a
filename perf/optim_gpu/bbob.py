"""The share of BBOB's targets that each optimiser reaches within a number of evaluations.

The suite is COCO's: 24 functions in 10 dimensions, instances 1 to 5, within [-5, 5], and 51 targets
from 1e2 to 1e-8 above the optimum. Our optimisers plan for their budget, so they run once for each.
"""

import argparse
import contextlib
import ctypes
import itertools
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor

import cma
import cocoex
import numpy as np
from matplotlib.figure import Figure
from numpy.typing import NDArray
from scipy.optimize import differential_evolution

DIMS = 10
BOUND = 5.0
TARGETS = np.logspace(2, -8, 51)
BUDGETS = (10_000, 200_000)
OURS = ["cma", "cma+polish", "lshade", "lshade+polish", "best", "scatter", "harmony", "foraging"]

Vector = NDArray[np.float64]


class Finished(Exception):
    """The budget is spent, or the last target is reached."""


class Objective:
    """Notes the evaluation at which each target is first reached."""

    def __init__(self, function: int, instance: int, budget: int) -> None:
        self.problem = cocoex.BareProblem("bbob", function, DIMS, instance)
        self.levels = list(self.problem.best_value() + TARGETS[::-1])
        self.budget = budget
        self.evaluations = 0
        self.hits: list[int] = []

    def __call__(self, x: Vector) -> float:
        if self.evaluations >= self.budget or not self.levels:
            raise Finished
        self.evaluations += 1
        cost = float(self.problem(x))
        while self.levels and cost <= self.levels[-1]:
            self.levels.pop()
            self.hits.append(self.evaluations)
        return cost


def run_ours(bridge: str, name: str, objective: Objective, seed: int) -> None:
    pointer = ctypes.POINTER(ctypes.c_double)

    def evaluate(points: "ctypes._Pointer[ctypes.c_double]", count: int, costs: list[float]) -> int:
        try:
            for i, x in enumerate(np.ctypeslib.as_array(points, (count, DIMS))):
                costs[i] = objective(x)
        except Finished:
            return 0
        return 1

    callback = ctypes.CFUNCTYPE(ctypes.c_int, pointer, ctypes.c_int, pointer)(evaluate)
    ctypes.CDLL(bridge).minimizeByName(
        name.encode(), DIMS, ctypes.c_double(BOUND), objective.budget, seed, callback
    )


def run_pycma(objective: Objective, seed: int, bipop: bool) -> None:
    """The usual set-up for this suite: a step size of 2, and starts within [-4, 4]."""
    random = np.random.default_rng(seed)
    options = {"bounds": [-BOUND, BOUND], "seed": seed, "verbose": -9}
    while True:
        cma.fmin2(
            objective, lambda: random.uniform(-4, 4, DIMS), 2, options, restarts=9, bipop=bipop
        )
        options["seed"] = int(random.integers(1, 2**30))


def run_scipy(objective: Objective, seed: int) -> None:
    """With its defaults, which polish, and started again whenever it ends."""
    random = np.random.default_rng(seed)
    while True:
        differential_evolution(objective, [(-BOUND, BOUND)] * DIMS, rng=random)


PEERS: dict[str, Callable[[Objective, int], None]] = {
    "pycma-ipop": lambda objective, seed: run_pycma(objective, seed, bipop=False),
    "pycma-bipop": lambda objective, seed: run_pycma(objective, seed, bipop=True),
    "scipy-de": run_scipy,
}


def solve(task: tuple[str, str, int, int, int, int]) -> Vector:
    """The evaluations for each target; infinite for those not reached."""
    bridge, name, budget, function, instance, repeat = task
    objective = Objective(function, instance, budget)
    seed = 1000 * repeat + 10 * function + instance
    with contextlib.suppress(Finished):
        if name in PEERS:
            PEERS[name](objective, seed)
        else:
            run_ours(bridge, name, objective, seed)
    return np.array(objective.hits + [np.inf] * len(objective.levels))


def run_suite(bridge: str, name: str, budget: int, repeats: int) -> Vector:
    """A row per function."""
    tasks = itertools.product([bridge], [name], [budget], range(1, 25), range(1, 6), range(repeats))
    with ProcessPoolExecutor() as pool:
        return np.array(list(pool.map(solve, tasks))).reshape(24, -1)


def draw(results: dict[str, list[Vector]], path: str) -> None:
    figure = Figure(figsize=(11, 4.5), layout="constrained")
    for column, budget in enumerate(BUDGETS):
        axes = figure.add_subplot(1, len(BUDGETS), column + 1)
        counts = np.geomspace(100, budget, 60)
        for name, runs in results.items():
            shares = [np.mean(runs[column] <= count) for count in counts]
            axes.semilogx(counts, shares, "--" if name in PEERS else "-", label=name)
        axes.set(xlabel="Evaluations", ylim=(0, 1), title=f"With a budget of {budget:,}")
        axes.grid(alpha=0.3)
    figure.axes[0].set_ylabel("Share of targets reached")
    figure.axes[0].legend(ncols=2)
    figure.savefig(path)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("bridge", help="the library that is built from bbob_bridge.cpp")
    parser.add_argument("--only", nargs="+", default=[*OURS, *PEERS], choices=[*OURS, *PEERS])
    parser.add_argument("--repeats", type=int, default=1, help="seeds for each instance")
    parser.add_argument("--plot", help="a picture of the curves")
    arguments = parser.parse_args()
    results: dict[str, list[Vector]] = {}
    print("| Optimiser |", " | ".join(f"{budget:,} evaluations" for budget in BUDGETS), "|")
    print("| --- " * (1 + len(BUDGETS)) + "|")
    for name in arguments.only:
        budgets = BUDGETS[-1:] if name in PEERS else BUDGETS
        runs = [run_suite(arguments.bridge, name, budget, arguments.repeats) for budget in budgets]
        results[name] = runs * (len(BUDGETS) // len(runs))
        shares = [np.mean(run <= most) for run, most in zip(results[name], BUDGETS, strict=True)]
        print(f"| `{name}` |", " | ".join(f"{share:.3f}" for share in shares), "|", flush=True)
    if arguments.plot:
        draw(results, arguments.plot)


if __name__ == "__main__":
    main()
