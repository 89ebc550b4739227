"""Ages for the writes of a store that keeps no order of them, so that the pending rule can stay as it is."""

from typing import Any

from sweeper.sources.rows import ERROR, NULL_TASK, RESUME, TaskRows, ThreadRows

_NEWEST, _NEWER, _ASKED, _OLDER, _OLDEST = range(5)


def give_ages(thread: ThreadRows) -> None:
    """Where two orders fit, it takes the one in which the question cannot be timed out, with one exception.

    An answer without an id that a task has taken counts as spent. So a second, equal one that is in flight is missed.
    """
    head = thread.heads[""].checkpoint_id
    current = (t for t in thread.tasks.values() if t.place.task_id != NULL_TASK and t.place.checkpoint_id >= head)
    taken = [answer for task in current for answer in _answers(task)]
    for task in thread.tasks.values():
        known, has_answers = thread.answers_when_asked(task), RESUME in task.writes
        # A question that is not the task's own is a copy, which yields to the subgraph that asked it.
        ages = dict.fromkeys(task.writes, _OLDER if known is None else _ASKED)
        if task.place.task_id == NULL_TASK:
            ages[RESUME] = _OLDEST if has_answers and task.writes[RESUME].value in taken else _NEWER
        elif ERROR in task.writes:
            ages[ERROR] = _NEWEST
            ages[RESUME] = _ASKED if known == len(_answers(task)) else _NEWEST
        elif known not in (None, len(_answers(task))):
            ages[RESUME] = _NEWER
        task.writes = {channel: write._replace(age=ages[channel]) for channel, write in task.writes.items()}


def _answers(task: TaskRows) -> list[Any]:
    write = task.writes.get(RESUME)
    return write.value if write and isinstance(write.value, list) else []
