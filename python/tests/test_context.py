"""Contexts, their memory, and allocators written in Python."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import rowkern as rk

SQUARED = rk.objective("reg:squarederror")


class Heap:
    """Serves the host from NumPy."""

    def __init__(self, fault=None):
        self.blocks, self.trims, self.fault = {}, 0, fault

    def allocate(self, device, stream, size):
        if self.fault:
            self.fault()
        block = np.empty(size, np.uint8)
        self.blocks[block.ctypes.data] = block
        return block.ctypes.data

    def release(self, device, stream, address, size):
        assert self.blocks.pop(address).size == size

    def trim(self, device):
        self.trims += 1


def test_settings():
    context = rk.Context("sim:3", threads=2, memory_limit=64 << 20)
    assert repr(context) == "rowkern.Context('sim:3', threads=2, memory_limit=67108864)"
    for twin in (context, pickle.loads(pickle.dumps(context))):
        assert (twin.kind, twin.threads, twin.memory_usage(2).limit) == ("sim", 2, 64 << 20)
        assert [device.name for device in twin.devices] == ["sim:0", "sim:1", "sim:2"]
    assert context.memory_usage().limit is None


@pytest.mark.parametrize(
    ("settings", "error", "message"),
    [
        ({"devices": "tpu"}, ValueError, "expected one of"),
        ({"devices": 0}, TypeError, "'devices' must be a string"),
        ({"devices": "cuda:999"}, RuntimeError, "cuda"),
        ({"threads": 0}, ValueError, "'threads' must be positive"),
        ({"memory_limit": -1}, ValueError, "'memory_limit' must be positive"),
        ({"memory_limit": 1e9}, TypeError, "'memory_limit' must be an integer"),
        ({"memory_share": 1.5}, ValueError, "'memory_share' must be in"),
        ({"memory_share": "1"}, TypeError, "'memory_share' must be a number"),
        ({"allocator": "heap"}, ValueError, "heap"),
        ({"allocator": "cupy"}, ValueError, "needs a cuda context"),
        ({"allocator": object()}, TypeError, "allocate, release and trim"),
    ],
)
def test_bad_settings(settings, error, message):
    with pytest.raises(error, match=message):
        rk.Context(**{"devices": "sim"} | settings)


def test_a_context_must_be_one():
    with pytest.raises(TypeError, match=r"must be a rowkern\.Context, got 'cpu'"):
        SQUARED.predict([1], context="cpu")


def test_memory_is_reported_and_given_back():
    context = rk.Context("sim:2")
    vectors = [context.zeros(1000, label=f"{'margin' * 9} {i}") for i in range(8)]
    assert SQUARED.value(*vectors[:2]) == 0
    assert context.memory_usage(1).in_use == 4000
    assert vectors[1].label in context.memory_report()
    del vectors
    context.trim()
    usage = context.memory_usage(1)
    assert (usage.in_use, usage.cached, usage.peak >= 4000) == (0, 0, True)


def test_data_beyond_the_limit_is_streamed_and_a_block_beyond_it_refused():
    context = rk.Context("sim", memory_limit=1 << 20)
    with pytest.raises(MemoryError):
        context.zeros(1 << 20).shard(0)
    values = np.arange(1 << 19, dtype=np.float32)
    assert_array_equal(
        SQUARED.gradient(values, values > 9, context=context)[0], values - (values > 9)
    )
    assert context.memory_usage(0).peak <= 1 << 20


def test_an_allocator_serves_vectors_and_gets_them_back():
    heap = Heap()
    context = rk.Context("cpu", allocator=heap)
    view = np.from_dlpack(context.vector([1, 2, 3]))
    assert view.ctypes.data in heap.blocks
    context.trim()
    assert heap.trims
    del context, view
    assert not heap.blocks


def test_an_allocator_without_memory():
    def refuse():
        raise MemoryError

    heap = Heap(refuse)
    context = rk.Context("cpu", allocator=heap)
    with pytest.raises(MemoryError):
        context.vector([1])
    heap.fault = None
    assert context.vector([1]).numpy() == 1


def test_an_allocator_cannot_call_rowkern(monkeypatch):
    heard = []
    monkeypatch.setattr("sys.unraisablehook", lambda event: heard.append(str(event.exc_value)))
    context = rk.Context("cpu", allocator=Heap(lambda: context.counters()))
    with pytest.raises(MemoryError):
        context.vector([1])
    assert set(heard) == {"rowkern cannot be called from inside its allocator or collective"}
