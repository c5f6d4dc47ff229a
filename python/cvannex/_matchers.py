"""Descriptor matching, with the interface of cv2."""

from __future__ import annotations

import itertools
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from . import _core
from ._arrays import HOST, Array, Call, on_host
from ._opencv import NORM_HAMMING, NORM_L2, to_matches

if TYPE_CHECKING:
    import cv2

    _Lists = tuple[tuple[cv2.DMatch, ...], ...]


class PairMatches(NamedTuple):
    """The matches of many pairs, as `estimateTwoViews` takes them."""

    pairs: Array
    """P x 4 int32: the query set, the train set, the first row in `matches`, and the count."""
    matches: Array
    """M x 2 int32: the query and the train descriptor. A pair's best ratio comes first."""
    distances: Array
    """M float32."""


def take_descriptors(call: Call, descriptors: Array, name: str) -> _core.Array:
    return call.take_rows(descriptors, name, ("float32", "uint8"))


def _take_mask(call: Call, mask: Array) -> _core.Array:
    return call.take_rows(mask, "the mask", ("uint8", "bool"))


class BFMatcher:
    """Exact matching with the results of cv2.BFMatcher. Descriptors are float32 or uint8."""

    def __init__(self, normType: int = NORM_L2, crossCheck: bool = False) -> None:
        self._settings = normType, bool(crossCheck)
        self._sets: list[Array] = []
        self._native()

    def _native(self) -> _core.Matcher:
        return _core.Matcher(*self._settings)

    @classmethod
    def create(cls, *arguments: Any, **keywords: Any) -> BFMatcher:
        """The constructor, by cv2's name."""
        return cls(*arguments, **keywords)

    def add(self, descriptors: Sequence[Array]) -> None:
        """Adds train sets, which a call without `trainDescriptors` searches."""
        self._sets.extend(descriptors)

    def getTrainDescriptors(self) -> tuple[Array, ...]:
        return tuple(self._sets)

    def clear(self) -> None:
        self._sets = []

    def empty(self) -> bool:
        return not self._sets

    def train(self) -> None:
        """An exact search has nothing to prepare."""

    def _lists(
        self,
        query: Array,
        train: Array,
        mask: Array,
        masks: Sequence[Array] | None,
        k: int | None,
        radius: float,
        is_compact: bool,
    ) -> _Lists:
        if train is None and mask is not None or train is not None and masks is not None:
            raise TypeError("mask goes with trainDescriptors, and masks with the sets of add()")
        sets = self._sets if train is None else [train]
        allowed = [mask] if mask is not None else masks or []
        call = Call(query, *sets, *allowed)
        rows, counts = self._native().lists(
            take_descriptors(call, query, "queryDescriptors"),
            [take_descriptors(call, each, "trainDescriptors") for each in sets],
            [_take_mask(call, each) for each in allowed],
            k,
            radius,
            bool(is_compact),
            call.queue,
        )
        matches = to_matches(HOST.give_rows(rows, 4, "int32"))
        ends = itertools.pairwise(itertools.accumulate(counts, initial=0))
        return tuple([matches[first:end] for first, end in ends])

    def match(
        self,
        queryDescriptors: Array,
        trainDescriptors: Array = None,
        mask: Array = None,
        *,
        masks: Sequence[Array] | None = None,
    ) -> tuple[cv2.DMatch, ...]:
        """As in cv2: the nearest train descriptor of each query."""
        lists = self._lists(queryDescriptors, trainDescriptors, mask, masks, 1, 0, True)
        return tuple(itertools.chain.from_iterable(lists))

    def knnMatch(
        self,
        queryDescriptors: Array,
        trainDescriptors: Array = None,
        k: int | None = None,
        mask: Array = None,
        compactResult: bool = False,
        *,
        masks: Sequence[Array] | None = None,
    ) -> _Lists:
        """As in cv2: the `k` nearest of each query."""
        if k is None and isinstance(trainDescriptors, int | np.integer):
            trainDescriptors, k = None, int(trainDescriptors)
        if k is None:
            raise TypeError("knnMatch needs k")
        return self._lists(queryDescriptors, trainDescriptors, mask, masks, k, 0, compactResult)

    def radiusMatch(
        self,
        queryDescriptors: Array,
        trainDescriptors: Array = None,
        maxDistance: float | None = None,
        mask: Array = None,
        compactResult: bool = False,
        *,
        masks: Sequence[Array] | None = None,
    ) -> _Lists:
        """As in cv2: all within `maxDistance` of each query."""
        if maxDistance is None and isinstance(trainDescriptors, int | float | np.number):
            trainDescriptors, maxDistance = None, float(trainDescriptors)
        if maxDistance is None:
            raise TypeError("radiusMatch needs maxDistance")
        return self._lists(
            queryDescriptors, trainDescriptors, mask, masks, None, maxDistance, compactResult
        )

    def knnMatchArrays(
        self, queryDescriptors: Array, trainDescriptors: Array, k: int, mask: Array = None
    ) -> tuple[Array, Array]:
        """The N x k train indices, which are -1 where there is no match, and their distances."""
        call = Call(queryDescriptors, trainDescriptors, mask)
        result = self._native().table(
            take_descriptors(call, queryDescriptors, "queryDescriptors"),
            take_descriptors(call, trainDescriptors, "trainDescriptors"),
            k,
            _take_mask(call, mask),
            call.queue,
        )
        table = call.give(result, (result.rows, k, 4), "int32")
        return table[..., 1], call.as_floats(table)[..., 3]

    def matchArrays(
        self, queryDescriptors: Array, trainDescriptors: Array, mask: Array = None
    ) -> tuple[Array, Array]:
        """`knnMatchArrays` for the nearest alone: N indices and N distances."""
        indices, distances = self.knnMatchArrays(queryDescriptors, trainDescriptors, 1, mask)
        return indices[:, 0], distances[:, 0]

    def radiusMatchArrays(
        self, queryDescriptors: Array, trainDescriptors: Array, maxDistance: float
    ) -> tuple[Array, Array]:
        """M x 2 indices of a query and a train descriptor, and M distances, on the host."""
        call = Call(queryDescriptors, trainDescriptors)
        query = take_descriptors(call, queryDescriptors, "queryDescriptors")
        train = take_descriptors(call, trainDescriptors, "trainDescriptors")
        result, _ = self._native().lists(query, [train], [], None, maxDistance, True, call.queue)
        rows = HOST.give_rows(result, 4, "int32")
        return rows[:, :2], HOST.as_floats(rows)[:, 3]

    def ratioMatchPairsArrays(
        self, descriptors: Sequence[Array], pairs: Array, ratio: float = 0.8, mutual: bool = False
    ) -> PairMatches:
        """Lowe's ratio test for each (query set, train set) of `pairs`, all in one launch.

        With `mutual`, the query must also be the nearest to its train descriptor.
        """
        call = Call(*descriptors)
        ranges, matches, distances = self._native().pairs(
            [take_descriptors(call, each, "descriptors") for each in descriptors],
            call.take_rows(on_host(pairs), "pairs", ("int32",), True, width=2),
            ratio,
            bool(mutual),
            call.queue,
        )
        return PairMatches(
            call.give_rows(ranges, 4, "int32"),
            call.give_rows(matches, 2, "int32"),
            call.give(distances, (distances.rows,), "float32"),
        )

    def ratioMatchArrays(
        self,
        queryDescriptors: Array,
        trainDescriptors: Array,
        ratio: float = 0.8,
        mutual: bool = False,
    ) -> tuple[Array, Array]:
        """The same for one pair: M x 2 indices, with the best ratio first, and M distances."""
        found = self.ratioMatchPairsArrays(
            [queryDescriptors, trainDescriptors], [(0, 1)], ratio, mutual
        )
        return found.matches, found.distances

    def ratioMatch(
        self,
        queryDescriptors: Array,
        trainDescriptors: Array,
        ratio: float = 0.8,
        mutual: bool = False,
    ) -> tuple[cv2.DMatch, ...]:
        """`ratioMatchArrays` as objects of cv2."""
        matches, distances = map(
            on_host, self.ratioMatchArrays(queryDescriptors, trainDescriptors, ratio, mutual)
        )
        images = np.zeros(len(matches), np.int32)
        return to_matches(np.column_stack([matches, images, distances.view(np.int32)]))


class FlannBasedMatcher(BFMatcher):
    """Stands in for cv2's approximate matcher, and finds the true neighbours that it aims at.

    An LSH index selects the Hamming distance. The other parameters trade FLANN's accuracy for its
    speed, and an exact search meets any of them.
    """

    def __init__(
        self,
        indexParams: Mapping[str, Any] | None = None,
        searchParams: Mapping[str, Any] | None = None,
    ) -> None:
        flann_index_lsh = 6
        is_binary = indexParams is not None and indexParams.get("algorithm") == flann_index_lsh
        super().__init__(NORM_HAMMING if is_binary else NORM_L2)


BFMatcher_create = BFMatcher
FlannBasedMatcher_create = FlannBasedMatcher
