"""Stops nodes, at any depth, before their code runs."""

from collections.abc import Collection
from typing import Any

from langchain_core.callbacks import BaseCallbackHandler
from langgraph.errors import GraphInterrupt


class Fence(BaseCallbackHandler):
    """`interrupt_before` given to a call does not reach subgraphs; a callback does.

    It raises what a static breakpoint raises, which retry policies, error handlers and ToolNode let through.
    """

    raise_error = True
    run_inline = True

    def __init__(
        self, never_run: Collection[str], gates: Collection[str], held: Collection[str], begun: Collection[str]
    ) -> None:
        self._never_run = never_run
        self._gates = gates
        self._held = held  # tasks that stand at a breakpoint, which any resume of the thread would release
        self._begun = begun  # tasks that are already past their gate
        self._admitted: set[str] = set()
        self.tripped: str | None = None

    @property
    def bars_anything(self) -> bool:
        return bool(self._never_run or self._gates or self._held)

    def on_chain_start(self, serialized: Any, inputs: Any, *, metadata: Any = None, **kwargs: Any) -> None:
        node = (metadata or {}).get("langgraph_node")
        task_id = (metadata or {}).get("langgraph_checkpoint_ns", "").rpartition(":")[2]
        if not task_id or task_id in self._admitted:
            return  # the graph itself, or something inside a node that is already running
        if node in self._never_run:
            self.tripped = node
        if self.tripped or task_id in self._held or (node in self._gates and task_id not in self._begun):
            raise GraphInterrupt
        self._admitted.add(task_id)
