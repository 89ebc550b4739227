"""End a thread's run without running a node.

`update_state(values)` would evaluate some node's edges, on a state that they never expected. So closing writes one
checkpoint that has the finished tasks' output and the order's update, and in which no node is due. It uses the graph
only for its reducers, so it works after a node was renamed or a state key was dropped, and it keeps what the graph
does not know.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any

from langgraph.channels import LastValue
from langgraph.checkpoint.base import CheckpointTuple
from langgraph.graph import END, START

from sweeper.base.errors import Moved, Refused, describe
from sweeper.base.model import Cause, Order
from sweeper.base.plain import jsonable
from sweeper.graph import internals
from sweeper.graph.handle import GraphHandle
from sweeper.graph.internals import Structure
from sweeper.graph.position import GraphPosition
from sweeper.graph.saver_hooks import EVERY_CHANNEL, with_latest
from sweeper.graph.writes import Writes, check_updates, state_updates
from sweeper.questions.shapes import is_tool_reply, tool_reply, unanswered_calls
from sweeper.sources.rows import NULL_TASK, TRIGGERS
from sweeper.sources.savers import database_error


class Closing:
    """Works out the closing checkpoint without storing it. Raises `Refused` or `Moved`."""

    def __init__(
        self, handle: GraphHandle, position: GraphPosition, orders: Sequence[Order], config: Any, again: bool
    ) -> None:
        self._handle, self._position, self._config = handle, position, config
        self._structure = Structure.of(handle.graph)
        try:
            updates = self._updates(orders, again)
        except Refused:
            if not any(order.otherwise for order in orders):
                raise
            # The step's update may be the very reason why its answer was refused.
            updates = self._updates([replace(order, update=None) for order in orders], again)
        graph = self._graph(updates)
        graph.checkpointer.put = self._capture
        graph.update_state(config, None, as_node=END)

    def store(self) -> None:
        self._handle.call(self._handle.saver, "put", *self._captured)

    def _updates(self, orders: Sequence[Order], again: bool) -> Writes:
        try:
            values = self._graph([]).get_state(self._config).values
        except Moved:
            raise
        except Exception as error:
            detail = f"the graph's reducers cannot load this thread ({describe(error)})"
            raise database_error(error) or Refused(Cause.WRONG_GRAPH, detail) from error
        updates = state_updates(self._structure, orders, self._position.caller_writes(), again)
        texts = {name: text for order in orders for name, text in (order.tool_replies or {}).items()}
        texts = {name: text for name, text in texts.items() if name in self._structure.channels}
        plain = {name for name in texts if isinstance(self._structure.channels[name], LastValue)}
        updates = answer_tool_calls(values if isinstance(values, Mapping) else {}, updates, texts, plain)
        check_updates(self._structure, values, updates)
        return updates

    def _graph(self, updates: Writes) -> Any:
        """The graph without its nodes, on a saver that hands it all that is to be applied as a caller's writes."""

        def load() -> CheckpointTuple:
            saved: CheckpointTuple | None = self._handle.call(self._handle.saver, "get_tuple", self._config)
            if saved is None or not self._position.is_unchanged("", saved):
                raise Moved
            self._before = dict(saved.checkpoint["channel_values"])
            return saved._replace(pending_writes=[(NULL_TASK, *write) for write in self._to_apply(saved, updates)])

        return internals.without_nodes(self._handle.graph, with_latest(self._handle.saver, load))

    def _to_apply(self, saved: CheckpointTuple, updates: Writes) -> Writes:
        channels = self._structure.channels
        pending = sorted(saved.pending_writes or (), key=lambda write: write[0] != NULL_TASK)
        writes = [(name, value) for _, name, value in pending if name in channels and not name.startswith(TRIGGERS)]
        writes += updates
        latest = {name: value for name, value in writes if isinstance(channels[name], LastValue)}
        return [*(write for write in writes if write[0] not in latest), *latest.items()]

    def _capture(self, config: Any, checkpoint: Any, metadata: Any, new_versions: Any) -> Any:
        structure, flattened = self._structure, self._position.flattened
        if rewritten := flattened.keys() & {*new_versions, EVERY_CHANNEL}:
            detail = f"closing would save {flattened[min(rewritten)]} as a dict, because it cannot be imported here"
            raise Refused(Cause.WRONG_GRAPH, detail, "Move the class to a module that the sweeper can import.")
        values, versions = checkpoint["channel_values"], checkpoint["channel_versions"]
        values |= {name: value for name, value in self._before.items() if name not in structure.channels}
        for name in [name for name in self._before | values if name.startswith((*TRIGGERS, START))]:
            values.pop(name, None)
            versions[name] = new_versions[name] = self._handle.saver.get_next_version(max(versions.values()), None)
        for name in versions.keys() & structure.triggers.keys():  # a bare Pregel's nodes are started by its state
            for node in structure.triggers[name]:
                checkpoint["versions_seen"].setdefault(node, {})[name] = versions[name]
        self._captured = config, checkpoint, metadata, new_versions
        return config


def answer_tool_calls(
    state: Mapping[str, Any], updates: Sequence[tuple[str, Any]], texts: Mapping[str, str], plain: Collection[str]
) -> list[tuple[str, Any]]:
    """The updates, with the tool replies for each state key in `texts` made to match that key's history.

    The question cannot say which calls wait: LangChain's batched approval holds no ids, and a subagent's calls are
    not in its parent's history. The `plain` keys have no reducer, so a write to one of them repeats the history.
    """
    kept = [(name, value) for name, value in updates if name not in texts]
    for name, text in texts.items():
        given = [item for key, value in updates if key == name for item in _as_list(value)]
        by_id = {item["tool_call_id"]: item for item in given if is_tool_reply(item)}
        calls = unanswered_calls(jsonable(state.get(name)))
        replies = [by_id.get(call["id"]) or tool_reply(call, text) for call in calls]
        if messages := [*replies, *(item for item in given if not is_tool_reply(item))]:
            kept.append((name, [*(state.get(name) or ()), *messages] if name in plain else messages))
    return kept


def _as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]
