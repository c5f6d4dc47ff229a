"""Cholesky factorisation and what follows from it, for one matrix or a batch.

Matrices have the shape (..., n, n) and are float32 or float64; integers become float64. A right-hand
side is (..., n) or (..., n, k), with the same leading axes.

With `lower` True or False, a call reads only that triangle. Without it, the call first checks that
the matrices are symmetric, or that the factors are triangular, and on the GPU it waits for that.

A matrix that is not positive definite raises LinAlgError. With `return_status`, a call instead also
returns an int32 per matrix: 0, or its first bad pivot counted from 1, or -1 if it is not symmetric.
On the GPU it then does not wait.
"""

import math
from typing import Any

import numpy as np
from numpy.linalg import LinAlgError

from . import _core
from ._arguments import checked
from ._arrays import FLOATS, Array, Call, as_array, dtype_of, is_on_gpu, on_host
from ._options import choice, member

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


_NOT_SYMMETRIC = "is not symmetric; if only one triangle is filled, pass lower=True or lower=False"


class _Batch:
    """The matrices of one call."""

    def __init__(self, matrices: Array, *others: Array, is_square: bool = True) -> None:
        self.call = Call(matrices, *others)
        self._is_square = is_square
        matrices = as_array(matrices)
        self.shape = tuple(matrices.shape)
        if len(self.shape) < 2 or (is_square and self.shape[-1] != self.shape[-2]):
            wanted = "(..., n, n)" if is_square else "(..., m, n)"
            raise ValueError(f"the matrices have the shape {self.shape} but must be {wanted}")
        self.dtype = (
            dtype_of(matrices) if dtype_of(matrices) in FLOATS else self.call.framework.widest
        )
        self.given = matrices
        self.matrices = self._take(matrices, "the matrix")
        self._structure: Array = None

    def _find_structure(self) -> Array:
        found = _core.find_structure(self.matrices, self.call.queue)
        return self.call.give(found, self._leading(), "int32")

    def _leading(self) -> tuple[int, ...]:
        return self.shape[:-2] if 0 not in self.shape[-2:] else (0,)

    def _transpose(self) -> None:
        self.matrices = self._take(self.given.swapaxes(-1, -2), "the matrix")

    def as_symmetric(self, lower: bool | None) -> "_Batch":
        """Brings the triangle that counts below the diagonal. `checked` reports any asymmetry."""
        if lower is None:
            self._structure = self._find_structure()
        elif not lower:
            self._transpose()
        return self

    def has_asymmetry(self) -> bool:
        return self._structure is not None and bool((self._structure >= _core.ASYMMETRIC).any())

    def as_factors(self, lower: bool | None) -> bool:
        """The same for triangular matrices. Returns whether they were lower ones."""
        if lower is None:
            found = np.bitwise_or.reduce(on_host(self._find_structure()), axis=None)
            if found & _core.HAS_LOWER and found & _core.HAS_UPPER:
                raise ValueError(
                    "there are entries both above and below the diagonal; say which triangle to"
                    " read with lower=True or lower=False"
                )
            lower = not found & _core.HAS_UPPER
        if not lower:
            self._transpose()
        return lower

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
        status = self.call.give(result, self._leading(), "int32")
        if self._structure is not None:
            status = self.call.framework.xp.where(self._structure >= _core.ASYMMETRIC, -1, status)
            if return_status:
                each = status.reshape(*status.shape, *[1] * (values.ndim - status.ndim))
                values = self.call.framework.xp.where(each < 0, 0, values)
        if return_status:
            return values, status
        pivots = on_host(status)
        if np.count_nonzero(pivots):
            place = tuple(np.argwhere(pivots)[0].tolist())
            which = f"matrix {list(place)}" if place else "the matrix"
            raise LinAlgError(f"{which} {self._fault(pivots[place])}")
        return values

    def _fault(self, status: int) -> str:
        if status < 0:
            return _NOT_SYMMETRIC
        if self._is_square:
            return f"is not positive definite: pivot {status} is bad"
        return f"is rank deficient: column {status - 1} depends on those before it"


