"""Checks the numbers among a call's arguments, going by its annotations."""

import functools
import inspect
import numbers
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numpy as np

_Function = TypeVar("_Function", bound=Callable[..., Any])
_Class = TypeVar("_Class", bound=type)


def is_number(value: object) -> bool:
    return isinstance(value, numbers.Real) or getattr(value, "shape", None) == ()


def real(value: Any, name: str) -> float:
    if type(value) is not float and not is_number(value):
        raise TypeError(f"{name} is {type(value).__name__} but must be a number")
    return float(value)


def whole(value: Any, name: str) -> int:
    """Also from a float such as 1e5."""
    if type(value) is int and -(2**31) <= value < 2**31:
        return value
    number = real(value, name)
    if not (number.is_integer() and -(2**31) <= number < 2**31):
        raise ValueError(f"{name} is {value} but must be a whole number below 2^31")
    # One of cv2's forms is told from another by a bool in the place of an int.
    return value if isinstance(value, bool) else int(number)


def flag(value: Any, name: str) -> bool:
    if not (is_number(value) or isinstance(value, np.bool_)):
        raise TypeError(f"{name} is {type(value).__name__} but must be True or False")
    return bool(value)


_CONVERTERS: dict[str, Callable[[Any, str], Any]] = {"int": whole, "float": real, "bool": flag}


def converter_for(parameter: inspect.Parameter) -> Callable[[Any, str], Any] | None:
    text = getattr(parameter.annotation, "__name__", str(parameter.annotation))
    return _CONVERTERS.get(text.removesuffix(" | None"))


def _checker_for(parameter: inspect.Parameter) -> Callable[[Any], Any]:
    name, default, convert = parameter.name, parameter.default, converter_for(parameter)
    has_default = default is not parameter.empty

    def check(value: Any) -> Any:
        if value is None and has_default:
            return default
        return convert(value, name) if convert else value

    return check


def checked(function: _Function) -> _Function:
    """Converts each int, float and bool, or says what is wrong. As in cv2, None means the default."""
    parameters = list(inspect.signature(function).parameters.values())
    named = {
        p.name: _checker_for(p)
        for p in parameters
        if p.kind is not p.VAR_KEYWORD
        and (converter_for(p) or p.default not in (None, ..., p.empty))
    }
    placed = [
        (place, named[p.name])
        for place, p in enumerate(parameters)
        if p.kind is p.POSITIONAL_OR_KEYWORD and p.name in named
    ]

    @functools.wraps(function)
    def call(*arguments: Any, **keywords: Any) -> Any:
        given = list(arguments)
        for place, check in placed:
            if place >= len(given):
                break
            given[place] = check(given[place])
        for name, value in keywords.items():
            if name in named:
                keywords[name] = named[name](value)
        return function(*given, **keywords)

    return cast(_Function, call) if named else function


def checked_methods(kind: _Class) -> _Class:
    """`checked` for the constructor and the public methods."""
    for name, member in list(vars(kind).items()):
        if name == "__init__" or not name.startswith("_"):
            if inspect.isfunction(member):
                setattr(kind, name, checked(member))
            elif isinstance(member, classmethod):
                setattr(kind, name, classmethod(checked(member.__func__)))
    return kind
