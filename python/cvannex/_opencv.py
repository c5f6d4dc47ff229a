"""OpenCV's constants, and the objects of cv2, which is imported only when one is needed."""

from __future__ import annotations

import ctypes
import functools
import struct
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any, TypeVar, cast

import numpy as np

from . import _core
from ._arrays import HOST, Array, on_host

if TYPE_CHECKING:
    import cv2

CV_8U, CV_32F = 0, 5
NORM_L1, NORM_L2, NORM_L2SQR, NORM_HAMMING, NORM_HAMMING2 = 2, 4, 5, 6, 7
DECOMP_CHOLESKY, DECOMP_NORMAL = 3, 16
FM_7POINT, FM_8POINT = 1, 2
LMEDS = FM_LMEDS = 4
RANSAC = FM_RANSAC = 8
RHO = 16
SOLVEPNP_ITERATIVE, SOLVEPNP_EPNP, SOLVEPNP_P3P = 0, 1, 2
USAC_DEFAULT, USAC_PARALLEL, USAC_FM_8PTS, USAC_FAST = 32, 33, 34, 35
USAC_ACCURATE, USAC_PROSAC, USAC_MAGSAC = 36, 37, 38
ORB_HARRIS_SCORE, ORB_FAST_SCORE = 0, 1
FAST_FEATURE_DETECTOR_TYPE_5_8, FAST_FEATURE_DETECTOR_TYPE_7_12, FAST_FEATURE_DETECTOR_TYPE_9_16 = (
    0,
    1,
    2,
)
OPTFLOW_USE_INITIAL_FLOW, OPTFLOW_LK_GET_MIN_EIGENVALS = 4, 8
TERM_CRITERIA_COUNT = TERM_CRITERIA_MAX_ITER = 1
TERM_CRITERIA_EPS = 2

DESCRIPTOR_MATCHER_FLANNBASED, DESCRIPTOR_MATCHER_BRUTEFORCE = 1, 2
DESCRIPTOR_MATCHER_BRUTEFORCE_L1, DESCRIPTOR_MATCHER_BRUTEFORCE_HAMMING = 3, 4
DESCRIPTOR_MATCHER_BRUTEFORCE_HAMMINGLUT, DESCRIPTOR_MATCHER_BRUTEFORCE_SL2 = 5, 6

_Value = TypeVar("_Value")
_Function = TypeVar("_Function", bound=Callable[..., Any])


def _cv2() -> Any:
    try:
        import cv2
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(
            "this call gives objects of cv2: pip install opencv-python, or use its form that ends"
            " in Arrays"
        ) from error
    return cv2


@functools.cache
def _plain_type(name: str) -> type:
    """cv2's KeyPoint or DMatch, once it has been seen to hold its fields as the native code expects."""
    kind: Any = getattr(_cv2(), name)
    if name == "KeyPoint":
        values, layout = (1, 2, 3, 4, 5, 6, 7), "5f2i"
    else:
        values, layout = (1, 2, 3, 4), "3if"  # type: ignore[assignment]
    probe, header = kind(*values), object.__basicsize__
    if (
        struct.pack(layout, *values)
        != ctypes.string_at(id(probe), kind.__basicsize__)[header : header + 4 * len(values)]
    ):
        raise RuntimeError(
            f"this cv2's {name} is not laid out as OpenCV's; use the call's form that ends in Arrays"
        )
    return cast(type, kind)


def to_keypoints(rows: _core.Array) -> tuple[cv2.KeyPoint, ...]:
    """From rows on the host with the bytes of a cv::KeyPoint."""
    return _core.objects_from(_plain_type("KeyPoint"), rows)


def copy_keypoints(keypoints: Iterable[cv2.KeyPoint]) -> tuple[cv2.KeyPoint, ...]:
    return to_keypoints(_core.rows_of_keypoints(_plain_type("KeyPoint"), tuple(keypoints)))


def toKeyPoints(keypoints: Array) -> tuple[cv2.KeyPoint, ...]:
    """Turns the N x 6 keypoints of `detectAndComputeArrays` into objects of cv2."""
    given = np.asarray(on_host(keypoints), np.float32)
    if given.size and given.shape[-1:] != (6,):
        raise ValueError(f"keypoints has the shape {given.shape} but must be (N, 6)")
    rows = np.full((given.size // 6, 7), -1, np.int32)
    rows[:, :6] = given.reshape(-1, 6).view(np.int32)
    return to_keypoints(HOST.take(rows, "keypoints", ("int32",)))


def fromKeyPoints(keypoints: Iterable[cv2.KeyPoint]) -> Array:
    """The reverse of `toKeyPoints`. It drops `class_id`."""
    if not isinstance(keypoints, Iterable):
        raise TypeError("keypoints must be a sequence of cv2.KeyPoint")
    rows = _core.rows_of_keypoints(_plain_type("KeyPoint"), tuple(keypoints))
    return np.ascontiguousarray(HOST.give_rows(rows, 7, "float32")[:, :6])


def to_matches(rows: Array) -> tuple[cv2.DMatch, ...]:
    """From NumPy rows with the bytes of a cv::DMatch."""
    return _core.objects_from(
        _plain_type("DMatch"), HOST.take_rows(rows, "matches", ("int32",), True, width=4)
    )


def to_match_lists(rows: _core.Array, counts: list[int]) -> tuple[tuple[cv2.DMatch, ...], ...]:
    return _core.lists_from(_plain_type("DMatch"), rows, counts)


def fill(output: Array, values: _Value) -> _Value | Array:
    """As in cv2, a result goes into the caller's array if that has its type and, but for axes of 1, its shape."""
    if (
        isinstance(output, np.ndarray)
        and isinstance(values, np.ndarray)
        and (output.squeeze().shape, output.dtype) == (values.squeeze().shape, values.dtype)
    ):
        output[...] = values.reshape(output.shape)
        return output
    return values


@functools.lru_cache(1024)
def _has_umat(*kinds: type) -> bool:
    return any(kind.__name__ == "UMat" for kind in kinds)


# These return nothing in C++, so their first result is an output array too.
_ALL_OUTPUTS = "calcOpticalFlowPyrLK", "goodFeaturesToTrackWithQuality"


def gives_umats(function: _Function) -> _Function:
    """As in cv2, a call with a UMat gives UMats, except for the result that is first in its tuple."""

    @functools.wraps(function)
    def call(*arguments: Any, **keywords: Any) -> Any:
        results = function(*arguments, **keywords)
        if not _has_umat(*map(type, arguments), *map(type, keywords.values())):
            return results
        umat = _cv2().UMat
        if not isinstance(results, tuple):
            return umat(results)
        kept = 0 if call.__name__ in _ALL_OUTPUTS else 1
        return *results[:kept], *(
            umat(x) if isinstance(x, np.ndarray) else x for x in results[kept:]
        )

    return cast(_Function, call)
