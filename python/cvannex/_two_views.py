"""Verifies the matches of thousands of image pairs at once."""

from collections.abc import Sequence
from typing import Any, NamedTuple, cast

import numpy as np

from . import _core
from ._arguments import checked
from ._arrays import HOST, Array, Call, as_array, dtype_of, on_host
from ._matchers import PairMatches
from ._options import member, name_of

_FIELDS = dict(
    zip(("names", "formats", "offsets"), zip(*_core.two_view_fields(), strict=True), strict=True)
)
_RECORD = np.dtype(cast(Any, _FIELDS | {"itemsize": _core.TWO_VIEW_BYTES}))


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


def _take_keypoints(call: Call, keypoints: Array, threshold: float) -> _core.Array:
    keypoints = as_array(keypoints)
    if dtype_of(keypoints) != "float32" and keypoints.ndim == 2 and len(keypoints):
        size = np.nanmedian(np.abs(on_host(keypoints)[:, :2]).max(axis=1))
        if size * 2.0**-24 > threshold / 10:
            raise ValueError(
                f"keypoints lie around {size:.6g}, where float32 cannot resolve the threshold;"
                " subtract an offset, or call findHomography and its kin, which do"
            )
    return call.take_rows(keypoints, "keypoints", ("float32",), True)


@checked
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
    if not isinstance(matches, PairMatches):
        raise TypeError("matches must be the PairMatches of BFMatcher.ratioMatchPairsArrays")
    call = Call(*keypoints, matches.pairs, matches.matches)
    threshold = min(epipolarThreshold, transferThreshold)
    geometries, mask = _core.verify_pairs(
        [_take_keypoints(call, each, threshold) for each in keypoints],
        call.take_rows(matches.pairs, "pairs", ("int32",), True, width=4),
        call.take_rows(matches.matches, "matches", ("int32",), True, width=2),
        call.take(None if cameras is None else on_host(cameras), "cameras", ("float64",), True),
        member(_core.TwoViewModel, model, "model"),
        epipolarThreshold,
        transferThreshold,
        confidence,
        maxIterations,
        minInliers,
        bool(sorted),
        seed % 2**32,
        call.queue,
    )
    rows = HOST.give_rows(geometries, _RECORD.itemsize // 8, "float64").view(_RECORD)[:, 0]
    return TwoViews(
        [name_of(_core.TwoViewVerdict(number)) for number in rows["verdict"].tolist()],
        [name_of(_core.TwoViewModel(number)) for number in rows["model"].tolist()],
        rows["inliers"],
        rows["F"],
        rows["E"],
        rows["H"],
        rows["R"],
        rows["t"],
        call.give(mask, (mask.rows,), "uint8"),
    )
