"""Takes arrays of NumPy, PyTorch, CuPy or JAX, and gives results of the same kind."""

import functools
import importlib
import threading
from collections.abc import Sequence
from typing import Any

import numpy as np

from . import _core

Array = Any
"""A NumPy array or what converts to one, or a CUDA array of PyTorch, CuPy or JAX."""

FLOATS = ("float32", "float64")
DEPTHS = {"uint8": 0, "bool": 0, "int32": 4, "float32": 5, "float64": 6}
NOTHING = _core.Array()

_DEFAULT_QUEUE = _core.Queue()
_DLPACK_CUDA = 2


class Framework:
    """NumPy's behaviour. The subclasses are for arrays on a GPU."""

    name = "numpy"
    widest = "float64"
    hand_over = staticmethod(_core.Array.to_numpy)

    @functools.cached_property
    def xp(self) -> Any:
        return importlib.import_module(self.name)

    def is_on_gpu(self, array: Array) -> bool:
        return False

    def queue_for(self, array: Array) -> _core.Queue:
        """The caller's stream on the array's GPU."""
        return _DEFAULT_QUEUE

    def export(self, array: Array, queue: _core.Queue) -> Any:
        return array

    def convert(self, array: Array, dtype: str) -> Array:
        return array.astype(dtype)

    def dense(self, array: Array) -> Array:
        return array.copy(order="C")

    def to_numpy(self, array: Array) -> Array:
        """For an array that is on the host."""
        return np.asarray(array.get() if is_umat(array) else array)

    def room_for(self, shape: Sequence[int], like: Array) -> Array:
        """An array for a large result, if the framework must allocate that itself; else None."""
        return None


class _Torch(Framework):
    name = "torch"

    def hand_over(self, result: _core.Array, shape: Any, depth: int, queue: _core.Queue) -> Array:
        """A copy, because record_stream works only on memory of PyTorch's own allocator."""
        shared = self.xp.from_dlpack(_core.Array.to_capsule(result, shape, depth, queue))
        copy = shared.clone()
        # The original is freed in the order of the queue's stream, which may no longer be current.
        if self.xp._C._cuda_getCurrentRawStream(shared.get_device()) != queue.address():
            self.xp.cuda.current_stream(shared.device).synchronize()
        return copy

    def room_for(self, shape: Sequence[int], like: Array) -> Array:
        return like.new_empty(shape)

    def to_numpy(self, array: Array) -> Array:
        array = self._plain(array)
        return (array.float() if array.dtype == self.xp.bfloat16 else array).numpy()

    def _plain(self, array: Array) -> Array:
        if array.requires_grad:
            if self.xp.is_grad_enabled():
                raise TypeError("cvannex computes no gradients; pass tensor.detach()")
            array = array.detach()
        if array.layout != self.xp.strided:
            raise TypeError("cvannex takes only dense tensors; pass tensor.to_dense()")
        # A view such as z.conj().imag keeps its sign outside its memory.
        return array.resolve_neg().resolve_conj() if array.is_neg() or array.is_conj() else array

    def is_on_gpu(self, array: Array) -> bool:
        return bool(array.is_cuda)

    def queue_for(self, array: Array) -> _core.Queue:
        cuda, device = self.xp.cuda, array.get_device()
        if device != cuda.current_device():
            with cuda.device(device):
                return self.queue_for(array)
        # As Triton does: the public current_stream() takes several microseconds more.
        return _core.Queue.wrap(self.xp._C._cuda_getCurrentRawStream(device), self)

    def export(self, array: Array, queue: _core.Queue) -> Any:
        return self.xp.to_dlpack(self._plain(array))

    def convert(self, array: Array, dtype: str) -> Array:
        return array.to(getattr(self.xp, dtype))

    def dense(self, array: Array) -> Array:
        return array.contiguous()


