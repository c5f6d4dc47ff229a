"""Functions that have several signatures, as those of cv2 do."""

import functools
import inspect
from collections.abc import Callable, Mapping
from typing import Any


def _is_number(value: object) -> bool:
    return isinstance(value, int | float) or getattr(value, "shape", None) == ()


def _is_usac(value: object) -> bool:
    return hasattr(value, "loMethod")


def _fits(name: str, annotation: object, value: object) -> bool:
    """Whether a value is of the kind that tells one of cv2's forms from another."""
    if name == "params":
        return _is_usac(value)
    return (
        value is None or not _is_usac(value) and _is_number(value) == (annotation in (int, float))
    )


def _without_defaults(
    given: dict[str, Any], known: Mapping[str, inspect.Parameter]
) -> dict[str, Any]:
    """In cv2, None for an optional argument means its default."""
    return {
        key: value
        for key, value in given.items()
        if value is not None or known[key].default is inspect.Parameter.empty
    }


def with_forms(name: str, *forms: Callable[..., Any]) -> Callable[..., Any]:
    """Calls the first form that takes the arguments, as cv2 does."""
    signatures = [inspect.signature(form) for form in forms]
    usage = "\n".join(
        f"{name}({', '.join(str(p.replace(annotation=p.empty)) for p in each.parameters.values())})"
        for each in signatures
    )

    @functools.wraps(forms[0])
    def choose(*arguments: Any, **keywords: Any) -> Any:
        for form, signature in zip(forms, signatures, strict=True):
            known = signature.parameters
            given = dict(zip(known, arguments, strict=False), **keywords)
            if (
                len(given) == len(arguments) + len(keywords)
                and all(
                    key in known and _fits(key, known[key].annotation, given[key]) for key in given
                )
                and all(key in given or p.default is not p.empty for key, p in known.items())
            ):
                return form(**_without_defaults(given, known))
        raise TypeError(f"the arguments fit none of these forms:\n{usage}")

    choose.__name__ = choose.__qualname__ = name
    choose.__doc__ = f"As in cv2.\n\n{usage}"
    return choose
