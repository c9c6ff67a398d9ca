"""Keeps the records of the public interface, and the reference pages.

check-c SHARED STATIC, check-python   fail if a record or a page differs from the code
interface                             writes the pages and adds to the records, but drops nothing
freeze                                drops too, and saves this version's headers and models
"""

from __future__ import annotations

import importlib
import sys
from pathlib import Path

import c_api
import c_reference

RECORDS, DOCS = c_api.ROOT / "tests/interface", c_api.ROOT / "docs"
PAGES = {"c": DOCS / "reference.md", "python": DOCS / "reference-python.md"}


def current(language: str) -> tuple[set[str], str]:
    if language == "c":
        return c_api.facts(), c_reference.page()
    python_api = importlib.import_module("python_api")  # needs a built package
    return python_api.facts(), python_api.page()


def recorded(language: str) -> set[str]:
    return set((RECORDS / f"{language}.txt").read_text().splitlines())


def broken(language: str, facts: set[str]) -> list[str]:
    return [f"gone or changed: {fact}" for fact in sorted(recorded(language) - facts)]


def check(language: str, *libraries: Path) -> list[str]:
    try:
        facts, page = current(language)
    except ModuleNotFoundError as error:
        if str(error.name).startswith("rowkern"):
            raise
        print(error)
        sys.exit(77)
    problems = broken(language, facts)
    problems += sorted(c_api.flaws(facts, *libraries)) if libraries else []
    stale = [f"new: {fact}" for fact in sorted(facts - recorded(language))]
    if page != PAGES[language].read_text(encoding="utf-8"):
        stale.append(f"stale: docs/{PAGES[language].name}")
    return problems + stale + (["`make interface` records what is new."] if stale else [])


def record(may_drop: bool) -> list[str]:
    now = {language: current(language) for language in PAGES}
    problems = [line for language, (facts, _) in now.items() for line in broken(language, facts)]
    if problems and not may_drop:
        return problems
    for language, (facts, page) in now.items():
        (RECORDS / f"{language}.txt").write_text("\n".join(sorted(facts)) + "\n")
        PAGES[language].write_text(page, encoding="utf-8")
    print(*problems, sep="\n", end="\n" * bool(problems))
    return []


def main() -> str | None:
    action, *libraries = sys.argv[1:] or [""]
    if action in ("check-c", "check-python"):
        return "\n".join(check(action.removeprefix("check-"), *map(Path, libraries))) or None
    if action == "freeze":
        importlib.import_module("release").save(RECORDS / "releases")
    if action in ("interface", "freeze"):
        return "\n".join(record(may_drop=action == "freeze")) or None
    return __doc__


if __name__ == "__main__":
    sys.exit(main())
