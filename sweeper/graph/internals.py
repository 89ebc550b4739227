"""The adapter to LangGraph's private parts. `self_check.py` proves that its hooks work before anything relies on them.

What its tables hold is in `sweeper.sources.rows`, and each store's `savers` module uses its savers' cursors.
"""

import copy
import logging
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from types import FrameType
from typing import Any, NamedTuple, Self, cast
from uuid import UUID

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.runnables import RunnableConfig
from langchain_core.tracers import context as tracers
from langgraph._internal._config import ensure_config
from langgraph._internal._constants import CONFIG_KEY_CHECKPOINTER, CONFIG_KEY_SCRATCHPAD, CONFIG_KEY_TASK_ID
from langgraph._internal._typing import MISSING as MISSING
from langgraph.channels import BaseChannel
from langgraph.checkpoint.base import CheckpointTuple, copy_checkpoint
from langgraph.checkpoint.base.id import uuid6
from langgraph.func import _TaskFunction
from langgraph.pregel import Pregel
from langgraph.pregel._algo import PregelTaskWrites, apply_writes, prepare_next_tasks
from langgraph.pregel._loop import PregelLoop
from langgraph.pregel.main import _coerce_context
from langgraph.types import _interrupt_id
from langgraph_sdk.runtime import _ExecutionRuntime
from langsmith import tracing_context
from pydantic import ValidationError

from sweeper.sources.rows import SENDS

Graph = Pregel[Any, Any, Any, Any]
TaskFunction = _TaskFunction  # what `@task` makes of a function

LOAD_BLOBS = "_load_blobs"  # the method of the Postgres savers that turns (channel, type, data) rows into values


def effective_config(graph: Graph, config: RunnableConfig | None) -> RunnableConfig:
    """What a run would use: the caller's, the graph's own, and that of any run around the call."""
    return ensure_config(graph.config, config)


def is_nested(config: RunnableConfig) -> bool:
    return CONFIG_KEY_TASK_ID in config.get("configurable", {})


def without_saver(config: Any) -> Any:
    """LangGraph prefers a saver in the config to the graph's own."""
    values = {
        name: value for name, value in (config or {}).get("configurable", {}).items() if name != CONFIG_KEY_CHECKPOINTER
    }
    return config and {**config, "configurable": values}


def task_path(namespace: str, node: str, task_id: str) -> str:
    return f"{namespace}|{node}:{task_id}" if namespace else f"{node}:{task_id}"


def interrupt_ids(path: str, ordinal: int) -> set[str]:
    """The ids that the question of the task at this path can have: older versions give all of them the first one's."""
    return {_interrupt_id(path, 0), _interrupt_id(path, ordinal)}


def new_checkpoint_id() -> str:
    """One that LangGraph might make now. Ids sort by the clock of the machine that made them."""
    return str(uuid6())


def coerced(context_class: Any, context: Any) -> Any:
    """The context as a node gets it: a dict becomes the graph's dataclass or model."""
    return _coerce_context(context_class, context)


def server_runtime(store: Any, context: Any) -> Any:
    """The `runtime` that LangGraph Server and Aegra give a factory when they are about to run its graph."""
    return _ExecutionRuntime(access_context="threads.create_run", store=store, context=context)


class Structure(NamedTuple):
    """What decides where a graph stands at a checkpoint. A compiled graph has it, and so does a run's loop."""

    nodes: Mapping[str, Any]
    channels: Mapping[str, Any]
    triggers: Mapping[str, Sequence[str]]  # channel -> the nodes that it starts
    before: Sequence[str]  # breakpoints
    after: Sequence[str]

    @classmethod
    def of(cls, graph: Graph) -> Self:
        breakpoints = graph.interrupt_before_nodes, graph.interrupt_after_nodes
        return cls(graph.nodes, graph.channels, graph.trigger_to_nodes, *breakpoints)


