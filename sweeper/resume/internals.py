"""Every private name of LangGraph's that we rely on. tests/resume/test_internals.py fails when one changes.

What its tables hold is in `sweeper.checkpoints.rows`.
"""

import inspect
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from langchain_core.runnables import RunnableConfig
from langchain_core.runnables.config import run_in_executor
from langgraph._internal._config import ensure_config
from langgraph._internal._constants import CONFIG_KEY_TASK_ID
from langgraph.func import _TaskFunction
from langgraph.graph import START
from langgraph.pregel import Pregel
from langgraph.types import _interrupt_id

Graph = Pregel[Any, Any, Any, Any]

# Methods of the Postgres savers, which we call or override by these names.
CURSOR = "_cursor"  # takes the saver's lock, then a connection
LOAD_BLOBS = "_load_blobs"  # (channel, type, data) rows -> {channel: value}


def effective_config(graph: Graph, config: RunnableConfig | None) -> RunnableConfig:
    """What a run would use: the caller's, the graph's own, and that of any run around the call."""
    return ensure_config(graph.config, config)


def is_nested(config: RunnableConfig) -> bool:
    return CONFIG_KEY_TASK_ID in config.get("configurable", {})


def interrupt_ids(namespace: str, node: str, task_id: str, ordinal: int) -> set[str]:
    """The ids that a task's own question can have: older versions give all of them the first one's."""
    task = f"{namespace}|{node}:{task_id}" if namespace else f"{node}:{task_id}"
    return {_interrupt_id(task, 0), _interrupt_id(task, ordinal)}


def clone(graph: Graph, kind: type, **changes: Any) -> Any:
    """A copy of another class. `Pregel.copy` keeps the class, and validates the whole graph anew."""
    twin: Any = object.__new__(kind)
    twin.__dict__.update(graph.__dict__, **changes)
    return twin


def is_plainly_sync(graph: Graph) -> bool:
    """Whether every node and edge is an ordinary function, which `ainvoke` would only hand to a thread.

    Under `invoke` an async callback cannot stop a node, nor can `step_timeout`, and an async `@task` fails.
    """
    if (
        (graph.config or {}).get("callbacks")
        or graph.step_timeout
        or any(map(inspect.iscoroutinefunction, tasks(graph)))
    ):
        return False
    branches = getattr(getattr(graph, "builder", None), "branches", {})
    parts = [node.bound for name, node in graph.nodes.items() if name != START]
    parts += [branch.path for named in branches.values() for branch in named.values()]
    return all(is_plainly_sync(part) if isinstance(part, Pregel) else _is_function(part) for part in parts)


def _is_function(runnable: Any) -> bool:
    twin = getattr(runnable, "afunc", None)
    return isinstance(twin, partial) and twin.func is run_in_executor


def tasks(graph: Graph) -> Iterator[Callable[..., Any]]:
    """The `@task`s that a graph's nodes refer to. LangGraph learns of them only when they are called."""
    seen: set[int] = set()
    pending = [getattr(node.bound, name, None) for node in graph.nodes.values() for name in ("func", "afunc")]
    while pending:
        item = pending.pop()
        if id(item) in seen:
            continue
        seen.add(id(item))
        if isinstance(item, _TaskFunction):
            yield item.func
            pending.append(item.func)
        elif inspect.isfunction(item) and "site-packages" not in item.__code__.co_filename:
            pending += [cell.cell_contents for cell in item.__closure__ or ()]
            pending += [value for value in item.__globals__.values() if isinstance(value, _TaskFunction)]
