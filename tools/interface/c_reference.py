"""docs/reference.md, from the public headers: each paragraph's comment, then its declarations."""

from __future__ import annotations

import re
from collections.abc import Iterator

from c_api import PUBLIC, is_public_macro

FIRST = ["rowkern", "status", "types", "context", "vector", "transform", "kernel", "portable"]
COMMENT = r"/\*(?:(?!\*/).)*\*/"


def prose(comment: str) -> Iterator[str]:
    text = re.sub(r"^(/\*| \*) ?", "", comment[:-2].rstrip(), flags=re.M)
    for paragraph in text.strip("\n").split("\n\n"):
        if heading := re.fullmatch(r"---- (.*) ----", paragraph):
            yield f"**{heading[1]}**"
        elif "   " in paragraph:
            yield f"```text\n{paragraph}\n```"
        else:
            # Outside of code, Markdown would take these for emphasis and tags.
            yield re.sub(r"(`.*?`)|([*<])", lambda m: m[1] or "\\" + m[2], paragraph, flags=re.S)


def code(text: str) -> str:
    """Without what a caller has no use for: bodies, conditions and private macros."""
    text = re.sub(r"\\\n", "", text)
    text = re.sub(r"^#(?!define).*\n?", "", text, flags=re.M)
    text = re.sub(r"^(#define \w+(\(.*?\))?).*", r"\1", text, flags=re.M)
    text = re.sub(r"^(static inline .*)\n\{(\n.*)*?\n\}", r"\1;", text, flags=re.M)
    text = re.sub(
        r"^RK_API ([^;]*)", lambda m: m[1].replace("\n" + " " * 7, "\n"), text, flags=re.M
    )
    lines: list[str] = []
    for line in text.splitlines():
        macro = re.match(r"#define (\w+)", line)
        if not macro or (is_public_macro(macro[1]) and line not in lines):
            lines.append(line)
    return "\n".join(lines).strip()


def title(declared: str) -> str:
    """The names of the macros, types and functions, or else of the constants."""
    kinds = r"^(?:#define (\w+)|typedef \w+ (\w+)|\w[\w *]*\b(rk_\w+)\()"
    names = ["".join(name) for name in re.findall(kinds, declared, re.M)]
    names = names or re.findall(r"\b(RK_\w+) =", declared)
    return ", ".join(f"`{name}`" for name in names)


def section(text: str) -> Iterator[str]:
    text = re.sub(r"#ifdef __CUDACC_RTC__.*?#endif", "", text, flags=re.S)
    for paragraph in re.split(r"\n\n+(?=\S)", text):
        parts = re.fullmatch(rf"({COMMENT})?\n?(.*)", paragraph, re.S)
        assert parts
        comment, declared = parts[1], code(parts[2])
        if declared:
            yield "### " + title(declared)
            yield f"```h\n{declared}\n```"
        if comment:
            yield from prose(comment)


def page() -> str:
    headers = sorted(PUBLIC, key=lambda h: FIRST.index(h.stem) if h.stem in FIRST else len(FIRST))
    names = [header.as_posix().rpartition("/include/")[2] for header in headers]
    parts = [
        "# C reference",
        "`make interface` writes this page from the headers. [Math](math.md) lists the functions "
        "for kernels,\nand Python has [its own page](reference-python.md).",
        "\n".join(f"- [{name}](#{re.sub('[/.]', '', name)})" for name in names),
    ]
    for name, header in zip(names, headers, strict=True):
        parts += [f"## {name}", *section(header.read_text())]
    return "\n\n".join(parts) + "\n"
