"""Check that compiled element and row kernels do their arithmetic in full-width SIMD registers.

Takes the object files of a target that rowkern_add_kernels was called on. One compiler flag, or
one stray branch in a kernel, can undo vectorisation without changing any result.
"""

from __future__ import annotations

import argparse
import re
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

REGISTERS = {"avx2": "%ymm", "avx512": "%zmm"}
SHAPE_INDEXED = 2  # RK_SHAPE_INDEXED, the second int32 of a kernel's descriptor

# Moves, shuffles and bitwise operations do not count: scalar code uses them to copy and to clear.
OPERATION = r"v(add|sub|mul|div|sqrt|min|max|cmp\w*|fn?m(add|sub)\d+|round|rndscale)"
PACKED = re.compile(rf"{OPERATION}p[sd]|vp(add|sub|mul|min|max|cmp)\w+|vcvt\w*p[sd]\w*")
SCALAR = re.compile(rf"{OPERATION}s[sd]")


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


class Counts(NamedTuple):
    packed: int  # full-width arithmetic
    scalar: int
    moves: int  # full-width

    def vectorised(self) -> bool:
        """A kernel that only copies has no arithmetic to show."""
        return self.packed > 0 or (self.scalar == 0 and self.moves > 0)


def count_instructions(unit: Path, level: str) -> Iterator[tuple[str, Counts]]:
    listing = objdump("-d", "--no-show-raw-insn", unit)
    for name, body in re.findall(rf"<rk_tile_(\w+)_{level}>:\n((?:.+\n)*)", listing):
        # The formulas' interpreter has its loops in the functions around it.
        code = re.findall(r":\t(\S+) +(.*)", listing if name == "rk_interpreter" else body)
        wide = [operation for operation, operands in code if REGISTERS[level] in operands]
        packed = sum(bool(PACKED.fullmatch(operation)) for operation in wide)
        scalar = sum(bool(SCALAR.fullmatch(operation)) for operation, _ in code)
        yield name, Counts(packed, scalar, sum(operation.startswith("vmov") for operation in wide))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("objects", nargs="+", type=Path)
    checked, failed = 0, []
    for unit in parser.parse_args().objects:
        for level in (level for level in REGISTERS if unit.name.endswith(f"_{level}.c.o")):
            exempt = indexed_kernels(unit.with_name(unit.name.replace(f"_{level}.", "_baseline.")))
            for name, counts in count_instructions(unit, level):
                if name in exempt:
                    continue
                checked += 1
                print(f"{name} at {level}: {counts}")
                if not counts.vectorised():
                    failed.append(name)
    print(f"{checked} checked; not vectorised: {', '.join(sorted(set(failed))) or 'none'}.")
    return 1 if failed or not checked else 0


if __name__ == "__main__":
    sys.exit(main())
