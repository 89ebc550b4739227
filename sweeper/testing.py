"""Prove in your own tests what your policy file does to your graph, with no database and no waiting.

    def test_an_unanswered_transfer_is_not_paid():
        with Rehearsal("sweeper.yaml", builder) as rehearsal:
            thread = rehearsal.pause({"amount": 900})
            assert rehearsal.time_out() == ["remind", "escalate", "reject"]
            assert rehearsal.state(thread)["outcome"] == "timed_out"

The pending rule, the plan, the answers, the checks and the run are the daemon's own code. What needs a
ledger is left out: grace, the rate limit, halts, delivery and the guard.
"""

import itertools
from collections.abc import Mapping
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any, NamedTuple, Self

from langgraph.types import Command

from sweeper.engine.assess import Assessment, assess
from sweeper.errors import Refused
from sweeper.ledger.records import Decision, PolicyRow, Record, Status, ThreadRow, pack_order
from sweeper.model import Fate, Notice, Order
from sweeper.policy.durations import parse_duration
from sweeper.policy.loading import load
from sweeper.policy.schema import Graph
from sweeper.resume.agent import Agent
from sweeper.resume.loading import Host, check_names, load_graph
from sweeper.resume.memory import MemoryTables, RecordingSaver
from sweeper.resume.nodes import forbidden_route
from sweeper.resume.run import Run

__all__ = ["Rehearsal", "Step"]
_LONG_AGO = datetime(1970, 1, 1, tzinfo=UTC)
_YEAR = timedelta(days=366)


class Step(NamedTuple):
    """Something that the daemon would have done."""

    thread_id: str
    action: str
    policy: str
    at: datetime
    answer: Any = None  # of a final step
    text: str | None = None  # of a notice


