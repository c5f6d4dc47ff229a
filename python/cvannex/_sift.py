"""SIFT, with the interface of cv2."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from . import _core
from ._arguments import checked_methods
from ._arrays import Array, Call, as_array
from ._opencv import CV_8U, CV_32F, NORM_L2, fill, fromKeyPoints, gives_umats, toKeyPoints

if TYPE_CHECKING:
    import cv2

_SETTINGS = (
    *("features", "layers", "contrast", "edge", "image_scale", "filter_scale", "sigma"),
    *("root", "upright", "prefers_large"),
)


def take_image(call: Call, image: Array) -> _core.Array:
    if image is None:
        raise ValueError("the image is None; cv2.imread gives that for a file it cannot read")
    image = as_array(image)
    if not (image.ndim == 2 or (image.ndim == 3 and image.shape[2] in (1, 3, 4))):
        raise ValueError(
            f"the image has the shape {tuple(image.shape)} but must be (H, W), or (H, W, C) with"
            " 1, 3 or 4 channels"
        )
    return call.take(image, "the image", ("uint8",), channels=image.ndim == 3)


@checked_methods
class SIFT:
    """The features of cv2.SIFT. An image is uint8: grey, BGR or BGRA.

    Calls on one object take turns, so give each thread its own.
    """

    def __init__(
        self,
        nfeatures: int = 0,
        nOctaveLayers: int = 3,
        contrastThreshold: float = 0.04,
        edgeThreshold: float = 10,
        sigma: float = 1.6,
        descriptorType: int = CV_32F,
        enable_precise_upscale: bool = False,
    ) -> None:
        # One of cv2's two forms has enable_precise_upscale in the sixth place.
        self._is_precise = bool(enable_precise_upscale) or descriptorType is True
        self._type = descriptorType = CV_32F if isinstance(descriptorType, bool) else descriptorType
        self._dtype = "uint8" if descriptorType == CV_8U else "float32"
        self._native = _core.Sift(
            nfeatures,
            nOctaveLayers,
            contrastThreshold,
            edgeThreshold,
            sigma,
            descriptorType,
            self._is_precise,
        )

    @classmethod
    def createFast(cls, nfeatures: int = 0, descriptorType: int = CV_32F) -> SIFT:
        """The real-time preset, whose features are not OpenCV's."""
        sift = cls(descriptorType=descriptorType)
        sift._native = _core.Sift(nfeatures, descriptorType)
        return sift

    def __getstate__(self) -> dict[str, Any]:
        settings = {name: getattr(self._native, name) for name in _SETTINGS}
        return {"type": self._type, "is_precise": self._is_precise, **settings}

    def __setstate__(self, state: dict[str, Any]) -> None:
        # A sigma that is valid with any other settings, until those are set.
        SIFT.__init__(self, 0, 3, 0.04, 10, 1, state["type"], state["is_precise"])
        for name in _SETTINGS:
            setattr(self._native, name, state[name])

    def _detect(self, image: Array, mask: Array, describes: bool) -> tuple[Array, Array]:
        call = Call(image, mask)
        allowed = call.take(mask, "the mask", ("uint8", "bool"))
        keypoints, rows = self._native.detect(
            take_image(call, image), allowed, describes, call.queue
        )
        descriptors = call.give_rows(rows, 128, self._dtype) if describes else None
        return call.give_rows(keypoints, 7, "float32")[:, :6], descriptors

    def detectAndComputeArrays(self, image: Array, mask: Array = None) -> tuple[Array, Array]:
        """N x 6 keypoints and N x 128 descriptors, on the GPU if the image is.

        A keypoint is x, y, size, angle, response, and the bytes of cv2's int32 octave.
        """
        return self._detect(image, mask, True)

    def detectArrays(self, image: Array, mask: Array = None) -> Array:
        """The keypoints of `detectAndComputeArrays` alone."""
        return self._detect(image, mask, False)[0]

    def computeArrays(self, image: Array, keypoints: Array) -> Array:
        """The descriptors of N x 6 keypoints."""
        call = Call(image, keypoints)
        places = call.take_rows(keypoints, "keypoints", ("float32",), True, width=6)
        rows = self._native.compute(take_image(call, image), places, call.queue)
        return call.give_rows(rows, 128, self._dtype)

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
        keypoints, rows = self._detect(image, mask, True)
        return toKeyPoints(keypoints), fill(descriptors, rows) if len(rows) else None

    def detect(self, image: Array, mask: Array = None) -> tuple[cv2.KeyPoint, ...]:
        """As in cv2, for one image."""
        return toKeyPoints(self.detectArrays(image, mask))

    @gives_umats
    def compute(
        self, image: Array, keypoints: Sequence[cv2.KeyPoint], descriptors: Array = None
    ) -> tuple[tuple[cv2.KeyPoint, ...], Array]:
        """As in cv2, for one image."""
        rows = self.computeArrays(image, fromKeyPoints(keypoints))
        return tuple(keypoints), fill(descriptors, rows) if len(rows) else None

    def clear(self) -> None:
        """Frees the work space, which is about 150 bytes per pixel."""
        self._native.clear()

    def descriptorSize(self) -> int:
        return 128

    def descriptorType(self) -> int:
        return self._type

    def defaultNorm(self) -> int:
        return NORM_L2

    def getNFeatures(self) -> int:
        return self._native.features

    def setNFeatures(self, maxFeatures: int) -> None:
        self._native.features = maxFeatures

    def getNOctaveLayers(self) -> int:
        return self._native.layers

    def setNOctaveLayers(self, nOctaveLayers: int) -> None:
        self._native.layers = nOctaveLayers

    def getContrastThreshold(self) -> float:
        return self._native.contrast

    def setContrastThreshold(self, contrastThreshold: float) -> None:
        self._native.contrast = contrastThreshold

    def getEdgeThreshold(self) -> float:
        return self._native.edge

    def setEdgeThreshold(self, edgeThreshold: float) -> None:
        self._native.edge = edgeThreshold

    def getSigma(self) -> float:
        return self._native.sigma

    def setSigma(self, sigma: float) -> None:
        self._native.sigma = sigma

    def getRootSift(self) -> bool:
        return self._native.root

    def setRootSift(self, enable: bool) -> None:
        """Descriptors become RootSIFT's, which match better."""
        self._native.root = enable

    def getUpright(self) -> bool:
        return self._native.upright

    def setUpright(self, enable: bool) -> None:
        """One keypoint per extremum, with angle 0."""
        self._native.upright = enable

    def getPreferLarge(self) -> bool:
        return self._native.prefers_large

    def setPreferLarge(self, enable: bool) -> None:
        """A limit on the features keeps more of the large ones."""
        self._native.prefers_large = enable

    @classmethod
    def create(cls, *arguments: Any, **keywords: Any) -> SIFT:
        """The constructor, by cv2's name."""
        return cls(*arguments, **keywords)


SIFT_create = SIFT
