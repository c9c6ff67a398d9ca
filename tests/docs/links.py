"""Fail on a link in Markdown that leads to no file or heading, or a page that none leads to."""

from __future__ import annotations

import re
import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

FENCED = re.compile(r"^ *```.*?^ *```$", re.M | re.S)
LINK = re.compile(r"`[^`\n]*`|\]\((?!\w+:)(?P<file>[^)#\s]*)(?:#(?P<anchor>[^)\s]*))?\)")


def prose(page: Path) -> str:
    """The page with empty lines for its blocks of code."""
    return FENCED.sub(lambda block: "\n" * block[0].count("\n"), page.read_text(encoding="utf-8"))


def anchors(page: Path) -> Iterator[str]:
    """As GitHub makes them of headings."""
    seen = Counter[str]()
    for heading in re.findall(r"^#+ (.*)$", prose(page), re.M):
        anchor = re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-")
        yield f"{anchor}-{seen[anchor]}" if seen[anchor] else anchor
        seen[anchor] += 1


def problems(pages: list[Path]) -> Iterator[str]:
    reached = {pages[0]}
    for page in pages:
        for link in LINK.finditer(prose(page)):
            if link["file"] is None:
                continue
            target = (page.parent / link["file"]).resolve() if link["file"] else page
            reached |= {target} - {page}
            line = link.string.count("\n", 0, link.start()) + 1
            if not target.exists():
                yield f"{page}:{line}: there is no {link['file']}"
            elif link["anchor"] and link["anchor"] not in anchors(target):
                yield f"{page}:{line}: {target.name} has no heading for #{link['anchor']}"
    yield from (f"{page}: no other page links to it" for page in pages if page not in reached)


if __name__ == "__main__":
    # The first is the front page.
    given = list(dict.fromkeys(Path(name).resolve() for name in sys.argv[1:]))
    found = list(problems(given))
    print(*found, f"{len(found)} problems in {len(given)} pages", sep="\n")
    sys.exit(bool(found))
