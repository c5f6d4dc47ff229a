"""GPU computer vision, optimisation and search, beside cv2 and PyTorch.

NumPy arrays in give NumPy arrays out. A CUDA array of PyTorch, CuPy or JAX is used where it is, on
the caller's stream, and the results are of its kind. Without a GPU everything runs on the CPU.
"""

from . import _core, hmm, linalg, optimize, search
from ._backend import cuda_unavailable_reason, device_count, get_backend, set_backend, trim_memory
from ._collection import CollectionSummary, match_collection
from ._geometry import (
    estimateAffine2D,
    estimateAffinePartial2D,
    findEssentialMat,
    findFundamentalMat,
    findHomography,
    recoverPose,
)
from ._matchers import (
    BFMatcher,
    BFMatcher_create,
    FlannBasedMatcher,
    FlannBasedMatcher_create,
    PairMatches,
)
from ._opencv import (
    CV_8U,
    CV_32F,
    DECOMP_CHOLESKY,
    DECOMP_NORMAL,
    FM_7POINT,
    FM_8POINT,
    FM_LMEDS,
    FM_RANSAC,
    LMEDS,
    NORM_HAMMING,
    NORM_HAMMING2,
    NORM_L1,
    NORM_L2,
    NORM_L2SQR,
    RANSAC,
    RHO,
    USAC_ACCURATE,
    USAC_DEFAULT,
    USAC_FAST,
    USAC_FM_8PTS,
    USAC_MAGSAC,
    USAC_PARALLEL,
    USAC_PROSAC,
    fromKeyPoints,
    toKeyPoints,
)
from ._sift import SIFT, SIFT_create
from ._solve import invert, solve
from ._tensor import TensorMatcher
from ._two_views import TwoViews, estimateTwoViews

__version__: str = _core.version
__all__ = [
    "BFMatcher",
    "BFMatcher_create",
    "CV_32F",
    "CV_8U",
    "CollectionSummary",
    "DECOMP_CHOLESKY",
    "DECOMP_NORMAL",
    "FM_7POINT",
    "FM_8POINT",
    "FM_LMEDS",
    "FM_RANSAC",
    "FlannBasedMatcher",
    "FlannBasedMatcher_create",
    "LMEDS",
    "NORM_HAMMING",
    "NORM_HAMMING2",
    "NORM_L1",
    "NORM_L2",
    "NORM_L2SQR",
    "PairMatches",
    "RANSAC",
    "RHO",
    "SIFT",
    "SIFT_create",
    "TensorMatcher",
    "TwoViews",
    "USAC_ACCURATE",
    "USAC_DEFAULT",
    "USAC_FAST",
    "USAC_FM_8PTS",
    "USAC_MAGSAC",
    "USAC_PARALLEL",
    "USAC_PROSAC",
    "cuda_unavailable_reason",
    "device_count",
    "estimateAffine2D",
    "estimateAffinePartial2D",
    "estimateTwoViews",
    "findEssentialMat",
    "findFundamentalMat",
    "findHomography",
    "fromKeyPoints",
    "get_backend",
    "hmm",
    "invert",
    "linalg",
    "match_collection",
    "optimize",
    "recoverPose",
    "search",
    "set_backend",
    "solve",
    "toKeyPoints",
    "trim_memory",
]
