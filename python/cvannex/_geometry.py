"""The robust estimators of cv2, with all their forms.

RANSAC and the USAC flags run on the GPU, and other methods on the host. Without a model, the matrix
is None and the mask is zeros.
"""

from collections.abc import Sequence
from typing import Any

from . import _core
from ._arguments import is_number, real
from ._arrays import Array, Call
from ._forms import with_forms
from ._opencv import FM_RANSAC, RANSAC, USAC_DEFAULT, fill

_Fit = tuple[Array, Array]


def _request(
    method: int, threshold: float, confidence: float, iterations: int, refinements: int = 10
) -> _core.Request:
    return _core.Request(method, threshold, confidence, iterations, refinements, None)


def _usac(params: Any) -> _core.Request:
    sampling = params.randomGeneratorState, params.sampler
    return _core.Request(
        USAC_DEFAULT, params.threshold, params.confidence, params.maxIterations, 10, sampling
    )


def _take_matrix(call: Call, values: Array) -> _core.Array:
    return call.take_small(values, "a camera's matrix or distortion")


def _camera(focal: float, pp: Sequence[float]) -> Array:
    if len(pp) != 2:
        raise ValueError(f"pp has {len(pp)} values but must have 2")
    return [[focal, 0, real(pp[0], "pp")], [0, focal, real(pp[1], "pp")], [0, 0, 1]]


def _take_mask(call: Call, mask: Array) -> _core.Array:
    is_absent = is_number(mask) or getattr(mask, "size", 1) == 0
    return call.take(None if is_absent else mask, "the mask", ("uint8", "bool"))


def _give(call: Call, result: _core.Array, width: int, dtype: str = "float64") -> Array:
    return call.give_rows(result, width, dtype) if result.rows else None


def _fit(
    model: str, p: Array, q: Array, request: _core.Request, mask: Array, *cameras: Array
) -> _Fit:
    if p is None or q is None:
        raise TypeError("the points are None")
    call = Call(p, q)
    points = call.take_points(p, "the first points"), call.take_points(q, "the second points")
    known = [_take_matrix(call, camera) for camera in cameras]
    matrix, inliers = _core.fit_two_views(model, *points, known, request, call.queue)
    return _give(call, matrix, 3), fill(mask, _give(call, inliers, 1, "uint8"))


def _homography(
    srcPoints: Array,
    dstPoints: Array,
    method: int = 0,
    ransacReprojThreshold: float = 3,
    mask: Array = None,
    maxIters: int = 2000,
    confidence: float = 0.995,
) -> _Fit:
    request = _request(method, ransacReprojThreshold, confidence, maxIters)
    return _fit("homography", srcPoints, dstPoints, request, mask)


def _homography_usac(srcPoints: Array, dstPoints: Array, params: Any, mask: Array = None) -> _Fit:
    return _fit("homography", srcPoints, dstPoints, _usac(params), mask)


def _fundamental(
    points1: Array,
    points2: Array,
    method: int = FM_RANSAC,
    ransacReprojThreshold: float = 3,
    confidence: float = 0.99,
    maxIters: int = 1000,
    mask: Array = None,
) -> _Fit:
    request = _request(method, ransacReprojThreshold, confidence, maxIters)
    return _fit("fundamental", points1, points2, request, mask)


def _fundamental_short(
    points1: Array,
    points2: Array,
    method: int,
    ransacReprojThreshold: float,
    confidence: float,
    mask: Array,
) -> _Fit:
    return _fundamental(points1, points2, method, ransacReprojThreshold, confidence, mask=mask)


def _fundamental_usac(points1: Array, points2: Array, params: Any, mask: Array = None) -> _Fit:
    return _fit("fundamental", points1, points2, _usac(params), mask)


def _essential(
    points1: Array,
    points2: Array,
    cameraMatrix: Array,
    method: int = RANSAC,
    prob: float = 0.999,
    threshold: float = 1,
    maxIters: int = 1000,
    mask: Array = None,
) -> _Fit:
    request = _request(method, threshold, prob, maxIters)
    return _fit("essential", points1, points2, request, mask, cameraMatrix)


def _essential_focal(
    points1: Array,
    points2: Array,
    focal: float = 1,
    pp: Sequence[float] = (0, 0),
    method: int = RANSAC,
    prob: float = 0.999,
    threshold: float = 1,
    maxIters: int = 1000,
    mask: Array = None,
) -> _Fit:
    return _essential(points1, points2, _camera(focal, pp), method, prob, threshold, maxIters, mask)


def _essential_two_cameras(
    points1: Array,
    points2: Array,
    cameraMatrix1: Array,
    distCoeffs1: Array,
    cameraMatrix2: Array,
    distCoeffs2: Array,
    method: int = RANSAC,
    prob: float = 0.999,
    threshold: float = 1,
    mask: Array = None,
) -> _Fit:
    cameras = cameraMatrix1, distCoeffs1, cameraMatrix2, distCoeffs2
    return _fit("essential", points1, points2, _request(method, threshold, prob, 0), mask, *cameras)


