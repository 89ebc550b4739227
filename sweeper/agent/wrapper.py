"""The guard: one line in the agent service, after which a wait gets a person's decision or a timeout's, never both."""

import asyncio
import os
from collections.abc import AsyncIterator, Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import aclosing, asynccontextmanager, contextmanager
from functools import cache, partial
from typing import Any, Literal, TypeVar, cast

from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command

from sweeper.agent.resuming import Answering
from sweeper.agent.session import GuardedCall, GuardedRun, GuardSession
from sweeper.agent.superseding import Superseding
from sweeper.base.plain import one_line
from sweeper.graph import internals
from sweeper.graph.handle import GraphHandle, plain_class
from sweeper.graph.self_check import require_working_hooks
from sweeper.ledger import Ledger
from sweeper.sources.savers import support_of

G = TypeVar("G")


def guard(
    graph: G,
    ledger_dsn: str,
    *,
    schema: str = "sweeper",
    wait: float = 75,
    on_input: Literal["supersede", "refuse"] = "supersede",
) -> G:
    """The same graph, which now raises `AlreadyDecided` for an answer that comes too late.

    Args:
        graph: compiled with a Postgres or SQLite saver, sync or async. One on a memory saver, as in your
            tests, is returned as it is, since no sweeper can reach it.
        ledger_dsn: the daemon's `database.ledger_dsn` or, if it has none, its `database.dsn`. For an
            embedded ledger, `sweeper doctor` prints it.
        schema: the daemon's `database.ledger_schema`.
        wait: seconds to queue behind another run or a person's decision, or for one of this process's 64 locks,
            before raising `GuardUnavailable`. With 0 the guard tries once.
        on_input: what new input does to an open question that nobody has decided. "supersede" drops the question,
            as LangGraph does. "refuse" raises `StillWaiting`, and leaves the thread as it is.
    """
    if on_input not in ("supersede", "refuse"):
        raise ValueError(f'on_input must be "supersede" or "refuse", not {on_input!r}')
    if isinstance(getattr(graph, "checkpointer", None), InMemorySaver):
        return graph
    support_of(getattr(graph, "checkpointer", None))
    require_working_hooks()
    compiled, session = cast(Any, graph), _session(ledger_dsn, schema, wait, on_input == "refuse")
    guarded = internals.clone(compiled, _guarded_class(plain_class(compiled), session))
    session.adopt(guarded)
    return cast(G, guarded)


@cache
def shared_ledger(dsn: str, schema: str) -> Ledger:
    """A service that compiles a graph for each call must not open a pool for each."""
    if not isinstance(dsn, str):
        raise TypeError(f"ledger_dsn must be a Postgres DSN, not {type(dsn).__name__}")
    return Ledger(dsn, schema)


@cache
def executor(purpose: str) -> ThreadPoolExecutor:
    """Each purpose has threads of its own, or callers that wait for a lock could starve the run that holds it."""
    return ThreadPoolExecutor(max_workers=512, thread_name_prefix=f"sweeper-{purpose}")


os.register_at_fork(after_in_child=executor.cache_clear)  # a child has none of its parent's threads


@cache
def _session(dsn: str, schema: str, wait: float, refuses_input: bool) -> GuardSession:
    return GuardSession(shared_ledger(dsn, schema), wait, refuses_input)


@cache
def _guarded_class(base: type, session: GuardSession) -> type:
    """The session belongs to the class, so it survives `with_config` and every other copy."""
    return type(base.__name__, (_Guarded, base), {"unguarded_class": base, "session": session})


class _Guarded:
    """Every way to run a graph ends in `stream` or `astream`, and every edit in `bulk_update_state`."""

    session: GuardSession

    def stream(self, input: Any, config: Any = None, **kwargs: Any) -> Iterator[Any]:
        with _running(self._entry(config, input, kwargs)) as run:
            yield from run.graph.stream(run.input, config, **kwargs)

    async def astream(self, input: Any, config: Any = None, **kwargs: Any) -> AsyncIterator[Any]:
        async with _arunning(self._entry(config, input, kwargs)) as run:
            chunks: Any = run.graph.astream(run.input, config, **kwargs)
            async with aclosing(chunks):
                async for chunk in chunks:
                    yield chunk

    def bulk_update_state(self, config: Any, supersteps: Any) -> Any:
        with _running(self._entry(config, None, {}, is_edit=True)) as run:
            return run.graph.bulk_update_state(config, supersteps)

    async def abulk_update_state(self, config: Any, supersteps: Any) -> Any:
        async with _arunning(self._entry(config, None, {}, is_edit=True)) as run:
            return await run.graph.abulk_update_state(config, supersteps)

    def _entry(self, config: Any, given: Any, options: Any, is_edit: bool = False) -> Callable[[], GuardedRun]:
        """What has to be called before the run. It may block, and it raises if the run may not go ahead."""
        graph: Any = self
        effective = internals.effective_config(graph, config)
        configurable = effective.get("configurable", {})
        if internals.is_nested(effective) or configurable.get("thread_id") is None:
            # As a subgraph it is its parent's to guard, and with no thread LangGraph has its own error.
            return lambda: GuardedRun(internals.clone(graph, plain_class(graph)), given)
        actor = None if (name := effective.get("metadata", {}).get("actor")) is None else one_line(name)
        thread_id, pinned = str(configurable["thread_id"]), configurable.get("checkpoint_id")
        call = GuardedCall(self.session, GraphHandle(graph), thread_id, actor, pinned, options)
        if not is_edit and (given is None or isinstance(given, Command)):
            return partial(Answering(call).enter, given)
        return partial(Superseding(call, configurable.get("checkpoint_ns", "") if is_edit else None).enter, given)


@contextmanager
def _running(enter: Callable[[], GuardedRun]) -> Iterator[GuardedRun]:
    run, failure = enter(), None
    try:
        yield run
    except BaseException as error:
        failure = error
        raise
    finally:
        if run.leave:
            run.leave(failure)


@asynccontextmanager
async def _arunning(enter: Callable[[], GuardedRun]) -> AsyncIterator[GuardedRun]:
    entering, failure = executor("enter").submit(enter), None

    def leave(entered: Future[GuardedRun]) -> None:
        if entered.exception() is None and (finish := entered.result().leave):
            finish(failure)

    try:
        yield await asyncio.shield(asyncio.wrap_future(entering))
    except BaseException as error:
        failure = error
        raise
    finally:
        if not entering.done():  # a cancelled caller cannot stop the thread that is entering, so it lets go afterwards
            entering.add_done_callback(lambda entered: executor("leave").submit(leave, entered))
        elif entering.exception() is None and entering.result().leave:
            await asyncio.shield(asyncio.wrap_future(executor("leave").submit(leave, entering)))
