"""The rules of a provisional run: what a timeout's run must show before anything is stored or anything new starts.

A resume runs the asking node again from its first line, in our process and without the agent's context. If the
node now skips `interrupt()`, LangGraph carries on as if the question had been approved. So a run has to prove that:

1. each task that we answer read our answer, in the question that it was meant for, and then did not raise;
2. each other open question was asked again.

Until then only the tasks that lead down to the questions may start. Any other is deferred: it is stopped before its
code runs, and a second run starts it. It is not made to wait, because the task that it would wait for may need its
thread. That second run answers nothing, so it leaves the open questions as they are without running their nodes.

LangGraph hands answers to a node's `interrupt()` calls by their order, so a node that skips one question would take
its answer in the next. A question is therefore the same only if its payload is equal, or the policy's `identify_by` is.

This module holds only the rules. `node_blocker.py` tells it what the tasks do.
"""

import os
import threading
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from langgraph.errors import GraphInterrupt

from sweeper.base.errors import Busy, Changed, NotTaken
from sweeper.base.model import Key, Wait
from sweeper.base.plain import jsonable
from sweeper.graph.position import GraphPosition
from sweeper.questions.facts import Facts, present
from sweeper.questions.shapes import shape_of, without_fresh_ids
from sweeper.sources.rows import INTERRUPT, steps

_IF_IT_VARIES = "(if that field changes at every run, take it out of `show`)"
_ANOTHER = "now asks another question than the one that waits (if only a time or an id varies, set `identify_by`)"


@dataclass(eq=False)
class Task:
    """A node or a `@task` that the run is about to start, or has started."""

    id: str
    node: str
    depth: int
    parent: "Task | None"
    is_saved: bool  # False in a graph that keeps no checkpoints in this thread
    is_call: bool  # a `@task`
    pid: int = field(default_factory=os.getpid)  # of the process in which it starts

    def lineage(self) -> Iterator["Task"]:
        task: Task | None = self
        while task:
            yield task
            task = task.parent


