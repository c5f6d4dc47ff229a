"""Models of symbols and of counts."""

import dataclasses
from typing import Any

import numpy as np

from .. import _core
from .._arrays import Array, Call, dtype_of
from ._base import CATEGORICAL, CHAIN, MEANS, POISSON, SYMBOLS, WEIGHTS, BaseHMM


@dataclasses.dataclass(eq=False)
class CategoricalHMM(BaseHMM):
    """Each frame is one of `n_features` symbols, from 0. A state's are in `emissionprob_`."""

    _PARAMETERS = CHAIN | {"e": ("emissionprob_", SYMBOLS)}

    n_components: int = 1
    startprob_prior: Array = 1.0
    transmat_prior: Array = 1.0
    _: dataclasses.KW_ONLY
    emissionprob_prior: Array = 1.0
    n_features: Any = None
    algorithm: str = "viterbi"
    random_state: Any = None
    n_iter: int = 10
    tol: float = 1e-2
    verbose: bool = False
    params: str = "ste"
    init_params: str = "ste"
    implementation: str = "log"

    def __post_init__(self) -> None:
        super().__post_init__()
        self.emissionprob_: Array

    def _emission(self) -> tuple[_core.Emission, int]:
        return CATEGORICAL, 1

    def _shape(self, which: int) -> tuple[int, ...]:
        return self.n_components, self.n_features

    def _free_emission_parameters(self) -> int:
        return int(self.n_components * (self.n_features - 1))

    def _priors(self) -> dict[int, Array]:
        return super()._priors() | {SYMBOLS: self.emissionprob_prior}

    def _take_frames(self, call: Call, X: Array) -> _core.Array:
        if "int" not in dtype_of(X):
            raise ValueError(f"X is {dtype_of(X)} but symbols must be integers")
        if dtype_of(X) != "int32" and len(X) and not 0 <= int(X.min()) <= int(X.max()) < 2**31:
            raise ValueError("symbols must be from 0 to n_features - 1")
        return call.take_rows(X, "X", ["int32"], True, width=1)

    def _check_and_set_n_features(self, X: Array) -> None:
        if self.n_features is not None:
            return
        if hasattr(self, "emissionprob_") and "e" not in self.init_params:
            self.n_features = np.shape(self.emissionprob_)[-1]
        else:
            self.n_features = int(X.max()) + 1


@dataclasses.dataclass(eq=False)
class PoissonHMM(BaseHMM):
    """Each frame has independent counts. A state's rates are in `lambdas_`."""

    _PARAMETERS = CHAIN | {"l": ("lambdas_", MEANS)}

    n_components: int = 1
    startprob_prior: Array = 1.0
    transmat_prior: Array = 1.0
    lambdas_prior: Array = 0.0
    lambdas_weight: Array = 0.0
    algorithm: str = "viterbi"
    random_state: Any = None
    n_iter: int = 10
    tol: float = 1e-2
    verbose: bool = False
    params: str = "stl"
    init_params: str = "stl"
    implementation: str = "log"

    def __post_init__(self) -> None:
        super().__post_init__()
        self.lambdas_: Array

    def _emission(self) -> tuple[_core.Emission, int]:
        return POISSON, 1

    def _shape(self, which: int) -> tuple[int, ...]:
        return self.n_components, self.n_features

    def _to_rows(self, which: int, values: Array) -> Array:
        least_rate = 1e-30
        return super()._to_rows(
            which, np.where((values == 0) & (which == MEANS), least_rate, values)
        )

    def _free_emission_parameters(self) -> int:
        return int(self.n_components * self.n_features)

    def _has_priors(self) -> bool:
        return super()._has_priors() or bool(
            np.any(self.lambdas_prior) or np.any(self.lambdas_weight)
        )

    def _apply_priors(self, counts: list[Array], before: dict[int, Array]) -> None:
        super()._apply_priors(counts, before)
        if "l" in self.params:
            # hmmlearn weighs this prior against all frames, not against those of the state.
            frames = counts[WEIGHTS].sum()
            self.lambdas_ = (self.lambdas_prior + frames * self.lambdas_) / (
                self.lambdas_weight + frames
            )
