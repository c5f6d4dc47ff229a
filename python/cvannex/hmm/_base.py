"""What all the estimators share."""

import collections
import dataclasses
import logging
import math
import sys
from collections.abc import Collection
from typing import Any, ClassVar, TypeVar

import numpy as np

from .. import _core
from .._arguments import real, whole
from .._arrays import HOST, NOTHING, Array, Call, as_array, is_on_gpu, on_host
from .._options import choice, seed_from
from .._progress import Meter, Progress

# The place of each parameter in the native lists.
START: int = _core.Parameter.START.value
TRANSITIONS: int = _core.Parameter.TRANSITIONS.value
SYMBOLS: int = _core.Parameter.SYMBOLS.value
WEIGHTS: int = _core.Parameter.WEIGHTS.value
MEANS: int = _core.Parameter.MEANS.value
COVARIANCES: int = _core.Parameter.COVARIANCES.value

CATEGORICAL = _core.Emission.CATEGORICAL
DIAGONAL = _core.Emission.DIAGONAL
FULL = _core.Emission.FULL
POISSON = _core.Emission.POISSON
TIED = _core.Emission.TIED
SPHERICAL = _core.Emission.SPHERICAL

_Self = TypeVar("_Self", bound="BaseHMM")
_log = logging.getLogger("cvannex.hmm")


class NotFittedError(ValueError, AttributeError):
    """A parameter has been neither set nor fitted."""


class ConvergenceMonitor:
    """Keeps the log-likelihood before each update of a fit, and decides when that ends."""

    def __init__(self, tol: float, n_iter: int, verbose: bool) -> None:
        self.tol, self.n_iter, self.verbose = tol, n_iter, verbose
        self.history: collections.deque[float] = collections.deque()
        self.iter = 0

    def __repr__(self) -> str:
        return f"ConvergenceMonitor(iter={self.iter}, history={list(self.history)})"

    def _reset(self) -> None:
        self.history.clear()
        self.iter = 0

    def report(self, log_prob: float) -> None:
        self.history.append(log_prob)
        self.iter += 1
        if self.verbose:
            print(f"{self.iter:10} {log_prob:16.8f} {self._gain:+16.8f}", file=sys.stderr)

    @property
    def _gain(self) -> float:
        return self.history[-1] - self.history[-2] if len(self.history) > 1 else math.nan

    @property
    def converged(self) -> bool:
        return self.iter == self.n_iter or self._gain < self.tol


def _frames_of(X: Array) -> Array:
    """A table whose columns differ in type, or are nullable, is an array of objects to NumPy."""
    frames = as_array(X)
    if 0 in frames.shape[:1]:
        raise ValueError("X has no rows")
    if is_on_gpu(frames) or frames.dtype != object:
        return frames
    try:
        if hasattr(X, "to_numpy"):
            frames = X.to_numpy(object, na_value=np.nan)
        values = frames.astype(np.float64)
    except (TypeError, ValueError) as error:
        raise TypeError(f"X must hold only numbers: {error}") from None
    are_integers = all(isinstance(value, int | np.integer) for value in frames.flat)
    return frames.astype(np.int64) if are_integers else values


