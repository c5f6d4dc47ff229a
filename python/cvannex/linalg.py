"""Cholesky factorisation and what follows from it, for one matrix or a batch.

Matrices have the shape (..., n, n) and are float32 or float64; integers become float64. Only their
lower triangles are read. A right-hand side is (..., n) or (..., n, k), with the same leading axes.

A matrix that is not positive definite raises LinAlgError. With `return_status`, a call instead also
returns an int32 per matrix: 0, or its first bad pivot counted from 1. On the GPU it then does not wait.
"""

import math
from typing import Any

import numpy as np
from numpy.linalg import LinAlgError

from . import _core
from ._arrays import FLOATS, Array, Call, as_array, dtype_of, is_on_gpu, on_host
from ._options import choice

__all__ = [
    "LinAlgError",
    "cho_inverse",
    "cho_logdet",
    "cho_solve",
    "cholesky",
    "lstsq",
    "solve",
    "solve_mixed",
    "solve_triangular",
]


class _Batch:
    """The matrices of one call."""

    def __init__(self, matrices: Array, *others: Array, is_square: bool = True) -> None:
        self.call = Call(matrices, *others)
        matrices = as_array(matrices)
        self.shape = tuple(matrices.shape)
        if len(self.shape) < 2 or (is_square and self.shape[-1] != self.shape[-2]):
            wanted = "(..., n, n)" if is_square else "(..., m, n)"
            raise ValueError(f"the matrices have the shape {self.shape} but must be {wanted}")
        self.dtype = (
            dtype_of(matrices) if dtype_of(matrices) in FLOATS else self.call.framework.widest
        )
        self.matrices = self._take(matrices, "the matrix")

    def _take(self, array: Array, name: str, is_given_as_numbers: bool = False) -> _core.Array:
        converts = is_given_as_numbers or "int" in dtype_of(array)
        dtypes = [self.dtype] if converts or name != "the matrix" else FLOATS
        return self.call.take(array, name, dtypes, converts, rows=len(self.shape) - 1)

    def sides(self, given: Array) -> tuple[_core.Array, tuple[int, ...]]:
        """The right-hand sides, and the shape of the solutions."""
        sides = as_array(given)
        shape, axes = tuple(sides.shape), len(self.shape) - 1
        if shape[:axes] != self.shape[:-1] or len(shape) > axes + 1:
            raise ValueError(
                f"the right-hand side has the shape {shape}, but the matrices have {self.shape}"
            )
        taken = self._take(sides, "the right-hand side", isinstance(given, list | tuple))
        return taken, self.shape[:-2] + self.shape[-1:] + shape[axes:]

    def give(self, result: _core.Array, shape: tuple[int, ...]) -> Array:
        return self.call.give(result, shape, self.dtype)

    def checked(self, values: Array, result: _core.Array, return_status: bool) -> Any:
        leading = self.shape[:-2] if 0 not in self.shape[-2:] else (0,)
        status = self.call.give(result, leading, "int32")
        if return_status:
            return values, status
        pivots = on_host(status)
        if np.count_nonzero(pivots):
            place = tuple(np.argwhere(pivots)[0].tolist())
            which = f"matrix {list(place)}" if place else "the matrix"
            raise LinAlgError(f"{which} is not positive definite: pivot {pivots[place]} is bad")
        return values


def cholesky(a: Array, *, method: str = "auto", return_status: bool = False) -> Any:
    """The lower triangular L with L L^T = a.

    Large float32 matrices use products of split half-precision numbers, which keep single precision.
    `method` 'plain-float' avoids them, and 'cusolver' calls that library.
    """
    batch = _Batch(a)
    number = choice(method, ("auto", "own", "cusolver", "plain-float"), "method")
    factors, status = _core.cholesky(batch.matrices, number, batch.call.queue)
    return batch.checked(batch.give(factors, batch.shape), status, return_status)


def cho_solve(factor: Array, b: Array) -> Array:
    """Solves L L^T x = b."""
    batch = _Batch(factor, b)
    sides, shape = batch.sides(b)
    return batch.give(_core.solve_factored(batch.matrices, sides, batch.call.queue), shape)


def solve_triangular(factor: Array, b: Array, *, transposed: bool = False) -> Array:
    """Solves L x = b or L^T x = b, for a lower triangular L."""
    batch = _Batch(factor, b)
    sides, shape = batch.sides(b)
    x = _core.solve_triangular(batch.matrices, sides, bool(transposed), batch.call.queue)
    return batch.give(x, shape)


def cho_inverse(factor: Array) -> Array:
    """The inverse of L L^T."""
    batch = _Batch(factor)
    return batch.give(_core.invert_factored(batch.matrices, batch.call.queue), batch.shape)


def cho_logdet(factor: Array) -> Array:
    """The natural logarithm of the determinant of L L^T, as float64."""
    batch = _Batch(factor)
    result = _core.log_det(batch.matrices, batch.call.queue)
    return batch.call.give(result, batch.shape[:-2], "float64")


def _solve(
    batch: _Batch, b: Array, count: int, damping: Array, kind: str, return_status: bool
) -> Any:
    sides, shape = batch.sides(b)
    if damping is not None and not is_on_gpu(damping):
        damping = np.atleast_1d(damping)
    axes = getattr(damping, "ndim", 0)
    lambdas = batch.call.take(damping, "damping", [batch.dtype], True, rows=axes)
    is_relative = choice(kind, ("identity", "diagonal"), "damping_kind") == 1
    x, status = _core.solve_systems(
        batch.matrices, sides, count, lambdas, is_relative, batch.call.queue
    )
    return batch.checked(batch.give(x, shape), status, return_status)


def solve(
    a: Array,
    b: Array,
    *,
    damping: Array = None,
    damping_kind: str = "identity",
    return_status: bool = False,
) -> Any:
    """Factors and solves (a + damping) x = b. A matrix that fails gets x = 0.

    `damping` is one number, or one per matrix. It multiplies the identity or, with `damping_kind`
    'diagonal', the diagonal of the matrix. A pivot that is rounding noise counts as bad.
    """
    return _solve(_Batch(a, b, damping), b, 0, damping, damping_kind, return_status)


def lstsq(
    a: Array,
    b: Array,
    *,
    damping: Array = None,
    damping_kind: str = "identity",
    return_status: bool = False,
) -> Any:
    """The x that minimises |a x - b|, for matrices of the shape (..., m, n).

    This is `solve` of the normal equations; with `damping`, a Levenberg-Marquardt step.
    """
    batch = _Batch(a, b, damping, is_square=False)
    if batch.shape[-2] == 0:
        raise ValueError("the matrices have no rows")
    return _solve(batch, b, math.prod(batch.shape[:-2]), damping, damping_kind, return_status)


def solve_mixed(a: Array, b: Array) -> Array:
    """Solves one float64 system to full accuracy from a float32 factor, which is faster if it is large."""
    batch = _Batch(a, b)
    sides, shape = batch.sides(b)
    is_solved, x = _core.solve_mixed(batch.matrices, sides, batch.call.queue)
    if not is_solved:
        raise LinAlgError("the matrix is not positive definite")
    return batch.give(x, shape)
