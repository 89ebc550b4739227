"""Which of a thread's questions are still open.

LangGraph never removes an `__interrupt__` row, copies it to every level above the task that asked, and
overwrites it when that task asks again. `get_state()` is misled by all three. The rule here:

1. A task is open if it is at its namespace's head and has written no output.
2. Of the copies of one question, the origin is in the deepest namespace, then has the longest task path.
3. The origin must be open, and have an open copy at the root or be in a live namespace.
4. It is past if a subgraph of its task holds a newer open question.
5. It is answered if its task's list of answers is newer than it.
6. An answer is in flight if the root's bare answer is newer than it, and no error is newer still.

An answered question is stuck if a task that still carries it has failed since.

"Newer" goes by the order in which the store wrote the rows. A copy of a Postgres database may lose that order.
Where the rows show that it is lost and the verdict depends on it, the wait is `in_doubt`, and no final step touches it.
"""

from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

from sweeper.base.model import Opaque, State, Thread, Wait
from sweeper.sources.breakpoints import find_breakpoints
from sweeper.sources.rows import BRANCH, ERROR, INTERRUPT, NULL_TASK, RESUME, TaskRows, ThreadRows, steps

UNREADABLE_ID = "unreadable:"  # with the task's id, stands in for an interrupt id that is hidden


class _Copy(NamedTuple):
    """One task's copy of a question."""

    task: TaskRows
    content: dict[str, Any] | Opaque

    @property
    def age(self) -> int:
        return self.task.writes[INTERRUPT].age


class _Others:
    """What judging one question needs of the other tasks. It is worked out once, since a thread may ask hundreds."""

    def __init__(self, rows: ThreadRows, asking: list[TaskRows]) -> None:
        self._rows = rows
        self._by_caller: dict[str | None, list[TaskRows]] = defaultdict(list)
        self._by_name: dict[str | None, list[TaskRows]] = defaultdict(list)
        for task in filter(rows.is_open, asking):
            for caller in _callers(task):
                self._by_caller[caller].append(task)
            for name in self._names(task):
                self._by_name[name].append(task)
        answered = (task.place.checkpoint_id for task in rows.tasks.values() if RESUME in task.writes)
        self.last_answered = max(answered, default="")  # the newest checkpoint that has an answer

    def _names(self, task: TaskRows) -> tuple[str, str | None]:
        return task.place.task_id, self._rows.node(task)

    def elsewhere(self, task: TaskRows) -> list[TaskRows]:
        """The open tasks of other namespaces that ask, and that may run inside this one or around it."""
        inside = (other for name in self._names(task) for other in self._by_caller.get(name, ()))
        around = (other for name in _callers(task) for other in self._by_name.get(name, ()))
        return [other for other in (*inside, *around) if other.place.namespace != task.place.namespace]


def _callers(task: TaskRows) -> list[str]:
    """Each by its task's id or, where the namespace leaves that out, by its node."""
    return [task_id or node for node, task_id in steps(task.place.namespace)]


def interpret(rows: ThreadRows, breakpoints: Collection[str] | None = ()) -> Thread:
    """The thread's waits: its questions, and its pauses before the given nodes (None: before any)."""
    asking = [task for task in rows.tasks.values() if INTERRUPT in task.writes]
    others = _Others(rows, asking)
    waits = [
        wait
        for interrupt_id, copies in _copies(rows, asking).items()
        if (wait := _judge(rows, others, interrupt_id, copies))
    ]
    waits += find_breakpoints(rows, breakpoints)
    current = [
        task for task in rows.tasks.values() if task.path and rows.at_head(task) and rows.is_live(task.place.namespace)
    ]
    asked_in = {name for wait in waits if wait.is_open for name, _ in wait.lineage}
    return Thread(
        id=rows.id,
        waits=tuple(waits),
        head=rows.heads[""].checkpoint_id if "" in rows.heads else "",
        fingerprint=rows.fingerprint,
        unsettled=bool(waits) or any(_may_yet_ask(rows, task) for task in asking),
        metadata=rows.metadata,
        is_writable=rows.is_writable,
        is_javascript=rows.is_javascript,
        lacks_metadata=rows.lacks_metadata,
        heads={n: head.checkpoint_id for n, head in rows.heads.items() if n in asked_in or rows.is_live(n)},
        active_at=max((head.ts for name, head in rows.heads.items() if rows.is_live(name)), default=None),
        started=frozenset(task.place for task in current if not task.is_call),
        asked=frozenset(task.place for task in current if task.writes.keys() & {RESUME, INTERRUPT}),
        routes={
            task.place: frozenset(name.removeprefix(BRANCH) for name in task.writes if name.startswith(BRANCH))
            for task in current
            if task.finished
        },
        edited={
            name: frozenset(wait.node or "" for wait in find_breakpoints(rows, None) if wait.place.namespace == name)
            for name, head in rows.heads.items()
            if head.is_edit and rows.is_live(name) and (name or rows.bare_answer is None)
        },
    )


