"""Corners and Lucas-Kanade with the interface of cv2, and a tracker."""

from collections.abc import Sequence
from typing import NamedTuple

from . import _core
from ._arguments import checked, checked_methods, is_number, real, whole
from ._arrays import Array, Call, as_array
from ._forms import with_forms
from ._opencv import OPTFLOW_USE_INITIAL_FLOW, fill, gives_umats
from ._orb import take_mask
from ._sift import take_image


def _corners_with_quality(
    image: Array,
    maxCorners: int,
    qualityLevel: float,
    minDistance: float,
    mask: Array,
    corners: Array = None,
    cornersQuality: Array = None,
    blockSize: int = 3,
    gradientSize: int = 3,
    useHarrisDetector: bool = False,
    k: float = 0.04,
) -> tuple[Array, Array]:
    """As in cv2: N x 1 x 2 corners and N x 1 qualities, or None twice."""
    if image is None:
        raise ValueError("the image is None; cv2.imread gives that for a file it cannot read")
    if tuple(as_array(image).shape[2:]) not in ((), (1,)):
        raise ValueError("the image has colours but must be grey, as in cv2")
    call = Call(image, mask)
    pixels = call.take(image, "the image", ("uint8", "float32"), channels=as_array(image).ndim == 3)
    places, qualities = _core.good_features(
        pixels,
        maxCorners,
        qualityLevel,
        minDistance,
        take_mask(call, mask),
        blockSize,
        gradientSize,
        useHarrisDetector,
        k,
        call.queue,
    )
    if not places.rows:
        return None, None
    return fill(corners, call.give(places, (places.rows, 1, 2), "float32")), fill(
        cornersQuality, call.give_rows(qualities, 1, "float32")
    )


def _corners_with_gradient(
    image: Array,
    maxCorners: int,
    qualityLevel: float,
    minDistance: float,
    mask: Array,
    blockSize: int,
    gradientSize: int,
    corners: Array = None,
    useHarrisDetector: bool = False,
    k: float = 0.04,
) -> Array:
    return _corners_with_quality(
        image,
        maxCorners,
        qualityLevel,
        minDistance,
        mask,
        corners,
        None,
        blockSize,
        gradientSize,
        useHarrisDetector,
        k,
    )[0]


def _corners(
    image: Array,
    maxCorners: int,
    qualityLevel: float,
    minDistance: float,
    corners: Array = None,
    mask: Array = None,
    blockSize: int = 3,
    useHarrisDetector: bool = False,
    k: float = 0.04,
) -> Array:
    return _corners_with_gradient(
        image,
        maxCorners,
        qualityLevel,
        minDistance,
        mask,
        blockSize,
        3,
        corners,
        useHarrisDetector,
        k,
    )


goodFeaturesToTrackWithQuality = with_forms("goodFeaturesToTrackWithQuality", _corners_with_quality)
goodFeaturesToTrack = with_forms("goodFeaturesToTrack", _corners, _corners_with_gradient)


def _window(size: Sequence[int]) -> tuple[int, int]:
    if is_number(size) or len(size) != 2:
        raise ValueError(f"winSize is {size} but must be a width and a height")
    return whole(size[0], "winSize"), whole(size[1], "winSize")


def _take_places(call: Call, points: Array, name: str) -> _core.Array:
    if points is None:
        raise ValueError(f"{name} is None; goodFeaturesToTrack gives that if it finds no corner")
    points = as_array(points)
    if tuple(points.shape[-1:]) != (2,) and 0 not in points.shape:
        raise ValueError(f"{name} has the shape {tuple(points.shape)} but must end in 2")
    return call.take(points, name, ("float32",), rows=points.ndim - 1)


@gives_umats
@checked
def calcOpticalFlowPyrLK(
    prevImg: Array,
    nextImg: Array,
    prevPts: Array,
    nextPts: Array = None,
    status: Array = None,
    err: Array = None,
    winSize: Sequence[int] = (21, 21),
    maxLevel: int = 3,
    criteria: Sequence[float] = (3, 30, 0.01),
    flags: int = 0,
    minEigThreshold: float = 1e-4,
) -> tuple[Array, Array, Array]:
    """As in cv2: the points in the shape of `prevPts`, their N x 1 status and their N x 1 errors."""
    if len(criteria) != 3:
        raise ValueError(f"criteria is {criteria} but must be a type, a count and an epsilon")
    if isinstance(prevImg, list | tuple) or isinstance(nextImg, list | tuple):
        raise TypeError(
            "give the images, not their pyramids; PointTracker keeps a pyramid between frames"
        )
    guesses = nextPts if flags & OPTFLOW_USE_INITIAL_FLOW else None
    call = Call(prevImg, nextImg, prevPts, guesses)
    ends, found, errors = _core.optical_flow(
        take_image(call, prevImg),
        take_image(call, nextImg),
        _take_places(call, prevPts, "prevPts"),
        _core.Array() if guesses is None else _take_places(call, guesses, "nextPts"),
        _window(winSize),
        maxLevel,
        (
            whole(criteria[0], "criteria"),
            whole(criteria[1], "criteria"),
            real(criteria[2], "criteria"),
        ),
        flags,
        minEigThreshold,
        call.queue,
    )
    if not found.rows:
        return None, None, None
    return (
        fill(nextPts, call.give(ends, tuple(as_array(prevPts).shape), "float32")),
        fill(status, call.give_rows(found, 1, "uint8")),
        fill(err, call.give_rows(errors, 1, "float32")),
    )


class Tracks(NamedTuple):
    """A frame's points, the oldest first."""

    points: Array
    previous: Array
    """In the frame before; the same as in `points` for a new one."""
    ids: Array
    ages: Array
    """The frames that each has been followed through; 0 for a new one."""


@checked_methods
class PointTracker:
    """Follows corners through a video, checks each by tracking it back, and replaces those that are lost."""

    def __init__(
        self,
        maxPoints: int = 1000,
        qualityLevel: float = 0.01,
        minDistance: float = 10,
        winSize: Sequence[int] = (21, 21),
        maxLevel: int = 3,
        maxBackwardError: float = 1,
    ) -> None:
        self._native = _core.Tracker(
            maxPoints, qualityLevel, minDistance, _window(winSize), maxLevel, maxBackwardError
        )

    def track(self, frame: Array) -> Tracks:
        """Takes the next frame, which is uint8: grey, BGR or BGRA. The results are on the GPU if it is."""
        call = Call(frame)
        rows = call.give_rows(self._native.track(take_image(call, frame), call.queue), 6, "int32")
        places = call.as_floats(rows)
        columns = places[:, :2], places[:, 2:4], rows[:, 4], rows[:, 5]
        # The functions of cv2 take only dense lists of points.
        return Tracks(*(columns if call.is_on_gpu else (each.copy() for each in columns)))
