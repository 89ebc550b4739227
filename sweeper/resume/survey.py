"""Look at a thread through its graph before anything runs: is it this graph's, and where does it stand?

LangGraph raises nothing when a graph does not fit a thread. After a node inside a subgraph is renamed, a
resume skips the approval and goes on.
"""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from typing import Any, NoReturn

import psycopg
from langgraph.checkpoint.base import CheckpointTuple
from langgraph.pregel import Pregel
from langgraph.types import PregelTask, StateSnapshot

from sweeper.checkpoints.rows import NULL_TASK, RESUME
from sweeper.errors import Refused, describe
from sweeper.model import Attention, Place, Thread, Wait
from sweeper.postgres import explain
from sweeper.resume import internals
from sweeper.resume.agent import Agent
from sweeper.resume.internals import Graph
from sweeper.resume.view import Lens, view


def node_names(graph: Graph) -> set[str]:
    """At every depth, with the `@task`s."""
    names: set[str] = set()
    for part in (graph, *(sub for _, sub in graph.get_subgraphs(recurse=True) if isinstance(sub, Pregel))):
        names.update(part.nodes, internals.task_names(part))
    return names - {"__start__"}


def unknown_nodes(graph: Graph, names: Collection[str]) -> str | None:
    """The fault, if any of the names is not a node."""
    known = node_names(graph) if names else set()
    if unknown := sorted(set(names) - known):
        return f'the graph has no node named "{unknown[0]}"; it has: {", ".join(sorted(known))}'
    return None


def _refuse(detail: str) -> NoReturn:
    raise Refused(Attention.WRONG_GRAPH, detail)


@dataclass
class Survey:
    loaded: dict[str, CheckpointTuple | None]
    tasks: dict[Place, str] = field(default_factory=dict)  # with their nodes' names
    begun: set[str] = field(default_factory=set)
    held: set[str] = field(default_factory=set)  # at a breakpoint
    unstarted: set[str] = field(default_factory=set)  # or else running now: the tables look the same

    def caller_writes(self) -> list[tuple[str, Any]]:
        """What earlier `Command(update=...)`s left at the root's head."""
        root = self.loaded.get("")
        writes = root.pending_writes or () if root else ()
        return [(name, value) for task, name, value in writes if task == NULL_TASK and name != RESUME]

    def check_addressable(self, wait: Wait) -> None:
        node = self.tasks.get(wait.place)
        namespace, _, task_id = wait.place
        if node and wait.interrupt_id not in internals.interrupt_ids(namespace, node, task_id, wait.ordinal):
            _refuse(
                f'the question comes from inside "{node}", from a subgraph with checkpointer=False, '
                "which ignores an answer by id"
            )


class Surveyor:
    """The graph loads the thread before the tables are read. If a run then loads the same, nothing has
    changed in between, and the waits that were read are the ones that it answers."""

    def __init__(self, agent: Agent, thread_id: str, before: Collection[str], after: Collection[str]) -> None:
        self._agent, self._before, self._after = agent, before, after
        self._lens = Lens(hide_bare=False, decoder=agent.decoder)
        self._survey = Survey(self._lens.loaded)
        graph = agent.through(view(agent.saver, self._lens))
        try:
            self._snapshot = agent.call(graph, "get_state", {"configurable": {"thread_id": thread_id}}, subgraphs=True)
        except psycopg.Error as error:
            raise explain(error) from None
        except Exception as error:
            _refuse(f"the graph cannot load this thread: {describe(error)}")

    def survey(self, thread: Thread) -> Survey | None:
        """None if the thread moved on between the two reads. Raises `Refused` if the graph does not fit."""
        self._thread, survey = thread, self._survey
        for namespace, checkpoint_id in thread.heads.items():
            loaded = survey.loaded.get(namespace)
            if namespace in survey.loaded and (loaded is None or loaded.checkpoint["id"] != checkpoint_id):
                return None
        self._visit(self._agent.graph, self._snapshot)
        for place in sorted(thread.started - survey.tasks.keys()):
            if place.namespace in survey.loaded:
                _refuse("the graph does not have the nodes that this thread stands at: it is another, or has changed")
            if any(name == place.namespace for wait in thread.waits for name, _ in wait.lineage):
                _refuse(
                    f'the subgraph under "{place.namespace.partition(":")[0]}" cannot be checked, because '
                    "LangGraph cannot find it from the graph; add it as a node, or call it directly in one"
                )
        if self._lens.flattened:
            _refuse(f"the state holds {min(self._lens.flattened)}, which cannot be loaded here and would become a dict")
        return survey

    def _visit(self, graph: Graph, snapshot: StateSnapshot) -> None:
        namespace = snapshot.config["configurable"].get("checkpoint_ns", "")
        loaded = self._survey.loaded.get(namespace)
        if loaded is None:
            return
        if missing := sorted(loaded.checkpoint["channel_values"].keys() - graph.channels.keys()):
            _refuse(f'the thread holds "{missing[0]}", which the graph lacks: it is another graph, or has changed')
        written = {task_id for task_id, _, _ in loaded.pending_writes or ()}
        subgraphs = dict(graph.get_subgraphs()) if snapshot.tasks else {}
        fresh: list[PregelTask] = []
        for task in snapshot.tasks:
            place = Place(namespace, loaded.checkpoint["id"], task.id)
            self._survey.tasks[place] = task.name
            inner = task.state if isinstance(task.state, StateSnapshot) and task.state.created_at else None
            if inner and not self._is_current(inner):
                inner = None  # an earlier turn of a subgraph with its own checkpointer
            if inner is None and task.id not in written:
                fresh.append(task)
                continue
            self._survey.begun.add(task.id)
            if inner and place not in self._thread.routes and isinstance(sub := subgraphs[task.name], Pregel):
                self._visit(sub, inner)
        gated = set(self._gated(graph, snapshot, fresh))
        if gated and len(fresh) == len(snapshot.tasks):  # a breakpoint stops the whole step
            gated = {task.id for task in fresh}
        self._survey.held |= gated
        self._survey.unstarted |= {task.id for task in fresh} - gated

    def _is_current(self, snapshot: StateSnapshot) -> bool:
        return snapshot.config["configurable"].get("checkpoint_ns", "") in self._thread.heads

    def _gated(self, graph: Graph, snapshot: StateSnapshot, fresh: list[PregelTask]) -> Iterator[str]:
        before = {*graph.interrupt_before_nodes, *self._before}
        after = {*graph.interrupt_after_nodes, *self._after}
        follows = False
        if after and snapshot.parent_config and len(fresh) == len(snapshot.tasks) > 0:
            previous = self._agent.call(self._agent.graph, "get_state", snapshot.parent_config)
            follows = "*" in after or any(task.name in after for task in previous.tasks)
        yield from (task.id for task in fresh if follows or "*" in before or task.name in before)