def _may_yet_ask(rows: ThreadRows, task: TaskRows) -> bool:
    """A current task may overwrite its row, and a row may be committed before its checkpoints are."""
    namespace, checkpoint_id, _ = task.place
    head = rows.heads.get(namespace)
    if head is None or checkpoint_id > head.checkpoint_id:
        return True
    return rows.is_open(task) and (
        rows.is_live(namespace)
        or any(
            name not in rows.heads or head.parents[name] > rows.heads[name].checkpoint_id
            for name in rows.ancestors(namespace)
        )
    )


def _copies(rows: ThreadRows, asking: list[TaskRows]) -> dict[str, list[_Copy]]:
    groups: dict[str, list[_Copy]] = defaultdict(list)
    for task in asking:
        value = task.writes[INTERRUPT].value
        entries = value if isinstance(value, list) else [value]
        if all(isinstance(entry, dict) and isinstance(entry.get("id"), str) for entry in entries):
            for entry in entries:
                groups[entry["id"]].append(_Copy(task, entry))
        elif not _is_hidden_copy(rows, task, asking):
            hidden = value if isinstance(value, Opaque) else Opaque()
            groups[UNREADABLE_ID + task.place.task_id].append(_Copy(task, hidden))
    return groups


def _is_hidden_copy(rows: ThreadRows, task: TaskRows, asking: list[TaskRows]) -> bool:
    """With no id to go by, a row is a copy if something inside its task asks, or has moved on since."""
    age = task.writes[INTERRUPT].age
    return any(
        rows.is_open(inner) or any(write.age < age for write in inner.writes.values())
        for inner in rows.beneath(task, asking)
    )


def _judge(rows: ThreadRows, others: _Others, interrupt_id: str, copies: list[_Copy]) -> Wait | None:
    origin = max(copies, key=lambda copy: (len(steps(copy.task.place.namespace)), len(copy.task.path)))
    task = origin.task
    carriers = [c for c in copies if rows.is_open(c.task) and rows.is_live(c.task.place.namespace)]
    if not carriers:
        return None
    elsewhere = others.elsewhere(task)
    if any(inner.writes[INTERRUPT].age < origin.age for inner in rows.beneath(task, elsewhere)):
        return None

    answers, in_doubt = task.writes.get(RESUME), is_in_doubt(rows, task, elsewhere)
    consumed = answers is not None and not _came_with_question(rows, task) and (answers.age < origin.age or in_doubt)
    if consumed and not in_doubt and _stands_still_for_no_reason(rows, task):
        consumed, in_doubt = False, True
    if consumed or not rows.is_open(task):
        failed = [origin] if rows.is_open(task) else carriers
        if not (any(_has_failed(copy) for copy in failed) or (in_doubt and rows.is_open(task))):
            return None
        state = State.STUCK
    elif _is_in_flight(rows, origin.age):
        # LangGraph.js has no guard to keep the order, so reminders go on. Its resume route has to refuse the timeout.
        state = State.WAITING if rows.is_javascript and _is_bare_answer_taken(rows) else State.IN_FLIGHT
    else:
        state = State.WAITING

    head = rows.heads.get(task.place.namespace) or rows.heads[""]
    given = answers.value if answers else []
    content = origin.content
    if not isinstance(given, list) or not head.readable:
        content = given if isinstance(given, Opaque) else Opaque()
    if isinstance(content, Opaque) and state is State.WAITING:
        state = State.UNREADABLE
    return Wait(
        thread_id=rows.id,
        interrupt_id=interrupt_id,
        ordinal=max(0, len(given) - consumed) if isinstance(given, list) else 0,
        state=state,
        place=task.place,
        since=head.ts,
        since_exact=others.last_answered < task.place.checkpoint_id,  # or its time may be an earlier question's
        node=rows.node(task),
        payload=content if isinstance(content, Opaque) else content.get("value"),
        response_schema=None if isinstance(content, Opaque) else content.get("response_schema"),
        failed=_has_failed(origin),
        in_doubt=in_doubt,
        may_be_unanswered=state is State.IN_FLIGHT and _is_bare_answer_taken(rows),
        lineage=rows.lineage(task.place.namespace),
    )


