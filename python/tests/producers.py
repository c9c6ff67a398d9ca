"""Array libraries of the tests' own: each offers a NumPy view's bytes through one protocol, from
the memory of a context's device, with whatever quirk a test asks for."""

import ctypes as c
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

import rowkern as rk

CODES = {"i": 0, "u": 1, "f": 2, "c": 5, "b": 6}
Deleter = c.CFUNCTYPE(None, c.c_void_p)
FromObject = c.PYFUNCTYPE(c.c_int, c.py_object, c.POINTER(c.c_void_p))
CurrentStream = c.PYFUNCTYPE(c.c_int, c.c_int32, c.c_int32, c.POINTER(c.c_void_p))
Sizes = c.POINTER(c.c_int64)
new_capsule = c.PYFUNCTYPE(c.py_object, c.c_void_p, c.c_char_p, c.c_void_p)(
    ("PyCapsule_New", c.pythonapi)
)


class Tensor(c.Structure):
    _fields_ = (
        ("data", c.c_void_p),
        ("device", c.c_int32 * 2),
        ("ndim", c.c_int32),
        ("code", c.c_uint8),
        ("bits", c.c_uint8),
        ("lanes", c.c_uint16),
        ("shape", Sizes),
        ("strides", Sizes),
        ("byte_offset", c.c_uint64),
    )


class Managed(c.Structure):
    _fields_ = (("tensor", Tensor), ("manager", c.c_void_p), ("deleter", Deleter))


class Versioned(c.Structure):
    _fields_ = (
        ("version", c.c_uint32 * 2),
        ("manager", c.c_void_p),
        ("deleter", Deleter),
        ("flags", c.c_uint64),
        ("tensor", Tensor),
    )


class Placed:
    """A copy, on `context.devices[device]`, of all the memory that `view` is a view of."""

    def __init__(self, view: NDArray[Any], context: rk.Context, device: int = 0) -> None:
        whole: Any = view
        while isinstance(whole.base, np.ndarray):
            whole = whole.base
        self.view = view
        self.offset = view.ctypes.data - whole.ctypes.data
        self.memory = context.vector(whole.ravel("K").view(np.uint8), "uint8")
        self.index = device if context.devices else None
        if context.devices:
            self.memory.reshard([device])
        self.shard = self.memory.shard(self.index, write=True)
        self.base = self.shard._address

    def read_back(self) -> NDArray[Any]:
        del self.shard
        view = self.view
        return np.ndarray(view.shape, view.dtype, self.memory.numpy(), self.offset, view.strides)


class DLPack(Placed):
    version = (1, 3)
    flags = 0
    code: int | None = None
    with_strides = with_deleter = True
    claimed_device: tuple[int, int] | None = None

    def __init__(self, view: NDArray[Any], context: rk.Context, device: int = 0, **quirks: Any):
        super().__init__(view, context, device)
        vars(self).update(quirks)
        self.streams: list[int | None] = []
        self.exports: list[c.Structure] = []
        self.deleted: list[int] = []
        self.deleter = Deleter(self.deleted.append) if self.with_deleter else Deleter()

    def __dlpack_device__(self) -> tuple[int, int]:
        return self.claimed_device or self.shard.__dlpack_device__()

    def tensor(self, stream: int | None) -> Tensor:
        self.streams.append(stream)
        view, sizes = self.view, c.c_int64 * self.view.ndim
        steps = sizes(*(stride // view.itemsize for stride in view.strides))
        code = CODES[view.dtype.kind] if self.code is None else self.code
        form = (
            code,
            8 * view.itemsize,
            1,
            sizes(*view.shape),
            steps if self.with_strides else None,
        )
        return Tensor(self.base, self.__dlpack_device__(), view.ndim, *form, self.offset)

    def __dlpack__(self, *, stream: int | None, max_version: tuple[int, int]) -> object:
        self.exports.append(
            Versioned(self.version, None, self.deleter, self.flags, self.tensor(stream))
        )
        return new_capsule(c.addressof(self.exports[-1]), b"dltensor_versioned", None)


class OldDLPack(DLPack):
    def __dlpack__(self, stream: int | None) -> object:  # type: ignore[override]
        self.exports.append(Managed(self.tensor(stream), None, self.deleter))
        return new_capsule(c.addressof(self.exports[-1]), b"dltensor", None)


def from_object(array: Any, result: Any) -> int:
    array.exports.append(
        Versioned(array.version, None, array.deleter, array.flags, array.tensor(-1))
    )
    result[0] = c.addressof(array.exports[-1])
    return 0


def current_stream(kind: int, ordinal: int, result: Any) -> int:
    result[0] = Exchange.current_streams.get(ordinal)
    return 0


class ExchangeTable(c.Structure):
    _fields_ = (
        ("version", c.c_uint32 * 2),
        ("older", c.c_void_p),
        ("allocate", c.c_void_p),
        ("from_object", FromObject),
        ("to_object", c.c_void_p),
        ("view_object", c.c_void_p),
        ("current_stream", CurrentStream),
    )


class Exchange(DLPack):
    """With DLPack's table of C functions, behind one of a later version."""

    current_streams: ClassVar[dict[int, int]] = {}
    table = ExchangeTable(
        (1, 3), from_object=FromObject(from_object), current_stream=CurrentStream(current_stream)
    )
    later, name = ExchangeTable((2, 0), c.addressof(table)), b"dlpack_exchange_api"
    __dlpack_c_exchange_api__ = new_capsule(c.addressof(later), name, None)


class Interface(Placed):
    def __init__(self, view: NDArray[Any], context: rk.Context, device: int = 0, **entries: Any):
        super().__init__(view, context, device)
        interface = {
            "version": 3,
            "shape": view.shape,
            "typestr": view.dtype.str,
            "strides": None if view.flags.c_contiguous else view.strides,
            "data": (self.base + self.offset, False),
        }
        name = "__cuda_array_interface__" if context.devices else "__array_interface__"
        setattr(self, name, interface | entries)
