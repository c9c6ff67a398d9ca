"""The learner's measurements: rounds, binning, fits, prediction, memory and streaming."""

import functools
import multiprocessing
import re
import statistics
import time
from collections.abc import Callable, Iterator, Sequence
from multiprocessing.connection import Connection
from typing import Any, NamedTuple, TypeVar

import numpy as np
import record
from tree_data import Shape, Table, generate
from tree_learners import PEERS, RIVALS, Device, Growth, Learner, Rowkern, XGBoost

import rowkern as rk

LOGISTIC = "-y * log(sigmoid(m)) - (1 - y) * log(1 - sigmoid(m))"
MOST_TURNS = 5
ROW_ALIGNMENT = 16  # bytes; the learner pads its rows of bins to it

T = TypeVar("T")
Figures = dict[str, float]


class Case(NamedTuple):
    name: str
    measure: Callable[["Bench", "Case"], record.Record]
    shape: Shape
    targets: dict[str, tuple[float, float]]  #: for each kind of device, the target and the goal
    growth: Growth = Growth()


class Bench:
    """One device with its learners. It keeps what they made of the latest table."""

    def __init__(self, device: Device, budget: float, tiny: bool, without: Sequence[str]) -> None:
        self.device, self.budget, self.tiny = device, budget, tiny
        self.timed_rounds = 2 if tiny else 20 if device.kind == "gpu" else 8
        self.fit_rounds = 4 if tiny else 100
        self.ours = Rowkern(device, device.open())
        self.table = generate(Shape(500))
        self.peers: list[Learner] = []
        self.ours.fit(self.table, Growth(), 2)
        for kind in (kind for kind in PEERS[device.kind] if kind.module not in without):
            try:
                peer = kind(device, self.ours.context)
                peer.fit(self.table, Growth(), 2)  # which also loads its code
                self.peers.append(peer)
            except Exception as error:
                reason = " ".join(str(error).split())[:160]
                print(f"{kind.title} cannot run on the {device.kind.upper()}: {reason}", flush=True)
        self.use(self.table)

    def use(self, table: Table) -> None:
        self.table, self.sample = table, table.sample()
        self.placed = functools.cache(lambda: self.device.put(table))
        self.bins: dict[Learner, Any] = {}
        self.models: dict[Learner, Any] = {}

    def input_of(self, learner: Learner) -> Table:
        return self.placed() if learner.takes_device_arrays else self.table

    def binned(self, learner: Learner) -> Any:
        if learner not in self.bins:
            self.bins[learner] = learner.bin(self.input_of(learner))
        return self.bins[learner]

    def each(self, job: Callable[[Learner], T]) -> Iterator[tuple[Learner, T]]:
        """A peer that fails is left out of the case."""
        yield self.ours, job(self.ours)
        for peer in self.peers:
            try:
                yield peer, job(peer)
            except Exception as error:
                print(f"{peer.name} failed: {' '.join(str(error).split())[:300]}", flush=True)

    def timed(self, job: Callable[[], T]) -> tuple[float, T]:
        """The median in ms, and the result. The first of several runs is a warm-up."""
        times: list[float] = []
        while not times or (sum(times) < self.budget and len(times) <= MOST_TURNS):
            start = time.perf_counter()
            result = job()
            self.device.wait()
            times.append(time.perf_counter() - start)
        return 1e3 * statistics.median(times[1:] or times), result

    def rounds(self, growth: Growth, *runs: tuple[Learner, Any]) -> list[tuple[float, Any]]:
        """For each learner and its bins, the median round in ms and the model. They take turns."""
        deadline = time.perf_counter() + self.budget * len(runs)
        turns: list[list[tuple[list[float], Any]]] = []
        while not turns or (time.perf_counter() < deadline and len(turns) < MOST_TURNS):
            shape, count = self.table.shape, self.timed_rounds
            turns.append([who.time_rounds(data, shape, growth, count) for who, data in runs])
        return [
            (1e3 * float(np.median([seconds for seconds, _ in run])), run[0][1])
            for run in zip(*turns, strict=True)
        ]

    def loss(self, learner: Learner, model: Any) -> float:
        return self.sample.loss(learner.margin(model, self.sample))

    def against_peers(self, case: Case, figures: Figures, bound: str = ">=") -> list[record.Record]:
        """`figures` are by title, and include rowkern's."""
        names = {peer.title: peer.name for peer in self.peers}
        target = f"{bound}{case.targets[self.device.kind][0]:g}x"
        return [
            record.baseline(
                names.get(kind.title, kind.title),
                figures.get(kind.title),
                figures["rowkern"],
                target if kind in RIVALS[self.device.kind] else "",
            )
            for kind in PEERS[self.device.kind]
        ]

    def result(
        self,
        case: Case,
        title: str,
        value: float,
        baselines: Sequence[record.Record],
        losses: Figures | None = None,
        unit: str = "ms",
    ) -> record.Record:
        """A model whose loss is wrong keeps its figures, but they meet no target."""
        note, fault = compare_losses(losses, self.sample, case.shape) if losses else ("", "")
        if fault or self.tiny:
            baselines = [each | {"target": "", "verdict": "checked"} for each in baselines]
        on, section = record.hardware(self.ours.context), f"trees-{self.device.kind}"
        found = record.result(section, case.name, on, value, unit, *baselines)
        found |= {"title": title, "note": note, "aim": case.targets[self.device.kind][1]}
        return found | ({"verdict": "FAILED", "note": f"{fault}; {note}"} if fault else {})

    def compared(
        self,
        case: Case,
        title: str,
        job: Callable[[Learner], tuple[float, Any]],
        unit: str = "ms",
    ) -> record.Record:
        """`job` gives a learner's cost, and its model."""

        def scored(learner: Learner) -> tuple[float, float]:
            cost, model = job(learner)
            return cost, self.loss(learner, model)

        found = {learner.title: each for learner, each in self.each(scored)}
        costs, losses = ({name: each[k] for name, each in found.items()} for k in (0, 1))
        baselines = self.against_peers(case, costs)
        return self.result(case, title, costs["rowkern"], baselines, losses, unit)


