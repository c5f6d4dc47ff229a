"""The forms with plain arrays, for each framework."""

import gc
import pickle
import weakref

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import cvannex
from cvannex import linalg


def positive_definite(rng, *shape):
    roots = rng.normal(size=(*shape, shape[-1] + 3))
    return (roots @ roots.swapaxes(-1, -2) + np.eye(shape[-1])).astype(np.float32)


def test_sift_is_the_same_for_every_kind_and_layout(kind, image):
    sift = cvannex.SIFT_create()
    for region in (np.s_[:40, :40], np.s_[3:, 5:-2], np.s_[::2, ::2], np.s_[:3, :3], np.s_[:, :]):
        expected = cvannex.SIFT_create().detectAndComputeArrays(image[region].copy())
        found = sift.detectAndComputeArrays(kind(image)[region])
        for ours, theirs in zip(found, expected, strict=True):
            assert_array_equal(kind.read(ours), theirs, strict=True)
    assert len(expected[0]) > 200
    assert np.abs(kind.read(sift.computeArrays(kind(image), found[0])) - expected[1]).max() <= 1
    left = kind.read(sift.detectArrays(kind(image), kind(np.indices(image.shape)[1] < 100)))
    assert_array_equal(left, expected[0][expected[0][:, 0] < 99.5])


def test_host_arrays_of_any_layout(image):
    sift = cvannex.SIFT_create()
    frozen = np.frombuffer(image.tobytes(), np.uint8).reshape(image.shape)
    for pixels in (
        frozen,
        image.T,
        image[::-1],
        np.broadcast_to(image[..., None], (*image.shape, 3)),
    ):
        assert_array_equal(sift.detectArrays(pixels), sift.detectArrays(pixels.copy()))
    eye = 4 * np.eye(3)
    misaligned = np.frombuffer(b"." + eye.tobytes(), np.float64, offset=1).reshape(3, 3)
    for matrix in (
        misaligned,
        eye.astype(">f8"),
        eye.astype(int).tolist(),
        np.broadcast_to(eye, (2, 3, 3)),
    ):
        assert_array_equal(linalg.cholesky(matrix), np.sqrt(matrix))


def test_wrong_arrays_are_named(kind, image):
    sift = cvannex.SIFT_create()
    with pytest.raises(TypeError, match="the image is float32 but must be uint8"):
        sift.detectArrays(kind(image.astype(np.float32)))
    with pytest.raises(ValueError, match=r"shape \(3, 241, 323\)"):
        sift.detectArrays(kind(np.stack([image] * 3)))
    with pytest.raises(ValueError, match="cv2.imread"):
        sift.detectArrays(None)
    with pytest.raises(TypeError, match="float16 but must be float32 or float64"):
        linalg.cholesky(kind(np.eye(2, dtype=np.float16)))
    with pytest.raises(ValueError, match="nOctaveLayers"):
        cvannex.SIFT_create(nOctaveLayers=0)


def test_nearest_neighbours(kind, rng):
    a, b = (rng.integers(0, 100, (n, 20)).astype(np.float32) for n in (33, 70))
    distances = np.linalg.norm(a[:, None] - b, axis=2)
    matcher = pickle.loads(pickle.dumps(cvannex.BFMatcher()))
    indices, nearest = map(kind.read, matcher.knnMatchArrays(kind(a), kind(b), 40))
    assert_array_equal(indices, distances.argsort(axis=1, kind="stable")[:, :40])
    assert_allclose(nearest, np.sort(distances)[:, :40], rtol=1e-5)
    pairs, _ = map(kind.read, matcher.ratioMatchArrays(kind(a), kind(b), 0.9))
    assert sorted(pairs[:, 0]) == list(np.flatnonzero(nearest[:, 0] < 0.9 * nearest[:, 1]))
    assert len(matcher.radiusMatchArrays(kind(a), kind(b), 150.1)[0]) == (distances < 150.1).sum()
    assert (kind.read(matcher.matchArrays(kind(a), kind(b[:0]))[0]) == -1).all()
    assert kind.read(matcher.ratioMatchArrays(kind(a[:0]), kind(b))[0]).shape == (0, 2)


def test_images_to_verified_pairs(kind, image):
    sift = cvannex.SIFT_create()
    pictures = image[:, :280], image[16:, 32:], np.zeros_like(image)
    keypoints, descriptors = zip(
        *(sift.detectAndComputeArrays(kind(p)) for p in pictures), strict=True
    )
    found = cvannex.BFMatcher().ratioMatchPairsArrays(descriptors, [(0, 1), (0, 2)], mutual=True)
    views = cvannex.estimateTwoViews(keypoints, found)
    assert views.verdicts == ["planar-or-panoramic", "none"]
    assert_allclose(views.H[0] / views.H[0, 2, 2], [[1, 0, -32], [0, 1, -16], [0, 0, 1]], atol=0.1)
    assert kind.read(views.mask).sum() == views.inliers[0] > 100
    p, q = (keypoints[side][found.matches[:, side], :2] for side in (0, 1))
    _, mask = cvannex.findHomography(p, q, cvannex.RANSAC)
    assert kind.read(mask).sum() > 100


