"""cv2.solve and cv2.invert, for positive definite matrices."""

from . import _core
from ._arguments import checked
from ._arrays import FLOATS, Array, Call, as_array, dtype_of
from ._opencv import fill, gives_umats


@checked
@gives_umats
def solve(src1: Array, src2: Array, dst: Array = None, flags: int = 0) -> tuple[bool, Array]:
    """As in cv2, but `flags` must be DECOMP_CHOLESKY, with DECOMP_NORMAL for least squares."""
    call = Call(src1, src2)
    src1, src2 = as_array(src1), as_array(src2)
    matrix = call.take_rows(src1, "src1", FLOATS)
    is_solved, x = _core.solve(matrix, call.take(src2, "src2", FLOATS), flags, call.queue)
    sides = src2.shape[1] if src2.ndim > 1 else 1
    return is_solved, fill(dst, call.give_rows(x, sides, dtype_of(src1)))


@checked
@gives_umats
def invert(src: Array, dst: Array = None, flags: int = 0) -> tuple[float, Array]:
    """As in cv2, but `flags` must be DECOMP_CHOLESKY."""
    call, src = Call(src), as_array(src)
    is_inverted, inverse = _core.invert(call.take_rows(src, "src", FLOATS), flags, call.queue)
    return is_inverted, fill(dst, call.give(inverse, src.shape, dtype_of(src)))
