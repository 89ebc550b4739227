"""A saver gives back a task's writes without its path, which names the node. The task's id is a hash of both."""

from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple
from uuid import UUID

from xxhash import xxh3_128_hexdigest

from sweeper.sources.rows import BRANCH, INTERRUPT, NULL_TASK, SENDS
from sweeper.sources.server.checkpoints import Saved

PULL, PUSH = "__pregel_pull", "__pregel_push"


class Node(NamedTuple):
    """A node, with the channels that start it."""

    name: str
    triggers: Sequence[str]


def call_path(caller: str, index: int = 0) -> str:
    """The path of a `@task` inside the task that has the given path."""
    return f"~{PUSH}, {caller.rsplit(', ', 1)[0] if caller.startswith(f'~{PUSH}') else caller}, {index:010d}, True"


def with_paths(saved: Saved, nodes: Sequence[Node], channels: Collection[str]) -> Saved:
    """A task that no node accounts for is a `@task`. It runs inside the last task before it that has its question.

    A saver lists writes in the order of their paths. If one does not, the run fails its proof and stores nothing.
    """
    paths = dict(_possible_tasks(saved, [*nodes, *_nodes_in(channels)])) if saved.writes else {}
    tasks = list(dict.fromkeys(task for task, *_ in saved.writes if task != NULL_TASK))
    placed = [task for task in tasks if task in paths]
    asked = {task: _ids(value) for task, _, channel, value in saved.writes if channel == INTERRUPT}
    calls = [task for task in tasks if task not in paths] if placed else []
    for index, task in enumerate(calls):
        callers = (other for other in reversed(placed) if asked.get(other, set()) & asked.get(task, set()))
        paths[task] = call_path(paths[next(callers, placed[0])], index)
        placed.append(task)
    return saved._replace(writes=[(task, paths.get(task, ""), name, value) for task, _, name, value in saved.writes])


def _ids(questions: object) -> set[str]:
    entries = questions if isinstance(questions, list) else [questions]
    return {str(entry.get("id")) for entry in entries if isinstance(entry, dict)}


def _nodes_in(channels: Collection[str]) -> Iterator[Node]:
    """For a graph that a tool or a node calls, whose nodes show only in the names of its channels."""
    yield Node("__start__", ["__start__"])
    joins = [channel for channel in channels if channel.startswith("join:")]
    for name in {channel.rpartition(":")[2] for channel in channels if channel.startswith((BRANCH, "join:"))}:
        yield Node(name, [f"{BRANCH}{name}", *(join for join in joins if join.endswith(f":{name}"))])


def _possible_tasks(saved: Saved, nodes: Sequence[Node]) -> Iterator[tuple[str, str]]:
    """The id and the path that each node's task, and each Send's, has at this checkpoint."""

    def task_id(node: str, *rest: str) -> str:
        namespace, step = "|".join(filter(None, [saved.namespace, node])), saved.metadata.get("step", -1) + 1
        return str(
            UUID(xxh3_128_hexdigest(UUID(saved.id).bytes + "".join([namespace, str(step), node, *rest]).encode()))
        )

    for node in nodes:
        yield task_id(node.name, PULL, *sorted(node.triggers)), f"~{PULL}, {node.name}"
    for index, send in enumerate(saved.values.get(SENDS) or ()):
        yield task_id(send["node"] if isinstance(send, dict) else send[0], PUSH, str(index)), send_path(index)


def send_path(index: int) -> str:
    return f"~{PUSH}, {index:010d}, False"
