"""Bundle adjustment."""

import dataclasses
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from . import _core
from ._arguments import checked, whole
from ._arrays import HOST, Array, Call, on_host
from ._options import member, name_of
from ._progress import Meter, Progress


class Camera(NamedTuple):
    """One of COLMAP's models from 'SIMPLE_PINHOLE' to 'FULL_OPENCV', or 'BAL'."""

    model: str
    width: int
    height: int
    parameters: Sequence[float]


@dataclasses.dataclass(frozen=True, eq=False)
class BundleResult:
    cameras: list[Camera] = dataclasses.field(repr=False)
    poses: Array = dataclasses.field(repr=False)
    points: Array = dataclasses.field(repr=False)
    errors: Array = dataclasses.field(repr=False)
    """Of each observation, in pixels. It is infinite for one that was ignored."""
    costs: list[float]
    """Half the sum of the losses: at the start, and after each iteration."""
    reason: str
    """'converged', 'iterations' or 'no-progress'."""
    solver: str
    ignored: int
    """The observations whose point started behind the camera."""


def _held(count: int, *parts: tuple[int, Array, str]) -> Array:
    """The sum of each part's flag over the items for which its values are true."""
    flags = np.zeros(count, np.uint8)
    for flag, values, name in parts:
        held = on_host(values)
        if held.dtype != bool or held.shape not in ((), (count,)):
            raise ValueError(f"{name} must be True, False, or {count} booleans")
        flags |= held * np.uint8(flag)
    return flags


@checked
def bundle_adjust(
    cameras: Sequence[Camera],
    poses: Array,
    points: Array,
    observations: Array,
    pixels: Array,
    *,
    image_cameras: Array = None,
    loss: str = "none",
    loss_scale: float = 1,
    hold_rotations: Array = False,
    hold_positions: Array = False,
    hold_points: Array = False,
    hold_focal_lengths: Array = False,
    hold_principal_points: Array = True,
    hold_distortion: Array = False,
    position_priors: Array = None,
    max_iterations: int = 100,
    tolerance: float = 1e-4,
    solver: str = "auto",
    progress: Progress = None,
) -> BundleResult:
    """Returns better cameras, poses and points, and leaves the arguments as they are.

    `poses` is (N, 6): cv2's rvec and tvec. `points` is (P, 3). `observations` is (M, 2): an image's index
    and a point's. `pixels` is (M, 2). `image_cameras` has each image's camera, unless there is one camera
    or one per image. Each `hold_` is a bool for all or for each. `position_priors` is (N, 6): a position
    and its standard deviations. `loss` is 'none', 'huber' or 'cauchy'; `solver` 'auto', 'cholesky' or 'cg'.
    """
    call = Call(poses, points, observations, pixels)
    start = call.take_rows(poses, "poses", ("float64",), True, width=6)
    places = call.take_rows(points, "points", ("float64",), True, width=3)
    options = _core.BundleOptions()
    options.loss, options.loss_scale = member(_core.BundleLoss, loss, "loss"), loss_scale
    options.solver = member(_core.BundleSolver, solver, "solver")
    options.max_iterations, options.tolerance = max_iterations, tolerance
    options.held_images = _held(
        start.rows,
        (_core.HOLD_ROTATION, hold_rotations, "hold_rotations"),
        (_core.HOLD_POSITION, hold_positions, "hold_positions"),
    ).tolist()
    options.held_cameras = _held(
        len(cameras),
        (_core.HOLD_FOCAL_LENGTH, hold_focal_lengths, "hold_focal_lengths"),
        (_core.HOLD_PRINCIPAL_POINT, hold_principal_points, "hold_principal_points"),
        (_core.HOLD_DISTORTION, hold_distortion, "hold_distortion"),
    ).tolist()
    held = None if hold_points is False else _held(places.rows, (1, hold_points, "hold_points"))
    priors = None if position_priors is None else on_host(position_priors)
    with Meter(progress) as meter:
        summary, lenses, (new_poses, new_points, errors) = _core.adjust_bundle(
            [
                _core.Camera(
                    model, whole(width, "width"), whole(height, "height"), on_host(values).tolist()
                )
                for model, width, height, values in cameras
            ],
            call.take(image_cameras, "image_cameras", ("int32",), True),
            start,
            places,
            call.take_rows(observations, "observations", ("int32",), True, width=2),
            call.take_rows(pixels, "pixels", ("float32",), True, width=2),
            options,
            HOST.take(held, "hold_points", ("uint8",)),
            HOST.take_rows(priors, "position_priors", ("float64",), True, width=6),
            meter,
            call.queue,
        )
    return BundleResult(
        [Camera(*lens.fields()) for lens in lenses],
        call.give_rows(new_poses, 6, "float64"),
        call.give_rows(new_points, 3, "float64"),
        call.give(errors, (errors.rows,), "float32"),
        summary.costs,
        name_of(summary.reason),
        name_of(summary.solver),
        summary.ignored,
    )
