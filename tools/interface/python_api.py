"""The Python interface, as a set of facts and as docs/reference-python.md."""

from __future__ import annotations

import dataclasses
import functools
import importlib
import inspect
import pkgutil
import re
from collections.abc import Iterator
from typing import Any

import rowkern

PROTOCOLS = {"__array__", "__call__", "__dlpack__", "__dlpack_device__", "__len__"}
# Users get these from the library, so their constructors may change.
HANDED_OUT = {"Formula", "Kernel", "Model", "Objective", "Shard", "Vector"}
HANDED_OUT |= {"Argument", "Counters", "Device", "MemoryUsage", "ObjectiveInfo", "Parameter"}


def exported() -> Iterator[tuple[str, Any]]:
    """The modules, each followed by its public names. ImportError if a library is absent."""
    below = [f"rowkern.{module.name}" for module in pkgutil.iter_modules(rowkern.__path__)]
    for name in "rowkern", *(name for name in below if "._" not in name):
        module = importlib.import_module(name)
        yield name, module
        yield from ((f"{name}.{each}", getattr(module, each)) for each in module.__all__)


def is_ours(thing: Any) -> bool:
    return str(getattr(thing, "__module__", "")).partition(".")[0] == "rowkern"


def members(kind: type) -> dict[str, Any]:
    """Methods and properties, and for each attribute the text of its `#:` comment."""
    found: dict[str, Any] = {}
    for base in reversed(kind.__mro__):
        if not is_ours(base) or base.__module__ == "rowkern._core":
            continue
        source = inspect.getsource(base)
        found |= dict.fromkeys(
            re.findall(r"\bself\.([a-zA-Z]\w*)(?=[\w., ]*(?::.*)? = )", source), ""
        )
        for name in inspect.get_annotations(base):
            found[name] = "".join(re.findall(rf"^    {name}: .*#: (.*)", source, re.M))
        for name, member in vars(base).items():
            if isinstance(member, property | functools.cached_property) or (
                inspect.isroutine(member) and is_ours(getattr(kind, name))
            ):
                found[name] = getattr(kind, name)
    return {name: each for name, each in found.items() if name[0] != "_" or name in PROTOCOLS}


def signature(thing: Any) -> inspect.Signature | None:
    """Without `self` and annotations. None for what users do not call."""
    if not callable(thing) or getattr(thing, "__name__", "") in HANDED_OUT:
        return None
    if inspect.isclass(thing) and (issubclass(thing, Exception) or hasattr(thing, "_is_protocol")):
        return None
    parameters = inspect.signature(thing).parameters.values()
    return inspect.Signature(
        [p.replace(annotation=p.empty) for p in parameters if p.name != "self"]
    )


def facts_of(name: str, thing: Any) -> Iterator[str]:
    """One for the required parameters together, so that only an optional one is an addition."""
    taken = signature(thing)
    if taken is None:
        yield name
        return
    parameters = list(taken.parameters.values())
    yield f"{name}{inspect.Signature([p for p in parameters if p.default is p.empty])}"
    for place, p in enumerate(parameters, 1):
        if p.default is not p.empty:
            yield f"{name}: {p}" + ("" if p.kind is p.KEYWORD_ONLY else f", in place {place}")


def facts() -> set[str]:
    found: set[str] = set()
    for name, thing in exported():
        found.update(facts_of(name, thing))
        for member, each in members(thing).items() if inspect.isclass(thing) else ():
            found.update(facts_of(f"{name}.{member}", each))
    for name, info in rowkern.objectives().items():
        found.add(f"objective {name}")
        for parameter in info.parameters:
            found.add(f"objective {name}: {parameter.name}={parameter.default!r}")
            found.update(f"objective {name}: {parameter.name} takes {c}" for c in parameter.choices)
    return found


def summary(thing: Any) -> str:
    """Its own docstring, or that of a base in rowkern."""
    if isinstance(thing, str):
        return thing
    if inspect.isclass(thing):
        written = not dataclasses.is_dataclass(thing) or '"""' in inspect.getsource(thing)
        texts = [base.__doc__ for base in thing.__mro__ if is_ours(base) and base.__doc__]
        return inspect.cleandoc(texts[0]) if texts and written else ""
    own = getattr(thing, "fget", thing).__doc__
    return inspect.cleandoc(own or "")


def page() -> str:
    parts = [
        "# Python reference",
        "`make interface` writes this page from the package. [Python](python.md) is the guide.",
    ]
    listed: dict[type, str] = {}
    for name, thing in exported():
        if inspect.ismodule(thing):
            parts += [f"## {name}", summary(thing)]
            continue
        parts += [f"### `{name}`", f"`{name}{signature(thing)}`" if signature(thing) else ""]
        parts.append(summary(thing))
        if inspect.isclass(thing):
            base = next((base for base in thing.__mro__ if base in listed), object)
            listed[thing], inherited, lines = name, members(base), []
            for member, each in members(thing).items():
                if member not in inherited:
                    text = " ".join(summary(each).split())
                    lines.append(f"- `{member}{signature(each) or ''}`{': ' if text else ''}{text}")
            parts += [
                f"It has all that `{listed[base]}` has." if inherited else "",
                "\n".join(lines),
            ]
    return "\n\n".join(part for part in parts if part) + "\n"