def compare_losses(losses: Figures, sample: Table, shape: Shape) -> tuple[str, str]:
    """How rowkern's training loss stands to the others', and what is wrong with it, if anything.

    The first of the others decides. Only XGBoost takes rowkern's steps for several classes.
    """
    others = dict(losses)
    ours, tolerance = others.pop("rowkern"), 0.01 if shape.rows >= 1_000_000 else 0.03
    gaps = {name: ours / theirs - 1 for name, theirs in others.items()}
    note = ", ".join([f"loss {ours:.4f}", *(f"{gap:+.2%} on {name}" for name, gap in gaps.items())])
    if not ours < sample.constant_loss():
        return note, "the loss is no lower than a constant's"
    judge = next((name for name in gaps if shape.classes == 2 or name == "XGBoost"), None)
    if judge and not abs(gaps[judge]) <= tolerance:
        return note, f"the loss is not within {tolerance:.0%} of {judge}'s"
    return note, ""


def one_round(bench: Bench, case: Case) -> record.Record:
    def job(learner: Learner) -> tuple[float, Any]:
        return bench.rounds(case.growth, (learner, bench.binned(learner)))[0]

    return bench.compared(case, f"a round, {case.shape}, {case.growth}", job)


def binning(bench: Bench, case: Case) -> record.Record:
    def job(learner: Learner) -> tuple[float, Any]:
        table = bench.input_of(learner)
        taken, bench.bins[learner] = bench.timed(lambda: learner.bin(table))
        return taken, learner.train(bench.bins[learner], case.shape, case.growth, 2)

    return bench.compared(case, f"binning, {case.shape}", job)


def whole_fit(bench: Bench, case: Case) -> record.Record:
    def job(learner: Learner) -> tuple[float, Any]:
        fit = functools.partial(learner.fit, bench.table, case.growth, bench.fit_rounds)
        taken, bench.models[learner] = bench.timed(fit)
        return taken, bench.models[learner]

    title = f"a fit of {bench.fit_rounds} rounds from NumPy, {case.shape}"
    return bench.compared(case, title, job) | {"fit": str(case.shape)}


