"""Checkpoints from the states that the API shows, for a graph that has no guard to ask."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from sweeper.sources.rows import BRANCH, ERROR, INTERRUPT, RESUME, SENDS, question_id
from sweeper.sources.server.checkpoints import Saved
from sweeper.sources.server.task_paths import PULL, PUSH, call_path, send_path

MOST_QUESTIONS = 100  # that one task is taken to ask in a row
OUTPUT = "__output__"

State = Mapping[str, Any]


def checkpoints_in(state: State, channels: Sequence[str]) -> Iterator[Saved]:
    """The state's own checkpoint, if it has one, and those of its subgraphs."""
    if not (own := state["checkpoint"]) or not own.get("checkpoint_id"):
        return
    namespace, tasks = own.get("checkpoint_ns") or "", state["tasks"]
    shown = state["values"] if isinstance(state["values"], dict) else {}
    values = {name: shown[name] for name in channels if name in shown}
    values |= {f"{BRANCH}{task['name']}": None for task in tasks if task["path"][0] == PULL}
    values |= {SENDS: [[task["name"], None] for task in tasks if task["path"][0] == PUSH]}
    writes = [write for task in tasks for write in _writes(namespace, task)]
    parent = (state["parent_checkpoint"] or {}).get("checkpoint_id")
    yield Saved(namespace, own["checkpoint_id"], parent, state["created_at"], state["metadata"], values, [], writes)
    for task in tasks:
        yield from checkpoints_in(task["state"], channels) if task.get("state") else ()


def _writes(namespace: str, task: State) -> Iterator[tuple[str, str, str, Any]]:
    task_id, questions = task["id"], task["interrupts"]
    path = f"~{PULL}, {task['name']}" if task["path"][0] == PULL else send_path(task["path"][1])
    if questions:
        yield task_id, path, INTERRUPT, questions
    if task["error"]:
        yield task_id, path, ERROR, None
    if task["result"] is not None:
        yield task_id, path, OUTPUT, None
    for question in questions:
        ids = (question_id(namespace, task["name"], task_id, number) for number in range(MOST_QUESTIONS))
        answers = next((number for number, own in enumerate(ids) if own == question["id"]), None)
        if answers:
            yield task_id, path, RESUME, [None] * answers
        elif answers is None and not task.get("state"):
            # It comes from somewhere inside the task that the API does not show. It gets a place of its own, so that
            # the next question from there starts its own clock, and answers, so that its time counts as unknown.
            yield question["id"], call_path(path), INTERRUPT, [question]
            yield question["id"], call_path(path), RESUME, []
