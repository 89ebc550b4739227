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
from sweeper.model import Attention, Place, Wait
from sweeper.postgres import explain
from sweeper.resume import internals
from sweeper.resume.agent import Agent
from sweeper.resume.internals import Graph
from sweeper.resume.view import Lens, view


def _refuse(detail: str) -> NoReturn:
    raise Refused(Attention.WRONG_GRAPH, detail)


@dataclass
class Survey:
    loaded: dict[str, CheckpointTuple | None]
    tasks: dict[Place, str] = field(default_factory=dict)  # with their nodes' names
    begun: set[str] = field(default_factory=set)
    held: set[str] = field(default_factory=set)  # at a breakpoint
    unstarted: set[str] = field(default_factory=set)  # or else running now: the tables look the same
    cut_short: set[str] = field(default_factory=set)  # begun, unfinished, and at no question or breakpoint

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
                f'the question comes from inside "{node}" and is not stored there: its subgraph has '
                "checkpointer=False and ignores an answer by id, or the agent lost a write and invoke(None) mends it"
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
        (self.thread,) = agent.tables.read([thread_id], None, metadata=True)

    def survey(self, closing: bool) -> Survey | None:
        """None if the thread moved on between the two reads. Raises `Refused` if the graph does not fit."""
        thread, survey = self.thread, self._survey
        for namespace, checkpoint_id in thread.heads.items():
            loaded = survey.loaded.get(namespace)
            if namespace in survey.loaded and (loaded is None or loaded.checkpoint["id"] != checkpoint_id):
                return None
        self._visit(self._agent.graph, self._snapshot)
        if any(place.namespace in survey.loaded for place in thread.started - survey.tasks.keys()):
            _refuse(
                "the graph does not have the nodes that this thread stands at: it is another, or has changed, "
                "or the question comes from an error handler"
            )
        # A pause in such a subgraph counts too, since any resume of the thread would release it.
        hidden = {name for wait in thread.waits for name, _ in wait.lineage} - survey.loaded.keys()
        if hidden and not closing:
            _refuse(
                f'the subgraph under "{min(hidden).partition(":")[0]}" cannot be checked, because LangGraph cannot '
                "find it from the graph; give it a node of its own"
            )
        if self._lens.flattened:
            _refuse(f"the state holds {min(self._lens.flattened)}, which cannot be loaded here and would become a dict")
        return survey

    def _visit(self, graph: Graph, snapshot: StateSnapshot) -> bool:
        """Whether this level rests at a question or a breakpoint."""
        survey, namespace = self._survey, snapshot.config["configurable"].get("checkpoint_ns", "")
        if (loaded := survey.loaded.get(namespace)) is None:
            return False
        if missing := sorted(loaded.checkpoint["channel_values"].keys() - graph.channels.keys()):
            _refuse(f'the thread holds "{missing[0]}", which the graph lacks: it is another graph, or has changed')
        written = {task_id for task_id, _, _ in loaded.pending_writes or ()}
        subgraphs = dict(graph.get_subgraphs()) if snapshot.tasks else {}
        fresh: list[PregelTask] = []
        resting = False
        for task in snapshot.tasks:
            place = Place(namespace, loaded.checkpoint["id"], task.id)
            survey.tasks[place] = task.name
            inner = task.state if isinstance(task.state, StateSnapshot) and self._is_current(task.state) else None
            if inner is None and task.id not in written:
                fresh.append(task)
                continue
            survey.begun.add(task.id)
            if place not in self.thread.routes:
                sub = subgraphs.get(task.name)
                rests = (inner and isinstance(sub, Pregel) and self._visit(sub, inner)) or self._asks(place, task.name)
                survey.cut_short |= set() if rests else {task.id}
                resting |= rests
        gated = set(self._gated(graph, snapshot, fresh))
        if gated and len(fresh) == len(snapshot.tasks):  # a breakpoint stops the whole step
            gated = {task.id for task in fresh}
        survey.held |= gated
        survey.unstarted |= {task.id for task in fresh} - gated
        return resting or bool(gated)

    def _asks(self, place: Place, node: str) -> bool:
        """Itself, or through a `@task`, which goes by its name."""
        return any(
            wait.place == place
            or (wait.place not in self.thread.started and (wait.place.namespace, wait.node) == (place.namespace, node))
            for wait in self.thread.questions
        )

    def _is_current(self, snapshot: StateSnapshot) -> bool:
        """Not if it has yet to start, or is an earlier turn of a subgraph with its own checkpointer."""
        return snapshot.config["configurable"].get("checkpoint_ns", "") in self.thread.heads

    def _gated(self, graph: Graph, snapshot: StateSnapshot, fresh: list[PregelTask]) -> Iterator[str]:
        before = {*graph.interrupt_before_nodes, *self._before}
        after = {*graph.interrupt_after_nodes, *self._after}
        follows = False
        if after and snapshot.parent_config and len(fresh) == len(snapshot.tasks) > 0:
            previous = self._agent.call(self._agent.graph, "get_state", snapshot.parent_config)
            follows = "*" in after or any(task.name in after for task in previous.tasks)
        yield from (task.id for task in fresh if follows or "*" in before or task.name in before)
