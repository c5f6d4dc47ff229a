"""Checks of arguments that several modules share."""

from collections.abc import Sequence
from typing import Any

import numpy as np


def choice(value: object, names: Sequence[str], what: str) -> int:
    """The place of `value` among `names`."""
    if not isinstance(value, str) or value not in names:
        raise ValueError(f"{what} is {value!r} but must be one of {', '.join(map(repr, names))}")
    return names.index(value)


def seed_from(source: Any) -> int:
    """From a number, a Generator or a RandomState. None draws from NumPy's global state."""
    if source is None or isinstance(source, np.random.RandomState):
        return int((source or np.random).randint(2**31))
    return int(np.random.default_rng(source).integers(2**31))
