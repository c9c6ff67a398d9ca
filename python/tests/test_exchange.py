"""DLPack and the array interfaces, from producers whose memory is on each kind of device."""

from dataclasses import astuple

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from producers import DLPack, Exchange, Interface, OldDLPack

import rowkern as rk
from rowkern import _arrays

SQUARED = rk.objective("reg:squarederror")
VALUES = np.arange(240, dtype=np.float32).reshape(40, 6)
ZEROS = np.zeros(4, np.float32)
protocols = pytest.mark.parametrize("producer", [DLPack, OldDLPack, Exchange, Interface])

BORROWED = {
    "dense": VALUES,
    "column-major": np.asfortranarray(VALUES, np.float64),
    "pitched": VALUES[3:, 1:4],
    "one column": VALUES[:, 2],
}
CONVERTED = {
    "reversed": VALUES[::-1, ::-2],
    "broadcast": np.broadcast_to(VALUES[7], (5, 6)),
    "unaligned": np.concatenate([np.uint8([0]), VALUES.view(np.uint8).ravel()])[1:].view("f"),
    "bool": VALUES % 3 == 0,
    **{name: (VALUES - 120).astype(name).T for name in ("int8", "int16", "int32", "int64")},
    **{name: ~VALUES.astype(name) for name in ("uint8", "uint16", "uint32", "uint64")},
}


@pytest.fixture(params=["sim:2", pytest.param("cuda:0", marks=pytest.mark.gpu)])
def device_context(request):
    return rk.Context(request.param)


@protocols
@pytest.mark.parametrize("name", BORROWED | CONVERTED)
def test_arrays_stay_on_their_device(context, producer, name):
    values = (BORROWED | CONVERTED)[name]
    given = producer(values, context, len(context.devices) - 1)
    before = context.counters()
    grad, _ = SQUARED.gradient(given, context.zeros(values.shape), context=context)
    after = context.counters()
    assert astuple(after)[:5] == astuple(before)[:5], "something was copied"
    if context.devices:
        assert after.launches - before.launches == 1 + (name in CONVERTED)
        assert type(grad) is rk.Vector and grad.offsets[-2:] == (0, len(values))
    assert_array_equal(np.asarray(grad), values.astype(np.float32), strict=True)


def test_every_sixteen_bit_float(context):
    bits = np.arange(1 << 16, dtype=np.uint16)
    half = context.vector(DLPack(bits.view(np.float16), context))
    assert_array_equal(half.numpy(), bits.view(np.float16))
    brain = context.vector(DLPack(bits, context, code=4))
    assert_array_equal(brain.numpy(), (bits.astype(np.uint32) << 16).view(np.float32))


@protocols
def test_outputs_are_written_where_they_lie(context, producer):
    out = [producer(np.zeros((40, 8), dtype)[:, 1:7], context) for dtype in "fd"]
    SQUARED.gradient(VALUES, np.ones((40, 6)), out=out, context=context)
    assert_array_equal(out[0].read_back(), VALUES - 1)
    assert_array_equal(out[1].read_back(), np.ones((40, 6)))


@pytest.mark.parametrize("producer", [DLPack, OldDLPack])
def test_the_producer_gets_our_stream_and_its_deleter_runs_once(context, producer):
    given = producer(VALUES, context, len(context.devices) - 1)
    SQUARED.predict(given, context=context)
    with pytest.raises(ValueError, match="rows"):
        SQUARED.gradient(given, ZEROS, context=context)
    stream = context.devices[-1].stream if context.kind == "sim" else {"cuda": 1}.get(context.kind)
    assert given.streams == [stream, stream]
    assert len(set(given.deleted)) == len(given.deleted) == 2


def test_a_refusal_is_not_taken_for_an_old_producer():
    class Refusal(TypeError):
        pass

    class Column:
        def __dlpack_device__(self):
            return 1, 0

        def __dlpack__(self, *, stream, max_version=None):
            asked.append(max_version)
            raise Refusal

        def __array__(self, dtype=None, copy=None):
            return VALUES

    asked = []
    assert_array_equal(SQUARED.predict(Column()), VALUES)
    assert asked == [(1, 0)]