class Rehearsal:
    """One graph on a memory saver, under a policy file, with a clock that you move.

    Args:
        config: the policy file. Its DSNs, URLs and secrets need not be set.
        graph: a builder, a compiled graph or a factory. By default the one that the file imports.
        name: which of the file's graphs this is, if it has several.
        now: when the clock starts; it matters under a calendar.

    A final step that the daemon would refuse, or that trips `never_run`, raises AssertionError.
    """

    def __init__(
        self, config: str | Path, graph: Any = None, *, name: str | None = None, now: datetime | None = None
    ) -> None:
        self._config = load(Path(config), offline=True).config
        self.now = now or datetime.now(UTC)
        self.steps: list[Step] = []
        graphs = self._config.graphs
        name = name or (next(iter(graphs)) if len(graphs) == 1 else None)
        if name not in graphs and (name or graph is None):
            raise ValueError(f"give `name`, one of the file's graphs ({', '.join(graphs)}), or the graph itself")
        spec = graphs[name] if name else Graph.model_construct()
        self._host = Host()
        self._saver = RecordingSaver(lambda: self.now)
        self._loaded = load_graph(str(name), spec, self._config.folder, self._saver, self._host, graph)
        if name:
            check_names(self._config, name, self._loaded.graph)
        gates = {"interrupt_before_nodes": spec.interrupt_before, "interrupt_after_nodes": spec.interrupt_after}
        self.graph = self._loaded.graph.copy({key: nodes for key, nodes in gates.items() if nodes})
        self._tables = MemoryTables(self._saver)
        self._agent = Agent(self.graph, self._tables, self._host.loop if self._loaded.is_async else None)
        self._records: dict[str, Record] = {}
        self._ids = (f"thread-{n}" for n in itertools.count(1))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._host.close()

    def pause(self, input: Any, *, thread_id: str | None = None, metadata: Mapping[str, Any] | None = None) -> str:
        """Run the graph until it waits, and give the thread's id."""
        thread_id = thread_id or next(self._ids)
        self._records.setdefault(thread_id, Record(ThreadRow(thread_id)))
        self._invoke(thread_id, input, metadata)
        if not self._records[thread_id].waits:
            raise AssertionError("the graph ran without pausing, or at a breakpoint that no policy names")
        return thread_id

    def answer(self, thread_id: str, answer: Any, *, index: int = 0) -> None:
        """Answer one of `questions(thread_id)` as a person would."""
        wait = self._assess(thread_id).thread.waits[index]
        self._invoke(thread_id, None if wait.place.is_breakpoint else Command(resume={wait.interrupt_id: answer}))

    def questions(self, thread_id: str) -> list[Any]:
        """The payloads that are waiting. A breakpoint's is None."""
        return [wait.payload for wait in self._assess(thread_id).thread.waits]

    def state(self, thread_id: str) -> Any:
        return self._agent.call(self.graph, "get_state", {"configurable": {"thread_id": thread_id}}).values

    def advance(self, duration: str | timedelta) -> list[str]:
        """Let time pass, such as "4h", and give the actions that were taken."""
        end = self.now + (parse_duration(duration) if isinstance(duration, str) else duration)
        taken = self._until(end, stop_at_final=False)
        self.now = end
        return taken

    def time_out(self) -> list[str]:
        """Let time pass until the next final step has run, and give the actions that were taken."""
        rows = [row for record in self._records.values() for row in record.waits]
        deadlines = [row.deadline for row in rows if row.deadline and row.next_action]
        if not deadlines:
            reasons = "; ".join(row.detail for row in rows if row.detail) or "no policy with one governs a wait"
            raise AssertionError(f"no final step is coming: {reasons}")
        return self._until(self.now + _YEAR * 10, stop_at_final=True)

    def _invoke(self, thread_id: str, given: Any, metadata: Mapping[str, Any] | None = None) -> None:
        options = self._loaded.options(self._tables.read([thread_id])[0])
        config = {"configurable": {**options.configurable, "thread_id": thread_id}, "metadata": dict(metadata or {})}
        self._agent.call(self.graph, "invoke", given, config, context=options.context)
        self._keep(self._assess(thread_id), act=False)

    def _until(self, end: datetime, stop_at_final: bool) -> list[str]:
        before = len(self.steps)
        while True:
            finals = sum(self._keep(self._assess(thread_id), act=True) for thread_id in list(self._records))
            due = min(filter(None, (record.thread.due for record in self._records.values())), default=None)
            if (finals and stop_at_final) or (not finals and (due is None or due > end)):
                if stop_at_final and not finals:
                    details = [row.detail for record in self._records.values() for row in record.waits if row.detail]
                    raise AssertionError(f"the final step would not run: {'; '.join(details)}")
                return [step.action for step in self.steps[before:]]
            self.now = self.now if finals else due or end

    def _assess(self, thread_id: str) -> Assessment:
        policies = {name: PolicyRow(_LONG_AGO, version) for name, version in self._config.versions.items()}
        (thread,) = self._tables.read([thread_id], self._config.breakpoints)
        fates = {row.key: Fate(answered=True) for row in self._records[thread_id].waits}
        return assess(self._config, Status(self.now, policies=policies), thread, self._records[thread_id], fates)

    def _keep(self, assessment: Assessment, act: bool) -> bool:
        """Remember an assessment as the ledger would. True if a final step ran."""
        change, thread = assessment.change, assessment.thread
        notices: dict[object, Notice] = {(n.key, n.action): n for n in change.notices}
        self.steps += [Step(n.thread_id, n.action, n.policy, self.now, text=n.data["text"]) for n in notices.values()]
        heard = {notice.key for notice in change.notices}
        rows = tuple(
            replace(r, notified_at=r.notified_at or self.now) if r.key in heard else r for r in assessment.rows
        )
        decisions = [replace(decision, settled=True) for decision in assessment.record.decisions]
        orders = self._carry_out(assessment) if act and assessment.ready else []
        for order in orders:
            place = next(row.place for row in rows if row.key == order.key)
            packed = pack_order(order)
            decisions.append(
                Decision(*order.key, order.action, place, thread.head, self.now, content=packed, state="done")
            )
            self.steps.append(Step(thread.id, order.action, order.policy, self.now, order.answer))
        self._records[thread.id] = Record(change.thread, rows, tuple(decisions))
        if orders or heard:
            self._keep(self._assess(thread.id), act=False)
        return bool(orders)

    def _carry_out(self, assessment: Assessment) -> list[Order]:
        try:
            orders = [_order(item.order) for item in assessment.ready]
            orders = [order for order in orders if (order.action, order.close) == (orders[0].action, orders[0].close)]
            if not orders[0].needs_graph:
                return orders
            run = Run(self._agent, orders, self._loaded.options)
            run.check()
            if orders[0].close:
                run.close()
            else:
                run.resume(orders)
        except Refused as refusal:
            raise AssertionError(f"the daemon would refuse ({refusal.reason}): {refusal}") from None
        (after,) = self._tables.read([run.thread.id])
        answered = [(order, wait.place) for order in orders if (wait := run.thread.wait(order.key))]
        if node := run.tripped or forbidden_route(self.graph, after, answered):
            raise AssertionError(f'the timeout\'s answer led to "{node}", which never_run forbids')
        return orders


def _order(order: Order | Refused) -> Order:
    if isinstance(order, Refused):
        raise order
    return order
