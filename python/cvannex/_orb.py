"""ORB and FAST, with the interface of cv2."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from . import _core
from ._arguments import checked_methods
from ._arrays import Array, Call
from ._opencv import (
    CV_8U,
    FAST_FEATURE_DETECTOR_TYPE_9_16,
    NORM_HAMMING,
    NORM_HAMMING2,
    ORB_HARRIS_SCORE,
    copy_keypoints,
    fill,
    fromKeyPoints,
    gives_umats,
    to_keypoints,
)
from ._sift import take_image

if TYPE_CHECKING:
    import cv2


def take_mask(call: Call, mask: Array) -> _core.Array:
    """As in cv2, an empty one is none."""
    return call.take(None if getattr(mask, "size", 1) == 0 else mask, "the mask", ("uint8", "bool"))


def _give_keypoints(call: Call, rows: _core.Array) -> Array:
    return call.give_rows(rows, 7, "float32")[:, :6]


@checked_methods
class ORB:
    """The features of cv2.ORB. An image is uint8: grey, BGR or BGRA."""

    def __init__(
        self,
        nfeatures: int = 500,
        scaleFactor: float = 1.2,
        nlevels: int = 8,
        edgeThreshold: int = 31,
        firstLevel: int = 0,
        WTA_K: int = 2,
        scoreType: int = ORB_HARRIS_SCORE,
        patchSize: int = 31,
        fastThreshold: int = 20,
    ) -> None:
        # As in OpenCV, the factor is a float32 here and a float64 in its setter.
        self.__setstate__(
            {
                "nfeatures": nfeatures,
                "scaleFactor": float(np.float32(scaleFactor)),
                "nlevels": nlevels,
                "edgeThreshold": edgeThreshold,
                "firstLevel": firstLevel,
                "WTA_K": WTA_K,
                "scoreType": scoreType,
                "patchSize": patchSize,
                "fastThreshold": fastThreshold,
            }
        )

    @classmethod
    def create(cls, *arguments: Any, **keywords: Any) -> ORB:
        """The constructor, by cv2's name."""
        return cls(*arguments, **keywords)

    def __getstate__(self) -> dict[str, Any]:
        return self._settings

    def __setstate__(self, settings: dict[str, Any]) -> None:
        native = _core.Orb(*settings.values())
        native.set_scale_factor(settings["scaleFactor"])
        self._native, self._settings = native, settings

    def _set(self, **changes: float) -> None:
        self.__setstate__(self._settings | changes)

    def _detect(
        self, image: Array, mask: Array, describes: bool
    ) -> tuple[Call, _core.Array, Array]:
        call = Call(image, mask)
        keypoints, rows = self._native.detect(
            take_image(call, image), take_mask(call, mask), describes, call.queue
        )
        return call, keypoints, call.give_rows(rows, 32, "uint8")

    @gives_umats
    def detectAndCompute(
        self,
        image: Array,
        mask: Array = None,
        descriptors: Array = None,
        useProvidedKeypoints: bool = False,
    ) -> tuple[tuple[cv2.KeyPoint, ...], Array]:
        """As in cv2: the keypoints, and their descriptors or None."""
        if useProvidedKeypoints:
            raise ValueError("to describe keypoints that you have, call compute")
        _, keypoints, rows = self._detect(image, mask, True)
        return to_keypoints(keypoints), fill(descriptors, rows) if len(rows) else None

    def detect(self, image: Array, mask: Array = None) -> tuple[cv2.KeyPoint, ...]:
        """As in cv2, for one image."""
        return to_keypoints(self._detect(image, mask, False)[1])

    @gives_umats
    def compute(
        self, image: Array, keypoints: Sequence[cv2.KeyPoint], descriptors: Array = None
    ) -> tuple[tuple[cv2.KeyPoint, ...], Array]:
        """As in cv2, for one image: the keypoints that are not near the border, and their descriptors."""
        call = Call(image)
        places = call.take_rows(fromKeyPoints(keypoints), "keypoints", ("float32",))
        kept, result = self._native.compute(take_image(call, image), places, call.queue)
        return copy_keypoints(keypoints[i] for i in kept), fill(
            descriptors, call.give_rows(result, 32, "uint8")
        ) if kept else None

    def detectAndComputeArrays(self, image: Array, mask: Array = None) -> tuple[Array, Array]:
        """N x 6 keypoints, as SIFT's, and N x 32 descriptors; on the GPU if the image is."""
        call, keypoints, rows = self._detect(image, mask, True)
        return _give_keypoints(call, call.queue.upload(keypoints)), rows

    def detectAndComputeBatch(self, images: Sequence[Array]) -> list[tuple[Array, Array]]:
        """`detectAndComputeArrays` for many frames in one call. It keeps no ties beyond `nfeatures`."""
        frames = list(images)
        call = Call(*frames)
        found = self._native.detect_all([take_image(call, frame) for frame in frames], call.queue)
        return [
            (_give_keypoints(call, points), call.give_rows(rows, 32, "uint8"))
            for points, rows in found
        ]

    def descriptorSize(self) -> int:
        return 32

    def descriptorType(self) -> int:
        return CV_8U

    def defaultNorm(self) -> int:
        return NORM_HAMMING if self.getWTA_K() == 2 else NORM_HAMMING2

    def getMaxFeatures(self) -> int:
        return int(self._settings["nfeatures"])

    def setMaxFeatures(self, maxFeatures: int) -> None:
        self._set(nfeatures=maxFeatures)

    def getScaleFactor(self) -> float:
        return float(self._settings["scaleFactor"])

    def setScaleFactor(self, scaleFactor: float) -> None:
        self._set(scaleFactor=scaleFactor)

    def getNLevels(self) -> int:
        return int(self._settings["nlevels"])

    def setNLevels(self, nlevels: int) -> None:
        self._set(nlevels=nlevels)

    def getEdgeThreshold(self) -> int:
        return int(self._settings["edgeThreshold"])

    def setEdgeThreshold(self, edgeThreshold: int) -> None:
        self._set(edgeThreshold=edgeThreshold)

    def getFirstLevel(self) -> int:
        return int(self._settings["firstLevel"])

    def setFirstLevel(self, firstLevel: int) -> None:
        self._set(firstLevel=firstLevel)

    def getWTA_K(self) -> int:
        return int(self._settings["WTA_K"])

    def setWTA_K(self, wta_k: int) -> None:
        self._set(WTA_K=wta_k)

    def getScoreType(self) -> int:
        return int(self._settings["scoreType"])

    def setScoreType(self, scoreType: int) -> None:
        self._set(scoreType=scoreType)

    def getPatchSize(self) -> int:
        return int(self._settings["patchSize"])

    def setPatchSize(self, patchSize: int) -> None:
        self._set(patchSize=patchSize)

    def getFastThreshold(self) -> int:
        return int(self._settings["fastThreshold"])

    def setFastThreshold(self, fastThreshold: int) -> None:
        self._set(fastThreshold=fastThreshold)


