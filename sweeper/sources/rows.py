"""One thread's rows, arranged as namespaces and tasks."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from typing import Any, NamedTuple

from xxhash import xxh3_128_hexdigest

from sweeper.base.model import FINAL_ACTIONS, Key, Order, Place

INTERRUPT, RESUME, ERROR = "__interrupt__", "__resume__", "__error__"
SENDS, BRANCH = "__pregel_tasks", "branch:to:"
TRIGGERS = (SENDS, BRANCH, "join:")  # how the names of the channels that start nodes begin
HANDLED = "__error_source_node__"  # marks a task whose error went to an error handler
NULL_TASK = "00000000-0000-0000-0000-000000000000"  # holds what a caller wrote: a bare answer, an update
DECODED = (INTERRUPT, RESUME, SENDS)  # the writes whose values matter
NEWEST_FORMAT = 4
GREGORIAN = 122_192_928_000_000_000  # 100 ns ticks from 1582, where checkpoint ids count from, to 1970
NOT_OUTPUT = {INTERRUPT, RESUME, ERROR, HANDLED}
_PULL = re.compile(r"~__pregel_pull, (.+?)(?:, \d{10}|$)")
_SEND = re.compile(r"~__pregel_push, (\d{10})")
MARK = "sweeper_timeout"  # in checkpoints' metadata. It tells a timeout from a person after the ledger is restored.
TRIP_MARK = "sweeper_tripped"  # in that of the checkpoint which ends a tripped run. It names the forbidden node.


class Write(NamedTuple):
    """One row that a task has written. The rows of one `put_writes` call must have the same age."""

    age: int  # the smaller, the newer; only the order has a meaning
    value: Any = None


@dataclass(slots=True)
class Head:
    """The newest checkpoint of a namespace."""

    checkpoint_id: str
    ts: datetime
    readable: bool = True
    parents: Mapping[str, str] = field(default_factory=dict)
    triggers: dict[str, Any] = field(default_factory=dict)  # the filled channels that start nodes
    is_edit: bool = False  # update_state wrote it
    age: int | None = None  # as in `Write`

    @property
    def sends(self) -> list[Any]:
        """[node, argument] for each Send, in task order."""
        value = self.triggers.get(SENDS)
        return list(map(_send, value)) if isinstance(value, list) else []


def _send(stored: Any) -> Any:
    """LangGraph.js stores a Send by its fields' names."""
    return [stored["node"], stored.get("args")] if isinstance(stored, dict) else stored


@dataclass(slots=True)
class TaskRows:
    """The rows that one task has written, by channel."""

    place: Place
    path: str
    writes: dict[str, Write] = field(default_factory=dict)

    @property
    def finished(self) -> bool:
        return not self.writes.keys() <= NOT_OUTPUT

    @property
    def is_call(self) -> bool:
        """Whether it is a `@task`, which runs inside another task of the same namespace."""
        return self.path.startswith("~__pregel_push, ~")

    @property
    def send_index(self) -> int | None:
        match = _SEND.search(self.path)
        return int(match[1]) if match else None


def steps(namespace: str) -> list[tuple[str, str]]:
    """(node, task id) for each level. A subgraph with its own checkpointer leaves the ids out."""
    parts = (part.partition(":") for part in namespace.split("|") if part and not part.isdigit())
    return [(node, task_id) for node, _, task_id in parts]


def question_id(namespace: str, node: str | None, task_id: str, answers: int) -> str:
    """The id of the question that a task asks when it has so many answers."""
    return xxh3_128_hexdigest("|".join(filter(None, [namespace, f"{node}:{task_id}", str(answers or "")])).encode())


def is_called_by(namespace: str, caller: Place, node: str | None) -> bool:
    """Whether a namespace belongs to a graph that the given task of the given node calls, at any depth."""
    outer, inner = steps(caller.namespace), steps(namespace)
    if len(inner) <= len(outer) or not _is_within(outer, inner):
        return False
    name, task_id = inner[len(outer)]
    return task_id == caller.task_id if task_id else name == node


def _is_within(outer: list[tuple[str, str]], inner: list[tuple[str, str]]) -> bool:
    return len(outer) <= len(inner) and all(
        node == other and (task_id == other_id or not task_id or not other_id)
        for (node, task_id), (other, other_id) in zip(outer, inner, strict=False)
    )