class _CuPy(Framework):
    name = "cupy"
    hand_over = staticmethod(_core.Array.to_cupy)

    def is_on_gpu(self, array: Array) -> bool:
        return True

    def queue_for(self, array: Array) -> _core.Queue:
        with array.device:
            stream = self.xp.cuda.get_current_stream()
            return _core.Queue.wrap(stream.ptr, stream)

    def export(self, array: Array, queue: _core.Queue) -> Any:
        with array.device:
            return array.__dlpack__(stream=-1)  # The work goes to CuPy's own stream.

    # CuPy puts a copy on the current GPU, wherever the original is.

    def convert(self, array: Array, dtype: str) -> Array:
        with array.device:
            return array.astype(dtype)

    def dense(self, array: Array) -> Array:
        with array.device:
            return array.copy(order="C")


class _Jax(Framework):
    """JAX shows no stream, so each thread has its own, and waits for the results."""

    name = "jax.numpy"
    widest = "float32"  # that is on by default
    hand_over = staticmethod(_core.Array.to_jax)
    _thread = threading.local()

    def is_on_gpu(self, array: Array) -> bool:
        return bool(array.__dlpack_device__()[0] == _DLPACK_CUDA)

    def queue_for(self, array: Array) -> _core.Queue:
        queues, device = vars(self._thread), array.__dlpack_device__()[1]
        if str(device) not in queues:
            queues[str(device)] = _core.Queue.own(device)
        queue: _core.Queue = queues[str(device)]
        return queue

    def export(self, array: Array, queue: _core.Queue) -> Any:
        return array.__dlpack__(stream=queue.address())


_NUMPY = Framework()
_JAX = _Jax()
_BY_PACKAGE = {"torch": _Torch(), "cupy": _CuPy(), "jax": _JAX, "jaxlib": _JAX}


@functools.cache
def _framework_of_type(kind: type) -> Framework:
    packages = (base.__module__.partition(".")[0] for base in kind.__mro__)
    return next((_BY_PACKAGE[name] for name in packages if name in _BY_PACKAGE), _NUMPY)


def _framework_of(array: Array) -> Framework:
    kind: type = type(array)
    framework = _framework_of_type(kind)
    return framework if framework is not _NUMPY and framework.is_on_gpu(array) else _NUMPY


def is_on_gpu(array: Array) -> bool:
    return _framework_of(array) is not _NUMPY


def is_umat(array: object) -> bool:
    return type(array).__name__ == "UMat"


def as_array(array: Array) -> Array:
    """The same array if it is on a GPU, and otherwise as NumPy's."""
    kind: type = type(array)
    if kind is np.ndarray:
        return array
    framework = _framework_of_type(kind)
    return array if framework.is_on_gpu(array) else framework.to_numpy(array)


@functools.cache
def _name_of(dtype: Any) -> str:
    return str(getattr(dtype, "name", dtype)).removeprefix("torch.")


def dtype_of(array: Array) -> str:
    return _name_of(array.dtype)


def is_real(array: Array) -> bool:
    return dtype_of(array).startswith(("float", "bfloat", "int", "uint", "bool"))


def on_host(array: Array) -> Array:
    """As a NumPy array, copied from the GPU if it is there."""
    if not is_on_gpu(array):
        return as_array(array)
    call = Call(array)
    dtype = dtype_of(array) if dtype_of(array) in DEPTHS else call.framework.widest
    rows = min(array.ndim, 1)
    values = call.queue.download(call.take(array, "the array", [dtype], True, rows=rows))
    return HOST.give(values, array.shape, dtype)


def _require_indices(array: Array, name: str) -> None:
    """That int32 holds every value."""
    values = on_host(array)
    wrong = values[~((values >= -(2**31)) & (values < 2**31) & (values == np.floor(values)))]
    if wrong.size:
        raise ValueError(f"{name} has {wrong.flat[0]} but must be whole numbers below 2^31")


