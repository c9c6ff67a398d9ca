"""What differs between the array libraries that speak DLPack. None is ever imported here."""

from __future__ import annotations

import functools
import sys
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ._vector import DL_CPU, DL_CUDA

Sizes = tuple[int, ...]


class Shortcut(NamedTuple):
    """How the extension reads a type's arrays by itself: through `exchange`, or else as CuPy's."""

    exchange: object = None  # DLPack's table of C functions
    is_unusual: Callable[[Any], bool] | None = None  # such an array goes the general way
    current_stream: Callable[[int], Any] | None = None  # on the GPU of that ordinal; it has `ptr`


class Library:
    """Any producer of DLPack."""

    def __init__(self, module: Any) -> None:
        self.module = module

    def device(self, array: Any) -> tuple[int, int] | None:
        """DLPack's type and number, or None if the array has to be reached in another way."""
        try:
            kind, ordinal = array.__dlpack_device__()
        except (AttributeError, BufferError, TypeError, ValueError):
            return None  # such as Arrow's columns with gaps, which NumPy can still describe
        return int(kind), int(ordinal or 0)

    def shortcut(self, kind: type) -> Shortcut | None:
        # A subclass may be more than the memory that its base's table describes.
        exchange = vars(kind).get("__dlpack_c_exchange_api__")
        return None if exchange is None else Shortcut(exchange)

    def why_read_only(self, array: Any) -> str | None:
        """A reason not to write to the array that its capsule would not give."""
        return None

    def capsule(self, array: Any, stream: int | None) -> object:
        try:
            return array.__dlpack__(stream=stream, max_version=(1, 0))
        except TypeError as error:
            if type(error) is not TypeError:  # the library's own refusal, such as Arrow's of bits
                raise
            return array.__dlpack__(stream=stream)  # a producer from before DLPack 1.0

    def empty(self, like: Any, sizes: Sizes, by_columns: bool, dtype: str) -> Any:
        """An array beside `like`, or None if there is no known way to make one.

        It comes from the library's own pool, which knows how that library's streams use memory.
        """
        if not hasattr(like, "__array_namespace__"):
            return None
        names = like.__array_namespace__()
        return names.empty(sizes, dtype=getattr(names, dtype), device=like.device)


class _CuPy(Library):
    def device(self, array: Any) -> tuple[int, int]:
        return DL_CUDA, array.data.device_id

    def shortcut(self, kind: type) -> Shortcut:
        return Shortcut(current_stream=self.module.cuda.get_current_stream)

    def capsule(self, array: Any, stream: int | None) -> object:
        with array.device:
            return super().capsule(array, stream)

    def empty(self, like: Any, sizes: Sizes, by_columns: bool, dtype: str) -> Any:
        with like.device:
            return self.module.empty(sizes, dtype, "F" if by_columns else "C")


class _Torch(Library):
    def device(self, array: Any) -> tuple[int, int] | None:
        if array.is_cuda:
            return DL_CUDA, array.get_device()
        return (DL_CPU, 0) if array.is_cpu else super().device(array)

    def shortcut(self, kind: type) -> Shortcut | None:
        found = super().shortcut(kind)
        return found and found._replace(is_unusual=lambda t: t.requires_grad or t.is_neg())

    def why_read_only(self, array: Any) -> str | None:
        if array.requires_grad:
            return "it requires grad"
        return "it is a negated view" if array.is_neg() else None

    def capsule(self, array: Any, stream: int | None) -> object:
        if array.requires_grad or array.is_neg() or array.is_conj():
            array = array.detach().resolve_conj().resolve_neg()
        if not array.is_cuda or array.get_device() == self.module.cuda.current_device():
            return super().capsule(array, stream)
        with self.module.cuda.device(array.device):
            return super().capsule(array, stream)

    def empty(self, like: Any, sizes: Sizes, by_columns: bool, dtype: str) -> Any:
        torch = self.module
        if by_columns:
            return torch.empty(sizes[::-1], dtype=getattr(torch, dtype), device=like.device).T
        return torch.empty(sizes, dtype=getattr(torch, dtype), device=like.device)


class _Jax(Library):
    def shortcut(self, kind: type) -> None:
        return None

    def why_read_only(self, array: Any) -> str:
        return "every JAX array is"

    def empty(self, like: Any, sizes: Sizes, by_columns: bool, dtype: str) -> Any:
        if self.module.dtypes.canonicalize_dtype(dtype) != dtype:
            return None  # it has 64 bits only if it is told to
        # Nothing has seen the new array, so nothing can tell that it is written to.
        return self.module.numpy.zeros(sizes, dtype, device=next(iter(like.devices())))


_KNOWN = (("cupy", "ndarray", _CuPy), ("torch", "Tensor", _Torch), ("jax", "Array", _Jax))


@functools.lru_cache(256)
def library_of(kind: type) -> Library | None:
    """The library of a type of array. None for NumPy's own, and for what has no DLPack."""
    for name, array_type, library in _KNOWN:
        module = sys.modules.get(name)
        if issubclass(kind, getattr(module, array_type, ())):
            return library(module)
    speaks = hasattr(kind, "__dlpack__") and not issubclass(kind, np.ndarray)
    return Library(None) if speaks else None
