"""Checks of arguments that several modules share."""

import enum
from collections.abc import Sequence
from typing import Any, TypeVar

import numpy as np

_Enum = TypeVar("_Enum", bound=enum.Enum)


def choice(value: object, names: Sequence[str], what: str) -> int:
    """The place of `value` among `names`."""
    if not isinstance(value, str) or value not in names:
        raise ValueError(f"{what} is {value!r} but must be one of {', '.join(map(repr, names))}")
    return names.index(value)


def name_of(value: enum.Enum) -> str:
    """How the package spells a native enumerator: PLAIN_FLOAT is 'plain-float'."""
    return value.name.lower().replace("_", "-")


def member(kind: type[_Enum], value: object, what: str) -> _Enum:
    """The enumerator that `value` spells."""
    members = list(kind)
    return members[choice(value, list(map(name_of, members)), what)]


def seed_from(source: Any) -> int:
    """From a number, a Generator or a RandomState. None draws from NumPy's global state."""
    if source is None or isinstance(source, np.random.RandomState):
        return int((source or np.random).randint(2**31))
    return int(np.random.default_rng(source).integers(2**31))
