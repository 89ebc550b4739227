"""Waits that have no question in the tables: static breakpoints, and questions that `update_state` has detached.

In both, a node is due to run and has left no trace of having started. `interrupt_before` and `interrupt_after` write
nothing, so a run that is inside the node looks the same.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import replace
from typing import Any

from sweeper.base.model import Opaque, Place, State, Thread, Wait
from sweeper.sources.rows import BRANCH, Head, ThreadRows, steps


def find_breakpoints(rows: ThreadRows, nodes: Collection[str] | None) -> list[Wait]:
    if nodes is not None and not nodes:
        return []
    return [
        Wait(
            thread_id=rows.id,
            interrupt_id=f"breakpoint:{head.checkpoint_id}:{node}",
            ordinal=0,
            state=State.PAUSED if head.readable else State.UNREADABLE,
            place=Place(namespace, head.checkpoint_id, ""),
            since=head.ts,
            since_exact=True,
            node=node,
            payload=None if head.readable else Opaque(),
            lineage=rows.lineage(namespace),
            sent=tuple(arguments),
        )
        for namespace, head in rows.heads.items()
        if rows.is_live(namespace)
        for node, arguments in _due_nodes(head).items()
        if (nodes is None or node in nodes) and not _has_started(rows, namespace, node)
    ]


def _due_nodes(head: Head) -> dict[str, list[Any]]:
    """The nodes that run next, each with the arguments of its Sends."""
    due: dict[str, list[Any]] = defaultdict(list)
    for channel, value in head.triggers.items():
        # A deferred node's channel holds [value, whether the rest of the graph has finished].
        if isinstance(value, list) and len(value) == 2 and isinstance(value[1], bool):
            if not value[1]:
                continue
            value = value[0]
        if channel.startswith(BRANCH):
            due.setdefault(channel.removeprefix(BRANCH), [])
        elif channel.startswith("join:") and isinstance(value, list):
            sources, _, node = channel.removeprefix("join:").rpartition(":")
            if set(sources.split("+")) == set(map(str, value)):
                due.setdefault(node, [])
    for node, argument, *_ in head.sends:
        due[str(node)].append(argument)
    return due


def _has_started(rows: ThreadRows, namespace: str, node: str) -> bool:
    depth = len(steps(namespace))
    return any(rows.node(task) == node for task in rows.head_tasks(namespace)) or any(
        rows.is_live(child) and namespace in rows.ancestors(child) and steps(child)[depth][0] == node
        for child in rows.heads
    )


def with_detached(thread: Thread, earlier: Iterable[Wait]) -> Thread:
    """The thread, with those of its earlier questions that an edit took away and left due to be asked again.

    An edit writes a new checkpoint, which holds no question. A person can still answer, but only without an id.
    """
    if not thread.edited or thread.detached:
        return thread
    # The state that policies name is read as it is now, after the edit.
    found = tuple(
        replace(wait, lineage=tuple((name, thread.heads.get(name, old)) for name, old in wait.lineage))
        for wait in earlier
        if wait.state is State.WAITING and thread.wait(wait.key) is None and _is_due(thread, wait)
    )
    return replace(thread, detached=found)


def _is_due(thread: Thread, wait: Wait) -> bool:
    """Whether an edit made after the question has left its node, or a node that leads down to it, due to run."""
    nodes = [*(node for node, _ in steps(wait.place.namespace)), wait.node]  # one for each level, from the root
    return any(
        nodes[len(steps(name))] in thread.edited.get(name, ()) and asked_at < thread.heads[name]
        for name, asked_at in wait.lineage
    )
