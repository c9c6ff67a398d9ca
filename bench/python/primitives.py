#!/usr/bin/env python3
"""Times scan, select and sort on the CPU beside NumPy's quickest way to the same result."""

import argparse
import functools
import statistics
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import record

import rowkern as rk

Job = Callable[[], Any]
Check = Callable[[Any], bool]
ROUNDS = 5


def is_scan(x: Any, found: Any) -> bool:
    if x.dtype.kind != "f":
        return np.array_equal(found, x.cumsum())
    error = largest = before = np.longdouble(0)
    for first in range(0, len(x), 1 << 16):
        rows = slice(first, first + (1 << 16))
        exact = before + x[rows].cumsum(dtype=np.longdouble)
        error = np.maximum(error, np.abs((found[rows] - exact).astype(float)).max())
        largest, before = max(largest, np.abs(exact.astype(float)).max()), exact[-1]
    bound = (1e-7 if x.dtype == np.float32 else 1e-13) * largest
    return bool(found.shape == x.shape and error < bound)


def is_stable_order(x: Any, ordered: Any, rows: Any) -> bool:
    """Only a stable argsort gives the values in order, and equal ones by rising row."""
    rising = (ordered[:-1] < ordered[1:]) | (rows[:-1] < rows[1:])
    return bool(rows.min() >= 0 and rising.all() and np.array_equal(x.take(rows), ordered))


def cases(x: Any, mask: Any, context: rk.Context) -> Iterator[tuple[str, Job, list[Job], Check]]:
    """Each one's name, our job, NumPy's, and the check of ours. Every job allocates its result."""
    ours = {
        name: functools.partial(getattr(rk, name), x, context=context)
        for name in ("scan", "select", "sort", "argsort")
    }
    yield "scan", ours["scan"], [x.cumsum], functools.partial(is_scan, x)
    selections = [lambda: x[mask], lambda: x.compress(mask)]
    selected = functools.partial(np.array_equal, x.compress(mask))
    yield "select", lambda: ours["select"](mask), selections, selected
    ordered = np.sort(x)
    yield "sort", ours["sort"], [lambda: np.sort(x)], functools.partial(np.array_equal, ordered)
    # NumPy's default is several times quicker than its stable kind.
    yield "argsort", ours["argsort"], [x.argsort], functools.partial(is_stable_order, x, ordered)


def medians(jobs: list[Job], budget: float) -> list[float]:
    """Milliseconds for each job. They take turns, so that they meet the same noise."""
    times: list[list[float]] = [[] for _ in jobs]
    for _ in range(ROUNDS):
        for job, seen in zip(jobs, times, strict=True):
            if sum(seen) <= budget:
                start = time.perf_counter()
                job()
                seen.append(time.perf_counter() - start)
    return [1e3 * statistics.median_low(seen) for seen in times]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--power", type=int, default=24, help="there are 2^POWER values")
    add("--threads", type=int, help="default: all")
    add("--budget", type=float, default=0.15, help="seconds after which a job is not repeated")
    add("--tiny", action="store_true", help="only rehearse the benchmark")
    add("--json", type=Path, help="where to write the results too")
    options = parser.parse_args()
    power, budget = (12, 0) if options.tiny else (options.power, options.budget)
    context, random = rk.Context("cpu", threads=options.threads), np.random.default_rng(0)
    on, rows = record.hardware(context), 1 << power
    target = ">=4x" if context.threads >= 16 else ""
    mask, normal = random.random(rows) < 0.5, random.normal(size=rows)
    print(f"2^{power} normal values on {on}; medians in ms; the target is >=4x on 16 threads")
    line = "{:<18}{:>9}{:>9}{:>10}  {}".format
    print(line("case", "rowkern", "NumPy", "speed-up", "target"), flush=True)
    results = []
    for dtype in "float32", "float64", "int32":
        x = (normal * 1e8 if dtype == "int32" else normal).astype(dtype, copy=False)
        for name, ours, theirs, is_right in cases(x, mask, context):
            if not is_right(ours()):
                raise AssertionError(f"{name} of {dtype} is wrong")
            taken, *others = medians([ours, *theirs], budget)
            goal = f"{name.removeprefix('arg')} against NumPy"
            peer = record.baseline("NumPy", min(others), taken, target, goal)
            case = f"{name}-{dtype}"
            results.append(record.result("primitives-cpu", case, on, taken, "ms", peer))
            figures = f"{taken:.1f}", f"{min(others):.1f}", peer["shown"], peer["verdict"]
            print(line(case, *figures), flush=True)
            if options.json:
                record.save(options.json, results, options.tiny)


if __name__ == "__main__":
    main()
