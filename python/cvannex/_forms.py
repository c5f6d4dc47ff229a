"""Functions that have several signatures, as those of cv2 do."""

import functools
import inspect
from collections.abc import Callable
from typing import Any

from ._arguments import checked, converter_for, is_number
from ._opencv import gives_umats

# cv2 takes a number in the place of one of these as an array to write to, and so ignores it.
_OUTPUTS = "mask", "inliers", "R", "t", "triangulatedPoints"


def _is_usac(value: object) -> bool:
    return hasattr(value, "loMethod")


def _fits(parameter: inspect.Parameter, value: object) -> bool:
    """Whether a value is of the kind that tells one of cv2's forms from another."""
    if parameter.name == "params" or _is_usac(value):
        return parameter.name == "params" and _is_usac(value)
    if value is None or parameter.name in (*_OUTPUTS, "distCoeffs"):
        return True
    return is_number(value) == (converter_for(parameter) is not None)


def with_forms(name: str, *forms: Callable[..., Any]) -> Callable[..., Any]:
    """Calls the first form that takes the arguments, as cv2 does."""
    signatures = [inspect.signature(form) for form in forms]
    calls = list(map(checked, forms))
    usage = "\n".join(
        f"{name}({', '.join(str(p.replace(annotation=p.empty)) for p in each.parameters.values())})"
        for each in signatures
    )

    def form_for(arguments: tuple[Any, ...], keywords: dict[str, Any]) -> Callable[..., Any]:
        for call, signature in zip(calls, signatures, strict=True):
            known = signature.parameters
            given = dict(zip(known, arguments, strict=False), **keywords)
            if (
                len(given) == len(arguments) + len(keywords)
                and all(key in known and _fits(known[key], given[key]) for key in given)
                and all(key in given or p.default is not p.empty for key, p in known.items())
            ):
                return call
        raise TypeError(f"the arguments fit none of these forms:\n{usage}")

    # The choice takes longer than a small call, and depends only on the kinds of the arguments.
    chosen: dict[tuple[Any, ...], Callable[..., Any]] = {}

    @gives_umats
    @functools.wraps(forms[0])
    def choose(*arguments: Any, **keywords: Any) -> Any:
        kinds = (
            *keywords,
            *[getattr(each, "ndim", type(each)) for each in (*arguments, *keywords.values())],
        )
        if kinds not in chosen:
            chosen[kinds] = form_for(arguments, keywords)
        return chosen[kinds](*arguments, **keywords)

    choose.__name__ = choose.__qualname__ = name
    choose.__doc__ = f"As in cv2.\n\n{usage}"
    return choose
