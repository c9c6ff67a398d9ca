"""Contexts: the devices to compute on, and their memory."""

from __future__ import annotations

import functools
import numbers
import operator
import os
from dataclasses import dataclass
from typing import Any, Literal, Self

from numpy.typing import DTypeLike

from . import _core, _pools, _ranks
from ._vector import HOST, Vector, type_code


@dataclass(frozen=True)
class Device:
    """One of a context's devices."""

    name: str
    ordinal: int  #: the driver's number for it
    stream: int  #: the stream that orders rowkern's work on it


@dataclass(frozen=True)
class Counters:
    """Totals since a context was made."""

    to_device_bytes: int
    to_host_bytes: int
    peer_bytes: int  #: from one device to another
    local_bytes: int  #: within one device, or within the host
    copies: int
    launches: int  #: one for each shard or piece
    allocations: int
    evictions: int


@dataclass(frozen=True)
class MemoryUsage:
    """In bytes. `in_use` is the sum of the last four."""

    total: int  #: the whole device's, as its driver sees it
    free: int
    limit: int | None  #: None if there is none
    in_use: int
    peak: int
    cached: int  #: held by the allocator, but not in use
    read_locked: int
    write_locked: int
    unlocked: int
    other: int  #: working buffers


def _positive(name: str, value: int | None, bits: int) -> int:
    """The library takes 0 for the default."""
    if value is None:
        return 0
    if not hasattr(value, "__index__"):
        raise TypeError(f"'{name}' must be an integer, got {value!r}")
    if not 0 < value < 1 << bits:
        raise ValueError(f"'{name}' must be positive and below 2**{bits}, got {value}")
    return operator.index(value)


def check_context(context: object) -> None:
    if not isinstance(context, Context | None):
        raise TypeError(f"'context' must be a rowkern.Context, got {context!r:.80}")


class Context(_core.Context):
    """The host and a list of devices: "auto", "cpu", "cuda", "cuda:0,2" or "sim:4".

    Each device holds at most `memory_limit` bytes and `memory_share` of its memory; larger data is
    streamed through it. `allocator` is "pool" (the default), "plain", "async", the pool of "cupy",
    "torch" or "rmm", or an `Allocator`. Threads may share a context. A copy of it is the context
    itself, and unpickling opens a new one with the same settings.

    With a `Collective`, an objective's `gradient`, `value` and `base_margin` are over the rows of
    all ranks, which must make the same calls in the same order.
    """

    kind: str  #: "cpu", "cuda" or "sim"
    reason: str  #: why that kind; under "auto", why no GPU was usable
    cpu_level: str  #: "baseline", "avx2" or "avx512"
    threads: int
    devices: tuple[Device, ...]  #: empty for the CPU
    rank: int  #: its number in the collective, or 0
    ranks: int  #: how many the collective joins, or 1
    _settings: dict[str, Any]

    def __new__(
        cls,
        devices: str = "auto",
        *,
        threads: int | None = None,
        memory_limit: int | None = None,
        memory_share: float | None = None,
        allocator: str | _pools.Allocator | None = None,
        host_allocator: str | None = None,
        eviction: str | None = None,
        cpu_level: str | None = None,
        allocation_log: str | os.PathLike[str] | None = None,
        collective: _ranks.Collective | None = None,
    ) -> Self:
        settings = {k: v for k, v in locals().items() if v is not None and k[0] != "_"}
        del settings["cls"]
        if not isinstance(devices, str):
            raise TypeError(f"'devices' must be a string such as 'cuda:0', got {devices!r}")
        if not isinstance(memory_share, numbers.Real | None):
            raise TypeError(f"'memory_share' must be a number, got {memory_share!r}")
        if memory_share is not None and not 0 < memory_share <= 1:
            raise ValueError(f"'memory_share' must be in (0, 1], got {memory_share}")
        own = allocator if isinstance(allocator, str) and allocator not in _pools.POOLS else None
        rank, ranks = _ranks.position(collective)
        self = super().__new__(
            cls,
            devices,
            _positive("threads", threads, 31),
            _positive("memory_limit", memory_limit, 63),
            memory_share or 0,
            own,
            host_allocator,
            eviction,
            cpu_level,
            None if allocation_log is None else os.fspath(allocation_log),
            rank,
            ranks,
        )
        self._settings, self.rank, self.ranks = settings, rank, ranks
        self.kind, self.reason, self.cpu_level, self.threads, count = self._info()
        self.devices = tuple(Device(*self._device(index)) for index in range(count))
        if allocator is not None and own is None:
            ordinals = [device.ordinal for device in self.devices]
            self._use_allocator(_pools.resolve(allocator, self.kind, ordinals))
        return self

    def zeros(
        self, shape: int | tuple[int, ...], dtype: DTypeLike = "float32", label: str | None = None
    ) -> Vector:
        """A vector of `rows` or `(rows, width)` zeros, which takes no memory until it is used."""
        sizes = tuple(shape) if isinstance(shape, tuple | list) else (shape,)
        if len(sizes) not in (1, 2) or any(abs(operator.index(size)) >> 63 for size in sizes):
            raise ValueError(f"'shape' must be rows or (rows, width), got {shape!r}")
        return Vector._zeros(self, type_code(dtype), label, *sizes)

    def vector(self, data: Any, dtype: DTypeLike = "float32", label: str | None = None) -> Vector:
        """A vector that holds a copy of `data`. What is on one of the devices stays there."""
        return Vector._copy_of(self, type_code(dtype), label, data)

    def counters(self) -> Counters:
        """The bytes moved, and the copies, launches, allocations and evictions so far."""
        return Counters(*self._counters())

    def memory_usage(self, device: int | None = None) -> MemoryUsage:
        """The memory of `devices[device]`, or of the host."""
        return MemoryUsage(*self._usage(HOST if device is None else self._index(device)))

    def memory_report(self) -> str:
        """What holds the memory of the host and of each device, with vectors by label."""
        return self._report()

    def trim(self) -> None:
        """Gives idle memory back."""
        self._trim()

    def _allreduce(self, values: bytes, op: Literal["sum", "max"]) -> bytes:
        return _ranks.allreduce(self._settings["collective"], values, op)

    def _index(self, device: int) -> int:
        if not 0 <= operator.index(device) < len(self.devices):
            raise ValueError(f"'device' is {device}, and {self!r} has {len(self.devices)} devices")
        return operator.index(device)

    def __repr__(self) -> str:
        options = [f"{k}={v!r}" for k, v in self._settings.items() if k != "devices"]
        return f"rowkern.Context({', '.join([repr(self._settings['devices']), *options])})"

    def __reduce__(self) -> tuple[Any, ...]:
        return functools.partial(type(self), **self._settings), ()

    def __copy__(self) -> Self:
        return self

    def __deepcopy__(self, memo: object) -> Self:
        return self


@functools.cache
def default_context(gpu: int | None = None) -> Context:
    """The context for arrays on the GPU of that ordinal, or on the host."""
    if gpu is not None:
        return Context(f"cuda:{gpu}")
    # "auto" would start CUDA on every GPU, only to compute host arrays on the CPU.
    chosen = os.environ.get("ROWKERN_DEVICES", "").strip() not in ("", "auto")
    return Context("auto" if chosen else "cpu")


# Another thread may have been inside one of them at the moment of the fork.
os.register_at_fork(after_in_child=default_context.cache_clear)
