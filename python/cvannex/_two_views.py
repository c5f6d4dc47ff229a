"""Verifies the matches of thousands of image pairs at once."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from . import _core
from ._arrays import HOST, Array, Call, on_host
from ._matchers import PairMatches
from ._options import choice

_MODELS = "auto", "homography", "affine", "similarity", "fundamental", "essential"
_VERDICTS = "none", "planar-or-panoramic", "uncalibrated", "calibrated"


class TwoViews(NamedTuple):
    """All but `mask` have a row per pair, on the host. What a pair does not have is 0."""

    verdicts: list[str]
    """'none', 'planar-or-panoramic', 'uncalibrated' or 'calibrated'."""
    models: list[str]
    """The model to which the inliers belong."""
    inliers: Array
    F: Array
    E: Array
    H: Array
    R: Array
    t: Array
    mask: Array
    """A uint8 per match, which is 1 for an inlier; on the GPU if the arguments are."""


def estimateTwoViews(
    keypoints: Sequence[Array],
    matches: PairMatches,
    cameras: Array = None,
    *,
    model: str = "auto",
    epipolarThreshold: float = 1,
    transferThreshold: float = 3,
    confidence: float = 0.999,
    maxIterations: int = 10000,
    minInliers: int = 15,
    sorted: bool = True,
    seed: int = 0,
) -> TwoViews:
    """Fits `model` to each pair of `BFMatcher.ratioMatchPairsArrays`.

    Each image's `keypoints` are rows that start with x and y. `cameras` has a 3 x 3 matrix per
    image, which is zeros if it is unknown. 'auto' fits F, a homography and, with cameras, E, and
    chooses among them. The thresholds are in pixels. `sorted` says that the best matches come first.
    """
    call = Call(*keypoints, matches.pairs, matches.matches)
    geometries, mask = _core.verify_pairs(
        [call.take_rows(each, "keypoints", ("float32",), True) for each in keypoints],
        call.take_rows(matches.pairs, "pairs", ("int32",), True, width=4),
        call.take_rows(matches.matches, "matches", ("int32",), True, width=2),
        call.take(None if cameras is None else on_host(cameras), "cameras", ("float64",), True),
        choice(model, _MODELS, "model"),
        epipolarThreshold,
        transferThreshold,
        confidence,
        maxIterations,
        minInliers,
        bool(sorted),
        seed,
        call.queue,
    )
    rows = HOST.give_rows(geometries, 41, "float64")
    verdicts, models, inliers, _ = rows.view(np.int32)[:, :4].T
    F, E, H, R = rows[:, 2:38].reshape(-1, 4, 3, 3).swapaxes(0, 1)
    return TwoViews(
        [_VERDICTS[number] for number in verdicts],
        [_MODELS[number] for number in models],
        inliers,
        F,
        E,
        H,
        R,
        rows[:, 38:],
        call.give(mask, (mask.rows,), "uint8"),
    )
