"""Third-order matching, which compares triangles and so copes with repeated patterns."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence
from typing import TYPE_CHECKING

from . import _core
from ._arguments import checked_methods
from ._arrays import Array, Call, on_host
from ._matchers import take_descriptors
from ._opencv import fromKeyPoints, to_matches
from ._options import member

if TYPE_CHECKING:
    import cv2


@checked_methods
@dataclasses.dataclass(frozen=True, kw_only=True)
class TensorMatcher:
    """Finds a one-to-one matching that keeps the shapes of triangles.

    A match has a support from 0 to about 1, and its distance is 1 minus that. Of the settings, only
    `minSupport` and `seed` apply to the features of images.
    """

    technique: str = "equal-clusters"
    solver: str = "reweighted"
    trianglesPerPoint: int = 200
    neighbours: int = 0
    allowMirror: bool = False
    minSupport: float = 0
    seed: int = 0

    def __post_init__(self) -> None:
        self._native()

    def _native(self) -> _core.TensorMatcher:
        return _core.TensorMatcher(
            member(_core.Technique, self.technique, "technique"),
            member(_core.TensorSolver, self.solver, "solver"),
            self.trianglesPerPoint,
            self.neighbours,
            self.allowMirror,
            self.minSupport,
            self.seed,
        )

    def _match(self, are_points: bool, *arrays: Array) -> tuple[Call, Array]:
        """`arrays` are the places and the descriptors of the query, and then of the train set."""
        call = Call(*arrays)
        query, train = (
            call.take_points(places, "the points")
            if are_points
            else call.take_rows(places, "the keypoints", ("float32",), True, width=6)
            for places in arrays[::2]
        )
        first, second = (take_descriptors(call, rows, "the descriptors") for rows in arrays[1::2])
        result = self._native().match(query, first, train, second, are_points, call.queue)
        return call, call.give_rows(result, 4, "int32")

    def matchPointsArrays(
        self,
        queryPoints: Array,
        trainPoints: Array,
        queryDescriptors: Array = None,
        trainDescriptors: Array = None,
    ) -> tuple[Array, Array]:
        """Matches 3 to 512 points under any rotation, scale and shift.

        Returns M x 2 indices of a query and a train point, and M distances.
        """
        call, rows = self._match(True, queryPoints, queryDescriptors, trainPoints, trainDescriptors)
        return rows[:, :2], call.as_floats(rows)[:, 3]

    def matchArrays(
        self,
        queryKeypoints: Array,
        queryDescriptors: Array,
        trainKeypoints: Array,
        trainDescriptors: Array,
    ) -> tuple[Array, Array]:
        """The same for the features of `SIFT.detectAndComputeArrays`, up to 131,072 a side."""
        call, rows = self._match(
            False, queryKeypoints, queryDescriptors, trainKeypoints, trainDescriptors
        )
        return rows[:, :2], call.as_floats(rows)[:, 3]

    def matchPoints(
        self,
        queryPoints: Array,
        trainPoints: Array,
        queryDescriptors: Array = None,
        trainDescriptors: Array = None,
    ) -> tuple[cv2.DMatch, ...]:
        """`matchPointsArrays` as objects of cv2."""
        _, rows = self._match(True, queryPoints, queryDescriptors, trainPoints, trainDescriptors)
        return to_matches(on_host(rows))

    def match(
        self,
        queryKeypoints: Sequence[cv2.KeyPoint],
        queryDescriptors: Array,
        trainKeypoints: Sequence[cv2.KeyPoint],
        trainDescriptors: Array,
    ) -> tuple[cv2.DMatch, ...]:
        """`matchArrays` with objects of cv2."""
        query, train = fromKeyPoints(queryKeypoints), fromKeyPoints(trainKeypoints)
        _, rows = self._match(False, query, queryDescriptors, train, trainDescriptors)
        return to_matches(on_host(rows))
