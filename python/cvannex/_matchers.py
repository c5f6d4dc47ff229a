"""Descriptor matching, with the interface of cv2."""

from __future__ import annotations

import copy
import itertools
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from . import _core
from ._arguments import checked_methods, flag, is_number, real, whole
from ._arrays import HOST, Array, Call, as_array, dtype_of, on_host
from ._opencv import (
    NORM_HAMMING,
    NORM_HAMMING2,
    NORM_L1,
    NORM_L2,
    NORM_L2SQR,
    to_match_lists,
    to_matches,
)

if TYPE_CHECKING:
    import cv2

    _Lists = tuple[tuple[cv2.DMatch, ...], ...]


# The first six are in the order of the DESCRIPTOR_MATCHER constants.
_NORMS = {
    "FlannBased": NORM_L2,
    "BruteForce": NORM_L2,
    "BruteForce-L1": NORM_L1,
    "BruteForce-Hamming": NORM_HAMMING,
    "BruteForce-HammingLUT": NORM_HAMMING,
    "BruteForce-SL2": NORM_L2SQR,
    "BruteForce-Hamming(2)": NORM_HAMMING2,
}


# Stands for the sets of add(). None is what an image without keypoints has for descriptors.
_ADDED: Any = ...


def _require_radius(radius: float) -> None:
    if not radius > 2.0**-23:
        raise ValueError(f"maxDistance is {radius} but must be above {2.0**-23:.2g}, as in cv2")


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


def _require_mask_of(mask: Array, query: Array, train: Array) -> None:
    if mask is None or query is None or train is None:
        return
    shape = tuple(as_array(mask).shape)
    wanted = (*as_array(query).shape[:1], *as_array(train).shape[:1])
    if shape != wanted and 0 not in shape + wanted:
        raise ValueError(f"the mask has the shape {shape} but must be {wanted}")


class DescriptorMatcher:
    """The base of both matchers, and their factory by cv2's names."""

    @staticmethod
    def create(descriptorMatcherType: str | int) -> BFMatcher:
        """From a name such as 'BruteForce-Hamming', or a DESCRIPTOR_MATCHER constant."""
        names = dict(zip(range(1, 7), _NORMS, strict=False))
        name = names.get(descriptorMatcherType, descriptorMatcherType)  # type: ignore[arg-type]
        if name not in _NORMS:
            raise ValueError(f"there is no matcher {name!r}; the names are {', '.join(_NORMS)}")
        return FlannBasedMatcher() if name == "FlannBased" else BFMatcher(_NORMS[name])


