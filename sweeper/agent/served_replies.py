"""What a server is told of a run in which the graph itself has streamed nothing.

Both servers take a thread's status from its last run. One that raises leaves the status `error`, which hides the
thread's next question in Agent Inbox, and on Aegra blocks every answer to it. Otherwise Agent Server looks at the
thread's state, and Aegra at whether the run has streamed an `__interrupt__`.
"""

import asyncio
import logging
from collections.abc import AsyncIterator, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from langchain_core.messages import AIMessage
from langchain_core.runnables.config import get_async_callback_manager_for_config
from langgraph.types import Interrupt
from langgraph_sdk import get_client

from sweeper.agent.session import GuardSession, in_thread
from sweeper.base.errors import DatabaseError, describe
from sweeper.base.model import Thread
from sweeper.decisions.resume_message import EMPTY_COMMAND
from sweeper.graph.handle import GraphHandle
from sweeper.sources.rows import ERROR, INTERRUPT

log = logging.getLogger("sweeper.guard")

LET_FINISH = 2.0  # seconds for which a refused run waits for the run that has won
STAGGER = 0.25  # seconds by which it then ends later. When two runs end together, Aegra leaves the thread `busy`.


def with_shown_text(error: Exception) -> Exception:
    """Agent Server passes on the text of only a few kinds of error."""
    return type(type(error).__name__, (ValueError,), {})(str(error))  # type: ignore[no-any-return]


@dataclass(frozen=True)
class ServedRun:
    """One run of the server's."""

    session: GuardSession
    handle: GraphHandle
    config: Any
    options: Mapping[str, Any]  # the keyword arguments of its `astream`

    @property
    def thread_id(self) -> str:
        return str(self.config["configurable"]["thread_id"])

    async def read(self) -> Thread:
        return (await in_thread("view", self.handle.reader.read, [self.thread_id], None))[0]

    def chunks(self, mode: str, data: Any) -> Iterator[Any]:
        """In the form that the server has asked for, or none if it has not asked for this mode."""
        modes = self.options.get("stream_mode") or ()
        if mode in modes and self.options.get("version") == "v2":
            asked = {"interrupts": data.pop(INTERRUPT, ())} if mode == "values" else {}
            yield {"type": mode, "ns": (), "data": data, **asked}
        elif mode in modes:
            yield ((), mode, data) if self.options.get("subgraphs") else (mode, data)

    async def as_it_stands(self, said: Mapping[str, Any] | None = None) -> AsyncIterator[Any]:
        """The thread's state and its open questions, with what is `said` added."""
        thread, extra, values = await self.read(), dict(said or {}), None
        if thread.waits_and_detached:
            extra[INTERRUPT] = tuple(Interrupt(wait.payload, wait.interrupt_id) for wait in thread.questions)
        with suppress(Exception):  # it may be another graph's thread
            values = (await self.handle.graph.aget_state({"configurable": {"thread_id": self.thread_id}})).values
        for chunk in self.chunks("updates", dict(extra)) if extra else ():
            yield chunk
        for chunk in self.chunks("values", {**(values if isinstance(values, Mapping) else {}), **extra}):
            yield chunk

    async def refusal(self, error: Exception, can_call_server: bool, wants_events: bool) -> AsyncIterator[Any]:
        """Raising tells the caller in every stream mode, so it is the choice wherever the status can be put right."""
        if can_call_server and await self._queue_empty_run():
            raise with_shown_text(error) from None
        await self._let_winner_finish()
        if wants_events and not (await self.read()).waits:  # Agent Inbox heeds nothing but an error
            raise with_shown_text(error) from None
        said = {ERROR: {"error": type(error).__name__, "message": str(error)}}
        # `astream_events` passes on only the chunks of a run that has been announced to its callbacks.
        callbacks = get_async_callback_manager_for_config(self.config)
        run = await callbacks.on_chain_start(None, {}, self.config.get("run_id"), name=self.handle.graph.get_name())
        message = AIMessage(str(error), id=f"refusal-{run.run_id}")
        for chunk in (*self.chunks("custom", said), *self.chunks("messages", (message, {}))):
            yield chunk
        async for chunk in self.as_it_stands(said):
            yield chunk
        await run.on_chain_end(said)

    async def _queue_empty_run(self) -> bool:
        """It follows this run, runs no node, and sets the status anew. It is for the thread's own assistant."""
        try:
            given = self.config["configurable"]["assistant_id"]
            own = (await self.read()).metadata.get("assistant_id", given)
            async with get_client(api_key=None) as server:  # with no URL, it calls the server in this process
                # The server reads the state through the graph of the run before, so another's run needs two.
                for _ in range(1 if given == own else 2):
                    await server.runs.create(self.thread_id, own, command=EMPTY_COMMAND, multitask_strategy="enqueue")
        except Exception as error:
            log.warning("could not ask the server to set a thread's status after a refusal: %s", describe(error))
            return False
        return True

    async def _let_winner_finish(self) -> None:
        def is_free() -> bool:
            with self.session.quick_ledger.decisions.lock(self.thread_id, wait=0) as lock:
                return lock.held

        with suppress(TimeoutError, DatabaseError):
            async with asyncio.timeout(LET_FINISH):
                while not await in_thread("view", is_free):
                    await asyncio.sleep(0.05)
        await asyncio.sleep(STAGGER)
