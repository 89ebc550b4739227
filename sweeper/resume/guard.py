"""The guard: one line in the agent service, after which a wait gets a person's decision or a timeout's, never both."""

import asyncio
from collections.abc import AsyncIterator, Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import aclosing, asynccontextmanager, contextmanager
from functools import cache, partial
from typing import Any, TypeVar, cast

from langgraph.checkpoint.memory import InMemorySaver

from sweeper.ledger import Ledger
from sweeper.resume import internals
from sweeper.resume.agent import Agent, plain_class, require_postgres
from sweeper.resume.gate import Gate, Passage, Request, actor_of

G = TypeVar("G")

# Not the loop's default executor: callers that wait for a lock would starve the saver of the run that has it.
EXECUTOR = ThreadPoolExecutor(max_workers=512, thread_name_prefix="sweeper-guard")


def guard(graph: G, ledger_dsn: str, *, schema: str = "sweeper", wait: float = 75) -> G:
    """The same graph, which now raises `AlreadyDecided` for an answer that comes too late.

    Args:
        graph: compiled with a PostgresSaver or an AsyncPostgresSaver. One on a memory saver, as in your
            tests, is returned as it is, since no sweeper can reach it.
        ledger_dsn: the daemon's `database.ledger_dsn` or, if it has none, its `database.dsn`.
        schema: the daemon's `database.ledger_schema`.
        wait: seconds to wait for another run on the thread before raising `GuardUnavailable`.
    """
    if isinstance(getattr(graph, "checkpointer", None), InMemorySaver):
        return graph
    require_postgres(graph)
    compiled: Any = graph
    return cast(G, internals.clone(compiled, _guarded_class(plain_class(compiled), _gate(ledger_dsn, schema, wait))))


@cache
def shared_ledger(dsn: str, schema: str) -> Ledger:
    """A service that compiles a graph for each request must not open a pool for each."""
    if not isinstance(dsn, str):
        raise TypeError(f"ledger_dsn must be a Postgres DSN, not {type(dsn).__name__}")
    return Ledger(dsn, schema)


@cache
def _gate(dsn: str, schema: str, wait: float) -> Gate:
    return Gate(shared_ledger(dsn, schema), wait)


@cache
def _guarded_class(base: type, gate: Gate) -> type:
    """The gate is the class's, so it survives `with_config` and every other copy."""
    return type(base.__name__, (_Guarded, base), {"unguarded_class": base, "gate": gate})


class _Guarded:
    """Every way to run a graph ends in `stream` or `astream`, and every edit in `bulk_update_state`."""

    gate: Gate

    def stream(self, input: Any, config: Any = None, **kwargs: Any) -> Iterator[Any]:
        with _passing(self._entrance(config, input, self.gate.enter)) as passage:
            yield from passage.graph.stream(passage.input, config, **kwargs)

    async def astream(self, input: Any, config: Any = None, **kwargs: Any) -> AsyncIterator[Any]:
        async with _apassing(self._entrance(config, input, self.gate.enter)) as passage:
            chunks: Any = passage.graph.astream(passage.input, config, **kwargs)
            async with aclosing(chunks):
                async for chunk in chunks:
                    yield chunk

    def bulk_update_state(self, config: Any, supersteps: Any) -> Any:
        with _passing(self._entrance(config, None, partial(self.gate.supersede, is_input=False))) as passage:
            return passage.graph.bulk_update_state(config, supersteps)

    async def abulk_update_state(self, config: Any, supersteps: Any) -> Any:
        async with _apassing(self._entrance(config, None, partial(self.gate.supersede, is_input=False))) as passage:
            return await passage.graph.abulk_update_state(config, supersteps)

    def _entrance(self, config: Any, given: Any, enter: Callable[[Request, Any], Passage]) -> Callable[[], Passage]:
        graph: Any = self
        effective = internals.effective_config(graph, config)
        configurable = effective.get("configurable", {})
        if internals.is_nested(effective) or configurable.get("thread_id") is None:
            # As a subgraph it is its parent's to guard, and with no thread LangGraph has its own error.
            return lambda: Passage(internals.clone(graph, plain_class(graph)), given)
        actor = actor_of(effective.get("metadata", {}))
        request = Request(Agent(graph), str(configurable["thread_id"]), actor, configurable.get("checkpoint_id"))
        return partial(enter, request, given)


@contextmanager
def _passing(enter: Callable[[], Passage]) -> Iterator[Passage]:
    passage, failure = enter(), None
    try:
        yield passage
    except BaseException as error:
        failure = error
        raise
    finally:
        if passage.leave:
            passage.leave(failure)


@asynccontextmanager
async def _apassing(enter: Callable[[], Passage]) -> AsyncIterator[Passage]:
    entering, failure = EXECUTOR.submit(enter), None

    def leave() -> None:
        if entering.exception() is None and (finish := entering.result().leave):
            finish(failure)

    try:
        yield await asyncio.shield(asyncio.wrap_future(entering))
    except BaseException as error:
        failure = error
        raise
    finally:
        # A cancelled caller cannot stop the thread that is entering, so another one waits for it and lets go.
        if not entering.done():
            EXECUTOR.submit(leave)
        elif entering.exception() is None and entering.result().leave:
            await asyncio.shield(asyncio.wrap_future(EXECUTOR.submit(leave)))