class Proof:
    """The evidence that one run has given so far.

    `answered` gives each question that gets an answer the fields that a person was shown of it.
    `identify_by` gives each node the fields that tell its questions apart, where a policy has named them.
    `kept` are the questions whose nodes are not run at all. The proof of a run that `only_looks` is never complete.
    `confirm` is asked just before the proof becomes complete, and says whether the timeout still has the decision.
    """

    def __init__(
        self,
        position: GraphPosition,
        answered: Mapping[Key, Sequence[str]],
        kept: Collection[Key],
        *,
        identify_by: Mapping[str, Sequence[str]] | None = None,
        only_looks: bool = False,
        confirm: Callable[[], bool] = lambda: True,
    ) -> None:
        questions = position.thread.asking
        self._answered, self._only_looks, self._as_stored = answered, only_looks, position.as_stored
        self._classes_in = position.classes_in
        self._confirm, self._mutex, self._identify_by = confirm, threading.Lock(), identify_by or {}
        self._asked_by = {wait.place.task_id: wait for wait in questions}
        self._unproven = {wait.key for wait in questions if wait.key not in kept}
        self._taken: set[Key] = set()
        self._errors: dict[Key, BaseException] = {}
        self._has_rows: set[str] = set()
        self._stored: dict[str, Sequence[Any]] = {}  # task -> the interrupts in its row
        for saved in filter(None, position.loaded.values()):
            for task_id, name, value in saved.pending_writes or ():
                self._has_rows.add(task_id)
                if name == INTERRUPT:
                    self._stored[task_id] = value if isinstance(value, Sequence) else [value]
        self.kept = {wait.place.task_id: self._stored[wait.place.task_id] for wait in questions if wait.key in kept}
        self._inside = self._index([*questions, *position.thread.pauses])
        self.deferred: list[Task] = []
        self.has_handed_over = False  # an answer, in any try of a node
        self.fault: BaseException | None = None

    def _index(self, waits: Sequence[Wait]) -> dict[object, list[Wait]]:
        """The waits in each task or beneath it. A graph with its own checkpointer names its callers without ids."""
        inside: dict[object, list[Wait]] = defaultdict(list)
        by_id = {wait.interrupt_id: wait for wait in waits}
        for wait in waits:
            inside[wait.place.task_id].append(wait)
            for depth, (node, task_id) in enumerate(steps(wait.place.namespace)):
                inside[task_id or (depth, node)].append(wait)
        for task_id, interrupts in self._stored.items():
            if task_id not in self._asked_by:
                inside[task_id] += [by_id[item.id] for item in interrupts if getattr(item, "id", None) in by_id]
        return inside

    def _waits_inside(self, task: Task) -> list[Wait]:
        return [*self._inside.get(task.id, ()), *self._inside.get((task.depth, task.node), ())]

    def _questions_inside(self, task: Task) -> set[Key]:
        return {wait.key for wait in self._waits_inside(task) if not wait.place.is_breakpoint}

    @property
    def is_complete(self) -> bool:
        return not (self._unproven or self.fault or self._only_looks)

    def fail(self, fault: BaseException) -> None:
        """Only the first fault counts: the others follow from it."""
        self.fault = self.fault or fault

    def may_start(self, task: Task) -> bool:
        """What a node does by itself cannot be deferred, so neither is a graph that it runs without checkpoints."""
        leads_to_a_wait = task.id in self._stored or bool(self._waits_inside(task))
        ran_before_the_question = task.is_call and task.id in self._has_rows
        follows_our_answer = any(self._has_taken(outer) for outer in task.lineage())
        return self.is_complete or leads_to_a_wait or ran_before_the_question or follows_our_answer or not task.is_saved

    def _has_taken(self, task: Task) -> bool:
        return task.id in self._asked_by and self._asked_by[task.id].key in self._taken

    def is_answered(self, task: Task) -> bool:
        return task.id in self._asked_by and self._asked_by[task.id].key in self._answered

    def awaits_answer(self, task: Task) -> bool:
        """Whether there are questions in this task, and none of them has been handed our answer yet."""
        questions = self._questions_inside(task)
        return bool(questions) and not questions & self._taken

    def has_error_inside(self, task: Task) -> bool:
        return bool(self._questions_inside(task) & self._errors.keys())

    def asks_about(self, task: Task, tool: str) -> bool:
        """Whether the task has yet to ask for this tool's approval. LangChain's `per_call` mode runs both in one."""
        wait = self._asked_by.get(task.id)
        is_open = wait is not None and wait.key not in self._taken and shape_of(wait.payload) == "per_call"
        return wait is not None and is_open and wait.payload["name"] == tool

    def starts(self, task: Task) -> None:
        if wait := self._asked_by.get(task.id):  # perhaps again, under its retry policy
            self._errors.pop(wait.key, None)
            self._taken.discard(wait.key)

    def reads_answer(self, task: Task, ordinal: int, payload: Any) -> bool:
        """False if the answer must not be handed over."""
        wait = self._asked_by[task.id]
        if ordinal == wait.ordinal:
            if fault := self._difference(task, wait, payload):
                self.fail(fault)
                return False
            self._taken.add(wait.key)
            self.has_handed_over = True
        return True

    def newly_answered(self, task: Task, ordinal: int) -> Wait | None:
        """None if this is an earlier question of the task, whose answer LangGraph replays."""
        return wait if (wait := self._asked_by[task.id]).ordinal == ordinal else None

    def raised(self, task: Task, error: BaseException) -> None:
        if wait := self._asked_by.get(task.id):
            self._errors[wait.key] = error

    def interrupted(self, task: Task, asking: GraphInterrupt) -> None:
        if (wait := self._asked_by.get(task.id)) is None or wait.key not in self._unproven:
            return
        if wait.key in self._taken:
            self._prove(wait.key)
        elif asking.args[0] and wait.key not in self._answered:
            faults = [self._difference(task, wait, item.value) for item in asking.args[0]]
            if None in faults:
                self._prove(wait.key)
            elif faults[0]:
                self.fail(faults[0])

    def _difference(self, task: Task, wait: Wait, payload: Any) -> Changed | None:
        """How the question that the task now asks differs from the one that waits, if it does."""
        payloads = jsonable(wait.payload), jsonable(self._as_stored(payload))
        stored, asked = (Facts(replace(wait, payload=value), {}) for value in payloads)
        for path in self._answered.get(wait.key, ()):
            if stored.get(path) != asked.get(path):
                return Changed(f'"{task.node}" now asks with another {path} than was shown {_IF_IT_VARIES}')
        paths = self._identify_by.get(wait.node or "")
        if paths is None or any(present(stored.get(path)) is None for path in paths):
            loaded = (item.value for item in self._stored.get(task.id, ()) if hasattr(item, "value"))
            has_classes = all(self._classes_in(value) <= self._classes_in(payload) for value in loaded)
            is_same = has_classes and without_fresh_ids(payloads[0]) == without_fresh_ids(payloads[1])
        else:
            is_same = all(stored.get(path) == asked.get(path) for path in paths)
        return None if is_same else Changed(f'"{task.node}" {_ANOTHER}')

    def may_finish(self, task: Task, *, hands_off: bool) -> bool:
        """A task ends only if the questions in it took our answers. A handoff to the parent graph drops the others."""
        open_keys = self._questions_inside(task) - self._taken
        if not (skipped := open_keys & self._unproven if hands_off else open_keys):
            return True
        if task.id in self._asked_by:  # its code has run past the question, which matters more than any other fault
            self.fault = self._skipped(self._asked_by[task.id])
        elif errors := [self._errors[key] for key in skipped if key in self._errors]:
            self.fail(errors[0])
        else:
            self.fail(NotTaken(f'"{task.node}" ended without calling the graph or the task that waits inside it'))
        return False

    def finished(self, task: Task) -> None:
        if wait := self._asked_by.get(task.id):
            self._prove(wait.key)

    def _prove(self, key: Key) -> None:
        with self._mutex:
            if self._unproven == {key} and not (self.fault or self._confirm()):
                self.fail(Busy("the run lost the thread's lock, and its decision has since been taken from it"))
            self._unproven.discard(key)

    def verdict(self, raised: BaseException | None) -> BaseException | None:
        """Once the run is over, having raised the given error or none: why it does not count, if it does not."""
        if found := self.fault or raised or next(iter(self._errors.values()), None):
            return found
        for wait in self._asked_by.values():
            if wait.key in self._unproven:
                inside = (
                    task for task in self.deferred if task.parent and wait.key in self._questions_inside(task.parent)
                )
                stopped = next(inside, None)
                started = f', and was about to start "{stopped.node}" instead' if stopped else ""
                if stopped and stopped.parent and stopped.depth > stopped.parent.depth:
                    started += ' (under durability="exit", LangGraph forgets an inner graph that has finished)'
                return NotTaken(f'the run did not come to the question in "{wait.node}"{started}')
        return None

    def _skipped(self, wait: Wait) -> NotTaken:
        if wait.key in self._answered:
            return NotTaken(f'"{wait.node}" ended without reading the answer')
        return NotTaken(f'"{wait.node}", which any resume runs again, ended without asking its own open question')
