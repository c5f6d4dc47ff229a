"""Models whose states emit a Gaussian or a mixture of them."""

import dataclasses
from typing import Any

import numpy as np

from .. import _core
from .._arrays import Array, on_host
from .._options import choice
from ._base import CHAIN, COVARIANCES, DIAGONAL, FULL, MEANS, SPHERICAL, TIED, WEIGHTS, BaseHMM

_EMISSIONS = {"spherical": SPHERICAL, "diag": DIAGONAL, "full": FULL, "tied": TIED}


class _Gaussians(BaseHMM):
    covariance_type: str
    min_covar: float | None
    means_: Array

    def _kind(self) -> _core.Emission:
        choice(self.covariance_type, list(_EMISSIONS), "covariance_type")
        return _EMISSIONS[self.covariance_type]

    def _least_variance(self) -> float:
        return self.min_covar or 0

    def _free_emission_parameters(self) -> int:
        states, mixtures, dims = self.n_components, self._emission()[1], self.n_features
        triangle = dims * (dims + 1) // 2
        covariances = {
            SPHERICAL: states * mixtures,
            DIAGONAL: states * mixtures * dims,
            FULL: states * mixtures * triangle,
            TIED: triangle * states if mixtures > 1 else triangle,
        }
        return int(states * (mixtures - 1 + mixtures * dims) + covariances[self._emission()[0]])


@dataclasses.dataclass(eq=False)
class GaussianHMM(_Gaussians):
    """Each state emits a Gaussian, with `means_` and `covars_`.

    So that units do not matter, `covars_prior` is 0 by default, and the least variance follows each
    feature's spread unless `min_covar` is given.
    """

    _PARAMETERS = CHAIN | {"m": ("means_", MEANS), "c": ("_covars_", COVARIANCES)}

    n_components: int = 1
    covariance_type: str = "diag"
    min_covar: float | None = None
    startprob_prior: Array = 1.0
    transmat_prior: Array = 1.0
    means_prior: Array = 0
    means_weight: Array = 0
    covars_prior: Array = 0
    covars_weight: float = 1
    algorithm: str = "viterbi"
    random_state: Any = None
    n_iter: int = 10
    tol: float = 1e-2
    verbose: bool = False
    params: str = "stmc"
    init_params: str = "stmc"
    implementation: str = "log"

    @property
    def covars_(self) -> Array:
        """A full matrix per state. It is set in the shape of `covariance_type`."""
        dims = np.shape(self.means_)[-1]
        if self._kind() in (FULL, TIED):
            return np.broadcast_to(self._covars_, (self.n_components, dims, dims)).copy()
        return self._covars_.reshape(self.n_components, -1, 1) * np.eye(dims)

    @covars_.setter
    def covars_(self, covars: Array) -> None:
        values = np.array(on_host(covars), np.float64)
        if self._kind() == SPHERICAL:
            values = values.reshape(len(values), -1).mean(axis=1)
        self._covars_ = values

    def _emission(self) -> tuple[_core.Emission, int]:
        return self._kind(), 1

    def _shape(self, which: int) -> tuple[int, ...]:
        states, dims = self.n_components, self.n_features
        shapes = {
            SPHERICAL: (states,),
            DIAGONAL: (states, dims),
            FULL: (states, dims, dims),
            TIED: (dims, dims),
        }
        return shapes[DIAGONAL if which == MEANS else self._kind()]

    def _to_rows(self, which: int, values: Array) -> Array:
        if which != COVARIANCES:
            return super()._to_rows(which, values)
        rows = values.reshape(1 if self._kind() == TIED else self.n_components, -1)
        return np.broadcast_to(rows, (self.n_components, max(rows.shape[1], self.n_features)))

    def _from_rows(self, which: int, rows: Array) -> Array:
        if which == COVARIANCES and self._kind() in (SPHERICAL, TIED):
            rows = rows[0] if self._kind() == TIED else rows[:, 0]
        return super()._from_rows(which, rows)

    def _has_priors(self) -> bool:
        given = self.means_weight, self.covars_prior, self.covars_weight > 1
        return super()._has_priors() or any(map(np.any, given))

    def _apply_priors(self, counts: list[Array], before: dict[int, Array]) -> None:
        super()._apply_priors(counts, before)
        frames, weight = np.maximum(counts[WEIGHTS], 1e-9), np.asarray(self.means_weight)
        plain = self.means_
        if "m" in self.params:
            self.means_ = (frames * plain + weight * self.means_prior) / (frames + weight)
        if "c" not in self.params:
            return
        # The scatter around the new mean, of the frames and of the prior's imaginary ones.
        moved = (
            np.sqrt(frames) * (self.means_ - plain),
            np.sqrt(weight) * (self.means_ - self.means_prior),
        )
        scatter = frames[..., None] * self.covars_ + sum(d[:, :, None] * d[:, None] for d in moved)
        is_full = self._kind() in (FULL, TIED)
        extra = max(self.covars_weight - (self.n_features if is_full else 1), 0)
        if self._kind() == TIED:
            self.covars_ = (self.covars_prior + scatter.sum(axis=0)) / (frames.sum() + extra)
        elif is_full:
            self.covars_ = (self.covars_prior + scatter) / (frames[..., None] + extra)
        else:
            self.covars_ = (self.covars_prior + scatter.diagonal(0, 1, 2)) / (frames + extra)


