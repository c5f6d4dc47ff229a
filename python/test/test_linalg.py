"""The calls under NumPy's and scipy's names give their answers, or refuse."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from cvannex import linalg


def test_one_triangle_is_read_only_on_request(kind, rng):
    roots = rng.normal(size=(5, 7, 9)).astype(np.float32)
    a, b = roots @ roots.swapaxes(1, 2), rng.normal(size=(5, 7, 2)).astype(np.float32)
    expected = np.linalg.solve(a, b)
    for half, lower in [(a, None), (np.tril(a), True), (np.triu(a), False)]:
        x = linalg.solve(kind(half), kind(b), lower=lower)
        assert_allclose(kind.read(x), expected, rtol=2e-3, atol=1e-3)
    a[3, 0, 6] += 1
    with pytest.raises(np.linalg.LinAlgError, match=r"matrix \[3\] is not symmetric"):
        linalg.solve(kind(a), kind(b))
    _, status = linalg.solve(kind(a), kind(b), return_status=True)
    assert kind.read(status).tolist() == [0, 0, 0, -1, 0]


@pytest.mark.parametrize("trans", [0, 1])
@pytest.mark.parametrize("half", [np.tril, np.triu])
def test_either_triangle_is_solved(kind, rng, half, trans):
    full = rng.normal(size=(6, 6)).astype(np.float32) + 5 * np.eye(6, dtype=np.float32)
    b = rng.normal(size=6).astype(np.float32)
    expected = np.linalg.solve(half(full).T if trans else half(full), b)
    for a, lower in [(half(full), None), (full, half is np.tril)]:
        x = linalg.solve_triangular(kind(a), kind(b), trans, lower)
        assert_allclose(kind.read(x), expected, atol=1e-5)
    with pytest.raises(ValueError, match="lower=True"):
        linalg.solve_triangular(kind(full), kind(b))


def test_a_cubic_in_calendar_years():
    years = np.arange(1990.0, 2021)
    values = 1e-3 * (years - 2000) ** 3 + years
    assert_allclose(linalg.lstsq(np.vander(years, 4), values)[0], 1e-3, rtol=1e-6)
    with pytest.raises(np.linalg.LinAlgError, match="rank deficient"):
        linalg.lstsq(np.stack([years, 2 * years], 1), values)


def test_scipys_forms_of_factors():
    factor = np.array([[2.0, 1], [7, 3]])
    expected = np.linalg.solve(np.triu(factor).T @ np.triu(factor), [1, 2])
    assert_allclose(linalg.cho_solve([factor, 0], [1, 2]), expected)
    with pytest.raises(np.linalg.LinAlgError, match="singular"):
        linalg.solve_triangular([[1.0, 1], [0, 0]], [1, 1])
