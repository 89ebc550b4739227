"""The ways to get orders carried out. `choice.py` registers each, under the key by which a graph asks for it."""

from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Protocol

from sweeper.base.model import GraphNotes, Order, Outcome, Result


class Runner(Protocol):
    """The engine's only way to act on a thread. Only `carry_out` is required."""

    notes: GraphNotes = GraphNotes([], [])

    def carry_out(self, orders: Sequence[Order]) -> Result:
        """The orders are of one kind, for one thread and one graph. Carrying them out again is safe."""

    def check(self, orders: Sequence[Order]) -> Result:
        """Whether they could be carried out, as far as can be told without running a node."""
        return Result(Outcome.DONE)

    def reserve(self) -> "AbstractContextManager[Runner | None]":
        """Wait until it can start at once. It gives None if it is closed first."""
        return nullcontext(self)

    def close(self) -> None:
        return None
