"""A callback that follows a run's tasks at every depth, and stops nodes and tools before their code runs."""

from collections.abc import Collection
from functools import partial
from typing import Any, NoReturn
from uuid import UUID

from langgraph.errors import GraphInterrupt, ParentCommand

from sweeper.base.errors import BadOutput, DatabaseError, NotTaken, Refused
from sweeper.base.forks import end_if_forked
from sweeper.base.model import AGENT_NAME, Cause, Key
from sweeper.graph import internals
from sweeper.graph.edges import bound_by_writes
from sweeper.graph.position import GraphPosition
from sweeper.graph.provisional import Proof, Task
from sweeper.graph.writes import check_storable, check_task_writes
from sweeper.sources.rows import steps


class Host:
    """What a run asks of whoever keeps its decision. A rehearsal has nobody, and uses this class as it is."""

    def confirm(self) -> bool:
        """Whether the orders still stand, once the run has proved itself."""
        return True

    def before_handover(self, key: Key) -> None:
        """A node is about to get its answer."""

    def before_write(self) -> None:
        """The run has made progress. It raises if another run has taken this one's place."""

    def is_stopping(self) -> bool:
        """Whether the run should start no further step."""
        return False


class NodeBlocker(internals.RunCallback):
    """`interrupt_before` given to a call does not reach subgraphs; a callback does.

    It raises what a static breakpoint raises, which retry policies, error handlers and ToolNode let through. If
    the user's code catches that all the same, the task that caught it is not allowed to finish.
    """

    def __init__(
        self,
        position: GraphPosition,
        proof: Proof,
        never_run: Collection[str],
        breakpoints: Collection[str],
        host: Host,
    ) -> None:
        self._host = host
        self.failed: list[str] = []  # the nodes that have raised, innermost first
        self._position, self._proof, self._never_run, self._breakpoints = position, proof, never_run, breakpoints
        self._loops: dict[str, internals.Loop] = {}  # by namespace
        self._running: dict[str, Task] = {}
        self._task_runs: dict[UUID, Task] = {}  # LangChain's run of each task
        self._inner_runs: dict[UUID | None, Task | None] = {}  # any run -> the task that it is part of
        self._cut: set[Task] = set()  # something inside them was stopped
        self.tripped: str | None = None

    def on_load(self, namespace: str, loop: internals.Loop) -> None:
        """A graph is loading its checkpoint, and none of its nodes has run."""
        self._loops[namespace] = loop
        if not namespace:
            return
        caller = self._running.get(steps(namespace)[-1][1])
        if loop.add_handler(self):  # it was called without the callbacks
            self._inner_runs[loop.run_id] = caller
        if namespace in self._position.hidden:
            try:
                self._position.visit(namespace, loop.structure, loop.metadata.get(AGENT_NAME))
            except Refused as refusal:
                self.fail(refusal)

    def fail(self, fault: BaseException) -> NoReturn:
        self._proof.fail(fault)
        raise GraphInterrupt

    def on_chain_start(
        self, serialized: Any, inputs: Any, *, run_id: UUID, parent_run_id: UUID | None = None, **kwargs: Any
    ) -> None:
        metadata = kwargs.get("metadata") or {}
        path = metadata.get("langgraph_checkpoint_ns", "")
        task_id = path.rpartition(":")[2]
        if not task_id or task_id in self._running:  # the graph itself, or something inside a node that is running
            self._inner_runs[run_id] = self._running.get(task_id)
            return
        loop, parent = self._loop_of(task_id), self._inner_runs.get(parent_run_id)
        is_call = metadata["langgraph_path"][-1] is True
        task = Task(task_id, metadata["langgraph_node"], len(steps(path)) - 1, parent, loop is not None, is_call)
        if loop is None and (namespace := path.rpartition("|")[0]) and namespace in self._position.hidden:
            cause = f'the graph that "{steps(namespace)[-1][0]}" runs has checkpointer=False, unlike the one that waits'
            self.fail(Refused(Cause.WRONG_GRAPH, cause, "Give it back its checkpoints, or add `otherwise: close`."))
        self._admit(task)
        self._running[task_id] = self._task_runs[run_id] = self._inner_runs[run_id] = task
        self._proof.starts(task)
        if loop and self._proof.is_answered(task):
            loop.watch_answers(task_id, partial(self._on_answer, task))

    def _admit(self, task: Task) -> None:
        proof, position = self._proof, self._position
        if proof.fault or self.tripped:
            self._stop(task.parent)
        if task.id in proof.kept:
            self._stop(task.parent, proof.kept[task.id])
        if task.id in position.held:
            self._stop(task.parent)
        is_stopped = proof.is_complete and not (task.depth or task.is_call) and self._host.is_stopping()
        if is_stopped or not proof.may_start(task):
            proof.deferred.append(task)
            self._stop(task.parent)
        self._check_allowed(task.node, task)
        if task.node in self._breakpoints and task.id not in position.begun:
            self._stop(task.parent)

    def on_tool_start(self, serialized: Any, input_str: str, *, metadata: Any = None, **kwargs: Any) -> None:
        proof, name = self._proof, (serialized or {}).get("name", "")
        task = self._running.get((metadata or {}).get("langgraph_checkpoint_ns", "").rpartition(":")[2])
        if proof.fault or self.tripped or (task and proof.has_error_inside(task)):
            self._stop(task)
        if task and proof.asks_about(task, name):
            self.fail(NotTaken(f'the tool "{name}" was about to run without its approval being asked for'))
        self._check_allowed(name, task)

    def _check_allowed(self, name: str, task: Task | None) -> None:
        if name not in self._never_run:
            return
        if task and self._proof.awaits_answer(task):
            self.fail(
                NotTaken(
                    f'"{name}", which never_run forbids, was about to start before the question came; if the question '
                    "is asked inside it, name what follows the question instead"
                )
            )
        self._trip(name, task)

    def _trip(self, name: str, inside: Task | None) -> NoReturn:
        """A run that has stored nothing so far never does, so that its question stays open."""
        self.tripped = name
        if not self._proof.is_complete:
            self._proof.fail(Refused(Cause.TRIPPED, name))
        self._stop(inside)

    def _on_answer(self, task: Task, ordinal: int, payload: Any) -> None:
        if not self._proof.reads_answer(task, ordinal, payload):
            raise GraphInterrupt
        if wait := self._proof.newly_answered(task, ordinal):
            try:
                self._host.before_handover(wait.key)
            except DatabaseError as error:
                self.fail(error)

    def on_chain_end(self, outputs: Any, *, run_id: UUID, **kwargs: Any) -> None:
        if (task := self._end(run_id)) is None:
            return
        if task in self._cut or not self._proof.may_finish(task, hands_off=False):
            self._stop(task.parent)
        if loop := self._loop_of(task.id):
            try:
                check_task_writes(loop, task.id)
                if not self._proof.is_complete:
                    check_storable(loop, task.id)
            except Exception as error:
                self.fail(BadOutput(task.node, error))
            if self._never_run and self._proof.is_answered(task):
                namespace = next(name for name, known in list(self._loops.items()) if known is loop)
                chosen = bound_by_writes(self._position.graph, namespace, loop.writes(task.id))
                if forbidden := chosen.intersection(self._never_run):
                    self._trip(min(forbidden), task.parent)
        self._proof.finished(task)

    def on_chain_error(self, error: BaseException, *, run_id: UUID, **kwargs: Any) -> None:
        if (task := self._end(run_id, error)) is None:
            return
        if isinstance(error, GraphInterrupt):
            self._proof.interrupted(task, error)
        elif not isinstance(error, ParentCommand):
            self.failed.append(task.node)
            self._proof.raised(task, error)
        elif self._proof.may_finish(task, hands_off=True):
            self._proof.finished(task)
        else:
            self._stop(task.parent)

    def _end(self, run_id: UUID, error: BaseException | None = None) -> Task | None:
        """The task, if this run was a whole one."""
        self._inner_runs.pop(run_id, None)
        if task := self._task_runs.pop(run_id, None):
            end_if_forked(task.pid, error)  # or the child would go on with the rest of the graph too
            self._running.pop(task.id, None)
        return task

    def _stop(self, inside: Task | None, interrupts: Any = ()) -> NoReturn:
        self._cut.update(inside.lineage() if inside else ())
        raise GraphInterrupt(interrupts)

    def _loop_of(self, task_id: str) -> internals.Loop | None:
        return next((loop for loop in list(self._loops.values()) if loop.has_task(task_id)), None)