@checked
def cholesky(a: Array, *, method: str = "auto", return_status: bool = False) -> Any:
    """The lower triangular L with L L^T = a. As in NumPy, only the lower triangle of `a` is read.

    Large float32 matrices use products of split half-precision numbers, which keep single precision.
    `method` 'plain-float' avoids them, and 'cusolver' calls that library.
    """
    batch = _Batch(a)
    native = member(_core.CholeskyMethod, method, "method")
    is_plain = dtype_of(batch.given) == batch.dtype
    room = batch.call.framework.room_for(batch.shape, batch.given) if is_plain else None
    output = batch.call.take(room, "the factor", FLOATS, rows=len(batch.shape) - 1)
    factors, status = _core.cholesky(batch.matrices, output, native, batch.call.queue)
    values = batch.give(factors, batch.shape) if room is None else room
    return batch.checked(values, status, return_status)


def _factors(factor: Array, lower: bool | None, *others: Array) -> _Batch:
    if isinstance(factor, tuple | list) and len(factor) == 2 and np.isscalar(factor[1]):
        factor, lower = factor[0], bool(factor[1])
    batch = _Batch(factor, *others)
    batch.as_factors(lower)
    return batch


@checked
def cho_solve(factor: Array, b: Array, *, lower: bool | None = None) -> Array:
    """Solves L L^T x = b, or U^T U x = b. `factor` may also be the pair from scipy's cho_factor."""
    batch = _factors(factor, lower, b)
    sides, shape = batch.sides(b)
    return batch.give(_core.solve_factored(batch.matrices, sides, batch.call.queue), shape)


@checked
def solve_triangular(
    factor: Array,
    b: Array,
    trans: int | str = 0,
    lower: bool | None = None,
    *,
    transposed: bool = False,
) -> Array:
    """Solves a triangular system or, with `transposed` or scipy's `trans`, that of the transpose."""
    if trans not in (0, 1, 2, "N", "T", "C"):
        raise ValueError(f"trans is {trans!r} but must be 0, 1, 2, 'N', 'T' or 'C'")
    batch = _Batch(factor, b)
    sides, shape = batch.sides(b)
    goes_back = (transposed or trans not in (0, "N")) == batch.as_factors(lower)
    # For a CUDA array this would wait, so there the solution is infinite, as in PyTorch.
    if not (batch.call.is_on_gpu or np.diagonal(on_host(batch.given), 0, -2, -1).all()):
        raise LinAlgError("the matrix is singular: its diagonal has a 0")
    x = _core.solve_triangular(batch.matrices, sides, goes_back, batch.call.queue)
    return batch.give(x, shape)


@checked
def cho_inverse(factor: Array, *, lower: bool | None = None) -> Array:
    """The inverse of L L^T, or of U^T U."""
    batch = _factors(factor, lower)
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


@checked
def solve(
    a: Array,
    b: Array,
    *,
    lower: bool | None = None,
    damping: Array = None,
    damping_kind: str = "identity",
    return_status: bool = False,
) -> Any:
    """Factors and solves (a + damping) x = b. A matrix that fails gets x = 0.

    `damping` is one number, or one per matrix. It multiplies the identity or, with `damping_kind`
    'diagonal', the diagonal of the matrix. A pivot that is rounding noise counts as bad.
    """
    return _solve(
        _Batch(a, b, damping).as_symmetric(lower), b, 0, damping, damping_kind, return_status
    )


@checked
def lstsq(
    a: Array,
    b: Array,
    *,
    damping: Array = None,
    damping_kind: str = "identity",
    return_status: bool = False,
) -> Any:
    """The x that minimises |a x - b|, for matrices of the shape (..., m, n).

    With `damping` it is a Levenberg-Marquardt step. It takes the normal equations where they are
    accurate, and QR elsewhere. Columns that depend on each other raise LinAlgError.
    """
    batch = _Batch(a, b, damping, is_square=False)
    if batch.shape[-2] == 0:
        raise ValueError("the matrices have no rows")
    return _solve(batch, b, math.prod(batch.shape[:-2]), damping, damping_kind, return_status)


@checked
def solve_mixed(a: Array, b: Array, *, lower: bool | None = None) -> Array:
    """Solves one float64 system to full accuracy from a float32 factor, which is faster if it is large."""
    batch = _Batch(a, b).as_symmetric(lower)
    sides, shape = batch.sides(b)
    if batch.has_asymmetry():
        raise LinAlgError(f"the matrix {_NOT_SYMMETRIC}")
    is_solved, x = _core.solve_mixed(batch.matrices, sides, batch.call.queue)
    if not is_solved:
        raise LinAlgError("the matrix is not positive definite")
    return batch.give(x, shape)