def _asked_again_or_returned_nothing(rows: ThreadRows, task: TaskRows) -> bool:
    """Whether a Python task that has answers has done one of these two things, which a copy can make look alike.

    A task writes its answers with its next question, its error or its output. In LangGraph.js and older versions of
    LangGraph, a node that returns nothing also writes them alone. A LangGraph.js thread always goes by the ages.
    """
    return rows.is_open(task) and ERROR not in task.writes and not rows.is_javascript


def _came_with_question(rows: ThreadRows, task: TaskRows) -> bool:
    """Whether the task's answers were written together with its question.

    If the rows have been copied, their ages do not tell, and asking again is far likelier than returning nothing.
    """
    if not _asked_again_or_returned_nothing(rows, task):
        return False
    head_age, answers = rows.heads[task.place.namespace].age, task.writes[RESUME]
    is_copied = head_age is not None and head_age < answers.age  # pg_dump copies the checkpoints last
    return is_copied or answers.age == task.writes[INTERRUPT].age


def _stands_still_for_no_reason(rows: ThreadRows, task: TaskRows) -> bool:
    """Whether a task that seems to have returned nothing is all that keeps its graph from moving on.

    Its run may have died, or its rows may have been copied after the checkpoints while it asked a second question.
    """
    if not _asked_again_or_returned_nothing(rows, task):
        return False
    parallel = (other for other in rows.head_tasks(task.place.namespace) if other is not task and not other.finished)
    return not any(INTERRUPT in other.writes or ERROR in other.writes for other in parallel)


def _has_failed(copy: _Copy) -> bool:
    error = copy.task.writes.get(ERROR)
    return error is not None and error.age <= copy.age


def _is_in_flight(rows: ThreadRows, asked: int) -> bool:
    bare = rows.bare_answer
    if bare is None or bare.age >= asked:
        return False
    return not any(
        ERROR in task.writes and task.writes[ERROR].age < bare.age and rows.is_open(task)
        for task in rows.tasks.values()
    )


def _is_bare_answer_taken(rows: ThreadRows) -> bool:
    """Whether a task has taken an answer that is equal to the stored bare answer.

    LangGraph stores a bare answer in the background, so the run's next question can overtake it. The rows then look
    just as if somebody had given the same answer a second time.
    """
    bare, head = rows.bare_answer, rows.heads[""].checkpoint_id
    current = (t for t in rows.tasks.values() if t.place.task_id != NULL_TASK and t.place.checkpoint_id >= head)
    taken = (task.writes[RESUME].value for task in current if RESUME in task.writes)
    return bare is not None and any(isinstance(answers, list) and answers[-1:] == [bare.value] for answers in taken)


def is_in_doubt(rows: ThreadRows, task: TaskRows, elsewhere: Sequence[TaskRows]) -> bool:
    """Whether the state of this task's question depends on an order of rows that a copy of the tables has lost.

    `elsewhere` are the open tasks that ask in other namespaces. LangGraph's own writes give none of these signs:

    1. A copy in bulk gives one age to rows that are never written together.
    2. A copy row by row parts a task's answers from the question or the error that they were written with.
    3. pg_dump copies the checkpoints last, so an answer ends up older than the checkpoint that it answered. Pruning
       does that too, so it counts only for a failed answer, or for one that no task has taken.
    """
    asked, bare = task.writes[INTERRUPT], rows.bare_answer
    error, answers = task.writes.get(ERROR), task.writes.get(RESUME)
    nested = [*rows.beneath(task, elsewhere), *(o for o in elsewhere if rows.calls(o, task.place.namespace))]
    rivals = [*filter(None, (error, bare)), *(o.writes[INTERRUPT] for o in nested if not _ids(o) & _ids(task))]
    if not rivals:
        return False
    if any(rival.age == asked.age for rival in rivals):
        return True
    has_failed_twice = answers and error and error.age < answers.age < asked.age  # the second error replaced the first
    if answers and answers.age not in (asked.age, error and error.age) and not has_failed_twice:
        return True
    takers = (t for t in rows.tasks.values() if RESUME in t.writes and t.place.task_id != NULL_TASK)
    is_untaken = not (task.place.namespace or any(takers))  # in a subgraph, pruning may have removed the taker's rows
    rare, head_age = (error and answers) or (is_untaken and bare), rows.heads[""].age
    return bool(rare and head_age is not None and min(rare.age, asked.age) > head_age)


def _ids(task: TaskRows) -> set[object]:
    entries = value if isinstance(value := task.writes[INTERRUPT].value, list) else [value]
    return {str(entry.get("id")) if isinstance(entry, dict) else None for entry in entries}