def next_tasks(structure: Structure, saved: CheckpointTuple, jumps: Sequence[tuple[str, Any]] = ()) -> dict[str, str]:
    """The node of each task, by id, that a run from this checkpoint would have. It calls none of the user's code.

    `jumps` are the writes of a `Command(goto=...)`, whose tasks `get_state` leaves out.
    """
    checkpoint = copy_checkpoint(saved.checkpoint)
    # A node that reads one whole channel, as in a StateGraph(dict), is due only if that channel is filled.
    needed = {
        SENDS,
        *structure.triggers,
        *(n.channels for n in structure.nodes.values() if isinstance(n.channels, str)),
    }
    values = {name: value for name, value in checkpoint["channel_values"].items() if name in needed}
    specs = {name: spec for name, spec in structure.channels.items() if isinstance(spec, BaseChannel)}
    channels = {name: spec.from_checkpoint(values.get(name, MISSING)) for name, spec in specs.items()}
    managed = {name: spec for name, spec in structure.channels.items() if name not in specs}
    if jumps:
        apply_writes(checkpoint, channels, [PregelTaskWrites((), "", jumps, [])], _later_version, structure.triggers)
    step = saved.metadata.get("step", -1) + 1
    tasks = prepare_next_tasks(
        checkpoint, [], structure.nodes, channels, managed, saved.config, step, step + 2, for_execution=False
    )
    return {task.id: task.name for task in tasks.values()}


def _later_version(version: Any, _: None) -> Any:
    return f"{version}0"  # the savers' versions are strings


def is_invalid_answer(error: BaseException | None) -> bool:
    """Whether `interrupt()` raised this error, because an answer did not fit its `response_schema`."""
    return getattr(error, "_langgraph_invalid_resume", False) is True


class RunCallback(BaseCallbackHandler):
    """A callback that is called in its task's own thread, and can stop the task by raising."""

    raise_error = True
    run_inline = True

    def __init_subclass__(cls) -> None:
        """LangChain would log whatever it raises as an error."""
        logger = logging.getLogger("langchain_core.callbacks.manager")
        logger.addFilter(lambda line: f"{cls.__name__}." not in line.getMessage())


class _WatchedAnswers(list[Any]):
    """A task's answers. `interrupt()` takes an answer by id from here, and appends one without an id."""

    def __init__(self, answers: Iterable[Any], on_use: Callable[[int, Any, Mapping[str, Any]], None]) -> None:
        super().__init__(answers)
        self._on_use = on_use  # it gets the ordinal, the answer and the local variables of `interrupt()`

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, int):
            self._on_use(index, super().__getitem__(index), sys._getframe(1).f_locals)
        return super().__getitem__(index)

    def append(self, answer: Any) -> None:
        self._on_use(len(self), answer, sys._getframe(1).f_locals)
        super().append(answer)