def _essential_usac(
    points1: Array,
    points2: Array,
    cameraMatrix1: Array,
    cameraMatrix2: Array,
    dist_coeff1: Array,
    dist_coeff2: Array,
    params: Any,
    mask: Array = None,
) -> _Fit:
    cameras = cameraMatrix1, dist_coeff1, cameraMatrix2, dist_coeff2
    return _fit("essential", points1, points2, _usac(params), mask, *cameras)


def _affine(
    from_: Array,
    to: Array,
    inliers: Array = None,
    method: int = RANSAC,
    ransacReprojThreshold: float = 3,
    maxIters: int = 2000,
    confidence: float = 0.99,
    refineIters: int = 10,
) -> _Fit:
    request = _request(method, ransacReprojThreshold, confidence, maxIters, refineIters)
    return _fit("affine", from_, to, request, inliers)


def _affine_usac(pts1: Array, pts2: Array, params: Any, inliers: Array = None) -> _Fit:
    return _fit("affine", pts1, pts2, _usac(params), inliers)


def _similarity(
    from_: Array,
    to: Array,
    inliers: Array = None,
    method: int = RANSAC,
    ransacReprojThreshold: float = 3,
    maxIters: int = 2000,
    confidence: float = 0.99,
    refineIters: int = 10,
) -> _Fit:
    request = _request(method, ransacReprojThreshold, confidence, maxIters, refineIters)
    return _fit("similarity", from_, to, request, inliers)


def _pose_from(
    E: Array, p: Array, q: Array, camera: Array, distance: float | None, outputs: Sequence[Array]
) -> tuple[Any, ...]:
    """`outputs` are the caller's R, t, mask and, with a `distance`, points."""
    if E is None:
        raise ValueError("E is None, so findEssentialMat found no model")
    call = Call(p, q)
    points = call.take_points(p, "points1"), call.take_points(q, "points2")
    mask = _take_mask(call, outputs[2])
    count, (R, t, inliers, places) = _core.pose_from(
        _take_matrix(call, E), *points, _take_matrix(call, camera), mask, distance, call.queue
    )
    results = _give(call, R, 3), _give(call, t, 1), _give(call, inliers, 1, "uint8")
    return count, *map(fill, outputs, [*results, _give(call, places, points[0].rows)])


def _pose(
    E: Array,
    points1: Array,
    points2: Array,
    cameraMatrix: Array,
    R: Array = None,
    t: Array = None,
    mask: Array = None,
) -> tuple[Any, ...]:
    return _pose_from(E, points1, points2, cameraMatrix, None, (R, t, mask))


def _pose_focal(
    E: Array,
    points1: Array,
    points2: Array,
    R: Array = None,
    t: Array = None,
    focal: float = 1,
    pp: Sequence[float] = (0, 0),
    mask: Array = None,
) -> tuple[Any, ...]:
    if is_number(R):
        raise TypeError("recoverPose takes focal and pp by keyword, or after R and t")
    return _pose_from(E, points1, points2, _camera(focal, pp), None, (R, t, mask))


def _pose_with_points(
    E: Array,
    points1: Array,
    points2: Array,
    cameraMatrix: Array,
    distanceThresh: float,
    R: Array = None,
    t: Array = None,
    mask: Array = None,
    triangulatedPoints: Array = None,
) -> tuple[Any, ...]:
    outputs = R, t, mask, triangulatedPoints
    return _pose_from(E, points1, points2, cameraMatrix, distanceThresh, outputs)


def _pose_two_cameras(
    points1: Array,
    points2: Array,
    cameraMatrix1: Array,
    distCoeffs1: Array,
    cameraMatrix2: Array,
    distCoeffs2: Array,
    E: Array = None,
    R: Array = None,
    t: Array = None,
    method: int = RANSAC,
    prob: float = 0.999,
    threshold: float = 1,
    mask: Array = None,
) -> tuple[Any, ...]:
    call = Call(points1, points2)
    count, (essential, rotation, shift, inliers) = _core.find_pose(
        call.take_points(points1, "points1"),
        call.take_points(points2, "points2"),
        [_take_matrix(call, c) for c in (cameraMatrix1, distCoeffs1, cameraMatrix2, distCoeffs2)],
        _request(method, threshold, prob, 0),
        _take_mask(call, mask),
        call.queue,
    )
    results = _give(call, essential, 3), _give(call, rotation, 3), _give(call, shift, 1)
    return count, *map(fill, (E, R, t, mask), [*results, _give(call, inliers, 1, "uint8")])


findHomography = with_forms("findHomography", _homography, _homography_usac)
findFundamentalMat = with_forms(
    "findFundamentalMat", _fundamental, _fundamental_short, _fundamental_usac
)
findEssentialMat = with_forms(
    "findEssentialMat", _essential, _essential_focal, _essential_two_cameras, _essential_usac
)
estimateAffine2D = with_forms("estimateAffine2D", _affine, _affine_usac)
estimateAffinePartial2D = with_forms("estimateAffinePartial2D", _similarity)
recoverPose = with_forms("recoverPose", _pose_two_cameras, _pose, _pose_focal, _pose_with_points)
