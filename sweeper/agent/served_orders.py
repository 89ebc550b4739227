"""Carry out the daemon's orders inside a run of the server's, with the same `LocalRunner` as a worker has.

The run streams signs of progress, then the result, and then the thread as it stands. If somebody cancels it, it stops
at the end of its step, and the daemon later goes on from there. A step that outlasts `GRACE` is cut short, and then
counts as one that has raised.
"""

import asyncio
import threading
from collections.abc import AsyncIterator, Coroutine, Mapping
from contextlib import suppress
from typing import Any, TypeVar

from sweeper.agent.resume_route import LOCK_FOR, check_setup
from sweeper.agent.served_replies import ServedRun, with_shown_text
from sweeper.agent.session import in_thread
from sweeper.base import signing
from sweeper.base.errors import DatabaseError, Refused, SweeperError
from sweeper.base.model import Cause, Order, Outcome, Result
from sweeper.decisions.carrying_out import LocalRunner
from sweeper.decisions.resume_message import ORDERS, RESULT, decode, told
from sweeper.graph import internals
from sweeper.graph.handle import GraphHandle
from sweeper.graph.options import Options
from sweeper.graph.run import result_of

GRACE = 10.0  # seconds
T = TypeVar("T")
_NOT_SIGNED = (
    "the guard has refused the order: its signature is wrong, is for another thread, or is over five minutes old"
)
_NO_CONTEXT = "the graph has a context_schema, and the server no longer has the run that holds this thread's context"


class _StoppableHandle(GraphHandle):
    """What it is waiting for can be cancelled. Its caller hears of that only when the task has unwound."""

    task: asyncio.Task[Any] | None = None

    def wait_for(self, coroutine: Coroutine[Any, Any, T]) -> T:
        async def stoppable() -> T:
            self.task = asyncio.current_task()
            try:
                return await coroutine
            except asyncio.CancelledError:
                raise SweeperError("an error, because it was cancelled on the server") from None

        return super().wait_for(stoppable())


class OrderRun:
    """One run that has brought orders."""

    def __init__(self, run: ServedRun, secret: str) -> None:
        self._run, self._secret = run, secret
        breakpoints = {
            f"{option}_nodes": nodes
            for option in ("interrupt_before", "interrupt_after")
            if (nodes := run.options.get(option))
        }
        self._handle = _StoppableHandle(internals.clone(run.handle.graph, type(run.handle.graph), **breakpoints))
        self._progress, self._stopping = threading.Event(), threading.Event()

    async def chunks(self, sent: Mapping[str, Any]) -> AsyncIterator[Any]:
        work = in_thread("resume", self._carry_out, sent)
        try:
            while not (await asyncio.wait([work], timeout=1))[0]:
                for chunk in self._run.chunks("custom", {}) if self._progress.is_set() else ():
                    self._progress.clear()
                    yield chunk
        finally:
            await self._stop(work)
        result = work.result()
        for chunk in self._run.chunks("custom", {RESULT: told(result)}):
            yield chunk
        has_failed = result.outcome is Outcome.FAILED
        if has_failed and not any(wait.is_open for wait in (await self._run.read()).questions):
            raise with_shown_text(SweeperError(result.detail))
        async for chunk in self._run.as_it_stands():
            yield chunk

    async def _stop(self, work: asyncio.Future[Result]) -> None:
        self._stopping.set()
        if not (await asyncio.wait([work], timeout=GRACE))[0] and self._handle.task:
            self._handle.task.cancel()
            await asyncio.wait([work], timeout=GRACE)

    def _carry_out(self, sent: Mapping[str, Any]) -> Result:
        ledger, handle = self._run.session.ledger, self._handle
        try:
            orders = self._verified(sent)
            check_setup(ledger, handle, orders[0])
            if handle.graph.context_schema and not (sent.get("has_context") or orders[0].close):
                raise Refused(Cause.BAD_VALUE, _NO_CONTEXT, "Give the graph a `context` or a `context_from`.")
        except (DatabaseError, Refused) as error:
            return result_of(error)
        options = self._options()
        runner = LocalRunner(
            ledger,
            handle,
            lambda _: options,
            LOCK_FOR,
            on_progress=self._progress.set,
            is_stopping=self._stopping.is_set,
            may_roll_back=True,
        )
        return runner.carry_out(orders)

    def _verified(self, sent: Mapping[str, Any]) -> list[Order]:
        with suppress(ValueError, TypeError, KeyError):
            orders = [decode(signing.unwrapped(text, self._secret) or b"") for text in sent["orders"]]
            if {order.thread_id for order in orders} == {self._run.thread_id}:
                return orders
        raise Refused(Cause.STUCK, _NOT_SIGNED, "Check both sides' `secret` and clocks, and the server's queue.")

    def _options(self) -> Options:
        """Those of the server's run, so that nodes see its user, its assistant and its id."""
        config, options = self._run.config, self._run.options
        context = _without_orders(options.get("context"))
        passed_on = {name: config[name] for name in ("recursion_limit", "tags", "metadata") if name in config}
        passed_on |= {"callbacks": config["callbacks"]} if isinstance(config.get("callbacks"), list) else {}
        return Options(context, _without_orders(config["configurable"]), options.get("durability") or "sync", passed_on)


def _without_orders(values: Any) -> Any:
    """A server copies a run's configurable values into its context."""
    return {name: value for name, value in values.items() if name != ORDERS} if isinstance(values, dict) else values
