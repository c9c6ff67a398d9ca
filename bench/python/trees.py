#!/usr/bin/env python3
"""Times rowkern's learner beside XGBoost, LightGBM and CatBoost, at an equal training loss."""

import argparse
import fnmatch
import importlib
import multiprocessing
import sys
import time
import traceback
from collections.abc import Iterator
from multiprocessing.connection import Connection
from pathlib import Path

import record
import tree_measures as measures
from tree_data import KINDS, Shape, generate
from tree_learners import PEERS, Device, Growth
from tree_measures import Bench, Case, one_round

import rowkern as rk

HUGE, LARGE, SMALL = Shape(11_000_000), Shape(1_000_000), Shape(100_000)
WIDE = Shape(400_000, 2000)
# The target and the goal of a round. Shapes between those that have their own take a neighbour's.
MANY_ROWS = {"gpu": (3.0, 5.0), "cpu": (1.5, 3.0)}
FEW_ROWS = {"gpu": (2.5, 4.0), "cpu": (1.1, 2.0)}
MANY_FEATURES = {"gpu": (1.5, 3.0), "cpu": (1.5, 3.0)}
BINNING = {"gpu": (1.0, 0.0), "cpu": (3.0, 6.0)}
MANY_CLASSES = {"gpu": (4.0, 8.0), "cpu": (1.5, 3.0)}


def both(target: float) -> dict[str, tuple[float, float]]:
    return {"gpu": (target, 0), "cpu": (target, 0)}


# Neighbours with one shape share its table, its bins and its models.
CASES = [
    Case("binning-1m", measures.binning, LARGE, BINNING),
    Case("round-1m", one_round, LARGE, MANY_ROWS),
    Case("round-leafwise", one_round, LARGE, {"gpu": (4, 10), "cpu": (1.1, 2)}, Growth(0, 255)),
    Case("typed-1m", measures.typed_loss, LARGE, both(1.05)),
    Case("surveyed-1m", measures.surveyed_loss, LARGE, both(1.05)),
    Case("fit-1m", measures.whole_fit, LARGE, {"gpu": (3, 5), "cpu": (1.5, 3)}),
    Case("predict-1m", measures.prediction, LARGE, {"gpu": (2, 4), "cpu": (2, 5)}),
    Case("predict-row", measures.row_prediction, LARGE, {"cpu": (2, 5)}),
    Case("binning-11m", measures.binning, HUGE, BINNING),
    Case("round-11m", one_round, HUGE, MANY_ROWS),
    Case("round-depth10", one_round, HUGE, {"gpu": (2, 4)}, Growth(10)),
    Case("typed-11m", measures.typed_loss, HUGE, {"gpu": (1.05, 0)}),
    Case("surveyed-11m", measures.surveyed_loss, HUGE, {"gpu": (1.05, 0)}),
    Case("fit-11m", measures.whole_fit, HUGE, {"gpu": (10, 25), "cpu": (1.5, 3)}),
    Case("predict-11m", measures.prediction, HUGE, {"gpu": (2, 4)}),
    Case("scaling", measures.time_scaling, HUGE, both(11)),
    Case("streaming", measures.streaming, HUGE, {"gpu": (0.7, 0)}),
    Case("memory", measures.peak_memory, HUGE, both(1)),
    Case("round-100k", one_round, SMALL, FEW_ROWS),
    Case("fit-100k", measures.whole_fit, SMALL, {"gpu": (2.5, 4), "cpu": (1.5, 3)}),
    Case("round-10k", one_round, Shape(10_000), FEW_ROWS),
    Case("round-7classes", one_round, Shape(581_012, 54, classes=7), MANY_CLASSES),
    Case("round-sparse", one_round, Shape(100_000, 5000, "sparse"), {"cpu": FEW_ROWS["cpu"]}),
    *(
        Case(f"{job}-{kind}", measure, LARGE._replace(kind=kind), targets)
        for kind in KINDS
        if kind != "normal"
        for job, measure, targets in (
            ("binning", measures.binning, BINNING),
            ("round", one_round, MANY_ROWS),
        )
    ),
    Case("round-3m-x-10", one_round, Shape(3_000_000, 10), MANY_ROWS),
    Case("round-300k-x-100", one_round, Shape(300_000, 100), FEW_ROWS),
    Case("round-100k-x-500", one_round, Shape(100_000, 500), MANY_FEATURES),
    Case("binning-wide", measures.binning, WIDE, BINNING),
    Case("round-wide", one_round, WIDE, MANY_FEATURES),
]

Task = tuple[Device, Case]


def shrunk(case: Case, options: argparse.Namespace) -> Case:
    shape = case.shape._replace(rows=max(int(case.shape.rows * options.scale), 1000))
    if options.tiny:
        width = min(shape.features, 500 if shape.kind == "sparse" else 40)
        shape = shape._replace(rows=3000, features=width)
        if case.measure is measures.streaming:  # the bins must outweigh the histograms
            return case._replace(shape=shape._replace(rows=60_000), growth=Growth(2))
    return case._replace(shape=shape)