class Loop:
    """One run of one graph. Each subgraph's run has its own."""

    def __init__(self, loop: PregelLoop) -> None:
        self._loop = loop
        self.thread_id = str(loop.config["configurable"]["thread_id"])
        self.metadata: Mapping[str, Any] = loop.config.get("metadata", {})
        self.run_id: UUID | None = loop.manager.run_id if loop.manager else None  # as callbacks know it
        self.is_nested: bool = loop.is_nested
        self.saver = loop.checkpointer
        breakpoints = loop.interrupt_before, loop.interrupt_after
        self.structure = Structure(loop.nodes, loop.specs, loop.trigger_to_nodes, *breakpoints)

    @property
    def task_ids(self) -> list[str]:
        """Of the present step. There are none while the checkpoint is being loaded."""
        return list(getattr(self._loop, "tasks", ()))

    def has_task(self, task_id: str) -> bool:
        return task_id in getattr(self._loop, "tasks", ())

    def writes(self, task_id: str) -> list[tuple[str, Any]]:
        return list(self._loop.tasks[task_id].writes)

    def value(self, name: str) -> Any:
        """Of a channel as the step began, or `MISSING`."""
        channel = self._loop.channels.get(name)
        return channel.get() if channel is not None and channel.is_available() else MISSING

    def is_at_breakpoint(self) -> bool:
        return getattr(self._loop, "status", None) in ("interrupt_before", "interrupt_after")

    def has_left_a_step_open(self) -> bool:
        """Once the loop has ended: a task has asked a question, or has raised an error."""
        return getattr(self._loop, "status", None) == "pending"

    def add_handler(self, handler: BaseCallbackHandler) -> bool:
        """Have the tasks report to a callback. False if they did already."""
        manager = self._loop.manager
        if not manager or handler in manager.inheritable_handlers:
            return False
        manager.inheritable_handlers = [*manager.inheritable_handlers, handler]
        return True

    def watch_answers(self, task_id: str, on_read: Callable[[int, Any], None]) -> None:
        """Call `on_read(ordinal, payload)` whenever an `interrupt()` of this task finds an answer."""
        self._watch(task_id, lambda ordinal, _, asking: on_read(ordinal, asking["value"]))

    def watch_handovers(self, task_id: str, on_handover: Callable[[int], None]) -> None:
        """Call `on_handover(ordinal)` before an `interrupt()` returns an answer that fits its `response_schema`."""

        def on_use(ordinal: int, answer: Any, asking: Mapping[str, Any]) -> None:
            if (adapter := asking.get("adapter")) and "validated" not in asking:
                try:
                    adapter.validate_python(copy.deepcopy(answer))  # a validator may change what it is given
                except ValidationError:  # `interrupt()` is about to raise the same error
                    return
            on_handover(ordinal)

        self._watch(task_id, on_use)

    def _watch(self, task_id: str, on_use: Callable[[int, Any, Mapping[str, Any]], None]) -> None:
        scratchpad = self._loop.tasks[task_id].config["configurable"][CONFIG_KEY_SCRATCHPAD]
        object.__setattr__(scratchpad, "resume", _WatchedAnswers(scratchpad.resume, on_use))


def loading_loop() -> Loop | None:
    """Inside a saver's `get_tuple`, the loop that is loading its checkpoint. No callback or config carries it."""
    frame: FrameType | None = sys._getframe(1)
    while frame:
        is_entering = frame.f_code.co_name in ("__enter__", "__aenter__")
        if is_entering and isinstance(loop := frame.f_locals.get("self"), PregelLoop):
            return Loop(loop)
        frame = frame.f_back
    return None


@contextmanager
def untraced() -> Iterator[None]:
    """Keep the user's tracing and global callbacks from this thread's runs, for as long as the thread lives."""
    for variable, *_ in getattr(tracers, "_configure_hooks", ()):
        variable.set(None)
    # With no tracer at all, LangChain raises for a leftover LANGCHAIN_TRACING that it ignores in the user's own runs.
    tracers.tracing_v2_callback_var.set(cast(Any, BaseCallbackHandler()))
    if (telemetry := sys.modules.get("opentelemetry.context")) and (
        key := getattr(telemetry, "_SUPPRESS_INSTRUMENTATION_KEY", None)
    ):
        telemetry.attach(telemetry.set_value(key, True))
    with tracing_context(enabled=False):
        yield


def clone(graph: Graph, kind: type, **changes: Any) -> Any:
    """A copy of another class. `Pregel.copy` keeps the class, and validates the whole graph anew."""
    twin: Any = object.__new__(kind)
    twin.__dict__.update(graph.__dict__, **changes)
    return twin


def without_nodes(graph: Graph, saver: Any) -> Any:
    """A copy that can read and write a thread's state, whatever tasks the thread has."""
    channels = {name: spec for name, spec in graph.channels.items() if name != SENDS}
    return clone(graph, type(graph), nodes={}, trigger_to_nodes={}, channels=channels, checkpointer=saver)
