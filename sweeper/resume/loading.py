"""Turn what the configuration names into a graph on our saver, with what its runs need."""

import asyncio
import inspect
import threading
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack, ExitStack, asynccontextmanager, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from langgraph.graph import StateGraph
from langgraph.pregel import Pregel
from langgraph.store.base import BaseStore

from sweeper.errors import ConfigError
from sweeper.importing import resolve
from sweeper.model import Thread
from sweeper.policy import schema
from sweeper.resume import internals
from sweeper.resume.agent import plain_class
from sweeper.resume.internals import Graph
from sweeper.resume.nodes import unknown_nodes
from sweeper.resume.run import Options, stored_values


class Host:
    """An event loop on a thread of its own, and the context managers that stay open on it."""

    def __init__(self) -> None:
        self.loop = asyncio.new_event_loop()
        threading.Thread(target=self.loop.run_forever, daemon=True).start()
        self._stack = ExitStack()

    def wait_for(self, awaitable: Awaitable[Any]) -> Any:
        async def wait() -> Any:
            return await awaitable

        return asyncio.run_coroutine_threadsafe(wait(), self.loop).result()

    def enter(self, manager: Any) -> Any:
        if not hasattr(manager, "__aenter__"):
            return self._stack.enter_context(manager)
        entered: asyncio.Future[Any] = self.loop.create_future()
        closing = asyncio.Event()

        async def hold() -> None:  # in one task from start to end, as cancel scopes demand
            async with AsyncExitStack() as stack:
                try:
                    entered.set_result(await stack.enter_async_context(manager))
                except Exception as error:
                    entered.set_exception(error)
                await closing.wait()

        held = asyncio.run_coroutine_threadsafe(hold(), self.loop)
        self._stack.callback(held.result, 2)
        self._stack.callback(self.loop.call_soon_threadsafe, closing.set)
        return self.wait_for(entered)

    def obtain(self, source: Any, wanted: Any, **offered: Any) -> Any:
        """Call, await and enter `source` until it is of the `wanted` type. None if it never is."""
        for _ in range(6):
            if isinstance(source, wanted):
                return source
            if inspect.isawaitable(source):
                source = self.wait_for(source)
            elif hasattr(source, "__aenter__") or hasattr(source, "__enter__"):
                source = self.enter(source)
            elif callable(source):
                source = _call(source, offered)
        return None

    def close(self) -> None:
        with suppress(Exception):
            self._stack.close()
        self.loop.call_soon_threadsafe(self.loop.stop)


def _call(factory: Callable[..., Any], offered: dict[str, Any]) -> Any:
    parameters = inspect.signature(factory).parameters
    if inspect.isasyncgenfunction(factory):
        factory = asynccontextmanager(factory)
    elif inspect.isgeneratorfunction(factory):
        factory = contextmanager(factory)
    return factory(**{name: value for name, value in offered.items() if name in parameters})


@dataclass(frozen=True)
class Loaded:
    graph: Graph
    is_builder: bool
    is_async: bool
    options: Callable[[Thread], Options]


def attach(found: Any, saver: Any, store: BaseStore | None = None) -> Graph:
    """A builder compiled, or a compiled graph without its guard and its own checkpointer."""
    graph = found.compile(checkpointer=saver) if isinstance(found, StateGraph) else found
    attached: Graph = internals.clone(graph, plain_class(graph), checkpointer=saver, store=store or graph.store)
    return attached


def load_graph(name: str, spec: schema.Graph, folder: Path, saver: Any, host: Host, given: Any = None) -> Loaded:
    """Raises `ConfigError`. `given` takes the place of what the configuration would import."""
    try:
        store = host.obtain(resolve(spec.store, folder), BaseStore) if spec.store else None
        if spec.store and store is None:
            raise ConfigError(f"{spec.store} is not a store, nor a factory of one")
        source = resolve(str(spec.source), folder) if given is None else given
        config = {"configurable": dict(spec.configurable)}  # what a factory in a langgraph.json takes
        found = host.obtain(source, StateGraph | Pregel, checkpointer=saver, store=store, config=config)
        if found is None:
            raise ConfigError(f"{spec.source} is not a builder, a compiled graph, or a factory of either")
        graph = attach(found, saver, store)
        hook = resolve(spec.hook, folder) if spec.hook else None
    except ConfigError as error:
        raise ConfigError(f"graphs.{name}: {error}") from None
    except Exception as error:
        raise ConfigError(f"graphs.{name}: building {spec.source} raised {type(error).__name__}: {error}") from None

    def options(thread: Thread) -> Options:
        extra = hook(thread.id, stored_values(thread)) if hook else None
        extra = (host.wait_for(extra) if inspect.isawaitable(extra) else extra) or {}
        configurable = {**spec.configurable, **extra.get("configurable", {})}
        return Options(extra.get("context", spec.context), configurable, spec.durability)

    is_async = spec.call == "ainvoke" if spec.call else not internals.is_plainly_sync(graph)
    return Loaded(graph, isinstance(found, StateGraph), is_async, options)


def check_names(config: schema.Config, name: str, graph: Graph) -> None:
    """A misspelt node would protect nothing."""
    spec = config.graphs[name]
    named = {f"graphs.{name}.interrupt_before": spec.interrupt_before}
    for policy in config.policies:
        if config.graph_of(policy) == name and policy.final:
            named[f"policy {policy.name}: never_run"] = policy.final.never_run
    faults = [f"{where}: {fault}" for where, nodes in named.items() if (fault := unknown_nodes(graph, nodes))]
    if stray := sorted(set(spec.interrupt_after) - graph.nodes.keys()):
        faults.append(f'graphs.{name}.interrupt_after: the graph has no top-level node named "{stray[0]}"')
    if faults:
        raise ConfigError("\n".join(faults))
