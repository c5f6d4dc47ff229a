"""Poses from points, and points from poses: cv2's functions, and a batch of each."""

from typing import Any

import numpy as np

from . import _core
from ._arguments import checked, is_number
from ._arrays import Array, Call, as_array, dtype_of, on_host
from ._forms import with_forms
from ._opencv import SOLVEPNP_ITERATIVE, SOLVEPNP_P3P, _cv2, fill


def _own_flag(flag: int) -> int:
    """OpenCV 5 has renumbered the later methods, and cv2 need not be the OpenCV that is built in."""
    if flag <= SOLVEPNP_P3P:
        return flag
    methods: dict[str, int] = _core.later_pnp_methods
    return next((own for name, own in methods.items() if getattr(_cv2(), name) == flag), flag)


def _pnp(
    objectPoints: Array,
    imagePoints: Array,
    cameraMatrix: Array,
    distCoeffs: Array,
    rvec: Array = None,
    tvec: Array = None,
    useExtrinsicGuess: bool = False,
    iterationsCount: int = 100,
    reprojectionError: float = 8,
    confidence: float = 0.99,
    inliers: Array = None,
    flags: int = SOLVEPNP_ITERATIVE,
) -> tuple[bool, Array, Array, Array]:
    given = [rvec, tvec] if useExtrinsicGuess else []
    if any(each is None or on_host(each).size != 3 for each in given):
        raise ValueError("with useExtrinsicGuess, rvec and tvec must have three values each")
    call = Call(objectPoints, imagePoints)
    *pose, found = _core.solve_pose(
        call.take_points(objectPoints, "objectPoints"),
        call.take_points(imagePoints, "imagePoints"),
        call.take_small(cameraMatrix, "cameraMatrix"),
        call.take_small(
            None if is_number(distCoeffs) and distCoeffs == 0 else distCoeffs, "distCoeffs"
        ),
        [float(value) for each in given for value in on_host(each).flat],
        iterationsCount,
        reprojectionError,
        confidence,
        _own_flag(flags),
        call.queue,
    )
    vectors = [call.give_rows(each, 1, "float64") for each in pose]
    for i, guess in enumerate(given):
        if isinstance(guess, np.ndarray) and guess.dtype.kind == "f" and not call.is_on_gpu:
            vectors[i] = vectors[i].astype(guess.dtype)
        vectors[i] = fill(guess, vectors[i]) if found.rows else guess
    indices = call.give_rows(found, 1, "int32") if found.rows else None
    return found.rows > 0, vectors[0], vectors[1], fill(inliers, indices)


def _pnp_usac(
    objectPoints: Array,
    imagePoints: Array,
    cameraMatrix: Array,
    distCoeffs: Array,
    rvec: Array = None,
    tvec: Array = None,
    inliers: Array = None,
    params: Any = None,
) -> tuple[Any, ...]:
    if cameraMatrix is None:
        raise ValueError("cameraMatrix is None; only cv2.solvePnPRansac estimates one")
    settings = params.maxIterations, params.threshold, params.confidence
    found, *results = _pnp(
        objectPoints,
        imagePoints,
        cameraMatrix,
        distCoeffs,
        rvec,
        tvec,
        False,
        *settings,
        inliers,
        SOLVEPNP_P3P,
    )
    return found, cameraMatrix, *results


def _triangulate(
    projMatr1: Array,
    projMatr2: Array,
    projPoints1: Array,
    projPoints2: Array,
    points4D: Array = None,
) -> Array:
    call = Call(projPoints1, projPoints2)
    lists = [as_array(points) for points in (projPoints1, projPoints2)]
    result = _core.triangulate_pairs(
        call.take_small(projMatr1, "projMatr1"),
        call.take_small(projMatr2, "projMatr2"),
        call.take(lists[0], "projPoints1", call.floats, True, channels=lists[0].ndim == 3),
        call.take(lists[1], "projPoints2", call.floats, True, channels=lists[1].ndim == 3),
        call.queue,
    )
    if not result.rows:
        return None
    dtype = dtype_of(lists[0]) if dtype_of(lists[0]) in call.floats else call.floats[-1]
    return fill(points4D, call.give_rows(result, int(np.prod(lists[0].shape)) // 2, dtype))


solvePnPRansac = with_forms("solvePnPRansac", _pnp, _pnp_usac)
triangulatePoints = with_forms("triangulatePoints", _triangulate)


def _take_cameras(call: Call, cameras: Array) -> _core.Array:
    matrices = on_host(cameras)
    if matrices.shape[-2:] != (3, 3):
        raise ValueError(f"cameras has the shape {matrices.shape} but must be (3, 3) or (N, 3, 3)")
    return call.take(matrices.reshape(-1, 9), "cameras", ("float64",), True)


@checked
def estimatePoses(
    starts: Array,
    points: Array,
    pixels: Array,
    cameras: Array,
    *,
    threshold: float = 4,
    confidence: float = 0.999,
    maxIterations: int = 10000,
    minInliers: int = 6,
    seed: int = 0,
) -> tuple[Array, Array]:
    """Finds the pose of each image i from the rows `starts[i]:starts[i + 1]` of points and pixels.

    `cameras` is one 3 x 3 matrix, or one per image. Returns a row of rvec and tvec per image, which is
    NaN if it has no pose, and a uint8 per point, which is 1 for an inlier.
    """
    call = Call(starts, points, pixels)
    poses, mask = _core.estimate_poses(
        call.take(starts, "starts", ("int32",), True),
        call.take_rows(points, "points", call.floats, True, width=3),
        call.take_rows(pixels, "pixels", call.floats, True, width=2),
        _take_cameras(call, cameras),
        threshold,
        confidence,
        maxIterations,
        minInliers,
        seed % 2**32,
        call.queue,
    )
    return call.give_rows(poses, 6, "float64"), call.give(mask, (mask.rows,), "uint8")


@checked
def triangulateTracks(
    starts: Array,
    images: Array,
    pixels: Array,
    cameras: Array,
    poses: Array,
    *,
    threshold: float = 4,
    minAngle: float = 1.5,
) -> tuple[Array, Array]:
    """Finds the point of each track t from the rows `starts[t]:starts[t + 1]` of images and pixels.

    `poses` has a row of rvec and tvec per image. Returns the points, which are NaN where no two inliers
    are `minAngle` degrees apart, and a uint8 per observation, which is 1 for an inlier.
    """
    call = Call(starts, images, pixels, poses)
    points, mask = _core.triangulate_tracks(
        call.take(starts, "starts", ("int32",), True),
        call.take(images, "images", ("int32",), True),
        call.take_rows(pixels, "pixels", call.floats, True, width=2),
        _take_cameras(call, cameras),
        call.take_rows(poses, "poses", ("float64",), True, width=6),
        threshold,
        minAngle,
        call.queue,
    )
    return call.give_rows(points, 3, "float64"), call.give(mask, (mask.rows,), "uint8")
