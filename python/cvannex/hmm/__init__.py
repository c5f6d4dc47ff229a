"""Hidden Markov models with the estimators, arguments and attributes of hmmlearn.hmm.

A feature or a count that is NaN is missing, and is marginalised.
"""

from ._base import ConvergenceMonitor, NotFittedError
from ._discrete import CategoricalHMM, PoissonHMM
from ._gaussian import GMMHMM, GaussianHMM

__all__ = [
    "GMMHMM",
    "CategoricalHMM",
    "ConvergenceMonitor",
    "GaussianHMM",
    "NotFittedError",
    "PoissonHMM",
]
