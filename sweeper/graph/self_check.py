"""Prove on a tiny graph in memory that the hooks of `internals.py` work on the installed LangGraph.

A hook that stops firing raises no error. The guard would let a second answer through, and a timeout would run a
node that it must not. So neither starts until this check has passed in its process.
"""

import asyncio
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from importlib.metadata import version
from typing import Any, TypedDict

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.errors import GraphInterrupt
from langgraph.graph import START, StateGraph
from langgraph.types import Command, interrupt
from pydantic import ValidationError

from sweeper.base.errors import UnsupportedVersion
from sweeper.graph import internals
from sweeper.graph.saver_hooks import LoadHooks, with_hooks

_CONFIG: RunnableConfig = {"configurable": {"thread_id": "self-check"}}


class _State(TypedDict, total=False):
    note: Any


class _Trial(internals.RunCallback):
    """A graph that asks twice and then has a node which must not run, and all that the hooks have seen of it."""

    def __init__(self, is_async: bool) -> None:
        self._prefix = "a" if is_async else ""
        self.seen: dict[str, Any] = {}
        self.loops: list[internals.Loop] = []
        self.saver = InMemorySaver()
        nodes: list[Any] = [("ask", self._ask), ("count", self._count), ("pay", self._pay)]
        graph = StateGraph(_State).add_sequence(nodes).add_edge(START, "ask").compile(self.saver, name="sweeper")
        methods = [f"{self._prefix}{name}" for name in ("stream", "bulk_update_state")]
        kind = type("Noting", (type(graph),), {name: self._noting(type(graph), name) for name in methods})
        self.graph = internals.clone(graph, kind, checkpointer=with_hooks(self.saver, LoadHooks(on_load=self._on_load)))

    def call(self, method: str, *args: Any, **options: Any) -> Any:
        result = getattr(self.graph, f"{self._prefix}{method}")(*args, **options)
        return asyncio.run(result) if self._prefix else result

    def _noting(self, kind: type, name: str) -> Callable[..., Any]:
        def method(*args: Any, **options: Any) -> Any:
            self.seen[name.removeprefix(self._prefix)] = True
            return getattr(kind, name)(*args, **options)

        return method

    def _ask(self, state: _State, config: RunnableConfig) -> _State:
        self.seen["is_nested"] = internals.is_nested(config)
        return {"note": interrupt("approve?")}

    def _count(self, state: _State) -> _State:
        return {"note": interrupt("how many?", response_schema=int)}

    def _pay(self, state: _State) -> None:
        self.seen["paid"] = True

    def _on_load(self, namespace: str, saved: Any) -> None:
        if loop := internals.loading_loop():
            self.loops.append(loop)
            loop.add_handler(self)

    def on_chain_start(self, serialized: Any, inputs: Any, *, metadata: Any = None, **kwargs: Any) -> None:
        node, _, task_id = (metadata or {}).get("langgraph_checkpoint_ns", "").rpartition(":")
        if not (loop := self.loops[-1]).has_task(task_id):
            return
        self.seen[node] = task_id
        if node == "ask":
            loop.watch_answers(task_id, lambda *read: self.seen.update(read=read))
        elif node == "count":
            loop.watch_handovers(task_id, partial(self.seen.__setitem__, "handed_over"))
        elif node == "pay":
            raise GraphInterrupt

    def on_chain_end(self, outputs: Any, **kwargs: Any) -> None:
        if (loop := self.loops[-1]).has_task(task_id := self.seen.get("count", "")):
            self.seen["change"] = loop.value("note"), dict(loop.writes(task_id)).get("note")


def _claims(trial: _Trial) -> Iterator[tuple[bool, str]]:
    """Each is what we saw, and what cannot be done if that is false."""
    seen = trial.seen
    (question,) = trial.call("invoke", {}, _CONFIG)["__interrupt__"]
    yield "stream" in seen, "stand in front of a run"
    yield bool(trial.loops), "see a run load its checkpoint"
    yield "ask" in seen, "see a node start"
    yield seen["is_nested"] and not internals.is_nested(_CONFIG), "tell a subgraph's run from its parent's"
    yield trial.loops[-1].has_left_a_step_open(), "see that a run has asked a question"
    yield question.id in internals.interrupt_ids(internals.task_path("", "ask", seen["ask"]), 0), "tell who has asked"
    due = (saved := trial.saver.get_tuple(_CONFIG)) and internals.next_tasks(trial.loops[-1].structure, saved)
    yield due == {seen["ask"]: "ask"}, "tell which nodes are due"

    (question,) = trial.call("invoke", Command(resume={question.id: "no"}), _CONFIG)["__interrupt__"]
    yield seen.get("read") == (0, "approve?"), "see a node read its answer"
    try:
        trial.call("invoke", Command(resume={question.id: "many"}), _CONFIG)
    except ValidationError as error:
        seen["is_refused"] = internals.is_invalid_answer(error) and "handed_over" not in seen
    yield seen.get("is_refused", False), "see that an answer does not fit its question"
    trial.call("invoke", Command(resume={question.id: 3}), _CONFIG, interrupt_before=["pay"])
    yield seen.get("handed_over") == 0, "see an answer being handed to a node"
    yield seen.get("change") == ("no", 3), "see what a node writes"
    yield trial.loops[-1].is_at_breakpoint(), "see a run stop at a breakpoint"

    trial.call("invoke", None, _CONFIG)
    yield "pay" in seen and "paid" not in seen, "stop a node"
    trial.call("update_state", _CONFIG, {"note": None}, "pay")
    yield "bulk_update_state" in seen, "stand in front of an edit"


def _first_fault() -> str | None:
    try:
        with internals.untraced():
            claims = (claim for is_async in (False, True) for claim in _claims(_Trial(is_async)))
            return next((f"the sweeper cannot {ability}" for holds, ability in claims if not holds), None)
    except Exception as error:  # its text can hold nothing of the user's
        return f"the sweeper's trial run has raised {error!r}"


@cache
def require_working_hooks() -> None:
    """It runs in a thread of its own, away from the caller's event loop and from any run that the caller is in."""
    with ThreadPoolExecutor(1) as thread:
        if fault := thread.submit(_first_fault).result():
            raise UnsupportedVersion(
                f"with langgraph {version('langgraph')} as it is in this process, {fault}, so it will not guard or "
                "resume a graph; install a version that docs/compatibility.md lists as tested, and remove anything "
                "that patches LangGraph"
            )