def test_the_exchange_table_is_preferred_and_its_stream_waited_for_once(
    monkeypatch, device_context
):
    given = [Exchange(ZEROS + k, device_context) for k in range(3)]
    monkeypatch.setitem(Exchange.current_streams, 0, device_context.devices[0].stream)
    SQUARED.gradient(given[0], given[1], out=(given[2], ZEROS.copy()), context=device_context)
    assert device_context.counters().launches == 2
    assert all(array.streams == [-1] and len(array.deleted) == 1 for array in given)
    assert_array_equal(given[2].read_back(), ZEROS - 1)


@pytest.mark.parametrize("devices", ["sim:1", pytest.param("cuda:0", marks=pytest.mark.gpu)])
def test_repeated_gradients_see_each_change_of_an_array(monkeypatch, devices):
    context = rk.Context(devices)
    whole = VALUES.copy()
    margin, label, grad, hess = (Exchange(whole, context) for _ in range(4))

    def differences(shape):
        for array in margin, label, grad, hess:
            array.view = shape(whole)
        SQUARED.gradient(margin, label, out=(grad, hess), context=context)
        return context.vector(grad).numpy()

    # All of these begin at the same address.
    forms = (
        lambda a: a[:4, :2],
        lambda a: a[:4, :2],
        lambda a: a[:9, :2],
        lambda a: a[:9, :3],
        lambda a: a[:18:2, :3],
        lambda a: a.view(np.float64)[:18:2, :3],
    )
    rng = np.random.default_rng(0)
    for shape in forms:
        values = rng.integers(1, 100, shape(whole).shape).astype(shape(whole).dtype)
        margin.view = label.view = shape(whole)
        SQUARED.predict(values, out=margin, context=context)
        SQUARED.predict(2 * values, out=label, context=context)
        assert_array_equal(differences(shape), -values)

    monkeypatch.setitem(Exchange.current_streams, 0, context.devices[0].stream)
    before = context.counters().launches
    SQUARED.gradient(margin, label, out=(grad, hess), context=context)
    assert context.counters().launches == before + 2  # one waits for the stream

    SQUARED.predict(values, out=label, context=context)
    with pytest.raises(ValueError, match="row 0: weight"):
        SQUARED.gradient(margin, label, -np.ones(9), out=(grad, hess), context=context)
    assert not differences(forms[-1]).any()
    grad.flags = 1
    with pytest.raises(ValueError, match="'grad' is read-only"):
        differences(forms[-1])


def test_absent_strides_and_deleter(context):
    given = DLPack(VALUES, context, with_strides=False, with_deleter=False)
    assert_array_equal(context.vector(given).numpy(), VALUES)


@pytest.mark.parametrize(
    ("values", "quirks", "error", "message"),
    [
        (ZEROS, {"version": (2, 0)}, TypeError, "speaks DLPack 2"),
        (ZEROS, {"flags": 1}, ValueError, "'out' is read-only"),
        (ZEROS, {"flags": 2}, ValueError, "'out' is read-only"),
        (ZEROS.astype(np.complex64), {}, TypeError, "complex numbers"),
        (ZEROS.astype(np.uint8), {"code": 10}, TypeError, "DLPack code 10, 8 bits"),
        (ZEROS.reshape(1, 2, 2), {}, ValueError, "3 dimensions"),
    ],
)
@pytest.mark.parametrize("producer", [DLPack, Exchange])
def test_refused_tensors_are_deleted(context, producer, values, quirks, error, message):
    given = producer(values, context, **quirks)
    with pytest.raises(error, match=message):
        SQUARED.predict(ZEROS, out=given, context=context)
    assert len(given.deleted) == len(given.exports) > 0


