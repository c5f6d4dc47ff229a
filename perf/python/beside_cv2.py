"""Times the drop-ins beside cv2's calls, from small sizes up. Both give cv2's objects.

usage: beside_cv2.py MOSAIC_1080P_PNG
"""

import functools
import sys
import timeit
from collections.abc import Callable
from typing import Any

import cv2
import numpy as np

import cvannex


def milliseconds(call: Callable[[], object]) -> float:
    call()
    number = max(1, int(0.004 / timeit.timeit(call, number=1)))
    return 1000 * float(np.median(timeit.repeat(call, number=number, repeat=5))) / number


def compare(name: str, function: Callable[[Any], Any], *arguments: Any) -> None:
    ours, theirs = (
        milliseconds(functools.partial(function(module), *arguments)) for module in (cvannex, cv2)
    )
    print(f"| {name} | {ours:.3g} | {theirs:.3g} |{' slower' * (ours > theirs)}")


def matchers(image: Any) -> None:
    floats = cv2.SIFT.create(4000).detectAndCompute(image, None)[1]
    bits = cv2.ORB.create(4000).detectAndCompute(image, None)[1]
    for count in 10, 100, 200, 500, 2000:
        sets = floats[:count], floats[-count:]
        compare(f"knnMatch of {count} SIFT", lambda m: m.BFMatcher().knnMatch, *sets, 2)
        compare(f"FLANN of {count} SIFT", lambda m: m.FlannBasedMatcher().knnMatch, *sets, 2)
        sets = bits[:count], bits[-count:]
        compare(
            f"knnMatch of {count} ORB", lambda m: m.BFMatcher(m.NORM_HAMMING).knnMatch, *sets, 2
        )


def geometry() -> None:
    rng = np.random.default_rng(0)
    camera = np.array([[800.0, 0, 400], [0, 800, 300], [0, 0, 1]])
    for count, wrong in (20, 0), (20, 4), (100, 10), (100, 50), (1000, 300):
        scene = rng.uniform((-1, -1, 3), (1, 1, 6), (count, 3))
        views = [(scene + step) @ camera.T for step in ((0, 0, 0), (0.5, 0.1, 0.1))]
        p, q = (view[:, :2] / view[:, 2:] + rng.normal(0, 0.3, (count, 2)) for view in views)
        flat = p + 20 + rng.normal(0, 0.3, p.shape)
        q[:wrong] = flat[:wrong] = rng.uniform(0, 600, (wrong, 2))
        name = f"of {count} with {wrong} wrong"
        compare(f"H {name}", lambda m: m.findHomography, p, flat, cv2.RANSAC)
        compare(f"F {name}", lambda m: m.findFundamentalMat, p, q, cv2.RANSAC)
        compare(f"E {name}", lambda m: m.findEssentialMat, p, q, camera)
        compare(f"PnP {name}", lambda m: m.solvePnPRansac, scene, q, camera, None)


def frames(image: Any) -> None:
    for side in 64, 128, 256, 512, 1024:
        first, second = image[:side, :side].copy(), image[2 : side + 2, 1 : side + 1].copy()
        compare(f"SIFT at {side}", lambda m: m.SIFT_create().detectAndCompute, first, None)
        compare(f"ORB at {side}", lambda m: m.ORB_create().detectAndCompute, first, None)
        compare(f"FAST at {side}", lambda m: m.FastFeatureDetector_create().detect, first)
        compare(f"corners at {side}", lambda m: m.goodFeaturesToTrack, first, 500, 0.01, 8)
        corners = cv2.goodFeaturesToTrack(first, 500, 0.01, 8)
        compare(f"flow at {side}", lambda m: m.calcOpticalFlowPyrLK, first, second, corners, None)


def main() -> None:
    image = cv2.imread(sys.argv[1], cv2.IMREAD_GRAYSCALE)
    print(f"| Call | cvannex on {cvannex.get_backend()}, ms | cv2, ms |\n| --- | --- | --- |")
    matchers(image)
    geometry()
    frames(image)


if __name__ == "__main__":
    main()
