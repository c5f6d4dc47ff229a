"""The calls of OpenCV's tutorials, against cv2 itself."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import cvannex

cv2 = pytest.importorskip("cv2")

TRUE_H = np.array([[0.9, 0.1, 5], [-0.1, 0.95, 20], [1e-4, 0, 1]])
K = np.array([[500.0, 0, 320], [0, 500, 240], [0, 0, 1]])


def fields(lists):
    return [[(m.queryIdx, m.trainIdx, m.imgIdx, round(m.distance, 1)) for m in ms] for ms in lists]


@pytest.fixture
def views(rng):
    points = rng.uniform((-2, -2, 4), (2, 2, 9), (200, 3))
    turn, shift = cv2.Rodrigues(np.array([0.05, -0.1, 0.02]))[0], np.array([0.8, 0, 0.6])
    p, q = ((x @ K.T)[:, :2] / x[:, 2:] for x in (points, points @ turn.T + shift))
    q[150:] = rng.uniform(0, 480, (50, 2))
    return p, q, turn, shift


def test_constants():
    for name in filter(str.isupper, cvannex.__all__):
        if isinstance(getattr(cvannex, name), int):
            assert getattr(cvannex, name) == getattr(cv2, name), name


def test_sift_gives_the_objects_of_cv2(image):
    colour = cv2.cvtColor(image, cv2.COLOR_GRAY2BGR)
    sift = cvannex.SIFT_create(contrastThreshold=0.05)
    ours, descriptors = sift.detectAndCompute(colour, None)
    theirs, expected = cv2.SIFT_create(contrastThreshold=0.05).detectAndCompute(colour, None)
    assert type(ours) is tuple and type(ours[0]) is cv2.KeyPoint
    assert len(theirs) > 200 and abs(len(ours) - len(theirs)) <= 2
    matches = cv2.BFMatcher().match(descriptors, expected)
    twins = [(ours[m.queryIdx], theirs[m.trainIdx]) for m in matches if m.distance < 10]
    assert len(twins) > 0.98 * len(ours)
    assert all(
        abs(a.pt[0] - b.pt[0]) < 0.01 and (a.octave ^ b.octave) & 0xFFFF == 0 for a, b in twins
    )
    assert cv2.drawKeypoints(colour, ours, None).shape == colour.shape
    assert np.abs(sift.compute(colour, sift.detect(colour, None))[1] - descriptors).max() <= 1
    assert sift.detectAndCompute(np.zeros((9, 9), np.uint8), None) == ((), None)


@pytest.mark.parametrize("norm", [cv2.NORM_L2, cv2.NORM_HAMMING])
def test_matchers_agree(norm, rng):
    dtype = np.float32 if norm == cv2.NORM_L2 else np.uint8
    a, b, c = (rng.integers(0, 256, (n, 32)).astype(dtype) for n in (31, 47, 5))
    mask = (rng.random((31, 47)) < 0.04).astype(np.uint8)
    radius = 480.5 if norm == cv2.NORM_L2 else 110.5

    def answers(package):
        matcher = package.BFMatcher(norm)
        results = [
            [package.BFMatcher(norm, crossCheck=True).match(a, b)],
            matcher.knnMatch(a, b, k=2),
            matcher.knnMatch(a, c, 9),
            matcher.knnMatch(a, b, 2, mask, True),
            [sorted(ms, key=lambda m: m.trainIdx) for ms in matcher.radiusMatch(a, b, radius)],
            matcher.knnMatch(a[:0], b, 2),
        ]
        matcher.add([b, c])
        return list(map(fields, [*results, matcher.knnMatch(a, k=3), [matcher.match(a)]]))

    assert answers(cvannex) == answers(cv2)


def test_the_homography_tutorial(image):
    other = cv2.warpPerspective(image, TRUE_H, image.shape[::-1])
    sift = pickle.loads(pickle.dumps(cvannex.SIFT_create()))
    (kp1, des1), (kp2, des2) = (sift.detectAndCompute(each, None) for each in (image, other))
    flann = cvannex.FlannBasedMatcher({"algorithm": 1, "trees": 5}, {"checks": 50})
    good = [m for m, n in flann.knnMatch(des1, des2, k=2) if m.distance < 0.7 * n.distance]
    assert fields([good]) == fields(
        [sorted(flann.ratioMatch(des1, des2, 0.7), key=lambda m: m.queryIdx)]
    )
    p = np.float32([kp1[m.queryIdx].pt for m in good]).reshape(-1, 1, 2)
    q = np.float32([kp2[m.trainIdx].pt for m in good]).reshape(-1, 1, 2)
    H, mask = cvannex.findHomography(p, q, cv2.RANSAC, 5.0)
    assert mask.shape == (len(good), 1) and mask.dtype == np.uint8
    assert_allclose(cv2.perspectiveTransform(p, H), cv2.perspectiveTransform(p, TRUE_H), atol=0.5)
    assert cv2.drawMatches(
        image, kp1, other, kp2, good, None, matchesMask=mask.ravel().tolist()
    ).any()
    assert len(cvannex.TensorMatcher().match(kp1, des1, kp2, des2)) > len(good) / 2


def test_every_form_has_the_shapes_of_cv2(views):
    p, q, _, _ = views
    E, usac, none = cv2.findEssentialMat(p, q, K)[0], cv2.UsacParams(), np.zeros(5)
    calls = [
        ("findHomography", p, q),
        ("findHomography", p, q, usac),
        ("findFundamentalMat", np.int32(p), np.int32(q), cv2.FM_LMEDS),
        ("findFundamentalMat", p, q, cv2.FM_RANSAC, 1.0, 0.99, None),
        ("findFundamentalMat", p, q, cv2.USAC_MAGSAC, 1.0, 0.99, 500),
        ("findFundamentalMat", p, q, usac),
        ("findEssentialMat", p, q, K, cv2.RANSAC, 0.999, 1.0, None),
        ("findEssentialMat", p, q, K, none, K, none),
        ("findEssentialMat", p, q, K, K, none, none, usac),
        ("estimateAffine2D", p, q),
        ("estimateAffine2D", p, q, usac),
        ("estimateAffinePartial2D", p, q),
        ("recoverPose", E, p, q, K),
        ("recoverPose", E, p, q),
        ("recoverPose", p, q, K, none, K, none),
    ]
    for name, *arguments in calls:
        ours, theirs = (getattr(package, name)(*arguments) for package in (cvannex, cv2))
        assert [np.shape(x) for x in ours] == [np.shape(x) for x in theirs], name
    with pytest.raises(TypeError, match="fit none of these forms"):
        cvannex.findHomography(p, q, threshold=3)
    assert cvannex.findHomography(p[:3], q[:3], cv2.RANSAC)[0] is None


def test_the_pose_is_recovered(views):
    p, q, turn, shift = views
    E, mask = cvannex.findEssentialMat(p, q, focal=500.0, pp=(320, 240), method=cv2.RANSAC)
    assert mask[:150].all() and mask[150:].sum() < 3
    count, R, t, inliers, points = cvannex.recoverPose(E, p, q, K, distanceThresh=50, mask=mask)
    assert 150 <= count < 153 and inliers is mask and points.shape == (4, 200)
    assert_allclose(R, turn, atol=2e-3)
    assert_allclose(t.ravel(), shift, atol=2e-2)


def test_solve_and_invert():
    a, b = np.array([[4.0, 1], [1, 3]]), np.array([[1.0], [2]])
    for package_call in (
        lambda package: package.solve(a, b, flags=cv2.DECOMP_CHOLESKY),
        lambda package: package.invert(a, flags=cv2.DECOMP_CHOLESKY),
    ):
        ours, theirs = package_call(cvannex), package_call(cv2)
        assert ours[0] == theirs[0]
        assert_allclose(ours[1], theirs[1], strict=True)


def test_keypoints_convert_both_ways(image):
    rows = cvannex.SIFT_create().detectArrays(image)
    assert_array_equal(cvannex.fromKeyPoints(cvannex.toKeyPoints(rows)), rows)


def test_the_spellings_that_cv2_takes(rng):
    scene = rng.uniform((-1, -1, 4), (1, 1, 8), (60, 3))
    p, q = ((x / x[:, 2:] @ K.T)[:, :2] for x in (scene, scene + [0.5, 0, 0.1]))
    expected, _ = cvannex.findFundamentalMat(p, q, cv2.FM_RANSAC)
    assert_allclose(cvannex.findFundamentalMat(p, q, cv2.FM_RANSAC, None, None)[0], expected)
    assert cvannex.findHomography(p, p, cv2.RANSAC, maxIters=1e5)[1].all()
    H, mask = cvannex.findHomography(cv2.UMat(p), cv2.UMat(p), cv2.RANSAC)
    assert_allclose(H, np.eye(3), atol=1e-3)
    assert mask.get().all()
    E, mask = cvannex.findEssentialMat(p, q, K)
    ours, theirs = (m.recoverPose(E, p, q, K, 1e9, mask=mask.copy()) for m in (cvannex, cv2))
    assert len(ours) == len(theirs) == 4
    assert_allclose(ours[2], theirs[2], atol=1e-4)
    matcher = cvannex.DescriptorMatcher_create("BruteForce-Hamming")
    assert matcher.match(np.uint8([[7]]), np.uint8([[0]]))[0].distance == 3
    with pytest.raises((TypeError, ValueError), match="NORM_HAMMING"):
        cvannex.FlannBasedMatcher().match(np.uint8([[7]]), np.uint8([[0]]))