def test_tensor_matching_undoes_a_shuffle(kind, rng):
    points, order = rng.random((15, 2), np.float32), rng.permutation(15)
    turned = points[order] @ np.float32([[0, 2], [-2, 0]])
    pairs, _ = cvannex.TensorMatcher().matchPointsArrays(kind(turned), kind(points))
    assert_array_equal(kind.read(pairs)[:, 1], order)


@pytest.mark.parametrize("shape", [(1,), (5,), (3, 2, 7), (2, 131), (0, 4)])
def test_linalg_agrees_with_numpy(kind, rng, shape):
    a = positive_definite(rng, *shape)
    b = rng.normal(size=(*shape, 2)).astype(np.float32)
    wide = a.astype(np.float64)
    factor, x = linalg.cholesky(kind(a)), np.linalg.solve(wide, b)
    cases = [
        (factor, np.linalg.cholesky(wide)),
        (linalg.cho_solve(factor, kind(b)), x),
        (linalg.solve(kind(a), kind(b)[..., 0]), x[..., 0]),
        (
            linalg.solve(kind(a), kind(b), damping=2),
            np.linalg.solve(wide + 2 * np.eye(shape[-1]), b),
        ),
        (
            linalg.solve_triangular(
                factor, linalg.solve_triangular(factor, kind(b)), transposed=True
            ),
            x,
        ),
        (linalg.cho_inverse(factor), np.linalg.inv(wide)),
        (linalg.cho_logdet(factor), np.linalg.slogdet(wide)[1]),
        (linalg.lstsq(kind(a[..., :1]), kind(b)), np.linalg.pinv(wide[..., :1]) @ b),
    ]
    for ours, expected in cases:
        assert tuple(ours.shape) == expected.shape
        assert_allclose(kind.read(ours), expected, rtol=1e-4, atol=2e-4)


def test_a_bad_matrix_is_named(kind, rng):
    a = positive_definite(rng, 4, 3)
    a[2, 1, 1] = -1
    with pytest.raises(np.linalg.LinAlgError, match=r"matrix \[2\] .* pivot 2"):
        linalg.cholesky(kind(a))
    assert_array_equal(kind.read(linalg.cholesky(kind(a), return_status=True)[1]), [0, 0, 2, 0])


def test_mixed_precision_reaches_double(rng):
    a, x = positive_definite(rng, 50).astype(np.float64), rng.normal(size=50)
    assert_allclose(linalg.solve_mixed(a, a @ x), x, atol=1e-12)


def test_the_callers_stream_outlives_what_uses_it():
    class Owner:
        pass

    owner = Owner()
    is_alive = weakref.ref(owner)
    if not cvannex.device_count():
        pytest.skip(cvannex.cuda_unavailable_reason())
    queue = cvannex._core.Queue.wrap(0, owner)
    del owner
    assert is_alive()
    del queue
    assert not is_alive()


def test_work_is_ordered_on_the_callers_stream(kind_with_streams, rng):
    kind, a = kind_with_streams, positive_definite(rng, 40, 24)
    matrices, late, busy = kind(a), kind(np.zeros_like(a)), kind(np.ones((4096, 4096), np.float32))
    cuda = kind.module.cuda
    kind.read(busy[:1])
    stream = cuda.Stream() if kind.name == "torch" else cuda.Stream(non_blocking=True)
    for _ in range(2):  # The first round loads kernels, which waits for the GPU.
        with cuda.stream(stream) if kind.name == "torch" else stream:
            late *= 0
            for _ in range(20):
                busy @ busy
            late += matrices
            factor = linalg.cholesky(late, return_status=True)[0]
            is_waiting = not (stream.query() if kind.name == "torch" else stream.done)
            doubled = 2 * factor
            del factor
            gc.collect()
            linalg.cholesky(4 * matrices, return_status=True)
            assert_allclose(kind.read(doubled), 2 * np.linalg.cholesky(a), atol=1e-3)
    assert is_waiting


def test_indices_are_not_truncated():
    sets = [np.eye(4, dtype=np.float32)] * 2
    for pair in [(0, 1.5), (0, 2**32 + 1)]:
        with pytest.raises(ValueError, match="whole numbers"):
            cvannex.BFMatcher().ratioMatchPairsArrays(sets, [pair])


def test_pytorch_owns_its_results_and_signs(kind_with_streams):
    if kind_with_streams.name != "torch":
        pytest.skip("only for PyTorch")
    torch = kind_with_streams.module
    eye = torch.eye(300, device="cuda")
    negated = torch.complex(eye, -4 * eye).conj().imag
    before = torch.cuda.memory_allocated()
    x = cvannex.linalg.solve(negated, eye)
    assert torch.cuda.memory_allocated() >= before + x.nbytes
    assert torch.equal(x, eye / 4)


def test_a_result_of_over_two_billion_elements(kind_with_streams):
    xp = kind_with_streams.module
    where = {"device": "cuda"} if kind_with_streams.name == "torch" else {}
    matrices = xp.zeros((2**21 + 1, 32, 32), dtype=xp.float32, **where)
    matrices += 4 * xp.eye(32, dtype=xp.float32, **where)
    assert float(cvannex.linalg.cholesky(matrices)[-1, -1, -1]) == 2