@checked_methods
class FastFeatureDetector:
    """The keypoints of cv2.FastFeatureDetector, in its order."""

    def __init__(
        self,
        threshold: int = 10,
        nonmaxSuppression: bool = True,
        type: int = FAST_FEATURE_DETECTOR_TYPE_9_16,
    ) -> None:
        self._threshold, self._suppresses, self._type = threshold, nonmaxSuppression, type

    @classmethod
    def create(cls, *arguments: Any, **keywords: Any) -> FastFeatureDetector:
        """The constructor, by cv2's name."""
        return cls(*arguments, **keywords)

    def _detect(self, call: Call, image: Array, mask: Array) -> _core.Array:
        return _core.fast_corners(
            take_image(call, image),
            take_mask(call, mask),
            self._threshold,
            self._suppresses,
            self._type,
            call.queue,
        )

    def detect(self, image: Array, mask: Array = None) -> tuple[cv2.KeyPoint, ...]:
        """As in cv2, for one image."""
        return to_keypoints(self._detect(Call(image, mask), image, mask))

    def detectArrays(self, image: Array, mask: Array = None) -> Array:
        """N x 6 keypoints, as SIFT's; on the GPU if the image is."""
        call = Call(image, mask)
        return _give_keypoints(call, call.queue.upload(self._detect(call, image, mask)))

    def getThreshold(self) -> int:
        return self._threshold

    def setThreshold(self, threshold: int) -> None:
        self._threshold = threshold

    def getNonmaxSuppression(self) -> bool:
        return self._suppresses

    def setNonmaxSuppression(self, f: bool) -> None:
        self._suppresses = f

    def getType(self) -> int:
        return self._type

    def setType(self, type: int) -> None:
        self._type = type


ORB_create = ORB
FastFeatureDetector_create = FastFeatureDetector
