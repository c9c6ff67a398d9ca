"""The C interface as a set of facts, read from the headers by the C compiler."""

from __future__ import annotations

import os
import re
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
INCLUDE = ROOT / "include"
PUBLIC = [INCLUDE / "rowkern.h", *sorted(INCLUDE.glob("rowkern/*.h"))]
PUBLIC.append(ROOT / "mpi/include/rowkern/mpi.h")
ABI = INCLUDE / "rowkern/backend/abi.h"
NAME = r"[A-Za-z_]\w*"


def compile_c(text: str, *options: str | Path) -> str:
    command = [os.environ.get("CC", "cc"), "-std=c11", f"-I{INCLUDE}", *options, "-xc", "-"]
    return subprocess.run(command, input=text, stdout=subprocess.PIPE, text=True, check=True).stdout


def preprocessed() -> dict[Path, str]:
    """The text of each header, with its #defines. MPI's own <mpi.h> reads as empty."""
    texts: dict[Path, str] = {}
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "mpi.h").touch()
        whole = compile_c("".join(f'#include "{h}"\n' for h in PUBLIC), "-E", "-dD", f"-I{folder}")
    for name, text in re.findall(r'^# \d+ "(.*)".*\n((?:(?!# \d).*\n)*)', whole, re.M):
        if (path := Path(name).resolve()) in PUBLIC or INCLUDE in path.parents:
            texts[path] = texts.get(path, "") + text
    return texts


def declarations(text: str) -> Iterator[str]:
    """Those at file scope, on one line each, without attributes and functions' bodies."""
    text = re.sub(r'^\s*#.*|"(?:\\.|[^"\\])*"', "", text, flags=re.M)
    text = re.sub(r"__attribute__\(\((?:[^()]|\([^()]*\))*\)\)", "", text)
    depth = start = body = 0
    for mark in re.finditer(r"[{};]", text):
        body = body if depth else mark.start()
        depth += {"{": 1, "}": -1, ";": 0}[mark[0]]
        if not depth and (mark[0] == ";" or text[start:body].rstrip().endswith(")")):
            yield " ".join(text[start:body].split())
            start = mark.end()


def declared(text: str) -> Iterator[tuple[str, str]]:
    """The names and types in `int a, *b`, `int f(int x)` or `int (*f)(int x)`."""
    if function := re.fullmatch(rf"(.*?)(\(\*)?({NAME})\)?\((.*)\)", text):
        result, pointer, name, parameters = function.groups()
        types = re.sub(rf"(?<=[\w*]) ?\b{NAME}(?=,|$)", "", parameters.strip())
        yield name, f"{result}{'(*)' if pointer else ''}({types})"
        return
    first, *others = text.split(", ")
    base = re.sub(rf"\**{NAME}(\[.*\])?$", "", first)
    for each in first, *(base + other for other in others):
        name = re.findall(rf"({NAME})(?:\[.*\])?$", each)[0]
        yield name, re.sub(rf"\b{name}(\[.*\])?$", r"\1", each).strip()


def facts_of(declaration: str) -> Iterator[tuple[str, str]]:
    """Each fact with the name that it is about. The compiler is to evaluate what is in `...`."""
    compound = re.fullmatch(r"(?:typedef )?(struct|enum) (\w*) ?\{(.*)\} ?(\w*)", declaration)
    if compound and compound[1] == "enum":
        for name in re.findall(rf"(?:^|,) ?({NAME})", compound[3]):
            yield name, f"constant {name} = `{name}`"
        if compound[4]:
            yield compound[4], f"type {compound[4]}: enum"
    elif compound:
        name = compound[4] or compound[2]
        struct = compound[4] or f"struct {name}"
        fields = [f for part in compound[3].split(";")[:-1] for f in declared(part.strip())]
        for field, kind in fields:
            yield name, f"field {name}.{field}: {kind} at `offsetof({struct}, {field})`"
        # The library owns the descriptions, so they can grow without a size.
        if fields[0][0] == "size":
            last = fields[-1][0]
            end = f"offsetof({struct}, {last}) + sizeof(({struct} *)0)->{last}"
            yield name, f"type {name}: may grow, `sizeof({struct}) - ({end})` bytes of end padding"
        elif not name.endswith("_info"):
            yield name, f"type {name}: `sizeof({struct})` bytes"
    else:
        kinds = {"extern": "exported", "static": "inline", "typedef": "type"}
        kind = kinds[declaration.split()[0]]
        for name, of in declared(re.sub(r"^\w+ (inline )?", "", declaration)):
            yield name, f"{kind} {name}: {of}"


