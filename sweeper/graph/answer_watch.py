"""Whether a person's run has handed their answers to the nodes that asked.

LangGraph's tables cannot tell: a node may read an answer and act on it, and then be cancelled before it writes
anything. So the guard watches `interrupt()` itself.
"""

import threading
from collections.abc import Sequence
from functools import partial
from typing import Any

from langgraph.checkpoint.base import CheckpointTuple
from langgraph.errors import GraphInterrupt

from sweeper.base.errors import UnknownQuestion
from sweeper.base.model import Wait
from sweeper.graph import internals
from sweeper.sources.rows import steps


class AnswerWatch(internals.RunCallback):
    """Follows one run, until each of the given waits may have had its answer.

    It stops a run that loads another checkpoint than `head`, or whose graph lacks a node that has asked.
    """

    def __init__(self, waits: Sequence[Wait] = (), unasked: Sequence[Wait] = (), head: str | None = None) -> None:
        self._unreached, self._head = list(waits), head
        self._unasked = unasked  # their nodes will ask anew, in tasks whose ids nobody knows yet
        self._out_of_sight: list[Wait] = []  # a graph without checkpoints may have read their answers
        self._loops: list[internals.Loop] = []
        self._started: set[str] = set()
        self._mutex = threading.Lock()
        self._is_closed = False

    def on_load(self, namespace: str, saved: CheckpointTuple | None) -> None:
        """A graph is loading its checkpoint. It may have been called without the callbacks of its caller."""
        if loop := internals.loading_loop():
            self._loops.append(loop)
            if self._unreached:
                self._check(namespace, saved, loop)
                loop.add_handler(self)

    def _check(self, namespace: str, saved: CheckpointTuple | None, loop: internals.Loop) -> None:
        """LangGraph would give the answer to another question, or go on as if the question had been approved."""
        thread = f"thread {self._unreached[0].thread_id!r}"
        if self._head and len(self._loops) == 1 and (saved and saved.checkpoint["id"]) != self._head:
            raise UnknownQuestion(f"no node got the answer, because {thread} has moved on since the answer arrived")
        for wait in self._unreached:
            nodes = [*(node for node, _ in steps(wait.place.namespace)), wait.node]  # from the root down
            node = nodes[len(steps(namespace))] if namespace in dict(wait.lineage) else None
            if node and node not in loop.structure.nodes:
                raise UnknownQuestion(
                    f'no node got the answer, because question {wait.interrupt_id} of {thread} is open in "{node}", '
                    "and this graph has no node of that name; answer it with the graph that asked",
                    (wait.interrupt_id,),
                )

    @property
    def has_stopped_at_breakpoint(self) -> bool:
        return any(loop.is_at_breakpoint() for loop in self._loops)

    @property
    def may_have_asked(self) -> bool:
        return any(loop.has_left_a_step_open() for loop in self._loops)

    @property
    def may_be_waiting(self) -> bool:
        return self.may_have_asked or self.has_stopped_at_breakpoint

    def on_chain_start(self, serialized: Any, inputs: Any, *, metadata: Any = None, **kwargs: Any) -> None:
        path = (metadata or {}).get("langgraph_checkpoint_ns", "")
        task_id = path.rpartition(":")[2]
        if not (self._unreached and task_id) or task_id in self._started:
            return
        self._started.add(task_id)
        loop = next((loop for loop in self._loops if loop.has_task(task_id)), None)
        if loop:
            loop.watch_handovers(task_id, partial(self._on_handover, task_id))

        def is_out_of_sight(wait: Wait) -> bool:
            """A graph without checkpoints asks through the task that called it, and we cannot watch that graph."""
            is_watched = loop and wait.interrupt_id in internals.interrupt_ids(path, wait.ordinal)
            return loop is None if wait in self._unasked else wait.place.task_id == task_id and not is_watched

        self._out_of_sight += (hidden := list(filter(is_out_of_sight, self._unreached)))
        self._reach(hidden + [w for w in self._unreached if w.place.is_breakpoint and w not in self._unasked])

    def _on_handover(self, task_id: str, ordinal: int) -> None:
        own = [w for w in self._unreached if (w.place.task_id, w.ordinal) == (task_id, ordinal) or w in self._unasked]
        self._reach(own)

    def _reach(self, waits: Sequence[Wait]) -> None:
        with self._mutex:
            if waits and self._is_closed:
                raise GraphInterrupt
            self._unreached = [wait for wait in self._unreached if wait not in waits]

    def close(self, error: BaseException | None) -> list[Wait]:
        """Gives the waits that the run did not reach. A node that outlives a cancelled run cannot get those answers."""
        with self._mutex:
            self._is_closed = True
            if not (self._loops or error):  # the run was not seen at all, so it may have read anything
                return []
            return self._unreached + (self._out_of_sight if internals.is_invalid_answer(error) else [])