def test_the_stream_of_an_interface_is_waited_for(device_context):
    given = Interface(VALUES, device_context, stream=device_context.devices[0].stream)
    assert_array_equal(device_context.vector(given).numpy(), VALUES)
    assert device_context.counters().launches == 1


@pytest.mark.parametrize(
    ("entries", "error", "message"),
    [
        ({"stream": 0}, ValueError, "stream 0"),
        ({"mask": object()}, ValueError, "missing values"),
        ({"typestr": "<c8"}, TypeError, "complex numbers"),
        ({"typestr": ">f4"}, TypeError, "expected real numbers"),
        ({"shape": ()}, ValueError, "0 dimensions"),
        ({"data": (ZEROS.ctypes.data, False)}, ValueError, "not in the memory of the context's"),
    ],
)
def test_refused_interfaces(device_context, entries, error, message):
    with pytest.raises(error, match=message):
        SQUARED.predict(Interface(ZEROS, device_context, **entries), context=device_context)


def test_an_empty_interface_has_no_pointer(device_context):
    given = Interface(ZEROS, device_context, shape=(0,), data=(0, False))
    assert SQUARED.predict(given, context=device_context).shape == (0,)


@pytest.mark.parametrize("producer", [DLPack, Exchange])
def test_arrays_of_devices_that_the_context_lacks(producer):
    sim, cpu = rk.Context("sim:2"), rk.Context("cpu")
    with pytest.raises(ValueError, match=r"'margin' is on GPU 1, which is not in .*'cpu'"):
        SQUARED.predict(producer(ZEROS, sim, claimed_device=(2, 1)), context=cpu)
    with pytest.raises(ValueError, match="'margin' is on a GPU"):
        SQUARED.predict(Interface(ZEROS, sim), context=cpu)
    with pytest.raises(TypeError, match="a device that rowkern cannot use"):
        SQUARED.predict(producer(ZEROS, sim, claimed_device=(10, 0)), context=sim)


def test_the_default_context_is_where_the_arrays_are(monkeypatch):
    sim, asked = rk.Context("sim:2"), []
    SQUARED.predict(ZEROS)  # the extension looks its hooks up once, and must get the real ones
    monkeypatch.setattr(_arrays, "default_context", lambda gpu=None: asked.append(gpu) or sim)
    first, second = (DLPack(VALUES, sim, d, claimed_device=(2, d)) for d in range(2))
    assert SQUARED.value(VALUES, second) == SQUARED.value(Interface(VALUES, sim), VALUES) == 0
    assert SQUARED.value(VALUES.tolist(), DLPack(VALUES, rk.Context("cpu"))) == 0
    assert asked == [1, 0, None]
    with pytest.raises(ValueError, match=r"on the GPUs \[0, 1\]"):
        SQUARED.value(first, second)
    assert SQUARED.value(first, second, context=sim) == 0


def test_an_interface_is_on_the_gpu_that_owns_its_address(monkeypatch):
    sim, asked = rk.Context("sim:2"), []
    SQUARED.predict(ZEROS)
    first, second = (Interface(VALUES[1:], sim, d) for d in range(2))
    owners = {given.base + given.offset: d for d, given in enumerate((first, second))}
    monkeypatch.setattr(_arrays._core, "gpu_of", owners.get)
    monkeypatch.setattr(_arrays, "default_context", lambda gpu=None: asked.append(gpu) or sim)
    assert SQUARED.value(second, VALUES[1:]) == 0
    assert asked == [1]
    for other in first, DLPack(VALUES[1:], sim, claimed_device=(2, 0)):
        with pytest.raises(ValueError, match=r"on the GPUs \[0, 1\]"):
            SQUARED.value(other, second)


def test_the_driver_tells_the_gpu_of_an_address(context):
    given = Interface(VALUES, context)
    assert _arrays._core.gpu_of(given.base + 4) == (0 if context.kind == "cuda" else None)
    assert _arrays._core.gpu_of(0) is None