def prediction(bench: Bench, case: Case, one_row: bool = False) -> record.Record:
    head = bench.table.head(20 if bench.tiny else 500)
    rows = [head.X[k : k + 1] for k in range(head.shape.rows)]

    def job(learner: Learner) -> tuple[float, Any]:
        if (model := bench.models.get(learner)) is None:
            model = learner.train(bench.binned(learner), case.shape, case.growth, bench.fit_rounds)
            bench.models[learner] = model
        predict, X = learner.predictor(model, one_row), bench.input_of(learner).X
        if one_row:
            taken, each = bench.timed(lambda: [predict(row) for row in rows])
            taken, found = 1e3 * taken / len(rows), np.concatenate(each)
        else:
            taken, found = bench.timed(lambda: predict(X))
            found = found[: len(rows)]
            found = bench.device.cupy.asnumpy(found) if bench.device.cupy else found
        expected = 1 / (1 + np.exp(-learner.margin(model, head)))
        np.testing.assert_allclose(found.ravel(), expected.ravel(), atol=1e-4)
        return taken, model

    what = "one row from Python" if one_row else case.shape
    title = f"prediction with {bench.fit_rounds} rounds, {what}"
    return bench.compared(case, title, job, "us" if one_row else "ms")


def row_prediction(bench: Bench, case: Case) -> record.Record:
    return prediction(bench, case, one_row=True)


def _at_most(bench: Bench, case: Case) -> str:
    return f"<={case.targets[bench.device.kind][0]:g}x"


def typed_loss(
    bench: Bench, case: Case, name: str = "log loss", text: str = LOGISTIC
) -> record.Record:
    typed, data = Rowkern(bench.device, bench.ours.context), bench.binned(bench.ours)
    typed.formula = rk.loss(text)
    typed.train(data, case.shape, case.growth, 2)  # compiles it
    (ours, model), (theirs, built_in) = bench.rounds(case.growth, (typed, data), (bench.ours, data))
    losses = {"rowkern": bench.loss(typed, model), "the built-in": bench.loss(bench.ours, built_in)}
    baseline = record.baseline("the built-in", theirs, ours, _at_most(bench, case))
    return bench.result(case, f"a round of typed {name}, {case.shape}", ours, [baseline], losses)


def surveyed_loss(bench: Bench, case: Case) -> record.Record:
    """Log loss's own hessians need no survey. Those of its multiples do, like most losses'."""
    return typed_loss(bench, case, "1.01 x log loss", f"1.01 * ({LOGISTIC})")


