"""The methods that the guard puts in front of a graph's own."""

import asyncio
from collections.abc import AsyncIterator, Callable, Iterator
from concurrent.futures import Future
from contextlib import aclosing, asynccontextmanager, contextmanager
from contextvars import copy_context
from functools import partial
from typing import Any

from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command

from sweeper.agent.resuming import Answering
from sweeper.agent.session import GuardedCall, GuardedRun, GuardSession, executor, in_thread
from sweeper.agent.superseding import Superseding
from sweeper.base.plain import one_line
from sweeper.graph import internals
from sweeper.graph.handle import GraphHandle, plain_class


class Guarded:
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

    def _is_needed(self, effective: Any) -> bool:
        """A subgraph is its parent's to guard. Without a thread and a lasting saver, no sweeper can reach a run."""
        saver = getattr(self, "checkpointer", None)
        has_thread = effective.get("configurable", {}).get("thread_id") is not None
        return bool(saver and type(saver) is not InMemorySaver and has_thread and not internals.is_nested(effective))

    def _entry(self, config: Any, given: Any, options: Any, is_edit: bool = False) -> Callable[[], GuardedRun]:
        """What has to be called before the run. It may block, and it raises if the run may not go ahead."""
        graph: Any = self
        effective = internals.effective_config(graph, config)
        if not self._is_needed(effective):
            return lambda: GuardedRun(internals.clone(graph, plain_class(graph)), given)
        configurable = effective["configurable"]
        name = effective.get("metadata", {}).get("actor", configurable.get("langgraph_auth_user_id") or None)
        actor = None if name is None else one_line(name)
        thread_id, pinned = str(configurable["thread_id"]), configurable.get("checkpoint_id")
        run_id = one_line(configurable["run_id"]) if configurable.get("run_id") else None
        call = GuardedCall(self.session, GraphHandle(graph), thread_id, actor, pinned, options, run_id)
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
    entering, failure = executor("enter").submit(copy_context().run, enter), None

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
            await asyncio.shield(in_thread("leave", leave, entering))