@dataclass(slots=True)
class ThreadRows:
    """One thread's tasks, and the newest checkpoint of each of its namespaces."""

    id: str
    fingerprint: str = ""
    is_writable: bool = True
    is_javascript: bool = False
    lacks_metadata: bool = False
    metadata: Mapping[str, Any] = field(default_factory=dict)
    heads: dict[str, Head] = field(default_factory=dict)
    tasks: dict[Place, TaskRows] = field(default_factory=dict)
    _live: dict[str, bool] = field(default_factory=dict)

    def add_head(self, namespace: str, head: Head, metadata: Mapping[str, Any]) -> None:
        head.parents, head.is_edit = metadata.get("parents", {}), metadata.get("source") == "update"
        self.heads[namespace] = head
        if not namespace:
            self.metadata = {**self.metadata, **metadata}

    def add(self, place: Place, path: str, channel: str, write: Write) -> None:
        task = self.tasks.get(place) or self.tasks.setdefault(place, TaskRows(place, path))
        task.path = task.path or path  # a saver that is wrapped for tracing may not be given it
        if channel == SENDS and isinstance(write.value, list | dict):  # a Send routes to a node, as an edge does
            channel = f"{BRANCH}{_send(write.value)[0]}"
        task.writes[channel] = write

    @property
    def bare_answer(self) -> Write | None:
        """The answer without an id that a caller has given at the root's newest checkpoint."""
        caller = self.tasks.get(Place("", self.heads[""].checkpoint_id, NULL_TASK))
        return caller.writes.get(RESUME) if caller else None

    def at_head(self, task: TaskRows) -> bool:
        head = self.heads.get(task.place.namespace)
        return head is not None and head.checkpoint_id == task.place.checkpoint_id

    def is_open(self, task: TaskRows) -> bool:
        return self.at_head(task) and not task.finished

    def head_tasks(self, namespace: str) -> Iterator[TaskRows]:
        return (t for t in self.tasks.values() if t.place.namespace == namespace and self.at_head(t))

    def node(self, task: TaskRows) -> str | None:
        """The task's node. A `@task` does not store its name, so it goes by its entrypoint's."""
        if match := _PULL.search(task.path):
            return match[1]
        index = task.send_index
        sends = self.heads[task.place.namespace].triggers.get(SENDS) if self.at_head(task) else None
        if index is None or not isinstance(sends, list) or index >= len(sends):
            return None
        return str(_send(sends[index])[0])

    def answers_when_asked(self, task: TaskRows) -> int | None:
        """How many answers the task had then, or None if it has no question of its own. The id is a hash of that."""
        with suppress(LookupError, TypeError):
            ids = {question["id"] for question in task.writes[INTERRUPT].value}
            namespace, _, task_id = task.place
            counts = range(len(task.writes[RESUME].value) + 1 if RESUME in task.writes else 1)
            return next((n for n in counts if question_id(namespace, self.node(task), task_id, n) in ids), None)
        return None

    def ancestors(self, namespace: str) -> list[str]:
        """From the root down. After a replay, `parents` also holds namespaces that are no ancestors."""
        own = steps(namespace)
        known = ((name, steps(name)) for name in self.heads[namespace].parents)
        return sorted((n for n, path in known if len(path) < len(own) and _is_within(path, own)), key=len)

    def is_live(self, namespace: str) -> bool:
        """Whether every ancestor still stands where it called this namespace, with that call unfinished."""
        if namespace not in self._live:
            self._live[namespace] = namespace in self.heads and (not namespace or self._is_called(namespace))
        return self._live[namespace]

    def _is_called(self, namespace: str) -> bool:
        ancestors = self.ancestors(namespace)
        return "" in ancestors and all(
            name in self.heads
            and self.heads[name].checkpoint_id == self.heads[namespace].parents[name]
            and not any(task.finished and self.calls(task, namespace) for task in self.head_tasks(name))
            for name in ancestors
        )

    def calls(self, task: TaskRows, namespace: str) -> bool:
        """Whether a namespace belongs to a subgraph of this task, at any depth."""
        return is_called_by(namespace, task.place, None if task.is_call else self.node(task))

    def beneath(self, task: TaskRows, others: Iterable[TaskRows]) -> Iterator[TaskRows]:
        """Those of `others` that run inside this task: in its subgraphs, or as its `@task`s."""
        caller = task.path.rsplit(", ", 1)[0] if task.path.startswith("~__pregel_push") else task.path
        for other in others:
            if other.place[:2] == task.place[:2]:
                if other.is_call and other.path.startswith(f"~__pregel_push, {caller}, "):
                    yield other
            elif self.calls(task, other.place.namespace):
                yield other

    def lineage(self, namespace: str) -> tuple[tuple[str, str], ...]:
        names = [*self.ancestors(namespace), namespace] if namespace in self.heads else [""]
        return tuple((name, self.heads[name].checkpoint_id) for name in names if name in self.heads)


def time_in(checkpoint_id: str) -> datetime:
    """A checkpoint's id is a version 6 UUID, which begins with the time at which it was made."""
    digits = checkpoint_id.replace("-", "")
    ticks = int(digits[:12] + digits[13:16], 16) - GREGORIAN
    return datetime(1970, 1, 1, tzinfo=UTC) + timedelta(microseconds=ticks // 10)


def is_finished(ts: str, triggers: Iterable[Any], idle_since: datetime) -> bool:
    """Of a root's newest checkpoint that has no writes. `triggers` are the values of its channels that start nodes."""
    try:
        is_idle = datetime.fromisoformat(ts) <= idle_since
    except (TypeError, ValueError):
        return False
    # A channel for Sends, a join or a deferred join stays in the checkpoint when it has been emptied.
    return is_idle and all(value in ([], [[], False]) for value in triggers)


def _short(key: Key) -> str:
    return f"{key.interrupt_id[-12:]}/{key.ordinal}"


def mark_of(orders: Sequence[Order]) -> dict[str, str]:
    """The metadata to add, for a timeout. It is text, because LangGraph stores only scalars from a run's metadata."""
    if orders[0].person:
        return {}
    return {MARK: json.dumps({_short(order.key): [order.action, order.policy] for order in orders})}


def read_marks(marks: Iterable[str], key: Key) -> tuple[str, str] | None:
    """The action and the policy of the timeout, if any, that these marks show for a wait."""
    for mark in marks:
        with suppress(ValueError, TypeError, LookupError):
            action, policy = json.loads(mark)[_short(key)]
            return (action, str(policy)) if action in FINAL_ACTIONS else None
    return None