class Call:
    """Where one call runs: on the stream of its first CUDA array, or on the default back end."""

    __slots__ = ("framework", "queue")

    def __init__(self, *arrays: Array) -> None:
        self.framework, self.queue = _NUMPY, _DEFAULT_QUEUE
        for array in arrays:
            framework = _framework_of(array)
            if framework is _NUMPY or framework is self.framework:
                continue
            if self.framework is not _NUMPY:
                raise TypeError(
                    f"one call cannot take CUDA arrays of {self.framework.name} and {framework.name}"
                )
            self.framework = framework
            self.queue = framework.queue_for(array)

    @property
    def is_on_gpu(self) -> bool:
        return self.framework is not _NUMPY

    @property
    def floats(self) -> tuple[str, ...]:
        """Both types, with the framework's widest last, so that `take` converts to that."""
        return FLOATS if self.framework.widest == "float64" else FLOATS[::-1]

    def take(
        self,
        array: Array,
        name: str,
        dtypes: Sequence[str],
        converts: bool = False,
        *,
        rows: int = 1,
        channels: bool = False,
    ) -> _core.Array:
        """Shares `array` as a matrix, whose rows are its first `rows` axes.

        With `converts`, real numbers of another type become the last of `dtypes`, and if that is int32,
        they must fit it. With `channels`,
        the last axis is a pixel's channels. None is an empty matrix.
        """
        if array is None:
            return NOTHING
        framework = _framework_of(array)
        if framework is _NUMPY:
            array = as_array(array)
            if not array.dtype.isnative:
                array = array.astype(array.dtype.newbyteorder("="))
        dtype = _name_of(array.dtype)
        if dtype not in dtypes:
            if not (converts and is_real(array)):
                raise TypeError(f"{name} is {dtype} but must be {' or '.join(dtypes)}")
            dtype = dtypes[-1]
            if dtype == "int32":
                _require_indices(array, name)
            array = framework.convert(array, dtype)
        if array.ndim < rows + channels:
            raise ValueError(f"{name} has the shape {tuple(array.shape)}, which is too few axes")
        layout = DEPTHS[dtype], rows, channels
        shared = _core.Array.share(framework.export(array, self.queue), *layout)
        if shared is None:
            shared = _core.Array.share(
                framework.export(framework.dense(array), self.queue), *layout
            )
        if shared is None:
            raise ValueError(f"{name} is not aligned to the size of its elements")
        return shared

    def take_rows(
        self, array: Array, name: str, dtypes: Sequence[str], converts: bool = False, width: int = 0
    ) -> _core.Array:
        """The same for an array that must have two axes and, if that is given, `width` columns."""
        if array is not None:
            array = as_array(array)
            shape = tuple(array.shape)
            if shape == (0,):
                return NOTHING
            if len(shape) != 2 or width not in (0, shape[1]):
                raise ValueError(f"{name} has the shape {shape} but must be (N, {width or 'D'})")
        return self.take(array, name, dtypes, converts)

    def take_small(self, values: Array, name: str) -> _core.Array:
        """A few numbers, such as a camera's matrix, as doubles on the host."""
        return self.take(None if values is None else on_host(values), name, ("float64",), True)

    def take_points(self, points: Array, name: str) -> _core.Array:
        points = as_array(points)
        if points.ndim == 3 and 1 in points.shape[:2]:
            return self.take(points, name, self.floats, True, rows=2)
        return self.take_rows(points, name, self.floats, True)

    def give(self, result: _core.Array, shape: Sequence[int], dtype: str) -> Array:
        """The bytes of `result`, not copied."""
        return self.framework.hand_over(result, shape, DEPTHS[dtype], self.queue)

    def give_rows(self, result: _core.Array, width: int, dtype: str) -> Array:
        return self.give(result, (result.rows, width), dtype)

    def as_floats(self, bits: Array) -> Array:
        return bits.view(self.framework.xp.float32)


HOST = Call()