def evaluated(facts: list[str]) -> set[str]:
    text = "\n".join(facts)
    terms = re.findall("`(.*?)`", text)
    prints = "".join(f'printf("%lld\\n", (long long)({term}));' for term in terms)
    source = f'#include <rowkern.h>\n#include "{ABI}"\n#include <stdio.h>\nint main() {{{prints}}}'
    with tempfile.TemporaryDirectory() as folder:
        compile_c(source, "-o", f"{folder}/probe")
        values = iter(subprocess.check_output(f"{folder}/probe", text=True).split())
    return set(re.sub("`.*?`", lambda _: next(values), text).splitlines())


def macros(text: str) -> Iterator[tuple[str, str]]:
    for name, parameters in re.findall(r"^#define (\w+)(\(.*?\))?", text, re.M):
        yield name, f"macro {name}{re.sub(NAME, '_', parameters)}"


def is_public_macro(name: str) -> bool:
    return not name.endswith(("_H", "_")) and name not in ("RK_API", "RK_EXTERN")


def facts() -> set[str]:
    """The public headers, the macros that they describe, the math, and the kernels' ABI."""
    public = "".join(header.read_text() for header in PUBLIC)
    described = set(re.findall(r"\bRK_\w+", "".join(re.findall(r"/\*.*?\*/", public, re.S))))
    found = []
    for path, text in preprocessed().items():
        for name, fact in macros(text):
            if is_public_macro(name) and (path in PUBLIC or name in described):
                found.append(fact)
        if path in PUBLIC or path == ABI or path.parent.name == "math":
            every = (fact for each in declarations(text) for fact in facts_of(each))
            found += [fact for name, fact in every if not name.startswith(("rk_math_", "rk_poly_"))]

    schedules = compile_c(f'#include "{ABI}"\nRK_CUDA_ROW_SCHEDULES(schedule)', "-E")
    found += [f"GPU schedule {each}" for each in re.findall(r"\bschedule\((.*?)\)", schedules)]
    for source in ROOT.glob("src/**/*.c"):
        found += [f"variable {v}" for v in re.findall(r'"(ROWKERN_\w+)"', source.read_text())]
    return evaluated(found)


def symbols(*options: str | Path) -> dict[str, str]:
    listing = subprocess.check_output(["nm", "--defined-only", *options], text=True)
    return {name: kind for kind, name in re.findall(r"^\w+ (\w) (\S+)$", listing, re.M)}


def flaws(known: set[str], shared: Path, static: Path) -> Iterator[str]:
    """What would hurt a user's program, or keep the interface from growing."""
    for fact in known:
        if re.search(r"may grow, [1-9]", fact):
            yield f"{fact}, where a later field would meet an older caller's garbage"

    exported = {fact.split()[1][:-1] for fact in known if fact.startswith("exported")}
    for name in exported ^ set(symbols("--dynamic", shared)):
        yield f"{name} is {'not exported' if name in exported else 'exported, but not declared'}"

    # Weak symbols, as NVTX's and C++'s are, cannot collide. Sanitizers add reserved names.
    strong = symbols("--extern-only", static).items()
    names = {name for name, kind in strong if kind in "BCDRT" and not name.startswith("_")}
    for text in preprocessed().values():
        names |= {name for name, _ in macros(text)}
        for each in declarations(text):
            names.add(re.findall(rf"({NAME})(?:\)?\(|$| ?\{{)", each)[0])
            names |= {name for name, _ in facts_of(each)} if "enum" in each.split() else set()
    for name in names - {"enum", "struct"}:
        if not name.startswith(("rk_", "RK_", "ROWKERN_")):
            yield f"{name} could meet a name of the user's"
