"""Features and matches for stitching, as the types of cv2.detail, which its estimators take."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from ._arguments import checked_methods
from ._arrays import Array, on_host
from ._geometry import estimateAffine2D, estimateAffinePartial2D, findHomography
from ._matchers import BFMatcher
from ._opencv import NORM_HAMMING, NORM_L2, RANSAC, _cv2, fromKeyPoints, to_matches

if TYPE_CHECKING:
    from cv2.detail import ImageFeatures, MatchesInfo

__all__ = [
    "AffineBestOf2NearestMatcher",
    "BestOf2NearestMatcher",
    "BestOf2NearestRangeMatcher",
    "computeImageFeatures",
    "computeImageFeatures2",
]


# cv2's constructors of its two types leave them uninitialised, so its own functions must make them.
def _no_features() -> Any:
    cv2 = _cv2()
    return cv2.detail.computeImageFeatures2(cv2.ORB_create(nlevels=1), np.zeros((1, 1), np.uint8))


def _no_matches(images: int) -> Any:
    return _cv2().detail.BestOf2NearestMatcher().apply2([_no_features()] * images)


def computeImageFeatures2(featuresFinder: Any, image: Array, mask: Array = None) -> ImageFeatures:
    """As in cv2. The finder may be ours or cv2's."""
    features: ImageFeatures = _no_features()
    keypoints, descriptors = featuresFinder.detectAndCompute(image, mask)
    features.keypoints, features.img_idx = keypoints, 0
    features.img_size = tuple(
        (image.get() if isinstance(image, _cv2().UMat) else image).shape[1::-1]
    )
    if descriptors is not None:
        features.descriptors = _cv2().UMat(on_host(descriptors))
    return features


def computeImageFeatures(
    featuresFinder: Any, images: Sequence[Array], masks: Sequence[Array] | None = None
) -> tuple[ImageFeatures, ...]:
    """As in cv2."""
    pairs = zip(images, masks or [None] * len(images), strict=True)
    return tuple(computeImageFeatures2(featuresFinder, image, mask) for image, mask in pairs)


def _either_way(forward: Array, backward: Array) -> Array:
    """From two lists of rows with the bytes of a DMatch: those of both, each once and by its query."""
    forward, backward = (rows[np.argsort(rows[:, 0])] for rows in (forward, backward))
    known = np.isin(
        np.int64(backward[:, 1]) << 32 | backward[:, 0],
        np.int64(forward[:, 0]) << 32 | forward[:, 1],
    )
    return np.concatenate([forward, backward[~known][:, [1, 0, 2, 3]]])


