import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from cvannex import hmm

SHAPES = "spherical", "diag", "full", "tied"
CHAIN_PRIORS = {"startprob_prior": 2, "transmat_prior": 1 + 30 * np.eye(3)}
GAUSSIAN_PRIORS = {"means_prior": 1.5, "means_weight": 20, "covars_prior": 3, "covars_weight": 40}
CASES = [
    *[("GaussianHMM", {"covariance_type": shape, "covars_prior": 0}) for shape in SHAPES],
    *[("GaussianHMM", {"covariance_type": shape, **GAUSSIAN_PRIORS}) for shape in SHAPES],
    # hmmlearn takes a mixture's covariances around its old means, so those stay.
    *[("GMMHMM", {"covariance_type": shape, "n_mix": 2, "params": "stcw"}) for shape in SHAPES],
    ("GMMHMM", {"n_mix": 2, "params": "stmw", "weights_prior": 9}),
    ("GMMHMM", {"n_mix": 1, "params": "stcw", "covariance_type": "tied"}),
    ("CategoricalHMM", {}),
    ("CategoricalHMM", {"emissionprob_prior": 5, **CHAIN_PRIORS}),
    ("PoissonHMM", {}),
    ("PoissonHMM", {"lambdas_prior": 50, "lambdas_weight": 30, **CHAIN_PRIORS}),
]
ATTRIBUTES = "startprob_", "transmat_", "means_", "covars_", "weights_", "emissionprob_", "lambdas_"
LENGTHS = [200, 1, 399]


def frames_for(name, rng):
    states = np.repeat(rng.integers(0, 3, 30), 20)[:, None]
    if name == "CategoricalHMM":
        return states + rng.integers(0, 3, states.shape)
    if name == "PoissonHMM":
        return rng.poisson([2, 5] * (states + 1))
    return (rng.normal(size=(600, 2)) @ [[1, 0.5], [0, 1]] + 3 * states).astype(np.float32)


@pytest.mark.parametrize(("name", "arguments"), CASES)
def test_training_follows_hmmlearn(name, arguments, rng):
    X = frames_for(name, rng)
    theirs = getattr(pytest.importorskip("hmmlearn.hmm"), name)(
        3, n_iter=0, random_state=0, **arguments
    )
    theirs.fit(X, LENGTHS)
    theirs.startprob_, theirs.transmat_ = np.full(3, 1 / 3), 0.1 + 0.7 * np.eye(3)
    ours = getattr(hmm, name)(3, **arguments)
    names = [each for each in ATTRIBUTES if hasattr(theirs, each)]
    for each in names:
        setattr(ours, each, vars(theirs).get(f"_{each}", getattr(theirs, each)).copy())
    theirs.monitor_.n_iter = 4
    for model in (ours, theirs):
        model.set_params(n_iter=4, init_params="").fit(X, LENGTHS)
    for each in names:
        expected = getattr(theirs, each)
        if (name, each, arguments.get("covariance_type")) == (
            "GaussianHMM",
            "covars_",
            "spherical",
        ):
            expected = expected[::2]  # hmmlearn repeats each state's matrix for every feature
        assert_allclose(getattr(ours, each), expected, rtol=2e-4, atol=2e-4, err_msg=each)
    assert_allclose(ours.monitor_.history, theirs.monitor_.history, rtol=1e-5)
    # hmmlearn counts the mixture weights of only one state.
    criteria = ("aic", "bic") if arguments.get("n_mix", 1) == 1 else ()
    for method in ("score", "predict_proba", "predict", *criteria):
        assert_allclose(
            *(getattr(m, method)(X, LENGTHS) for m in (ours, theirs)), 1e-5, 1e-3, strict=True
        )
    assert_allclose(ours.get_stationary_distribution(), theirs.get_stationary_distribution(), 1e-3)


@pytest.mark.parametrize("name", ["GaussianHMM", "GMMHMM", "CategoricalHMM", "PoissonHMM"])
def test_every_kind_of_array_gives_one_model(name, kind, rng):
    X = frames_for(name, rng)
    expected = getattr(hmm, name)(3, random_state=1).fit(X, LENGTHS)
    model = pickle.loads(pickle.dumps(getattr(hmm, name)(3, random_state=1).fit(kind(X), LENGTHS)))
    assert model.score(kind(X)) == pytest.approx(expected.score(X), 1e-5)
    assert_array_equal(kind.read(model.predict(kind(X))), expected.predict(X))
    assert_allclose(kind.read(model.filter(kind(X)))[-1], expected.predict_proba(X)[-1], atol=1e-3)
    assert_array_equal(
        kind.read(model.decode(kind(X), algorithm="map")[1]), expected.predict_proba(X).argmax(1)
    )
    frames, states = model.sample(7, currstate=2)
    assert frames.shape == (7, X.shape[1]) and states[0] == 2


def test_units_and_gaps_do_not_matter(rng):
    X = frames_for("GaussianHMM", rng)
    X[::17, 0] = np.nan
    paths = [hmm.GaussianHMM(3, random_state=0).fit(x).predict(x) for x in (X, X / 1024)]
    assert_array_equal(*paths)
    assert np.count_nonzero(np.diff(paths[0])) < 30


def test_mistakes_are_named(rng):
    X = frames_for("GaussianHMM", rng)
    with pytest.raises(hmm.NotFittedError, match="startprob_"):
        hmm.GaussianHMM(2).score(X)
    with pytest.raises(ValueError, match="does not support"):
        hmm.GMMHMM(2, covars_prior=1.0)
    with pytest.raises(ValueError, match="lengths"):
        hmm.GaussianHMM(2).fit(X, [5])
    with pytest.raises(ValueError, match=r"must be \(N, D\)"):
        hmm.GaussianHMM(2).fit(X[:, 0])
    with pytest.raises(ValueError, match="integers"):
        hmm.CategoricalHMM(2).fit(X)


def test_scikit_learn_can_select_a_model(rng):
    selection = pytest.importorskip("sklearn.model_selection")
    search = selection.GridSearchCV(hmm.GaussianHMM(random_state=0), {"n_components": [1, 3]}, cv=2)
    assert search.fit(frames_for("GaussianHMM", rng)).best_params_ == {"n_components": 3}


def test_a_table_with_a_flag_and_map_coordinates(rng):
    states = np.repeat([0, 1, 0, 1], 200)
    northings = 5.4e6 + rng.normal(0.15 * states, 0.05)
    table = np.array([[y, bool(rng.random() < 0.5)] for y in northings], object)
    found = hmm.GaussianHMM(2, random_state=0).fit(table).predict(table)
    assert max((found == states).mean(), (found != states).mean()) > 0.95


def test_a_monitor_of_the_users_decides_when_to_stop(rng):
    model = hmm.GaussianHMM(2, n_iter=50, tol=-np.inf)

    class Impatient(type(model.monitor_)):
        @property
        def converged(self):
            return self.iter == 3

    model.monitor_ = Impatient(model.tol, model.n_iter, False)
    assert model.fit(rng.normal(size=(200, 1))).monitor_.iter == 3
