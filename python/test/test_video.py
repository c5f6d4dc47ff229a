import pickle

import numpy as np
import pytest

import cvannex

cv2 = pytest.importorskip("cv2")


def fields(keypoints):
    return [(k.octave, k.pt[::-1], k.size, k.class_id) for k in keypoints]


def test_orb_and_fast_are_cv2s(image):
    ours, theirs = (module.ORB_create(300, nlevels=4) for module in (cvannex, cv2))
    for orb in ours, theirs:
        orb.setScaleFactor(1.3)
    found = [
        dict(zip(fields(k), d, strict=True))
        for k, d in (
            orb.detectAndCompute(image, None) for orb in (pickle.loads(pickle.dumps(ours)), theirs)
        )
    ]
    assert found[0].keys() == found[1].keys() and len(found[0]) > 100
    assert max(np.unpackbits(found[0][key] ^ found[1][key]).sum() for key in found[0]) <= 4
    corners = cvannex.FastFeatureDetector_create(30).detect(image)
    assert fields(corners) == fields(cv2.FastFeatureDetector_create(30).detect(image))
    (kept, rows), (expected, expected_rows) = (
        ours.compute(image, corners),
        theirs.compute(image, corners),
    )
    assert fields(kept) == fields(expected) and np.unpackbits(rows ^ expected_rows).mean() < 1e-3
    assert ours.detectAndCompute(0 * image, None) == ((), None)
    batch = ours.detectAndComputeBatch([image, image[::-1]])
    assert sorted(map(bytes, batch[0][1])) == sorted(
        map(bytes, ours.detectAndComputeArrays(image)[1])
    )


def test_corners_and_flow_are_cv2s(image):
    corners = cvannex.goodFeaturesToTrack(
        image, mask=None, maxCorners=100, qualityLevel=0.05, minDistance=7, blockSize=7
    )
    assert np.array_equal(corners, cv2.goodFeaturesToTrack(image, 100, 0.05, 7, blockSize=7))
    assert np.array_equal(
        cvannex.goodFeaturesToTrack(image, 50, 0.05, 7, mask=None, blockSize=3, gradientSize=5),
        cv2.goodFeaturesToTrack(image, 50, 0.05, 7, mask=None, blockSize=3, gradientSize=5),
    )
    assert cvannex.goodFeaturesToTrack(0 * image, 9, 0.1, 1) is None
    moved = np.roll(image, (2, -3), (0, 1))
    for points, flags in (corners, 0), (corners[:, 0], cv2.OPTFLOW_USE_INITIAL_FLOW):
        ours, theirs = (
            module.calcOpticalFlowPyrLK(
                image, moved, points, points + 1, winSize=(15, 15), flags=flags
            )
            for module in (cvannex, cv2)
        )
        assert [a.shape for a in ours] == [a.shape for a in theirs] and np.array_equal(
            ours[1], theirs[1]
        )
        assert np.abs(ours[0] - theirs[0]).max() < 0.05
    assert cvannex.calcOpticalFlowPyrLK(image, moved, corners[:0], None) == (None, None, None)
    assert isinstance(
        cvannex.calcOpticalFlowPyrLK(cv2.UMat(image), moved, corners, None)[0], cv2.UMat
    )

    tracker = cvannex.PointTracker(50)
    tracker.track(image)
    tracks = tracker.track(moved)
    assert (tracks.ages == 1).sum() > 40 and len(set(tracks.ids)) == 50
    shift = cv2.estimateAffinePartial2D(tracks.previous, tracks.points)[0] @ [150, 100, 1]
    assert np.allclose(shift, (147, 102), atol=0.3)


@pytest.mark.parametrize("finder", ["ORB_create", "SIFT_create"])
@pytest.mark.parametrize("kind", ["BestOf2NearestMatcher", "AffineBestOf2NearestMatcher"])
def test_stitching_types_go_into_cv2(image, finder, kind):
    views = [image[:, :220], np.zeros((99, 99), np.uint8), image[10:, 70:]]
    features = cvannex.detail.computeImageFeatures(getattr(cvannex, finder)(), views)
    ours = getattr(cvannex.detail, kind)().apply2(features)
    theirs = getattr(cv2.detail, kind)().apply2(features)
    assert [(m.src_img_idx, m.dst_img_idx) for m in ours] == [
        (m.src_img_idx, m.dst_img_idx) for m in theirs
    ]
    for index in 2, 6:
        assert (
            ours[index].num_inliers
            == sum(ours[index].getInliers())
            > 0.8 * theirs[index].num_inliers
        )
        assert np.abs(ours[index].H @ [9, 9, 1] - theirs[index].H @ [9, 9, 1]).max() < 1
    assert list(cv2.detail.leaveBiggestComponent(features, ours, 0.5)) == [0, 2]


def test_flann_keeps_its_index_for_a_large_set():
    rng = np.random.default_rng(0)
    train = rng.normal(size=(60000, 128)).astype(np.float32)
    matcher = cvannex.FlannBasedMatcher({"algorithm": 1, "trees": 1}, {"checks": 8})
    matcher.add([train[:100], train[100:]])
    for _ in range(2):
        found = [(m.imgIdx, m.trainIdx, m.distance) for m in matcher.match(train[::50])]
        assert found[:3] == [(0, 0, 0), (0, 50, 0), (1, 0, 0)]
    assert len(pickle.loads(pickle.dumps(matcher)).getTrainDescriptors()) == 2


def test_flann_takes_parameters_of_any_kind_of_number():
    train = np.random.default_rng(0).normal(size=(40000, 64)).astype(np.float32)
    matcher = cvannex.FlannBasedMatcher(
        {"algorithm": 1, "trees": 1.0}, {"checks": 8.0, "eps": 0, "sorted": 1}
    )
    assert matcher.match(train, train)[7].trainIdx == 7


def test_no_descriptors_are_not_the_added_ones():
    matcher, rows = cvannex.BFMatcher(), np.eye(4, dtype=np.float32)
    matcher.add([rows])
    assert len(matcher.clone().match(rows)) == 4
    assert not matcher.match(rows, None) and not matcher.clone(True).match(rows)


def test_orb_returns_copies_of_keypoints(image):
    orb = cvannex.ORB_create()
    given = orb.detect(image, np.array([]))
    given[0].class_id = 7
    kept = orb.compute(image, given[:1])[0][0]
    assert kept is not given[0] and (kept.pt, kept.class_id) == (given[0].pt, 7)


def test_exact_matches_are_duplicates_only_on_top_of_each_other(image):
    views = [image[:, :-40], image[:, 40:], image[:, :-40]]
    features = cvannex.detail.computeImageFeatures(cvannex.SIFT_create(), views)
    matches = cvannex.detail.BestOf2NearestMatcher(matches_confindece_thresh=2).apply2(features)
    assert (matches[1].confidence, matches[2].confidence) == (2, 0)
