"""Check that compiled element and row kernels do their arithmetic in full-width SIMD registers.

Takes the object files of a target that rowkern_add_kernels was called on. One compiler flag, or
one stray branch in a kernel, can undo vectorisation without changing any result, for the whole
kernel or for one of its steps.
"""

from __future__ import annotations

import argparse
import re
import subprocess
import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

REGISTERS = {"avx2": "%ymm", "avx512": "%zmm"}
SHAPE_INDEXED = 2  # RK_SHAPE_INDEXED, the second int32 of a kernel's descriptor

# Moves, shuffles and bitwise operations do not count: scalar code uses them to copy and to clear.
OPERATION = r"v(add|sub|mul|div|sqrt|min|max|cmp\w*|fn?m(add|sub)\d+|round|rndscale)"
PACKED = re.compile(rf"{OPERATION}p[sd]|vp(add|sub|mul|min|max|cmp)\w+|vcvt\w*p[sd]\w*")
SCALAR = re.compile(rf"({OPERATION}|vu?comi)s[sd]")
LANES = 16  # RK_LANES: a step that is unrolled as scalar code has each operation this often


def objdump(*arguments: str | Path) -> str:
    command = ["objdump", *arguments]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def indexed_kernels(descriptors: Path) -> set[str]:
    """Indexed kernels are plain loops by design."""
    offsets = {
        name: int(offset, 16)
        for name, offset in re.findall(
            r"^ *\d+ (\S+)(?: +\w+){3} +(\w+)", objdump("-h", descriptors), re.M
        )
    }
    data = descriptors.read_bytes()
    symbols = re.findall(r"^(\w+) g +O (\S+).* (\w+)_kernel$", objdump("-t", descriptors), re.M)
    return {
        name
        for address, section, name in symbols
        if data[offsets[section] + int(address, 16) + 4] == SHAPE_INDEXED
    }


class Instruction(NamedTuple):
    address: int
    operation: str
    operands: str


def parse(listing: str) -> list[Instruction]:
    lines = re.findall(r"^ *(\w+):\t(\S+) *(.*)", listing, re.M)
    return [Instruction(int(address, 16), *rest) for address, *rest in lines]


def successors(code: list[Instruction]) -> list[list[int]]:
    """For each instruction, the places in `code` that may run next."""
    places = {x.address: place for place, x in enumerate(code)}
    graph = []
    for place, x in enumerate(code):
        goes_on = x.operation not in ("jmp", "ret") and place + 1 < len(code)
        graph.append([place + 1] if goes_on else [])
        if x.operation.startswith("j") and not x.operands.startswith("*"):
            # A jump out of the function seems to lead to the next instruction until it is linked.
            target = places.get(int(x.operands.split()[0], 16), place + 1)
            graph[-1] += [target] if target != place + 1 else []
    return graph


def repeats(graph: list[list[int]], start: int, avoiding: set[int]) -> bool:
    seen, waiting = set(avoiding), [start]
    while waiting:
        fresh = [place for place in graph[waiting.pop()] if place not in seen]
        seen.update(fresh)
        waiting += fresh
    return start in seen


def fault(code: list[Instruction], level: str, each_step: bool) -> str | None:
    """Scalar work on parameters, before the loops, and at the end of a row's fold is in order."""
    wide = {place for place, x in enumerate(code) if REGISTERS[level] in x.operands}
    scalar = [place for place, x in enumerate(code) if SCALAR.fullmatch(x.operation)]
    if not any(PACKED.fullmatch(code[place].operation) for place in wide):
        # A kernel that only copies has no arithmetic to show.
        copies = not scalar and any(code[place].operation.startswith("vmov") for place in wide)
        return None if copies else "no full-width arithmetic"
    if not each_step:
        return None
    graph = successors(code)
    for place in scalar:
        if repeats(graph, place, wide):
            return f"a scalar loop at {code[place].address:x}"
    repeated = Counter(code[place].operation for place in scalar if repeats(graph, place, set()))
    for operation, count in repeated.most_common(1):
        if count >= LANES:
            return f"{count} of {operation} in a loop"
    return None


def faults(unit: Path, level: str, each_step: bool) -> Iterator[tuple[str, str | None]]:
    exempt = indexed_kernels(unit.with_name(unit.name.replace(f"_{level}.", "_baseline.")))
    listing = objdump("-d", "--no-show-raw-insn", unit)
    for name, body in re.findall(rf"<rk_tile_(\w+)_{level}>:\n((?:.+\n)*)", listing):
        if name == "rk_interpreter":  # its loops are in the functions around it
            yield name, fault(parse(listing), level, each_step=False)
        elif name not in exempt:
            yield name, fault(parse(body), level, each_step)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("objects", nargs="+", type=Path)
    parser.add_argument("--each-step", action="store_true", help="refuse scalar loops too")
    arguments = parser.parse_args()
    checked, failed = 0, []
    for unit in arguments.objects:
        for level in (level for level in REGISTERS if unit.name.endswith(f"_{level}.c.o")):
            for name, found in faults(unit, level, arguments.each_step):
                checked += 1
                if found:
                    print(f"{name} at {level}: {found}")
                    failed.append(name)
    print(f"{checked} checked; not vectorised: {', '.join(sorted(set(failed))) or 'none'}.")
    return 1 if failed or not checked else 0


if __name__ == "__main__":
    sys.exit(main())
