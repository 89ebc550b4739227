"""Look at a thread through its graph before anything runs: is it this graph's, and where does it stand?

LangGraph raises nothing when a graph does not fit a thread. After a node inside a subgraph is renamed, a
resume skips the approval and goes on.

A subgraph that is a node is checked here, ahead of the run. A graph that a node or a tool calls is hidden until
that code runs, so the run checks it with `visit` at the moment when it loads its checkpoint.
"""

import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from typing import Any, NoReturn

from langgraph.checkpoint.base import CheckpointTuple
from langgraph.graph import START
from langgraph.pregel import Pregel

from sweeper.base.errors import Moved, Refused, describe
from sweeper.base.model import AGENT_NAME, Cause, Place, Thread, Wait
from sweeper.graph import internals
from sweeper.graph.handle import GraphHandle
from sweeper.graph.internals import Graph, Structure
from sweeper.graph.saver_hooks import LoadHooks, with_hooks, with_latest
from sweeper.sources.rows import ERROR, HANDLED, NULL_TASK, RESUME, TRIGGERS, is_called_by, steps
from sweeper.sources.savers import database_error

_CLOSE = "End such waits with `otherwise: close` on the step, or with `action: expire`."


def _refuse(detail: str, advice: str | None = None, error: Exception | None = None) -> NoReturn:
    """If the `error` behind the refusal is the database's, the graph is not to blame."""
    raise (error and database_error(error)) or Refused(Cause.WRONG_GRAPH, detail, advice)