def devices(options: argparse.Namespace) -> Iterator[Device]:
    if options.device == "sim":
        yield Device("gpu", "sim:1", options.threads)
    if options.device in (None, "gpu"):
        try:
            rk.Context("cuda:0")
            importlib.import_module("cupy")
            yield Device("gpu", "cuda:0", options.threads)
        except (ImportError, RuntimeError) as error:
            print(f"skipping the GPU: {error}")
    if options.device in (None, "cpu"):
        yield Device("cpu", "cpu", options.threads)


def matches(task: Task, globs: str) -> bool:
    names = task[1].name, f"{task[0].kind}/{task[1].name}"
    return any(fnmatch.filter(names, glob) for glob in globs.split(","))


def failed(task: Task, why: str) -> record.Record:
    return record.remark(f"trees-{task[0].kind}", task[1].name, "FAILED", why)


def work(pipe: Connection, tasks: list[Task], options: argparse.Namespace) -> None:
    benches: dict[Device, Bench] = {}
    table = None
    for device, case in tasks:
        try:
            if device not in benches:
                benches[device] = Bench(device, options.budget, options.tiny, options.without)
            if not table or table.shape != case.shape:
                table = generate(case.shape)
            for bench in benches.values():
                if bench.table is not table:
                    bench.use(table)
            pipe.send((case.measure(benches[device], case), True))
        except Exception as error:
            traceback.print_exc()
            usable = device.is_usable()
            pipe.send((failed((device, case), f"{type(error).__name__}: {error}"), usable))
            if not usable:
                return


def supervise(tasks: list[Task], options: argparse.Namespace) -> Iterator[record.Record]:
    """Runs the tasks in a process that is started again behind one that crashes or hangs it."""
    spawner, left = multiprocessing.get_context("spawn"), list(tasks)
    while left:
        pipe, far_end = spawner.Pipe(duplex=False)
        worker, alive = spawner.Process(target=work, args=(far_end, left, options)), True
        worker.start()
        far_end.close()
        try:
            while left and alive:
                task = left.pop(0)
                result, alive = failed(task, f"it took over {options.timeout:g} s"), False
                try:
                    if pipe.poll(options.timeout):
                        result, alive = pipe.recv()
                except EOFError:
                    worker.join()
                    result = failed(task, f"its process ended with status {worker.exitcode}")
                yield result
        finally:
            worker.kill()
            worker.join()


def show(result: record.Record, seconds: float) -> None:
    name = f"{result['section'].removeprefix('trees-')}/{result['case']}"
    parts = [f"{result['value']:.4g} {result['unit']}"] if "value" in result else []
    for other in result.get("baselines", ()):
        if other["value"] is not None:
            parts.append(f"{other['name']} {other['value']:.4g}, {other['shown']}")
        elif other["target"]:
            parts.append(f"{other['name']} absent")
        if other["target"]:
            parts[-1] += f" ({other['target']}" + f", goal {result['aim']:g}x" * (result["aim"] > 0)
            parts[-1] += ")"
    parts += filter(None, [result["note"]])
    print(f"{name:<28}{result['verdict']:<8}{'; '.join(parts)} [{seconds:.0f} s]", flush=True)


def main() -> int:
    names = ", ".join(case.name for case in CASES)
    parser = argparse.ArgumentParser(description=__doc__, epilog=f"The cases: {names}.")
    add = parser.add_argument
    add("--cases", default="*", help="globs between commas, such as 'round-*,gpu/fit-11m'")
    add("--skip", default="", help="the same, for cases to leave out")
    add("--device", choices=("gpu", "cpu", "sim"), help="default: both; sim rehearses the GPU")
    add("--threads", type=int, help="default: all")
    add("--without", nargs="+", default=(), choices=[peer.module for peer in PEERS["gpu"]])
    add("--scale", type=float, default=1, help="the share of the rows to use")
    add("--budget", type=float, default=0.5, help="seconds after which a job is not repeated")
    add("--timeout", type=float, default=1800, help="seconds for one case")
    add("--tiny", action="store_true", help="rehearse, and judge no time")
    add("--json", type=Path, help="where to write the results too")
    options = parser.parse_args()
    options.tiny |= options.device == "sim"
    options.budget *= not options.tiny

    usable = list(devices(options))
    tasks = [(d, shrunk(case, options)) for case in CASES for d in usable if d.kind in case.targets]
    tasks = [t for t in tasks if matches(t, options.cases) and not matches(t, options.skip)]
    if usable and not tasks:
        parser.error("no case is selected")
    results, start = [], time.perf_counter()
    for result in supervise(tasks, options):
        show(result, time.perf_counter() - start)
        results.append(result)
        if options.json:
            record.save(options.json, results, options.tiny)
        start = time.perf_counter()
    return int(any(result["verdict"] == "FAILED" for result in results))


if __name__ == "__main__":
    sys.exit(main())
