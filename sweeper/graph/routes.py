"""What a graph's structure says about its nodes, at every depth."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from langgraph.graph import START
from langgraph.pregel import Pregel
from langgraph.types import Send

from sweeper.graph.internals import Graph
from sweeper.model import Order, Place, Thread, Wait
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
    chosen = [v.node if isinstance(v, Send) else name.removeprefix(BRANCH) for name, v in writes if _is_route(name, v)]
    return _certain(graph, namespace, chosen)


def _is_route(name: str, value: Any) -> bool:
    return name.startswith(BRANCH) or (name == SENDS and isinstance(value, Send))


def _certain(graph: Graph, namespace: str, chosen: Iterable[str]) -> set[str]:
    level = _graph_at(graph, namespace)
    return set(_following(level, chosen) if level else chosen)


def forbidden_route(graph: Graph, thread: Thread, answered: Iterable[tuple[Order, Place]]) -> str | None:
    """A `never_run` node that an answer has made certain, and that has yet to run.

    While a parallel question keeps the step open, our run never gets to that node. It would start in a later run.
    """
    for order, place in answered:
        path = {place.task_id, *(task_id for _, task_id in steps(place.namespace))}
        own = [task for task in thread.routes if task.task_id in path] if order.never_run else []
        if nodes := bound_to_run(graph, thread, own) & set(order.never_run):
            return min(nodes)
    return None


def _graph_at(graph: Graph, namespace: str) -> Graph | None:
    """None if that subgraph is known only at run time."""
    level: Graph | None = graph
    for name, _ in steps(namespace):
        level = _subgraph(level, name) if level else None
    return level


def _subgraph(graph: Graph, node: str) -> Graph | None:
    return next((sub for name, sub in graph.get_subgraphs() if name == node and isinstance(sub, Pregel)), None)


def _following(graph: Graph, first: Iterable[str]) -> Iterator[str]:
    edges = getattr(getattr(graph, "builder", None), "edges", ())
    pending, seen = list(first), set()
    while pending:
        if (node := pending.pop()) not in seen:
            seen.add(node)
            yield node
            pending += [target for source, target in edges if source == node]
            if inner := _subgraph(graph, node):
                yield from _following(inner, [START])
