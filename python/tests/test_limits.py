"""Input past a limit is refused before the work, in a process that can have little memory."""

import contextlib
import resource
from pathlib import Path

import numpy as np
import pytest
from producers import Interface

import rowkern as rk

SQUARED = rk.objective("reg:squarederror")
NDCG = rk.objective("rank:ndcg")
CPU, SIM = rk.Context("cpu"), rk.Context("sim:2", memory_limit=1 << 18)
FOUR = np.zeros(4, np.float32)
LONG = "m" * (1 << 20)


@contextlib.contextmanager
def little_memory():
    before = resource.getrlimit(resource.RLIMIT_AS)
    used = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
    resource.setrlimit(resource.RLIMIT_AS, (used + (256 << 20), before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_AS, before)


def ones(*shape, dtype="f"):
    """An array of any size that takes no memory."""
    return np.broadcast_to(np.ones((), dtype), shape)


def claimed(**entries):
    return SQUARED.predict(Interface(FOUR, SIM, **entries), context=SIM)


PAST_A_LIMIT = {
    r"'margin' has 140737488355329 rows, expected 0 to 2\*\*47": lambda: SQUARED.predict(
        ones(2**47 + 1)
    ),
    "'margin' has 16777217 columns": lambda: SQUARED.predict(ones(1, 2**24 + 1)),
    r"'label' spans more than 2\*\*56": lambda: SQUARED.value(FOUR, ones(2**36, 2**24)),
    "'margin' has -1 rows": lambda: claimed(shape=(-1,)),
    "'margin' spans more": lambda: claimed(shape=(5,), strides=(2**62 + 2,)),
    r"0 to 2\^47": lambda: CPU.zeros(2**47 + 1),
    r"2\^56 bytes": lambda: CPU.zeros((2**40, 2**24)),
    "'shape' must be": lambda: CPU.zeros(2**64),
    "'halo' .* 64 bits": lambda: SIM.zeros(4).reshard(halo=2**63),
    "'offsets' must fit": lambda: SIM.zeros(4).reshard(offsets=[0, 2**64, 4]),
    "'value': int too large": lambda: SIM.zeros(4).fill(10**400),
    "1 to 1024": lambda: rk.Context("cpu", threads=1025),
    "'threads' .* 4294967297": lambda: rk.Context("cpu", threads=2**32 + 1),
    "1 to 32": lambda: rk.Context("sim:33"),
    "255 bytes": lambda: rk.Context(LONG),
    "null character": lambda: rk.Context("cpu\0sim"),
    "expected lru": lambda: rk.Context("cpu", eviction=LONG),
    "did you mean": lambda: rk.objective(LONG),
    "100000": lambda: rk.objective("multiclass", num_class=2**64 + 3),
    "10001 values": lambda: rk.objective("reg:quantileerror", quantile_alpha=[0.5] * 10001),
    "16384 bytes": lambda: rk.loss(LONG),
    "1 to 10000": lambda: NDCG.gradient(FOUR, FOUR, group=[2**63 - 1] * 2),
}

TOO_LARGE = {
    "array": lambda: SQUARED.predict(ones(2**28)),
    "streamed": lambda: SQUARED.value(SIM.zeros(2**28), SIM.zeros(2**28)),
    "groups": lambda: NDCG.gradient(FOUR, FOUR, group=ones(2**40, dtype="i8")),
    "vector": lambda: SQUARED.predict(CPU.zeros(2**28)),
    "copy": lambda: CPU.zeros(2**47).copy(),
    "export": lambda: np.from_dlpack(CPU.zeros(2**28)),
}


def assert_refused(call, error, message=None):
    with little_memory(), pytest.raises(error, match=message):
        call()
    for context in (CPU, SIM):
        assert SQUARED.value(FOUR, FOUR + 2, context=context) == 2


@pytest.mark.parametrize("message", PAST_A_LIMIT)
def test_a_limit_is_named(message):
    assert_refused(PAST_A_LIMIT[message], ValueError, message)


@pytest.mark.parametrize("name", TOO_LARGE)
def test_what_cannot_fit_is_a_memory_error(name):
    assert_refused(TOO_LARGE[name], MemoryError)
