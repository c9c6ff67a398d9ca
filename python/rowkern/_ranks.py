"""Contexts that each hold a part of the rows."""

from __future__ import annotations

import operator
from typing import Literal, Protocol

import numpy as np
from numpy.typing import NDArray

from . import _core
from ._vector import Vector


class Collective(Protocol):
    """What joins the contexts of several processes."""

    @property
    def rank(self) -> int:
        """This one's number, from 0."""

    @property
    def ranks(self) -> int:
        """How many there are."""

    def allreduce(
        self, values: NDArray[np.int64], op: Literal["sum", "max"], /
    ) -> NDArray[np.int64]:
        """The sum or maximum of each value over the ranks. It may overwrite `values`."""


def position(collective: Collective | None) -> tuple[int, int]:
    """The rank, and the number of ranks."""
    if collective is None:
        return 0, 1
    try:
        found = operator.index(collective.rank), operator.index(collective.ranks)
        if callable(collective.allreduce):
            return found
    except (AttributeError, TypeError):
        pass
    raise TypeError(
        "'collective' must have the integers 'rank' and 'ranks' and a method 'allreduce', "
        f"got {collective!r:.80}"
    )


def allreduce(collective: Collective, data: bytes, op: Literal["sum", "max"]) -> bytes:
    values = np.frombuffer(bytearray(data), np.int64)
    combined = collective.allreduce(values, op)
    result = np.asarray(combined)
    if result.dtype != np.int64 or result.shape != values.shape:
        raise TypeError(
            f"the collective's 'allreduce' must return {values.size} int64 values, "
            f"got {combined!r:.80}"
        )
    return result.tobytes()


def share_failure(error: Exception, context: object, *arrays: object) -> None:
    """Raises `error` on every rank, with this one's number, if the others are yet to hear of it.

    They wait in a collective call that this rank will not reach. The context is `context`, or that
    of a vector among `arrays`. Without a collective, it just returns.
    """
    if hasattr(error, "_rowkern_shared"):
        return
    for each in (context, *(a.context for a in arrays if isinstance(a, Vector))):
        if isinstance(each, _core.Context) and getattr(each, "ranks", 1) > 1:
            plain = isinstance(error, ValueError | TypeError | MemoryError)
            text = str(error) if plain else f"{type(error).__name__}: {error}"
            each._agree(error, text.encode(errors="replace").decode().replace("\0", " "))
