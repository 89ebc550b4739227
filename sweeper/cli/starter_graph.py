"""What `sweeper init --graph` can see of a graph, as lines of the starter configuration."""

import sys
from collections.abc import Collection
from contextlib import closing, redirect_stdout
from dataclasses import dataclass
from inspect import get_annotations
from pathlib import Path
from typing import Self

from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START
from pydantic import ValidationError

from sweeper.base.errors import ConfigError
from sweeper.base.plain import one_line
from sweeper.graph import marking
from sweeper.graph.inventory import Inventory
from sweeper.graph.loop_thread import LoopThread
from sweeper.policy.schema import Graph
from sweeper.runners.workers.graphs import LoadedGraph

MOST_NAMES = 30
_NO_GUARD = """\
# This graph has no guard. Unless your service adds one, with `graph = guard(graph, dsn)`, no thread is run.
# To accept instead that a person and a timeout may both answer, and that a late approval may still run the action:
# guard: false"""
_BUILDER = """\
# This is a builder. A final step needs the breakpoints that your agent compiles it with, even if there are none.
# Its nodes are: {}
# interrupt_before: []"""
_STORE = """\
# These may need the store that your agent compiles the graph with: {}
# store: MODULE:NAME"""
_CONTEXT = """\
# LangGraph does not store a run's context. A final step needs `context` or `context_from`, or an empty
# `context` if the nodes need none. Its fields are: {}
# context: {{}}"""


@dataclass(frozen=True)
class SeenGraph:
    """`lines` are its declarations. Those that only the user can make are comments."""

    lines: list[str]
    names: set[str]  # of its nodes, tasks and tools
    breakpoints: tuple[str, ...] = ()  # the nodes before which it stops

    @classmethod
    def of(cls, reference: str) -> Self:
        """Imports the graph. Raises `ConfigError`."""
        try:
            spec = Graph.model_validate({"import": reference})
        except ValidationError:
            raise ConfigError("--graph takes module:name, path/file.py:name or path/langgraph.json:name") from None
        marking.is_wanted = False  # this command writes nothing
        with closing(LoopThread()) as loop_thread, redirect_stdout(sys.stderr):  # stdout is the file
            loaded = LoadedGraph("agent", spec, Path.cwd(), InMemorySaver(), loop_thread)
        if loaded.graph is None:
            return cls([f"# Called without a thread, this factory raised {loaded.sample_fault}."], set())
        graph, lines = loaded.graph, []
        if not loaded.guarded_on:
            lines += _NO_GUARD.splitlines()
        if loaded.is_builder:
            lines += _BUILDER.format(_listed(graph.nodes.keys() - {START})).splitlines()
        if (inventory := Inventory.of(graph)).store_users and graph.store is None:
            lines += _STORE.format(_listed(inventory.store_users)).splitlines()
        if graph.context_schema:
            lines += _CONTEXT.format(_listed(get_annotations(graph.context_schema))).splitlines()
        if (graph.config or {}).get("metadata", {}).get("ls_integration") and "model" in graph.nodes:
            lines.append("repeatable: [model]   # a call of the model may be made again after it has failed")
        return cls(
            lines, inventory.names, tuple(graph.interrupt_before_nodes) if graph.interrupt_before_nodes != "*" else ()
        )

    def candidates(self, asking: Collection[str | None]) -> str:
        """For `never_run`. Only the user knows which of them has to wait for a yes."""
        return _listed(self.names - set(asking) if len(asking) == 1 else self.names)


def _listed(names: Collection[str]) -> str:
    return one_line(", ".join(sorted(names)[:MOST_NAMES]) + ", ..." * (len(names) > MOST_NAMES), 2000)
