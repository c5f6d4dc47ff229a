"""Learns two regimes of a noisy series, and finds where one gives way to the other."""

import numpy as np

from cvannex import hmm

series = np.random.default_rng(0).normal(np.repeat([0, 8, 0], 200))[:, None]
states = hmm.GaussianHMM(2, random_state=0).fit(series).predict(series)
print("changes at", np.flatnonzero(np.diff(states)) + 1)
