"""OpenCV's constants, and the objects of cv2, which is imported only when one is needed."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from ._arrays import Array, on_host

if TYPE_CHECKING:
    import cv2

CV_8U, CV_32F = 0, 5
NORM_L1, NORM_L2, NORM_L2SQR, NORM_HAMMING, NORM_HAMMING2 = 2, 4, 5, 6, 7
DECOMP_CHOLESKY, DECOMP_NORMAL = 3, 16
FM_7POINT, FM_8POINT = 1, 2
LMEDS = FM_LMEDS = 4
RANSAC = FM_RANSAC = 8
RHO = 16
USAC_DEFAULT, USAC_PARALLEL, USAC_FM_8PTS, USAC_FAST = 32, 33, 34, 35
USAC_ACCURATE, USAC_PROSAC, USAC_MAGSAC = 36, 37, 38

_Value = TypeVar("_Value")


def _cv2() -> Any:
    try:
        import cv2
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(
            "this call gives objects of cv2: pip install opencv-python, or use its form that ends"
            " in Arrays"
        ) from error
    return cv2


def toKeyPoints(keypoints: Array) -> tuple[cv2.KeyPoint, ...]:
    """Turns the N x 6 keypoints of `SIFT.detectAndComputeArrays` into objects of cv2."""
    rows = np.asarray(on_host(keypoints), np.float32).reshape(-1, 6)
    return tuple(map(_cv2().KeyPoint, *rows[:, :5].T.tolist(), rows[:, 5].view(np.int32).tolist()))


def fromKeyPoints(keypoints: Iterable[cv2.KeyPoint]) -> Array:
    """The reverse of `toKeyPoints`. It drops `class_id`."""
    fields = [(*k.pt, k.size, k.angle, k.response, k.octave) for k in keypoints]
    return np.array(fields, "f4,f4,f4,f4,f4,i4").view(np.float32).reshape(-1, 6)


def to_matches(rows: Array) -> tuple[cv2.DMatch, ...]:
    """From NumPy rows with the bytes of a cv::DMatch."""
    # Setting the fields takes less time than cv2 needs to choose among its constructors.
    make = _cv2().DMatch
    matches = tuple([make() for _ in range(len(rows))])
    columns = *rows[:, :3].T.tolist(), rows[:, 3].view(np.float32).tolist()
    for match, query, train, image, distance in zip(matches, *columns, strict=True):
        match.queryIdx = query
        match.trainIdx = train
        match.imgIdx = image
        match.distance = distance
    return matches


def fill(output: Array, values: _Value) -> _Value | Array:
    """As in cv2, a result goes into the caller's array if that has its shape and type."""
    if (
        isinstance(output, np.ndarray)
        and isinstance(values, np.ndarray)
        and (output.shape, output.dtype) == (values.shape, values.dtype)
    ):
        output[...] = values
        return output
    return values