class GraphPosition:
    """The thread's checkpoints are loaded, and then its rows are read. If a run then loads the same, nothing
    has changed in between, and the waits that were read are the ones that it answers. Raises `Moved`."""

    def __init__(self, handle: GraphHandle, thread_id: str, before: Collection[str], after: Collection[str]) -> None:
        self._handle, self._thread_id, self._before, self._after = handle, thread_id, before, after
        self.graph = handle.graph
        self._hooks = LoadHooks(keeps_bare=lambda answer: True, decoder=handle.decoder)
        self._saver = with_hooks(handle.saver, self._hooks)
        try:
            self.loaded = {"": self._load("")}
        except Refused:
            self._read()  # it may know a better reason
            raise
        self.thread = self._read()
        if inner := self.thread.heads.keys() - {""}:
            self.loaded |= {namespace: self._load(namespace) for namespace in inner}
            if handle.reader.read([thread_id])[0].fingerprint != self.thread.fingerprint:
                raise Moved
        if {name: saved.checkpoint["id"] for name, saved in self.loaded.items() if saved} != self.thread.heads:
            raise Moved
        # `interrupt_after` stops the step that follows its node, so a pause is judged by the step before it.
        self._previous = {
            namespace: self._load(namespace, saved.parent_config["configurable"]["checkpoint_id"])
            for namespace in {wait.place.namespace for wait in self.thread.pauses}
            if (saved := self.loaded.get(namespace)) and saved.parent_config
        }
        self.visited: set[str] = set()  # namespaces
        self.tasks: dict[Place, str] = {}  # with their nodes' names
        self.begun: set[str] = set()
        self.held: set[str] = set()  # at a breakpoint
        self.unstarted: set[str] = set()  # or else running now: the tables look the same
        self.cut_short: set[str] = set()  # begun, unfinished, and at no question or breakpoint

    def _read(self) -> Thread:
        (thread,) = self._handle.reader.read([self._thread_id], None, metadata=True)
        if thread.is_javascript:
            _refuse(
                "LangGraph.js wrote this thread, and a Python graph must not run it",
                "give its policy the `url` of a resume route in that service, or `action: expire` with `close: false`",
            )
        return thread

    @property
    def hidden(self) -> set[str]:
        """The namespaces whose graphs have not been seen."""
        return self.thread.heads.keys() - self.visited

    @property
    def flattened(self) -> dict[str, str]:
        """The channels that hold a class which cannot be imported here, each with the name of the class."""
        return self._hooks.flattened

    def caller_writes(self, namespace: str = "") -> list[tuple[str, Any]]:
        """What earlier `Command(update=...)`s and `Command(goto=...)`s left at the head."""
        saved = self.loaded.get(namespace)
        writes = saved.pending_writes or () if saved else ()
        return [(name, value) for task, name, value in writes if task == NULL_TASK and name != RESUME]

    def classes_in(self, payload: Any) -> set[str]:
        """Their names, which `as_stored` leaves out. A class may have moved to another module."""
        with suppress(Exception):
            paths = self._handle.decoder.classes(*self._handle.saver.serde.dumps_typed(payload))
            return {path.rpartition(".")[2] for path in paths}
        return set()

    def as_stored(self, payload: Any) -> Any:
        """A payload in the form in which it would be read back from the tables."""
        with suppress(Exception):  # only a question that goes unanswered has to be storable
            return self._handle.decoder(*self._handle.saver.serde.dumps_typed(payload))
        return payload

    def is_unchanged(self, namespace: str, saved: CheckpointTuple | None) -> bool:
        return _mark(saved) == _mark(self.loaded[namespace])

    def check_fit(self) -> Any:
        """Gives the state as the graph loads it. Raises `Refused` if the graph does not fit the thread."""
        self.visit("", Structure.of(self.graph), _agent_name(self.graph))
        if self.flattened:
            _refuse(
                f"the state holds {min(self.flattened.values())}, which cannot be loaded here and would become a dict",
                "move the class to a module that the sweeper can import, or resume over HTTP",
            )
        reader = self._handle.through(with_latest(self._handle.saver, lambda: self.loaded[""]))
        try:  # last, because it applies pending writes to what was loaded
            return reader.get_state({"configurable": {"thread_id": self._thread_id}}).values
        except Exception as error:
            _refuse(f"the graph cannot load this thread: {describe(error)}", error=error)

    def visit(self, namespace: str, structure: Structure, agent_name: str | None = None) -> None:
        """Check a graph against one level of the thread, and note where its tasks stand. Raises `Refused`."""
        thread, saved = self.thread, self.loaded.get(namespace)
        if saved is None:
            return
        where = f'inside "{steps(namespace)[-1][0]}", ' if namespace else ""
        # A subgraph without a name stores that of the agent around it.
        if (agent_name or not namespace) and (stored := saved.metadata.get(AGENT_NAME, agent_name)) != agent_name:
            which = f'is the agent "{agent_name}"' if agent_name else "has no agent's name"
            _refuse(f'{where}the graph {which}, but the agent "{stored}" ran this thread')
        if missing := sorted(saved.checkpoint["channel_values"].keys() - structure.channels.keys()):
            _refuse(
                f'{where}the thread holds "{missing[0]}", which the graph lacks: it is another graph, or has changed'
            )
        jumps = [write for write in self.caller_writes(namespace) if write[0].startswith(TRIGGERS)]
        nodes = internals.next_tasks(structure, saved, jumps)
        if any(place.namespace == namespace and place.task_id not in nodes for place in thread.started):
            if any(name == HANDLED for _, name, _ in saved.pending_writes or ()):
                _refuse("an error handler is waiting, and its task cannot be checked against the graph", _CLOSE)
            _refuse(
                f"{where}the graph does not have the nodes that the thread stands at: it is another, or has changed"
            )
        self.visited.add(namespace)
        written = {task_id for task_id, _, _ in saved.pending_writes or ()}
        fresh: dict[str, str] = {}
        for task_id, node in nodes.items():
            place = Place(namespace, saved.checkpoint["id"], task_id)
            self.tasks[place] = node
            inner = self._called_by(place, node)
            if inner or task_id in written:
                self._visit_begun(structure, place, node, inner)
            else:
                fresh[task_id] = node
        gated = set(self._gated(structure, namespace, fresh, is_whole_step=len(fresh) == len(nodes)))
        self.held |= gated
        self.unstarted |= fresh.keys() - gated

    def _visit_begun(self, structure: Structure, place: Place, node: str, inner: list[str]) -> None:
        self.begun.add(place.task_id)
        if place in self.thread.routes:
            return
        if inner and isinstance(subgraph := structure.nodes[node].bound, Pregel):
            self.visit(min(inner, key=len), Structure.of(subgraph))
        held_inside = inner and any(task.namespace in inner and task.task_id in self.held for task in list(self.tasks))
        if not (held_inside or self._asks(place, node, inner)):
            self.cut_short.add(place.task_id)

    def _called_by(self, place: Place, node: str) -> list[str]:
        return [namespace for namespace in self.thread.heads if namespace and is_called_by(namespace, place, node)]

    def _asks(self, place: Place, node: str, inner: Collection[str]) -> bool:
        """Itself, through a graph that it calls, or through a `@task`, which goes by its name."""
        return any(
            wait.place == place
            or wait.place.namespace in inner
            or (wait.place not in self.thread.started and (wait.place.namespace, wait.node) == (place.namespace, node))
            for wait in self.thread.asking
        )

    def _gated(self, structure: Structure, namespace: str, fresh: dict[str, str], is_whole_step: bool) -> Iterator[str]:
        """Those of the tasks that have not begun which a breakpoint stops. It stops a new step as a whole."""
        before, after = {*structure.before, *self._before}, {*structure.after, *self._after}
        gated = [task_id for task_id, node in fresh.items() if "*" in before or node in before]
        if is_whole_step and after and not gated and (previous := self._previous.get(namespace)):
            if "*" in after or after & set(internals.next_tasks(structure, previous).values()):
                yield from fresh
        else:
            yield from fresh if is_whole_step and gated else gated

    def check_hidden(self, graphs: Sequence[Graph]) -> None:
        """Raises `Refused` if a question waits inside a hidden graph that none of the given graphs could be."""
        asked_in = {name for wait in self.thread.questions for name, _ in wait.lineage}
        for namespace in sorted(self.hidden & asked_in, key=len):
            for graph in graphs:
                with suppress(Refused):
                    if namespace in self.hidden:
                        self.visit(namespace, Structure.of(graph), _agent_name(graph))
            if namespace in self.hidden:
                _refuse(f'no graph that "{steps(namespace)[-1][0]}" can call fits the one that waits inside it')

    def nodes_around(self, wait: Wait) -> Iterator[str]:
        """Those whose code a resume runs: each that calls a graph in which the question is, and the one that asks."""
        for (node, _), (inner, _) in zip(steps(wait.place.namespace), wait.lineage[1:], strict=False):
            if inner not in self.visited:
                yield node
        yield str(self.tasks.get(wait.place) or wait.node)

    def unfinished(self) -> dict[str, str | None]:
        """The nodes, other than those that ask, that may have begun and have not ended, each with its error's class.

        A node that has stored nothing may be running, or have died. Where a subgraph was seen, its own nodes count.
        """
        writes = (write for saved in self.loaded.values() if saved for write in saved.pending_writes or ())
        errors = {task_id: _class_of(value) for task_id, name, value in writes if name == ERROR}
        begun = self.cut_short | self.unstarted
        return {
            node: errors.get(place.task_id)
            for place, node in self.tasks.items()
            if place.task_id in begun and node != START
            if not self.visited.intersection(self._called_by(place, node))
        }

    def has_own_id(self, wait: Wait) -> bool:
        """Whether the question's id is the one that its task looks for in an answer by id."""
        node = self.tasks.get(wait.place) or (wait.node if wait.place in self.thread.started else None)
        path = internals.task_path(wait.place.namespace, str(node), wait.place.task_id)
        return not node or wait.interrupt_id in internals.interrupt_ids(path, wait.ordinal)

    def check_answerable(self, waits: Collection[Wait]) -> None:
        """Refuse the questions that no graph could take an answer to, or could give it to the wrong one."""
        for wait in (wait for wait in waits if not self.has_own_id(wait)):
            node = self.tasks.get(wait.place) or wait.node
            if not re.fullmatch("[0-9a-f]{32}", wait.interrupt_id):
                _refuse(f'"{node}" raised NodeInterrupt or GraphInterrupt, which takes no answer', _CLOSE)
            if self._called_by(wait.place, str(node)):
                _refuse(
                    f'the agent lost a write as a graph inside "{node}" asked, so the question has no row of its own',
                    "Call `invoke(None)` on the thread, which asks it again.",
                )
            _refuse(
                f'the question comes from inside "{node}": from a graph with checkpointer=False, which ignores an '
                "answer by id, or from a GraphInterrupt that the node raised",
                _CLOSE,
            )
        waiting = {name for wait in self.thread.waits for name, _ in wait.lineage}
        if len({tuple(steps(name)) for name in waiting}) < len(waiting):
            _refuse(
                "two graphs wait at once inside one task, and LangGraph tells them apart only by the order in "
                "which they start",
                f"Call each from a node, a Send or a `@task` of its own. {_CLOSE}",
            )

    def _load(self, namespace: str, checkpoint_id: str | None = None) -> CheckpointTuple | None:
        where = {"thread_id": self._thread_id, "checkpoint_ns": namespace, "checkpoint_id": checkpoint_id}
        try:
            saved: CheckpointTuple | None = self._handle.call(self._saver, "get_tuple", {"configurable": where})
        except Exception as error:
            _refuse(f"the saver cannot load this thread: {describe(error)}", "Check `database.serde`.", error)
        return saved


def _class_of(error: Any) -> str | None:
    """LangGraph stores an error's `repr`, of which only the start is sure to quote no payload."""
    named = re.match(r"\w+(?=\()", error if isinstance(error, str) else repr(error))
    return named[0] if named else None


def _agent_name(graph: Graph) -> str | None:
    return (graph.config or {}).get("metadata", {}).get(AGENT_NAME)


def _mark(saved: CheckpointTuple | None) -> object:
    """Enough of a checkpoint to tell whether anybody has written to it."""
    if saved is None:
        return None
    return saved.checkpoint["id"], sorted(
        (task, name, repr(value) if (task, name) == (NULL_TASK, RESUME) else len(value) if name == RESUME else 0)
        for task, name, value in saved.pending_writes or ()
    )
