"""Finds every occurrence of many byte patterns at once, in memory, in files or on the GPU."""

import dataclasses
import os
import pathlib
import re
import warnings
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from . import _core
from ._arrays import HOST, Array, Call, as_array, dtype_of, is_on_gpu
from ._progress import Meter, Progress

__all__ = ["Hex", "Matches", "Searcher"]

_Path = str | os.PathLike[str]


@dataclasses.dataclass(frozen=True)
class Hex:
    """A pattern in YARA's hex syntax, such as '4D 5A [2-64] (50 45 | 4E 45) ?0 ~00'."""

    text: str


class Matches(NamedTuple):
    """Every match, overlapping ones too, in order of offset and then of signature."""

    offsets: Array
    """Of each one's first byte, as int64. JAX gets uint32."""
    signatures: Array
    """Places in the searcher's list, as int32."""


def _flags(ignore_case: bool, utf16: bool) -> int:
    return (_core.IGNORE_CASE if ignore_case else 0) | (_core.UTF16 if utf16 else 0)


def _encode(pattern: str | bytes | Hex, ignore_case: bool, utf16: bool) -> tuple[bytes, int]:
    if isinstance(pattern, Hex):
        if not isinstance(pattern.text, str):
            raise TypeError(f"Hex takes a str, not {pattern.text!r}")
        if re.search(r"-\s*]", pattern.text.partition("#")[0]):
            message = "has a gap without an end, which is taken to span up to 65536 bytes more"
            warnings.warn(f"{pattern.text} {message}", stacklevel=4)
        return pattern.text.encode(), _core.HEX
    if isinstance(pattern, str):
        return pattern.encode(), _flags(ignore_case, utf16)
    return bytes(memoryview(pattern)), _flags(ignore_case, utf16)


def _existing(path: _Path) -> pathlib.Path:
    """Raises the usual error for a file that is not there."""
    os.stat(path)
    return pathlib.Path(path).absolute() if os.fspath(path) == "-" else pathlib.Path(path)


def _matches(call: Call, result: _core.Array) -> Matches:
    rows, xp = call.give_rows(result, 4, "int32"), call.framework.xp
    if call.framework.name == "jax.numpy":  # It has no 64-bit integers by default.
        return Matches(rows[:, 0].view(xp.uint32), rows[:, 2])
    return Matches(rows.view(xp.int64)[:, 0], rows[:, 2])


class Searcher:
    """A compiled set of signatures. Several threads may search with one.

    A str is matched as UTF-8. `ignore_case` and `utf16` apply to all but `Hex` patterns; with the
    second, text also matches as UTF-16 in either byte order.
    """

    names: list[str]
    """Of each signature: its name in a list, or else its text."""

    def __init__(
        self,
        signatures: Iterable[str | bytes | Hex],
        *,
        ignore_case: bool = False,
        utf16: bool = False,
    ) -> None:
        if isinstance(signatures, str | bytes | Hex):
            signatures = [signatures]
        encoded = [_encode(pattern, ignore_case, utf16) for pattern in signatures]
        self.__setstate__({"signatures": encoded, "names": [""] * len(encoded)})

    @classmethod
    def from_file(
        cls, path: _Path, *, ignore_case: bool = False, utf16: bool = False
    ) -> "Searcher":
        """Reads YARA rules, a scalpel or foremost configuration, or a pattern per line.

        What is left out, such as a regular expression, is named in a warning.
        """
        signatures, names, notes = _core.read_list(_existing(path), _flags(ignore_case, utf16))
        for note in notes:
            warnings.warn(os.fsdecode(note), stacklevel=2)
        searcher = cls.__new__(cls)
        searcher.__setstate__({"signatures": signatures, "names": list(map(os.fsdecode, names))})
        return searcher

    def __getstate__(self) -> dict[str, Any]:
        return {"signatures": self._signatures, "names": self.names}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self._signatures: list[tuple[bytes, int]] = state["signatures"]
        self._native = _core.Searcher(self._signatures)
        self.names = [
            name or text.decode(errors="backslashreplace")
            for name, (text, _) in zip(state["names"], self._signatures, strict=True)
        ]

    def _search(self, data: Any, lists: bool, progress: Progress) -> tuple[Call, int, _core.Array]:
        if isinstance(data, str | os.PathLike):
            raise TypeError("the data must be bytes or an array; for a file, call find_in_file")
        if is_on_gpu(data):
            call = Call(data)
            if call.framework.name == "jax.numpy" and data.size > 2**32:
                raise ValueError("an array of JAX may have up to 4 GiB")
            if dtype_of(data) != "uint8":
                raise TypeError(f"the data is {dtype_of(data)} but must be uint8")
            is_dense = getattr(getattr(data, "flags", None), "c_contiguous", False)
            is_dense = is_dense or call.framework.name == "jax.numpy"
            dense = call.framework.export(
                data if is_dense else call.framework.dense(data), call.queue
            )
            return call, *self._native.on_device(dense, lists, call.queue)
        is_array = hasattr(data, "__array__")
        memory = np.ascontiguousarray(as_array(data)) if is_array else np.frombuffer(data, np.uint8)
        if memory.dtype.hasobject:
            raise TypeError("the data must be bytes or an array of numbers")
        with Meter(progress, "bytes") as meter:
            return HOST, *self._native.in_memory(memory.reshape(-1).view(np.uint8), lists, meter)

    def find(self, data: Any, *, progress: Progress = None) -> Matches:
        """Searches bytes, an mmap, the bytes of a NumPy array, or a uint8 array on the GPU."""
        call, _, result = self._search(data, True, progress)
        return _matches(call, result)

    def count(self, data: Any, *, progress: Progress = None) -> int:
        """The number of matches that `find` would give."""
        return self._search(data, False, progress)[1]

    def find_in_file(self, path: _Path, *, progress: Progress = None) -> Matches:
        """Searches a file, a device or a pipe, of any size.

        The first file of an E01 or a split image stands for the disk in it. An archive, or a disk
        image of another kind, is searched as bytes, with a warning.
        """
        file = _existing(path)
        if warning := _core.packing_warning(file):
            warnings.warn(os.fsdecode(warning), stacklevel=2)
        with Meter(progress, "bytes") as meter:
            return _matches(HOST, self._native.in_file(file, True, meter)[1])

    def find_in_paths(
        self,
        paths: _Path | Iterable[_Path],
        *,
        raw: bool = False,
        skip_errors: bool = False,
        progress: Progress = None,
    ) -> dict[str, Matches]:
        """Searches files, disk images and all files below folders, as the program annex_search does.

        Gives the matches of each that has any. What cannot be read raises OSError, or with
        `skip_errors` is a warning. `raw` searches each file's own bytes, even if it is part of an image.
        """
        if isinstance(paths, bytes):
            paths = os.fsdecode(paths)
        given = [paths] if isinstance(paths, str | os.PathLike) else paths
        files: list[_Path] = [_existing(path) for path in given]
        with Meter(progress, "bytes") as meter:
            found, notes = self._native.in_paths(files, bool(raw), bool(skip_errors), meter)
        for note, is_failure in notes:
            if is_failure and not skip_errors:
                raise OSError(os.fsdecode(note))
            warnings.warn(os.fsdecode(note), stacklevel=2)
        return {os.fsdecode(path): _matches(HOST, rows) for path, rows in found}
