"""PnP, triangulation and bundle adjustment, against cv2."""

import cv2
import numpy as np
import pytest

import cvannex

K = np.array([[800.0, 0, 320], [0, 800, 240], [0, 0, 1]])
POSES = np.array([[0, 0.2 * i, 0.1, 0.3 * i, 0, 6] for i in range(-1, 3)])


def seen(points, pose, distortion=None):
    return cv2.projectPoints(points, pose[:3], pose[3:], K, distortion)[0][:, 0]


def test_solve_pnp_ransac_has_the_results_of_cv2(rng):
    points, lens = rng.normal(size=(80, 3)), np.array([-0.2, 0.05, 0, 0])
    pixels = seen(points, POSES[0], lens)
    pixels[:20] += 50 + rng.uniform(0, 200, (20, 2))
    expected = cv2.solvePnPRansac(points, pixels, K, lens)
    found = cvannex.solvePnPRansac(points, pixels[:, None].astype("f4"), K, lens)
    assert found[0] is True
    for ours, theirs in zip(found[1:], expected[1:], strict=True):
        assert (ours.shape, ours.dtype) == (theirs.shape, theirs.dtype)
        np.testing.assert_allclose(ours, theirs, atol=1e-5)
    rvec, tvec = (POSES[0] + 0.01).astype("f4").reshape(2, 3)
    assert cvannex.solvePnPRansac(points, pixels, K, lens, flags=cv2.SOLVEPNP_SQPNP)[0]
    cvannex.solvePnPRansac(points, pixels, K, lens, rvec, tvec, True, flags=cv2.SOLVEPNP_EPNP)
    np.testing.assert_allclose(tvec, POSES[0, 3:], atol=1e-5)
    assert len(cvannex.solvePnPRansac(points, pixels, K, lens, params=cv2.UsacParams())[4]) == 60
    ok, _, _, inliers = cvannex.solvePnPRansac(points, rng.uniform(0, 600, (80, 2)), K, None)
    assert (ok, inliers) == (False, None)


def test_triangulate_points_has_the_result_of_cv2(kind, rng):
    points = rng.normal(size=(33, 3))
    P, Q = (K @ np.c_[cv2.Rodrigues(pose[:3])[0], pose[3:]] for pose in POSES[:2])
    p, q = (seen(points, pose).astype("f4") for pose in POSES[:2])
    expected = cv2.triangulatePoints(P, Q, p.T, q.T)
    for a, b in (p.T, q.T), (p[:, None], q[None]):
        found = kind.read(cvannex.triangulatePoints(P, Q, kind(a), kind(b)))
        assert found.dtype == expected.dtype
        np.testing.assert_allclose(found, expected * np.sign(expected[3]), atol=1e-6)


def test_the_batches_find_poses_and_points(rng):
    points = rng.normal(size=(30, 3))
    pixels = np.stack([seen(points, pose) for pose in POSES])
    pixels[2, 5] += 40
    poses, mask = cvannex.estimatePoses(
        np.arange(5) * 30, np.tile(points, (4, 1)), pixels.reshape(-1, 2), K
    )
    np.testing.assert_allclose(poses, POSES, atol=1e-5)
    assert np.flatnonzero(mask == 0).tolist() == [65]
    by_track = pixels.transpose(1, 0, 2).reshape(-1, 2)
    found, mask = cvannex.triangulateTracks(
        np.arange(31) * 4, np.arange(120) % 4, by_track, K, POSES
    )
    np.testing.assert_allclose(found, points, atol=1e-6)
    assert np.flatnonzero(mask == 0).tolist() == [22]


def test_bundle_adjust_finds_the_truth(kind, rng):
    if kind.name == "jax.numpy":
        pytest.skip("JAX has no float64 by default")
    points = rng.normal(size=(60, 3))
    pixels = np.concatenate([seen(points, pose) for pose in POSES])
    observations = np.argwhere(np.ones((4, 60)))
    is_known = np.arange(60) < 5
    start = kind(points + rng.normal(0, 0.05, (60, 3)) * ~is_known[:, None])
    before = kind.read(start).copy()
    cameras = [cvannex.Camera("SIMPLE_PINHOLE", 640, 480, [780, 320, 240])]
    result = cvannex.bundle_adjust(
        cameras, kind(POSES + 0.01), start, kind(observations), kind(pixels), hold_points=is_known
    )
    assert result.reason == "converged"
    assert result.cameras[0].parameters == pytest.approx([800, 320, 240], abs=0.01)
    np.testing.assert_allclose(kind.read(result.points), points, atol=1e-4)
    np.testing.assert_allclose(kind.read(result.poses), POSES, atol=1e-4)
    assert kind.read(result.errors).max() < 1e-3
    assert np.array_equal(kind.read(start), before)
    observations[7, 1] = 60
    with pytest.raises(ValueError, match="observation 7 is of point 60"):
        cvannex.bundle_adjust(cameras, POSES, points, observations, pixels)


def test_solve_pnp_ransac_takes_the_forms_of_cv2(rng):
    points = rng.normal(size=(30, 3))
    pixels = seen(points, POSES[0])
    rvec, tvec = np.ones((2, 3, 1))
    assert cvannex.solvePnPRansac(points, pixels, K, 0, rvec, tvec)[0]
    assert (rvec == 1).all() and (tvec == 1).all()
    found = cvannex.solvePnPRansac(points, pixels, K, None, None, None, None, cv2.UsacParams())
    np.testing.assert_allclose(found[3][:, 0], POSES[0, 3:], atol=1e-4)
    assert not cvannex.solvePnPRansac(0 * points, pixels, K, None, rvec, tvec, True)[0]
    assert (tvec == 1).all()


def test_a_flat_mask_is_updated(rng):
    points = rng.normal(size=(30, 3))
    p, q = seen(points, POSES[0]), seen(points, POSES[3])
    essential = cv2.findEssentialMat(p, q, K)[0]
    q[:2, 0] = 5000, -5000
    ours = np.ones(30, np.uint8)
    theirs = cv2.recoverPose(essential, p, q, K, mask=ours.copy())[3].ravel()
    assert cvannex.recoverPose(essential, p, q, K, mask=ours)[3] is ours
    assert (ours == theirs).all() and not ours.all()
