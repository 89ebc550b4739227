"""Carrying out a final step's orders. There are three runners, and `choice.py` picks one.

choice.py       an expiry that leaves the thread as it is, in the daemon
worker_pool.py  a worker process, which runs `decisions/carrying_out.py` on a graph that it has imported
http_client.py  a request to the agent's service, whose `handle_resume` runs the same code there
"""

from collections.abc import Sequence
from typing import Protocol

from sweeper.base.model import Order, Outcome, Result


class Runner(Protocol):
    """The engine's only way to act on a thread."""

    def carry_out(self, orders: Sequence[Order]) -> Result:
        """The orders are of one kind, for one thread and one graph. Carrying them out again is safe."""

    def check(self, orders: Sequence[Order]) -> Result:
        """Whether they could be carried out, as far as can be told without running a node."""
        return Result(Outcome.DONE)