@dataclasses.dataclass(eq=False)
class BaseHMM:
    """The attributes hold the parameters. Each call makes a native model from them."""

    # For each letter of `params`: its attribute, and its native parameter.
    _PARAMETERS: ClassVar[dict[str, tuple[str, int]]]

    def __post_init__(self) -> None:
        self.n_components: int
        self.startprob_prior: Array
        self.transmat_prior: Array
        self.algorithm: str
        self.random_state: Any
        self.n_iter: int
        self.tol: float
        self.verbose: bool
        self.params: str
        self.init_params: str
        self.implementation: str
        self.startprob_: Array
        self.transmat_: Array
        self.n_features: Any
        self.monitor_ = ConvergenceMonitor(self.tol, self.n_iter, self.verbose)
        self._monitored = self._monitor_settings()

    def _monitor_settings(self) -> dict[str, Any]:
        return {"tol": self.tol, "n_iter": self.n_iter, "verbose": self.verbose}

    def _start_monitor(self) -> None:
        """`monitor_` may be the user's. It gets only the settings that have changed since it last did."""
        before, self._monitored = getattr(self, "_monitored", {}), self._monitor_settings()
        for name, value in self._monitored.items():
            if before.get(name) != value:
                setattr(self.monitor_, name, value)
        self.monitor_._reset()

    # What the subclasses supply.

    def _emission(self) -> tuple[_core.Emission, int]:
        """Its kind, and the mixtures of a state."""
        raise NotImplementedError

    def _shape(self, which: int) -> tuple[int, ...]:
        """Of a parameter's attribute."""
        raise NotImplementedError

    def _free_emission_parameters(self) -> int:
        raise NotImplementedError

    def _least_variance(self) -> float:
        return 0

    def _priors(self) -> dict[int, Array]:
        """The Dirichlet priors, by parameter."""
        return {START: self.startprob_prior, TRANSITIONS: self.transmat_prior}

    def _has_priors(self) -> bool:
        return any(np.any(np.asarray(prior) != 1) for prior in self._priors().values())

    def _apply_priors(self, counts: list[Array], before: dict[int, Array]) -> None:
        """Moves the attributes from the likelihood's maximum to the posterior's."""
        for letter, (name, which) in self._PARAMETERS.items():
            if letter in self.params and which in self._priors():
                # Without a prior that pulls it down, a probability keeps what it would have had.
                prior, plain = np.asarray(self._priors()[which]), getattr(self, name)
                if prior.ndim > plain.ndim:
                    raise ValueError(f"the prior of {name} has too many axes: {prior.shape}")
                mass = np.maximum(counts[which] + (prior - 1), 0)
                if which in (START, TRANSITIONS):
                    mass[before[which] == 0] = 0
                total = mass.sum(axis=-1, keepdims=True)
                shares = np.divide(mass, total, before[which].copy(), where=total > 0)
                setattr(self, name, np.where((shares == 0) & (prior >= 1), plain, shares))

    # Between the attributes and the native model.

    def _full_shape(self, which: int) -> tuple[int, ...]:
        return (self.n_components,) * (which + 1) if which <= TRANSITIONS else self._shape(which)

    def _to_rows(self, which: int, values: Array) -> Array:
        return values.reshape(-1, values.shape[-1])

    def _from_rows(self, which: int, rows: Array) -> Array:
        return rows.reshape(self._full_shape(which))

    def _native_parameters(self, left_out: Collection[str] = ()) -> list[_core.Array]:
        given = [NOTHING] * 6
        for letter, (name, which) in self._PARAMETERS.items():
            if letter in left_out:
                continue
            shown = name.removeprefix("_")
            if not hasattr(self, name):
                raise NotFittedError(f"{type(self).__name__} has no {shown}: call fit, or set it")
            values = np.asarray(on_host(getattr(self, name)), np.float64)
            if (
                which > TRANSITIONS
                and which != WEIGHTS
                and getattr(self, "n_features", None) is None
            ):
                self.n_features = values.shape[-1]
            if values.shape != self._full_shape(which):
                raise ValueError(
                    f"{shown} must have the shape {self._full_shape(which)}, not {values.shape}"
                )
            given[which] = HOST.take(self._to_rows(which, values), shown, ("float64",))
        return given

    def _check(self, left_out: Collection[str] = ()) -> _core.Hmm:
        """The native model, which checks the parameters' values."""
        # Both ways give the same numbers here, and neither underflows.
        choice(self.implementation, ("log", "scaling"), "implementation")
        kind, mixtures = self._emission()
        self.n_components = whole(self.n_components, "n_components")
        given = self._native_parameters(left_out)
        return _core.Hmm(self.n_components, kind, whole(mixtures, "n_mix"), given)

    def _read(self, model: _core.Hmm) -> None:
        results = model.parameters()
        for name, which in self._PARAMETERS.values():
            rows = HOST.give_rows(results[which], results[which].cols, "float64")
            setattr(self, name, self._from_rows(which, rows))

    def _take_frames(self, call: Call, X: Array) -> _core.Array:
        return call.take_rows(X, "X", call.floats, True)

    def _take(
        self, X: Array, lengths: Array
    ) -> tuple[Call, tuple[_core.Array, _core.Array, _core.Queue]]:
        call = Call(X)
        counts = None if lengths is None else np.atleast_1d(on_host(lengths))
        return call, (
            self._take_frames(call, _frames_of(X)),
            call.take(counts, "lengths", ["int32"], True),
            call.queue,
        )

    def _check_and_set_n_features(self, X: Array) -> None:
        if getattr(self, "n_features", X.shape[1]) != X.shape[1]:
            raise ValueError(f"X has {X.shape[1]} features but the model has {self.n_features}")
        self.n_features = X.shape[1]

    def _init(self, X: Array, lengths: Array = None) -> _core.Hmm:
        """Estimates the parameters of `init_params`, and any that are not set."""
        for letters in (self.params, self.init_params):
            if unknown := set(letters) - set(self._PARAMETERS):
                raise ValueError(f"{type(self).__name__} has no parameter {min(unknown)!r}")
        X = _frames_of(X)
        _, (frames, counts, queue) = self._take(X, lengths)
        self._check_and_set_n_features(as_array(X))
        fresh, updates = set(), 0
        for letter, (name, which) in self._PARAMETERS.items():
            if letter in self.init_params and hasattr(self, name):
                _log.warning(
                    "%s will be overwritten, as init_params has %r", name.removeprefix("_"), letter
                )
            if letter in self.init_params or not hasattr(self, name):
                fresh.add(letter)
            updates |= _core.update_flag(which) if letter in self.params else 0
        model = self._check(fresh)
        if math.prod(as_array(X).shape) < self._free_parameters():
            _log.warning(
                "X has fewer values than the model has parameters: expect a degenerate solution"
            )
        floor = real(self._least_variance(), "min_covar")
        symbols = whole(self.n_features, "n_features") if self._emission()[0] == CATEGORICAL else 0
        seed = seed_from(self.random_state)
        model.initialize(frames, counts, updates, symbols, floor, seed, queue)
        self._read(model)
        return model

    def _step(self, model: _core.Hmm, data: tuple[_core.Array, _core.Array, _core.Queue]) -> float:
        before = {which: getattr(self, name) for name, which in self._PARAMETERS.values()}
        log_prob, results = model.step(*data)
        self._read(model)
        if self._has_priors():
            counts = [HOST.give_rows(each, each.cols, "float64") for each in results]
            self._apply_priors([counts[START][0], *counts[1:]], before)
            model.set_parameters(self._native_parameters())
        return log_prob

    def fit(self: _Self, X: Array, lengths: Array = None, *, progress: Progress = None) -> _Self:
        """Baum-Welch on the rows of `X`, which are sequences of `lengths`, one after another.

        After Ctrl-C the attributes are those of the last iteration.
        """
        X, iterations = _frames_of(X), whole(self.n_iter, "n_iter")
        model = self._init(X, lengths)
        _, data = self._take(X, lengths)
        self._start_monitor()

        def goes_on(done: int, total: int, log_prob: float, unit: str = "") -> bool:
            self.monitor_.report(log_prob)
            return meter(done, total) and not self.monitor_.converged

        with Meter(progress, "iterations") as meter:
            try:
                # A user's monitor may look at the attributes, which the native loop does not set.
                if type(self.monitor_) is ConvergenceMonitor and not self._has_priors():
                    model.fit(data[0], data[1], iterations, goes_on, data[2])
                else:
                    for done in range(1, iterations + 1):
                        if not goes_on(done, iterations, self._step(model, data)):
                            break
            finally:
                self._read(model)
        return self

    def score(self, X: Array, lengths: Array = None) -> float:
        """The log-likelihood."""
        return self._check().score(*self._take(X, lengths)[1])

    def _probabilities(self, X: Array, lengths: Array, filters: bool) -> tuple[float, Array]:
        call, (frames, counts, queue) = self._take(X, lengths)
        log_prob, result = self._check().posteriors(frames, counts, filters, queue)
        table = call.give_rows(result, self.n_components, "float32")
        if not call.is_on_gpu:
            table = table.astype(np.float64)
            table /= np.maximum(table @ np.ones(self.n_components), 0.5)[:, None]
        return log_prob, table

    def score_samples(self, X: Array, lengths: Array = None) -> tuple[float, Array]:
        """The log-likelihood, and the probability of each state in each frame."""
        return self._probabilities(X, lengths, False)

    def predict_proba(self, X: Array, lengths: Array = None) -> Array:
        """The probability of each state in each frame."""
        return self.score_samples(X, lengths)[1]

    def filter(self, X: Array, lengths: Array = None) -> Array:
        """As `predict_proba`, but given only the frames up to each one."""
        return self._probabilities(X, lengths, True)[1]

    def decode(
        self, X: Array, lengths: Array = None, algorithm: str | None = None
    ) -> tuple[float, Array]:
        """A score and the states: the best path by 'viterbi', or each frame's best state by 'map'."""
        call, data = self._take(X, lengths)
        if choice(algorithm or self.algorithm, ("viterbi", "map"), "algorithm") == 1:
            table = self.predict_proba(X, lengths)
            return float(call.framework.xp.amax(table, 1).sum()), table.argmax(1)
        log_prob, result = self._check().decode(*data)
        states = call.give(result, (result.rows,), "int32")
        return log_prob, states if call.is_on_gpu else states.astype(np.int64)

    def predict(self, X: Array, lengths: Array = None) -> Array:
        """The states of `decode`."""
        return self.decode(X, lengths)[1]

    def sample(
        self, n_samples: int = 1, random_state: Any = None, currstate: int | None = None
    ) -> tuple[Array, Array]:
        """Draws one sequence, from `currstate` if that is given. Returns its frames and states."""
        model = self._check()
        if currstate is not None:
            start = np.zeros((1, self.n_components))
            if whole(currstate, "currstate") not in range(self.n_components):
                raise ValueError(f"currstate is {currstate} but must be below {self.n_components}")
            start[0, int(currstate)] = 1
            model.set_parameters(
                [HOST.take(start, "currstate", ["float64"]), *self._native_parameters()[1:]]
            )
        seed = seed_from(self.random_state if random_state is None else random_state)
        frames, states = model.sample(whole(n_samples, "n_samples"), seed)
        values = HOST.give_rows(frames, frames.cols, "float64")
        if self._emission()[0] in (CATEGORICAL, POISSON):
            values = values.astype(np.int64)
        return values, HOST.give(states, (states.rows,), "int32").astype(np.int64)

    def get_stationary_distribution(self) -> Array:
        """The share of time in each state, in the long run."""
        self._check()
        values, vectors = np.linalg.eig(np.transpose(self.transmat_))
        shares = vectors[:, values.real.argmax()].real
        return shares / shares.sum()

    def _free_parameters(self) -> int:
        return self.n_components**2 - 1 + self._free_emission_parameters()

    def aic(self, X: Array, lengths: Array = None) -> float:
        """Akaike's information criterion; lower is better."""
        return -2 * self.score(X, lengths) + 2 * self._free_parameters()

    def bic(self, X: Array, lengths: Array = None) -> float:
        """The Bayesian information criterion; lower is better."""
        return -2 * self.score(X, lengths) + self._free_parameters() * math.log(len(X))

    # What scikit-learn's clone and model selection need.

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in dataclasses.fields(self)}

    def set_params(self: _Self, **params: Any) -> _Self:
        if unknown := params.keys() - self.get_params():
            raise ValueError(f"{type(self).__name__} has no argument {min(unknown)!r}")
        vars(self).update(params)
        return self

    def __sklearn_tags__(self) -> Any:
        from sklearn.base import BaseEstimator

        return BaseEstimator.__sklearn_tags__(self)


CHAIN = {"s": ("startprob_", START), "t": ("transmat_", TRANSITIONS)}
