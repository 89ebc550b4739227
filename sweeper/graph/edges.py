"""What a graph's structure says about its nodes, at every depth."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from langgraph.graph import START
from langgraph.pregel import Pregel
from langgraph.types import Send

from sweeper.base.model import Order, Place, Thread, Wait
from sweeper.graph.internals import Graph
from sweeper.sources.rows import BRANCH, SENDS, steps


def is_breakpoint(graph: Graph, pause: Wait, options: Mapping[str, Any]) -> bool:
    """Whether a node that is due stands at a breakpoint of the graph, or of a call with these `options`."""
    if (level := _graph_at(graph, pause.place.namespace)) is None:
        return False
    own = options if level is graph else {}
    before = own.get("interrupt_before") or level.interrupt_before_nodes
    after = own.get("interrupt_after") or level.interrupt_after_nodes
    return "*" in (before, after) or pause.node in before or any(_may_lead(level, node, pause.node) for node in after)


def _may_lead(graph: Graph, source: str, target: str | None) -> bool:
    """A node with a conditional edge, or with declared destinations, may lead anywhere."""
    builder: Any = getattr(graph, "builder", None)
    return (
        not builder
        or (source, target) in builder.edges
        or bool(builder.branches.get(source) or builder.nodes[source].ends)
    )


def bound_to_run(graph: Graph, thread: Thread, finished: Iterable[Place]) -> set[str]:
    """The nodes that finished tasks have routed to, and those that plain edges lead to from there."""
    return {node for place in finished for node in _certain(graph, place.namespace, thread.routes[place])}


def bound_by_writes(graph: Graph, namespace: str, writes: Iterable[tuple[str, Any]]) -> set[str]:
    """The same for the writes of one task, which have not been stored."""
    return _certain(graph, namespace, list(filter(None, (_target(name, value) for name, value in writes))))


def _target(channel: str, value: Any) -> str | None:
    """The node that a write starts, at once or when the other edges of a join have arrived."""
    if channel == SENDS:
        return value.node if isinstance(value, Send) else None
    if channel.startswith("join:"):
        return channel.rpartition(":")[2]
    return channel.removeprefix(BRANCH) if channel.startswith(BRANCH) else None


def _certain(graph: Graph, namespace: str, chosen: Iterable[str]) -> set[str]:
    level = _graph_at(graph, namespace)
    return set(_following(level, chosen) if level else chosen)


def forbidden_route(graph: Graph, thread: Thread, answered: Iterable[tuple[Order, Place]]) -> str | None:
    """A `never_run` node that an answer has made certain, and that has yet to run.

    Our run never gets to that node while a parallel question keeps the step open, or if a breakpoint comes first.
    It would start in a later run.
    """
    for order, place in (pair for pair in answered if pair[0].never_run):
        path = {place.task_id, *(task_id for _, task_id in steps(place.namespace))}
        nodes = bound_to_run(graph, thread, [task for task in thread.routes if task.task_id in path])
        for pause in (pause for pause in thread.pauses if _follows(pause, place)):
            nodes |= _certain(graph, pause.place.namespace, [str(pause.node)])
        if forbidden := nodes.intersection(order.never_run):
            return min(forbidden)
    return None


def _follows(pause: Wait, place: Place) -> bool:
    """Whether the graph that asked there, or one around it, has gone on to the pause. A parallel one has not."""
    around = (checkpoint for namespace, checkpoint in pause.lineage if place.namespace.startswith(namespace))
    return any(checkpoint > place.checkpoint_id for checkpoint in around)


def _graph_at(graph: Graph, namespace: str) -> Graph | None:
    """None if that subgraph is known only at run time."""
    level: Graph | None = graph
    for name, _ in steps(namespace):
        level = _subgraph(level, name) if level else None
    return level


def _subgraph(graph: Graph, node: str) -> Graph | None:
    return next((sub for name, sub in graph.get_subgraphs() if name == node and isinstance(sub, Pregel)), None)


def _following(graph: Graph, first: Iterable[str]) -> Iterator[str]:
    builder = getattr(graph, "builder", None)
    joins = ((source, target) for sources, target in getattr(builder, "waiting_edges", ()) for source in sources)
    edges = [*getattr(builder, "edges", ()), *joins]
    pending, seen = list(first), set()
    while pending:
        if (node := pending.pop()) not in seen:
            seen.add(node)
            yield node
            pending += [target for source, target in edges if source == node]
            if inner := _subgraph(graph, node):
                yield from _following(inner, [START])
