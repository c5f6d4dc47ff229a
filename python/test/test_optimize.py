import os
import pickle
import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from cvannex import optimize

scipy = pytest.importorskip("scipy.optimize")

METHODS = "cma_es", "lshade", "scatter_search", "harmony_search", "bacterial_foraging"


def bowl(x, centre=1.0):
    return ((x - centre) ** 2).sum(0)


def test_the_result_is_like_that_of_scipy():
    ours, theirs = (
        package.differential_evolution(scipy.rosen, [(0, 2)] * 3, seed=1, updating="deferred")
        for package in (optimize, scipy)
    )
    assert ours.success and ours.message == theirs.message and ours.fun < 1e-15
    assert_allclose(ours.x, theirs.x, atol=1e-7)
    assert ours.population.shape == theirs.population.shape
    assert_array_equal(ours.population_energies, scipy.rosen(ours.population.T))
    assert ours.nfev < 1.5 * theirs.nfev


def test_the_polish_finishes_a_short_search():
    result = optimize.differential_evolution(scipy.rosen, [(0, 2)] * 5, maxiter=3, rng=1)
    assert (result.nit, result.success) == (3, False) and result.fun < 1e-10
    assert result.population_energies[0] == result.fun


@pytest.mark.parametrize("vectorized", [False, True])
def test_constraints_and_integers(vectorized):
    result = optimize.differential_evolution(
        bowl,
        scipy.Bounds([-5] * 3, 5),
        args=(2.3,),
        constraints=[
            scipy.NonlinearConstraint(lambda x: x[1] ** 2, -np.inf, 1),
            scipy.LinearConstraint([[0, 0, 1]], 3, np.inf),
        ],
        integrality=[True, False, False],
        vectorized=vectorized,
        tol=1e-9,
        rng=np.random.default_rng(1),
    )
    assert_allclose(result.x, [2, 1, 3], atol=1e-6)
    impossible = scipy.Bounds(7, 8)
    result = optimize.differential_evolution(
        bowl, [(0, 5)], constraints=impossible, maxiter=30, rng=1
    )
    assert not result.success and result.maxcv == pytest.approx(2, 1e-2)


def test_callbacks_and_workers():
    def run(**arguments):
        return optimize.differential_evolution(
            bowl, [(-5, 5)] * 2, rng=1, polish=False, **arguments
        )

    assert run(callback=lambda intermediate_result: intermediate_result.nit == 4).nit == 4
    assert not run(callback=lambda x, convergence: True).success
    assert_array_equal(run(workers=2, maxiter=5).x, run(maxiter=5).x)


@pytest.mark.parametrize("method", METHODS)
def test_candidates_are_of_the_kind_of_the_bounds(method, kind):
    def objective(x):
        assert kind.read(x).shape[0] == 2
        return bowl(x)

    bounds = kind(np.float32([(-5, 5)] * 2))
    result = getattr(optimize, method)(
        objective, bounds, vectorized=True, maxfev=2000, polish=True, rng=1
    )
    assert_allclose(result.x, 1, atol=1e-3)
    assert result.nfev <= 2000


def test_a_pickled_session_goes_on_alike():
    def finish(session, steps):
        while steps and (points := session.ask()) is not None:
            session.tell(scipy.rosen(points.T))
            steps -= 1
        return session

    half = finish(optimize.Session("cma_es", [(-2, 2)] * 3, maxfev=900, runs=2, rng=3), 20)
    copy = pickle.loads(pickle.dumps(half))
    assert_array_equal(finish(copy, -1).result().x, finish(half, -1).result().x)


@pytest.mark.parametrize(
    "arguments",
    [{"strategy": "rand2exp"}, {"updating": "later"}, {"init": "grid"}, {"x0": [9]}],
)
def test_what_is_not_supported_is_refused(arguments):
    with pytest.raises(ValueError, match=next(iter(arguments))):
        optimize.differential_evolution(bowl, [(0, 1)], **arguments)


@pytest.mark.parametrize("init", ["sobol", "halton"])
def test_a_quasi_random_start_has_scipys_population(init):
    ours, theirs = (
        module.differential_evolution(bowl, [(-2, 3)] * 3, init=init, seed=1)
        for module in (optimize, scipy)
    )
    assert ours.population.shape == theirs.population.shape
    assert_allclose(ours.x, 1, atol=1e-5)


def test_an_unknown_option_is_refused():
    with pytest.raises(TypeError, match="lshade has no option 'step_size'"):
        optimize.lshade(bowl, [(0, 1)], step_size=0.1)


def test_the_optimum_on_an_equality():
    scipy = pytest.importorskip("scipy.optimize")
    sphere = scipy.NonlinearConstraint(lambda x: x @ x, 1, 1)
    result = optimize.differential_evolution(
        lambda x: x @ [1, 2, 1], [(-2, 2)] * 3, constraints=sphere, rng=1
    )
    assert result.success and result.fun == pytest.approx(-(6**0.5), abs=1e-6)


def test_a_search_on_the_host_leaves_cuda_unstarted():
    program = """
from cvannex import optimize
optimize.cma_es(lambda x: x @ x, [(-1, 1)] * 2, maxfev=100)
optimize.differential_evolution(lambda x: x @ x, [(-1, 1)] * 2, maxiter=3)
assert "libcuda.so" not in open("/proc/self/maps").read()
"""
    subprocess.run(
        [sys.executable, "-c", program], env=os.environ | {"ANNEX_BACKEND": "cuda"}, check=True
    )


@pytest.mark.parametrize(
    ("other_half", "radius"),
    [
        (np.linalg.norm, 1),
        (lambda x: 3 * (x @ x) - 2, 1),
        (lambda x: np.linalg.norm(x) / 1.01, 1.01),
    ],
)
def test_an_equality_may_be_two_unlike_inequalities(other_half, radius):
    halves = [
        scipy.NonlinearConstraint(lambda x: x @ x, 1, np.inf),
        scipy.NonlinearConstraint(other_half, -np.inf, 1),
    ]
    for seed in range(2):
        result = optimize.differential_evolution(
            lambda x: x @ [1, 2, 3], [(-2, 2)] * 3, rng=seed, constraints=halves
        )
        assert result.success and result.fun == pytest.approx(-radius * np.sqrt(14), abs=1e-4)
