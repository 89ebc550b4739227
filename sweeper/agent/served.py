"""The guard around a graph that Agent Server or Aegra runs. It does three more things than any other guard.

1. It carries out the daemon's orders, which come as runs (`served_orders.py`).
2. It tells the daemon what the saver holds of a thread (`sources/server/view.py`).
3. It refuses a run in a way that leaves the server's status of the thread true (`served_replies.py`).
"""

import sys
from collections.abc import AsyncIterator
from contextlib import aclosing
from typing import Any

from langgraph.types import Command, StateSnapshot

from sweeper.agent.guarded import Guarded
from sweeper.agent.served_orders import OrderRun
from sweeper.agent.served_replies import ServedRun, with_shown_text
from sweeper.agent.session import in_thread
from sweeper.base.errors import AlreadyDecided, GuardUnavailable
from sweeper.decisions.resume_message import ORDERS, is_empty
from sweeper.graph import internals
from sweeper.graph.handle import GraphHandle
from sweeper.sources.server import view
from sweeper.sources.server.savers import SaverReader, ServerSaver
from sweeper.sources.server.task_paths import Node

_REFUSALS = (AlreadyDecided, GuardUnavailable)
_WANTS_EVENTS = "__sweeper_wants_events__"  # among a run's configurable values


def _is_aegra() -> bool:
    return "aegra_api" in sys.modules


def _is_agent_server() -> bool:
    return "langgraph_api" in sys.modules and not _is_aegra()


class Served(Guarded):
    """Both servers call only the async methods, on a copy of the graph that has their saver."""

    _secret: str

    def astream_events(self, input: Any, config: Any = None, **options: Any) -> Any:
        if options.get("version") != "v3":
            config = {**(config or {}), "configurable": {**(config or {}).get("configurable", {}), _WANTS_EVENTS: True}}
        return super().astream_events(input, config, **options)  # type: ignore[misc]

    async def astream(self, input: Any, config: Any = None, **options: Any) -> AsyncIterator[Any]:
        graph, config = self._on_own_saver(config)
        effective = internals.effective_config(graph, config)
        if not (graph._is_needed(effective) and (_is_aegra() or _is_agent_server())):
            chunks = Guarded.astream(graph, input, config, **options)
        elif isinstance(input, Command) and is_empty(input.resume, input.goto, input.update):
            run = ServedRun(self.session, GraphHandle(graph), effective, options)
            orders = effective["configurable"].get(ORDERS)
            chunks = OrderRun(run, self._secret).chunks(orders) if orders else run.as_it_stands()
        else:
            chunks = graph._refusing_in_the_open(input, config, options)
        async with aclosing(chunks):  # type: ignore[type-var]
            async for chunk in chunks:
                yield chunk

    async def _refusing_in_the_open(self, input: Any, config: Any, options: Any) -> AsyncIterator[Any]:
        chunks: Any = Guarded.astream(self, input, config, **options)
        try:
            async with aclosing(chunks):
                async for chunk in chunks:
                    yield chunk
        except _REFUSALS as refusal:
            graph: Any = self
            run = ServedRun(self.session, GraphHandle(graph), internals.effective_config(graph, config), options)
            wants_events = _WANTS_EVENTS in run.config["configurable"]
            async for chunk in run.refusal(refusal, can_call_server=_is_agent_server(), wants_events=wants_events):
                yield chunk

    async def abulk_update_state(self, config: Any, supersteps: Any) -> Any:
        graph, config = self._on_own_saver(config)
        try:
            return await Guarded.abulk_update_state(graph, config, supersteps)
        except _REFUSALS as refusal:
            if _is_agent_server():
                raise with_shown_text(refusal) from None
            raise

    async def aget_state_history(self, config: Any, **options: Any) -> AsyncIterator[StateSnapshot]:
        if (needed := view.requested(config.get("configurable", {}), self._secret)) is None:
            async for snapshot in super().aget_state_history(config, **options):  # type: ignore[misc]
                yield snapshot
            return
        reader, thread_id = GraphHandle(self._on_own_saver(config)[0]).reader, str(config["configurable"]["thread_id"])
        # On Aegra the daemon reads the tables, and only wants to know that the guard is there.
        found = (
            await in_thread("view", reader.checkpoints, thread_id, needed) if isinstance(reader, SaverReader) else []
        )
        own: Any = {"configurable": {"thread_id": thread_id}}
        yield StateSnapshot({}, (), own, view.reply(found), None, None, (), ())  # type: ignore[arg-type]

    def _on_own_saver(self, config: Any) -> tuple[Any, Any]:
        """For a factory's graph the server also puts its saver in the config, where it would win over the graph's."""
        graph: Any = self
        if not (_is_agent_server() and self._is_needed(internals.effective_config(graph, config))):
            return graph, config
        graphs = [graph, *(inner for _, inner in graph.get_subgraphs(recurse=True))]
        nodes = [Node(name, node.triggers) for one in graphs for name, node in getattr(one, "nodes", {}).items()]
        saver = ServerSaver(graph.checkpointer, nodes)
        own = internals.clone(graph, type(graph), checkpointer=saver, config=internals.without_saver(graph.config))
        return own, internals.without_saver(config)
