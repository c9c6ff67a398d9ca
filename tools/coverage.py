#!/usr/bin/env python3
"""Prints the line coverage of src/ by folder, and fails if the total is below a floor.

BUILD is a folder that was built by GCC with --coverage, and whose tests have run. The lines that
no test reached are listed in BUILD/uncovered.txt.
"""

import argparse
import json
import subprocess
import sys
from collections import defaultdict
from pathlib import Path

SOURCE = Path(__file__).resolve().parents[1] / "src"

# They run only with the CUDA toolkit, and the coverage build has none.
LEFT_OUT = ("cuda/", "jit/nvrtc.c")

Lines = dict[tuple[str, int], bool]


def read_lines(build: Path, gcov: str) -> Lines:
    """Whether each line ran, in any of the units that it is compiled into."""
    reached: Lines = defaultdict(bool)
    notes = [str(path) for path in (build / "src").rglob("*.gcno")]
    if not notes:
        sys.exit(f"{build} was not built with --coverage")
    command = [gcov, "--json-format", "--stdout", *notes]
    for text in subprocess.run(command, capture_output=True, check=True).stdout.splitlines():
        unit = json.loads(text)
        for file in unit["files"]:
            path = (Path(unit["current_working_directory"]) / file["file"]).resolve()
            name = str(path.relative_to(SOURCE)) if path.is_relative_to(SOURCE) else None
            if name and not name.startswith(LEFT_OUT):
                for line in file["lines"]:
                    reached[name, line["line_number"]] |= line["count"] != 0
    return reached


def print_share(title: str, lines: list[bool]) -> float:
    share = 100 * sum(lines) / len(lines)
    print(f"{title:<16}{sum(lines):>6} of{len(lines):>6} lines{share:>7.1f}%")
    return share


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path)
    parser.add_argument("--floor", type=float, default=0, help="in percent")
    parser.add_argument("--gcov", default="gcov")
    options = parser.parse_args()

    reached = read_lines(options.build, options.gcov)
    folders = defaultdict(list)
    with open(options.build / "uncovered.txt", "w") as uncovered:
        for (name, number), ran in sorted(reached.items()):
            folders[name.split("/")[0]].append(ran)
            if not ran:
                text = (SOURCE / name).read_text().splitlines()[number - 1]
                print(f"src/{name}:{number}: {text.strip()}", file=uncovered)
    for folder, lines in folders.items():
        print_share(f"src/{folder}", lines)
    if print_share("all", list(reached.values())) < options.floor:
        sys.exit(f"that is below {options.floor:g}%; see {uncovered.name}")


if __name__ == "__main__":
    main()
