"""What a run needs that LangGraph does not restore on a resume: its context and its configurable values."""

import inspect
import uuid
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from sweeper.base.errors import Refused
from sweeper.base.model import Cause, Thread
from sweeper.graph import internals
from sweeper.graph.internals import Graph
from sweeper.sources.rows import MARK, TRIGGERS, TRIP_MARK

RUN_ID = "sweeper_run_id"  # in the metadata. A run that goes on in a second call needs another `run_id` for that.
# Metadata that is LangGraph's own, or that belongs to the run that wrote it.
_NOT_PASSED_BACK = {"source", "step", "run_id", "actor", RUN_ID, MARK, TRIP_MARK}
_PASSED_ON = ("recursion_limit", "callbacks", "tags", "metadata")  # from a hook into the run's config
NO_STORE = "Give the graph `store: MODULE:NAME`, with the store that your agent compiles it with."
NO_CONTEXT = (
    "the graph has a context_schema, and LangGraph does not store a context, so a node could skip its question; give "
    "the graph `context`, `context_from` or a `hook`, or `context: {}` if its nodes need none"
)


@dataclass(frozen=True)
class Options:
    """The arguments of one run, besides its input."""

    context: Any = None
    configurable: Mapping[str, Any] = field(default_factory=dict)
    durability: str = "sync"
    passed_on: Mapping[str, Any] = field(default_factory=dict)  # those of `_PASSED_ON` that are given
    run_id: uuid.UUID = field(default_factory=uuid.uuid4)

    def config(self, thread: Thread) -> dict[str, Any]:
        stored = stored_values(thread)
        values = {**stored, "run_id": str(self.run_id), **self.configurable, "thread_id": thread.id}
        metadata = {name: value for name, value in stored.items() if values[name] == value}
        metadata |= self.passed_on.get("metadata", {})
        return {**self.passed_on, "configurable": values, "metadata": metadata, "run_id": self.run_id}

    def context_for(self, graph: Graph) -> Any:
        """As a node gets it. An empty one says that the nodes need none, so it need not fit the `context_schema`."""
        try:
            return internals.coerced(graph.context_schema, self.context)
        except (TypeError, ValueError) as error:
            if self.context == {}:
                return None
            detail = "the context does not fit the graph's context_schema"
            raise Refused(Cause.BAD_VALUE, detail, "Check the graph's `context`, `context_from` and `hook`.") from error


def stored_values(thread: Thread) -> dict[str, Any]:
    """The configurable values and metadata that the agent ran the thread with. Only scalars are stored."""
    return {
        name: value
        for name, value in thread.metadata.items()
        if name not in _NOT_PASSED_BACK and isinstance(value, str | int | float)
    }


def stored_state(saver: Any, graph: Graph | None, thread_id: str) -> dict[str, Any]:
    """The root's state. Only the graph can rebuild a `DeltaChannel`, so without one such keys are missing."""
    config: Any = {"configurable": {"thread_id": thread_id}}
    saved = saver.get_tuple(config)
    stored = saved.checkpoint["channel_values"] if saved else {}
    rebuilt = internals.without_nodes(graph, saver).get_state(config) if graph else None
    state = {name: value for name, value in stored.items() if not name.startswith((*TRIGGERS, "__"))}
    return state | (rebuilt.values if rebuilt and isinstance(rebuilt.values, dict) else {})


@dataclass(frozen=True)
class OptionSource:
    """Where a graph's runs get their options. Later sources win: the fixed values, `context_from`, the hook."""

    fixed: Options
    hook: Callable[..., Any] | None
    wait_for: Callable[[Awaitable[Any]], Any]

    def once(self, given: Mapping[str, Any] | None, state: Callable[[], Any]) -> Callable[[Thread], Options]:
        """For one attempt, in which the hook is called once at most."""
        made: dict[str, Options] = {}
        return lambda thread: made.get(thread.id) or made.setdefault(thread.id, self.for_thread(thread, given, state))

    def for_thread(self, thread: Thread, from_wait: Mapping[str, Any] | None, state: Callable[[], Any]) -> Options:
        extra: Any = None
        if self.hook:
            named = {"state": state()} if "state" in inspect.signature(self.hook).parameters else {}
            extra = self.hook(thread.id, stored_values(thread), **named)
        extra = (self.wait_for(extra) if inspect.isawaitable(extra) else extra) or {}
        if unknown := extra.keys() - {"context", "configurable", *_PASSED_ON}:
            known = ", ".join(["context", "configurable", *_PASSED_ON])
            raise Refused(Cause.BAD_VALUE, f'the hook has returned the key "{min(unknown)}"', f"It can give {known}.")
        context = extra.get("context", self.fixed.context)
        if from_wait and (context is None or isinstance(context, Mapping)):
            context = {**from_wait, **(context or {})} if "context" in extra else {**(context or {}), **from_wait}
        configurable = {**self.fixed.configurable, **extra.get("configurable", {})}
        passed_on = {k: v for source in (self.fixed.passed_on, extra) for k in _PASSED_ON if (v := source.get(k))}
        return replace(self.fixed, context=context, configurable=configurable, passed_on=passed_on, run_id=uuid.uuid4())