@checked_methods
class BestOf2NearestMatcher:
    """As cv2's, with an exact search of all pairs in one call."""

    _reach = 2**31  # from an image to the last that it is matched with
    _is_centred = True

    def __init__(
        self,
        try_use_gpu: bool = False,
        match_conf: float = 0.3,
        num_matches_thresh1: int = 6,
        num_matches_thresh2: int = 6,
        matches_confindece_thresh: float = 3,
    ) -> None:
        self._ratio = 1 - match_conf
        self._least_matches, self._least_inliers = num_matches_thresh1, num_matches_thresh2
        self._most_confidence = matches_confindece_thresh

    @classmethod
    def create(cls, *arguments: Any, **keywords: Any) -> BestOf2NearestMatcher:
        """The constructor, by cv2's name."""
        return cls(*arguments, **keywords)

    def collectGarbage(self) -> None:
        """Nothing is kept between calls."""

    def apply(self, features1: ImageFeatures, features2: ImageFeatures) -> MatchesInfo:
        info = self.apply2([features1, features2])[1]
        info.src_img_idx = info.dst_img_idx = -1
        return info

    def apply2(
        self, features: Sequence[ImageFeatures], mask: Array = None
    ) -> tuple[MatchesInfo, ...]:
        """The N x N results, row by row. `mask` says which pairs to match."""
        count = len(features)
        results: tuple[MatchesInfo, ...] = tuple(_no_matches(count))
        points = [
            fromKeyPoints(image.keypoints)[:, :2]
            - np.array(image.img_size, np.float32) * self._is_centred / 2
            for image in features
        ]
        allowed = np.ones((count, count)) if mask is None else on_host(mask)
        if allowed.shape != (count, count):
            raise ValueError(f"mask has the shape {allowed.shape} but must be {count, count}")
        pairs = [
            (a, b)
            for a in range(count)
            for b in range(a + 1, min(count, a + self._reach + 1))
            if allowed[a, b] and len(points[a]) and len(points[b])
        ]
        if not pairs:
            return results
        descriptors = [image.descriptors.get() for image in features]
        matcher = BFMatcher(NORM_HAMMING if descriptors[pairs[0][0]].dtype == np.uint8 else NORM_L2)
        found = matcher.ratioMatchPairsArrays(
            descriptors, [way for pair in pairs for way in (pair, pair[::-1])], self._ratio
        )
        rows = np.c_[
            found.matches, np.zeros(len(found.matches), np.int32), found.distances.view(np.int32)
        ]
        lists = np.split(rows, found.pairs[1:, 2])
        for (a, b), forward, backward in zip(pairs, lists[::2], lists[1::2], strict=True):
            matches = _either_way(forward, backward)
            matrix, inliers, confidence = self._fit(
                points[a][matches[:, 0]], points[b][matches[:, 1]]
            )
            for source, target, columns in (a, b, [0, 1, 2, 3]), (b, a, [1, 0, 2, 3]):
                info = results[source * count + target]
                info.src_img_idx, info.dst_img_idx, info.matches = (
                    source,
                    target,
                    to_matches(matches[:, columns]),
                )
                if matrix is not None:
                    info.H = matrix if source == a else np.linalg.inv(matrix)
                    info.inliers_mask, info.num_inliers, info.confidence = (
                        inliers.ravel(),
                        int(inliers.sum()),
                        confidence,
                    )
        return results

    def _estimate(self, first: Array, second: Array) -> tuple[Array, Array]:
        matrix, inliers = findHomography(first, second, RANSAC)
        if matrix is None or inliers.sum() < self._least_inliers:
            return matrix, inliers
        kept = inliers[:, 0] > 0
        return findHomography(first[kept], second[kept], RANSAC)[0], inliers

    def _fit(self, first: Array, second: Array) -> tuple[Array, Array, float]:
        """The confidence is Brown and Lowe's, and 0 for images that lie on top of each other."""
        if len(first) < self._least_matches:
            return None, None, 0
        matrix, inliers = self._estimate(first, second)
        if matrix is None or abs(np.linalg.det(matrix)) < np.finfo(float).eps:
            return None, None, 0
        confidence = inliers.sum() / (8 + 0.3 * len(first))
        if confidence > self._most_confidence:
            # cv2 takes all of these for duplicates, but exact matches often get there.
            confidence = self._most_confidence * (np.abs(matrix - np.eye(3)).max() > 0.05)
        return matrix, inliers, float(confidence)


@checked_methods
class BestOf2NearestRangeMatcher(BestOf2NearestMatcher):
    """As cv2's: each image is matched with the next `range_width`."""

    def __init__(
        self,
        range_width: int = 5,
        try_use_gpu: bool = False,
        match_conf: float = 0.3,
        num_matches_thresh1: int = 6,
        num_matches_thresh2: int = 6,
    ) -> None:
        super().__init__(try_use_gpu, match_conf, num_matches_thresh1, num_matches_thresh2)
        self._reach = range_width


@checked_methods
class AffineBestOf2NearestMatcher(BestOf2NearestMatcher):
    """As cv2's, for scans."""

    _is_centred = False

    def __init__(
        self,
        full_affine: bool = False,
        try_use_gpu: bool = False,
        match_conf: float = 0.3,
        num_matches_thresh1: int = 6,
    ) -> None:
        super().__init__(try_use_gpu, match_conf, num_matches_thresh1, num_matches_thresh1, np.inf)
        self._estimator = estimateAffine2D if full_affine else estimateAffinePartial2D

    def _estimate(self, first: Array, second: Array) -> tuple[Array, Array]:
        matrix, inliers = self._estimator(first, second)
        return None if matrix is None else np.r_[matrix, [[0, 0, 1]]], inliers