def time_scaling(bench: Bench, case: Case) -> record.Record:
    ours, whole = bench.ours, bench.input_of(bench.ours)
    fit = functools.partial(ours.fit, growth=case.growth, rounds=bench.timed_rounds)
    small, _ = bench.timed(lambda: fit(whole.head(case.shape.rows // 10)))
    large, model = bench.timed(lambda: fit(whole))
    baseline = record.baseline("a tenth of the rows", small, large, _at_most(bench, case))
    title = f"binning and {bench.timed_rounds} rounds, {case.shape}"
    return bench.result(case, title, large, [baseline], {"rowkern": bench.loss(ours, model)})


def _fit_when_told(pipe: Connection, kind: type[Learner], device: Device, case: Case) -> None:
    learner, table = kind(device, device.open()), device.put(generate(case.shape))
    pipe.send("ready")
    pipe.recv()
    learner.fit(table, case.growth, 3)
    pipe.send("done")
    pipe.recv()


def _peak(kind: type[Learner], device: Device, case: Case) -> float:
    """The MB that a fit adds to a fresh process that holds the table, as seen from outside."""
    spawner = multiprocessing.get_context("spawn")
    pipe, far_end = spawner.Pipe()
    child = spawner.Process(target=_fit_when_told, args=(far_end, kind, device, case), daemon=True)
    child.start()
    far_end.close()
    assert child.pid
    try:
        pipe.recv()
        before = peak = device.bytes_used(child.pid)
        pipe.send("begin")
        finished = False
        while not finished:
            finished = pipe.poll(2e-4)
            peak = max(peak, device.bytes_used(child.pid))
        pipe.recv()
    except EOFError:
        raise RuntimeError(f"the process of {kind.title}'s fit ended early") from None
    finally:
        child.kill()
        child.join()
    return (peak - before) / 1e6


def peak_memory(bench: Bench, case: Case) -> record.Record:
    ours = _peak(Rowkern, bench.device, case)
    peer = next((peer for peer in bench.peers if isinstance(peer, XGBoost)), None)
    theirs = _peak(XGBoost, bench.device, case) if peer else None
    tenth = case._replace(shape=case.shape._replace(rows=case.shape.rows // 10))
    baselines = [
        record.baseline(peer.name if peer else "XGBoost", theirs, ours, _at_most(bench, case)),
        record.baseline("a tenth of the rows", _peak(Rowkern, bench.device, tenth), ours, "<=11x"),
    ]
    return bench.result(case, f"peak memory of a fit, {case.shape}", ours, baselines, unit="MB")


class LimitedRounds(NamedTuple):
    model: Any
    resident: int  #: the bytes of the bins that stay on the device
    taken: float  #: a round's ms
    moved: float  #: and its uploaded bytes


def _train_within(bench: Bench, case: Case, limit: int, rounds: int) -> LimitedRounds:
    context = bench.device.open(memory_limit=limit, host_allocator="pinned")
    learner = Rowkern(bench.device, context)
    ticks: list[tuple[float, int]] = []
    reports: list[str] = []

    def tick() -> None:
        ticks.append((1e3 * time.perf_counter(), context.counters().to_device_bytes))
        if len(ticks) == rounds:
            reports.append(context.memory_report())

    model = learner.train(learner.bin(bench.table), case.shape, case.growth, rounds, tick)
    of_device = reports[0].rpartition(" allocator\n")[2]
    resident = sum(map(int, re.findall(r"'binned features', (\d+) bytes", of_device)))
    taken, moved = map(float, np.median(np.diff(ticks[1:], axis=0), axis=0))
    return LimitedRounds(model, resident, taken, moved)


def streaming(bench: Bench, case: Case) -> record.Record:
    """The limit is raised until nearly half of the bins stay on the device. The other half must
    cross the bus for each level's histograms, and for the last step down."""
    shape, growth, rounds = case.shape, case.growth, 4 if bench.tiny else 6
    half = shape.rows * -(-shape.features // ROW_ALIGNMENT) * ROW_ALIGNMENT // 2
    passes, low, high = growth.depth + 1, half, 16 * half
    run = _train_within(bench, case, low, rounds)
    while run.resident < 0.97 * half and high - low > half // 100:
        limit = min(low + int(0.99 * half) - run.resident, (low + high) // 2)
        attempt = _train_within(bench, case, limit, rounds)
        if attempt.resident > half:
            high = limit
        else:
            low, run = limit, attempt
    expected = bench.ours.train(bench.binned(bench.ours), shape, growth, rounds)
    np.testing.assert_array_equal(run.model.margin(bench.sample.X), expected.margin(bench.sample.X))
    if run.moved < passes * half:
        raise RuntimeError(f"a round uploaded {run.moved:.0f} bytes, less than {passes} x {half}")
    upload, _ = bench.timed(bench.device.uploader(half))
    target = f">={case.targets[bench.device.kind][0]:g}x"
    baselines = [
        record.baseline("the bus", passes * upload, run.taken, target),
        record.baseline("its own uploads", run.moved / half * upload, run.taken),
    ]
    title = f"a round with half of the bins off the device, {shape}"
    note = (
        f"{low / 1e6:.0f} MB hold {run.resident / half / 2:.1%} of the bins; a round uploads "
        f"{run.moved / 1e6:.0f} MB, and must upload {passes * half / 1e6:.0f}; the same model as "
        "without a limit"
    )
    return bench.result(case, title, run.taken, baselines) | {"note": note}