@checked_methods
class BFMatcher(DescriptorMatcher):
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

    def _take(self, call: Call, descriptors: Array, name: str) -> _core.Array:
        return take_descriptors(call, descriptors, name)

    def add(self, descriptors: Sequence[Array]) -> None:
        """Adds train sets, which a call without `trainDescriptors` searches."""
        self._sets.extend(descriptors)

    def getTrainDescriptors(self) -> tuple[Array, ...]:
        return tuple(self._sets)

    def clear(self) -> None:
        self._sets = []

    def empty(self) -> bool:
        return not self._sets

    def clone(self, emptyTrainData: bool = False) -> BFMatcher:
        other = copy.copy(self)
        other._sets = [] if emptyTrainData else list(self._sets)
        return other

    def isMaskSupported(self) -> bool:
        return True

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
        if train is _ADDED and mask is not None or train is not _ADDED and masks is not None:
            raise TypeError("mask goes with trainDescriptors, and masks with the sets of add()")
        sets = self._sets if train is _ADDED else [train]
        allowed = [mask] if mask is not None else masks or []
        for each, one in zip(allowed, sets, strict=False):
            _require_mask_of(each, query, one)
        call = Call(query, *sets, *allowed)
        rows, counts = self._native().lists(
            self._take(call, query, "queryDescriptors"),
            [self._take(call, each, "trainDescriptors") for each in sets],
            [_take_mask(call, each) for each in allowed],
            k,
            radius,
            bool(is_compact),
            call.queue,
        )
        return to_match_lists(rows, counts)

    def match(
        self,
        queryDescriptors: Array,
        trainDescriptors: Array = _ADDED,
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
        trainDescriptors: Array = _ADDED,
        k: int | None = None,
        mask: Array = None,
        compactResult: bool = False,
        *,
        masks: Sequence[Array] | None = None,
    ) -> _Lists:
        """As in cv2: the `k` nearest of each query."""
        if k is None and is_number(trainDescriptors):
            trainDescriptors, k = _ADDED, whole(trainDescriptors, "k")
        if k is None:
            raise TypeError("knnMatch needs k")
        if k < 1:
            raise ValueError(f"k is {k} but must be at least 1")
        return self._lists(queryDescriptors, trainDescriptors, mask, masks, k, 0, compactResult)

    def radiusMatch(
        self,
        queryDescriptors: Array,
        trainDescriptors: Array = _ADDED,
        maxDistance: float | None = None,
        mask: Array = None,
        compactResult: bool = False,
        *,
        masks: Sequence[Array] | None = None,
    ) -> _Lists:
        """As in cv2: all within `maxDistance` of each query."""
        if maxDistance is None and is_number(trainDescriptors):
            trainDescriptors, maxDistance = _ADDED, real(trainDescriptors, "maxDistance")
        if maxDistance is None:
            raise TypeError("radiusMatch needs maxDistance")
        _require_radius(maxDistance)
        return self._lists(
            queryDescriptors, trainDescriptors, mask, masks, None, maxDistance, compactResult
        )

    def knnMatchArrays(
        self, queryDescriptors: Array, trainDescriptors: Array, k: int, mask: Array = None
    ) -> tuple[Array, Array]:
        """The N x k train indices, which are -1 where there is no match, and their distances."""
        call = Call(queryDescriptors, trainDescriptors, mask)
        result = self._native().table(
            self._take(call, queryDescriptors, "queryDescriptors"),
            self._take(call, trainDescriptors, "trainDescriptors"),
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
        _require_radius(maxDistance)
        call = Call(queryDescriptors, trainDescriptors)
        query = self._take(call, queryDescriptors, "queryDescriptors")
        train = self._take(call, trainDescriptors, "trainDescriptors")
        rows = HOST.give_rows(
            self._native().within(query, train, maxDistance, call.queue), 4, "int32"
        )[:-1]
        return rows[:, :2], HOST.as_floats(rows)[:, 3]

    def ratioMatchPairsArrays(
        self, descriptors: Sequence[Array], pairs: Array, ratio: float = 0.8, mutual: bool = False
    ) -> PairMatches:
        """Lowe's ratio test for each (query set, train set) of `pairs`, all in one launch.

        With `mutual`, the query must also be the nearest to its train descriptor.
        """
        call = Call(*descriptors)
        ranges, matches, distances = self._native().pairs(
            [self._take(call, each, "descriptors") for each in descriptors],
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


def _flann_values(parameters: Mapping[str, Any]) -> dict[str, Any]:
    """FLANN insists on one type for each parameter."""
    reals = (
        "eps",
        "cb_index",
        "target_precision",
        "build_weight",
        "memory_weight",
        "sample_fraction",
    )
    flags = "sorted", "explore_all_trees", "reorder"
    return {
        name: (real if name in reals else flag if name in flags else _count)(value, name)
        for name, value in parameters.items()
        if not isinstance(value, str)  # which names the file of a saved index
    }


def _count(value: Any, name: str) -> int:
    return int(whole(value, name))


class FlannBasedMatcher(BFMatcher):
    """Stands in for cv2's approximate matcher, and finds the true neighbours that it aims at.

    Only where that would take longer, as for a large set without a GPU, `match` and `knnMatch` use FLANN with these
    parameters. An LSH index selects the Hamming distance, and any other takes only float32.
    """

    _parameters: tuple[dict[str, Any], dict[str, Any]] = {}, {}
    _index: _core.FlannMatcher | None = None  # of the added sets

    def __init__(
        self,
        indexParams: Mapping[str, Any] | None = None,
        searchParams: Mapping[str, Any] | None = None,
    ) -> None:
        if not isinstance(indexParams, Mapping | None) or not isinstance(
            searchParams, Mapping | None
        ):
            raise TypeError(
                f"indexParams and searchParams are {indexParams!r} and {searchParams!r} but must be dicts"
            )
        self._parameters = _flann_values(indexParams or {}), _flann_values(searchParams or {})
        flann_index_lsh = 6
        super().__init__(
            NORM_HAMMING if self._parameters[0].get("algorithm") == flann_index_lsh else NORM_L2
        )

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_index"}

    def add(self, descriptors: Sequence[Array]) -> None:
        super().add(descriptors)
        self._index = None

    def clear(self) -> None:
        super().clear()
        self._index = None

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
        sets = self._sets if train is _ADDED else [train]
        if (
            k is None
            or mask is not None
            or masks
            or _core.uses_cuda()
            or Call(query, *sets).is_on_gpu
        ):
            return super()._lists(query, train, mask, masks, k, radius, is_compact)
        index = self._index if train is _ADDED else None
        index = index or _core.FlannMatcher(
            *self._parameters,
            [self._take(HOST, each, "trainDescriptors") for each in sets],
            train is _ADDED,
        )
        if train is _ADDED:
            self._index = index
        return to_match_lists(*index.nearest(self._take(HOST, query, "queryDescriptors"), k))

    def _take(self, call: Call, descriptors: Array, name: str) -> _core.Array:
        is_l2 = self._settings[0] == NORM_L2
        if is_l2 and descriptors is not None and dtype_of(as_array(descriptors)) == "uint8":
            raise TypeError(
                f"{name} is uint8, but FLANN's default index takes float32. For binary descriptors"
                " such as ORB's use BFMatcher(NORM_HAMMING), or an LSH index: {'algorithm': 6}"
            )
        return super()._take(call, descriptors, name)


BFMatcher_create = BFMatcher
DescriptorMatcher_create = DescriptorMatcher.create
FlannBasedMatcher_create = FlannBasedMatcher