@dataclasses.dataclass(eq=False)
class GMMHMM(_Gaussians):
    """Each state emits a mixture of `n_mix` Gaussians, with `weights_`, `means_` and `covars_`.

    Priors on the means and the covariances are not supported.
    """

    _PARAMETERS = CHAIN | {
        "w": ("weights_", WEIGHTS),
        "m": ("means_", MEANS),
        "c": ("covars_", COVARIANCES),
    }

    n_components: int = 1
    n_mix: int = 1
    min_covar: float | None = None
    startprob_prior: Array = 1.0
    transmat_prior: Array = 1.0
    weights_prior: Array = 1.0
    means_prior: Array = 0.0
    means_weight: Array = 0.0
    covars_prior: None = None
    covars_weight: None = None
    algorithm: str = "viterbi"
    covariance_type: str = "diag"
    random_state: Any = None
    n_iter: int = 10
    tol: float = 1e-2
    verbose: bool = False
    params: str = "stmcw"
    init_params: str = "stmcw"
    implementation: str = "log"

    def __post_init__(self) -> None:
        super().__post_init__()
        self.weights_: Array
        self.covars_: Array
        self._emission()

    def _emission(self) -> tuple[_core.Emission, int]:
        has_priors = self.covars_prior is not None or self.covars_weight is not None
        if has_priors or np.any(self.means_weight):
            raise ValueError("GMMHMM does not support means_weight, covars_prior or covars_weight")
        # Here each state has its own tied covariance, even if it has one Gaussian.
        return FULL if (self._kind(), self.n_mix) == (TIED, 1) else self._kind(), self.n_mix

    def _shape(self, which: int) -> tuple[int, ...]:
        both, dims = (self.n_components, self.n_mix), getattr(self, "n_features", 0)
        shapes = {
            SPHERICAL: both,
            DIAGONAL: (*both, dims),
            FULL: (*both, dims, dims),
            TIED: (self.n_components, dims, dims),
        }
        return shapes[{WEIGHTS: SPHERICAL, MEANS: DIAGONAL}.get(which, self._kind())]

    def _to_rows(self, which: int, values: Array) -> Array:
        if which != COVARIANCES:
            return super()._to_rows(which, values)
        if self._kind() == TIED:
            values = np.repeat(values, self.n_mix, axis=0)
        rows = values.reshape(self.n_components * self.n_mix, -1)
        return np.broadcast_to(rows, (len(rows), max(rows.shape[1], self.n_features)))

    def _from_rows(self, which: int, rows: Array) -> Array:
        if which == COVARIANCES and self._kind() in (SPHERICAL, TIED):
            rows = rows[:: self.n_mix] if self._kind() == TIED else rows[:, 0]
        return super()._from_rows(which, rows)

    def _priors(self) -> dict[int, Array]:
        return super()._priors() | {WEIGHTS: self.weights_prior}
