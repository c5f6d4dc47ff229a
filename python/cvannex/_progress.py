"""Shows how far long work has come."""

import sys
import time
from collections.abc import Callable

Progress = bool | Callable[[int, int], object] | None
"""None shows a line on a terminal or in a notebook, True anywhere, and False nowhere. A function
gets the work done and the total, which is 0 if it is unknown."""

_QUIET_SECONDS = 1.0
_SECONDS_BETWEEN_LINES = 0.2


def _is_watched() -> bool:
    return sys.stderr is not None and (sys.stderr.isatty() or "ipykernel" in sys.modules)


class Meter:
    """Counts `unit`s, as a context. Work that ends within a second shows nothing."""

    def __init__(self, progress: Progress, unit: str = "") -> None:
        self._unit = unit
        self._progress = progress
        self._due = time.monotonic() + _QUIET_SECONDS
        self._width = 0

    def __enter__(self) -> "Meter":
        return self

    def __exit__(self, *exception: object) -> None:
        if self._width:
            self._show("")

    def __call__(self, done: int, total: int, value: float = 0, unit: str = "") -> bool:
        """Returns True, which tells the native code to go on."""
        if callable(self._progress):
            self._progress(done, total)
        elif self._progress is not False and time.monotonic() >= self._due:
            self._due = time.monotonic() + _SECONDS_BETWEEN_LINES
            if self._progress or _is_watched():
                self._show(f"{done:,}{f' of {total:,}' if total else ''} {unit or self._unit}")
        return True

    def _show(self, line: str) -> None:
        print(line.ljust(self._width), end="\r", file=sys.stderr, flush=True)
        self._width = len(line)
