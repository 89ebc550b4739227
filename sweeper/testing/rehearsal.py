"""Plays the daemon's part for one graph, with the ledger's rows kept in memory."""

import itertools
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, Self

from langgraph.types import Command

from sweeper.base.causes import with_advice
from sweeper.base.model import Cause, Order, Outcome, Result, Thread
from sweeper.base.notice import Notice
from sweeper.config.loading import load
from sweeper.graph.handle import GraphHandle
from sweeper.graph.loop_thread import LoopThread
from sweeper.graph.options import stored_state
from sweeper.graph.run import Run, result_of
from sweeper.ledger.records import Attempt, Decision, DecisionState, PolicyRow, Record, Status, ThreadRow, WaitRow
from sweeper.planning.assess import assess
from sweeper.planning.attempt_rules import Ready, is_lasting, next_group, on_first_fit, setback_after
from sweeper.planning.planner import Assessment
from sweeper.policy.durations import parse_duration
from sweeper.policy.schema import Graph
from sweeper.runners.workers.graphs import LoadedGraph, check_config
from sweeper.testing.memory import MemoryTables, RecordingSaver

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
        context: what your agent passes to its own runs. As in the daemon, a timeout's run gets only the context
            that the file gives it.

    A final step that the daemon would not carry out raises AssertionError, with the daemon's reason.
    """

    def __init__(
        self,
        config: str | Path,
        graph: Any = None,
        *,
        name: str | None = None,
        now: datetime | None = None,
        context: Any = None,
    ) -> None:
        loaded = load(Path(config), offline=True).config
        unguarded = {name: spec.model_copy(update={"guard": False}) for name, spec in loaded.graphs.items()}
        self._config = loaded.with_sections(graphs=unguarded)  # nobody else can answer in a rehearsal
        self.now = now or datetime.now(UTC)
        self.steps: list[Step] = []
        graphs = self._config.graphs
        self._name = name = name or (next(iter(graphs)) if len(graphs) == 1 else None)
        if name not in graphs and (name or graph is None):
            raise ValueError(f"give `name`, one of the file's graphs ({', '.join(graphs)}), or the graph itself")
        self._loop_thread = LoopThread()
        self._saver = RecordingSaver(lambda: self.now)
        self._tables = MemoryTables(self._saver)
        spec = graphs[name] if name else Graph.model_construct()
        self._own = LoadedGraph(str(name), spec, self._config.folder, self._saver, self._loop_thread, graph)
        self._loaded = {name: self._own} if name else {}
        for listed in map(self._config.graphs_of, self._config.policies):
            for other in listed if name in listed else ():
                self._graph_named(other)
        check_config(self._config, self._loaded)
        self.graph: Any = self._own.graph and self._with_breakpoints(self._own.graph)
        self._context = context
        self._records: dict[str, Record] = {}
        self._ids = (f"thread-{n}" for n in itertools.count(1))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._loop_thread.close()

    def pause(
        self,
        input: Any,
        *,
        thread_id: str | None = None,
        metadata: Mapping[str, Any] | None = None,
        context: Any = None,
    ) -> str:
        """Run the graph until it waits, and give the thread's id."""
        thread_id = thread_id or next(self._ids)
        self._records.setdefault(thread_id, Record(ThreadRow(thread_id)))
        self._invoke(thread_id, input, metadata or {}, context)
        if not self._records[thread_id].waits:
            raise AssertionError("the graph ran without pausing, or at a breakpoint that no policy names")
        return thread_id

    def answer(self, thread_id: str, answer: Any, *, index: int = 0, context: Any = None) -> None:
        """Answer one of `questions(thread_id)` as a person would."""
        wait = self._assess(thread_id).thread.waits[index]
        given: Any = None if wait.place.is_breakpoint else Command(resume={wait.interrupt_id: answer})
        self._invoke(thread_id, given, {}, context)

    def questions(self, thread_id: str) -> list[Any]:
        """The payloads that are waiting. A breakpoint's is None."""
        return [wait.payload for wait in self._assess(thread_id).thread.waits]

    def state(self, thread_id: str) -> Any:
        return self.graph.get_state({"configurable": {"thread_id": thread_id}}).values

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

    def _invoke(self, thread_id: str, given: Any, metadata: Mapping[str, Any], context: Any) -> None:
        """A run of the agent's own."""
        own, thread = self._own, self._read(thread_id)
        thread = replace(thread, metadata={**thread.metadata, **metadata})
        new_state = given if isinstance(given, dict) else {}
        options = own.options.for_thread(
            thread, None, lambda: stored_state(self._saver, own.graph, thread_id) | new_state
        )
        context = next((given for given in (context, self._context) if given is not None), options.context)
        config = options.config(thread) | {"metadata": dict(metadata)}
        with ExitStack() as scope:
            if own.is_per_thread:
                self.graph = self._with_breakpoints(own.build(config, context, scope))
            self._handle(self.graph, own.is_async).call(self.graph, "invoke", given, config, context=context)
        self._keep(self._assess(thread_id), act=False)

    def _with_breakpoints(self, graph: Any) -> Any:
        """As the agent compiles it."""
        spec = self._own.spec
        breakpoints = {"interrupt_before_nodes": spec.interrupt_before, "interrupt_after_nodes": spec.interrupt_after}
        return graph.copy({key: nodes for key, nodes in breakpoints.items() if nodes})

    def _handle(self, graph: Any, is_async: bool) -> GraphHandle:
        return GraphHandle(graph, self._tables, self._loop_thread.loop if is_async else None)

    def _read(self, thread_id: str) -> Thread:
        return self._tables.read([thread_id])[0]

    def _until(self, end: datetime, stop_at_final: bool) -> list[str]:
        before = len(self.steps)
        while True:
            finals = sum(self._keep(self._assess(thread_id), act=True) for thread_id in list(self._records))
            records = self._records.values()
            retries = (row.final_due for record in records for row in record.waits if row.setback)
            due = min(filter(None, (*(record.thread.due for record in records), *retries)), default=None)
            if (finals and stop_at_final) or (not finals and (due is None or due > end)):
                if stop_at_final and not finals:
                    details = [row.detail for record in self._records.values() for row in record.waits if row.detail]
                    raise AssertionError(f"the final step would not run: {'; '.join(details)}")
                return [step.action for step in self.steps[before:]]
            self.now = self.now if finals else max(self.now, due or end)

    def _assess(self, thread_id: str) -> Assessment:
        policies = {name: PolicyRow(_LONG_AGO, version) for name, version in self._config.timings.items()}
        (thread,) = self._tables.read([thread_id], self._config.breakpoints)
        evidence = self._tables.evidence([(row.key, row.place) for row in self._records[thread_id].waits])
        return assess(self._config, Status(self.now, policies=policies), thread, self._records[thread_id], evidence)

    def _keep(self, assessment: Assessment, act: bool) -> bool:
        """Remember an assessment as the ledger would. True if a final step ran."""
        change, thread = assessment.change, assessment.thread
        notices: dict[object, Notice] = {(n.key, n.action): n for n in change.notices}
        self.steps += [Step(n.thread_id, n.action, n.policy, self.now, text=n.data["text"]) for n in notices.values()]
        heard = {notice.key for notice in change.notices if notice.receiver}
        rows = tuple(
            replace(r, notified_at=r.notified_at or self.now) if r.key in heard else r for r in assessment.rows
        )
        decisions = [replace(decision, settled=True) for decision in assessment.record.decisions]
        check = partial(self._carry_out, only_check=True)
        done = group = next_group(assessment.ready) if act else []
        if group and (result := on_first_fit(group, self._carry_out, check)).outcome is not Outcome.DONE:
            done, tried = [], {item.row.key: item for item in group}
            rows = tuple(self._after_setback(row, tried[row.key], result) if row.key in tried else row for row in rows)
        for row, order in ((item.row, item.order) for item in done if item.order):
            decisions.append(Decision.of_order(order, row.place, thread.head, self.now, DecisionState.TAKEN))
            self.steps.append(Step(thread.id, order.action, order.policy, self.now, order.answer))
        self._records[thread.id] = Record(change.thread, rows, tuple(decisions))
        if group or heard:
            self._keep(self._assess(thread.id), act=False)
        return bool(done)

    def _after_setback(self, row: WaitRow, item: Ready, result: Result) -> WaitRow:
        """Raises AssertionError, unless the daemon would go on to close the thread."""
        step, order = self._config.by_name[str(row.policy)].final, item.order
        is_untouched = result.outcome is Outcome.FAILED and bool(self._read(row.thread_id).wait(row.key))
        if result.cause == Cause.TRIPPED:
            raise AssertionError(f"the policy would halt ({result.cause}): {result.detail}")
        if order and result.cause != Cause.NOT_TAKEN:  # the daemon would not start the node again
            is_untouched = is_untouched and order.may_repeat(row.node or "")
        if not (order and not order.close and step and step.otherwise and (is_untouched or is_lasting(result))):
            verdict = "the timeout would fail" if result.outcome is Outcome.FAILED else "the daemon would refuse"
            said = f"{verdict} ({result.cause}): {with_advice(result.cause, result.detail, result.advice)}"
            raise AssertionError("\n\n".join(filter(None, [said, result.traceback])))
        not_taken = result.detail if result.cause == Cause.NOT_TAKEN else None
        setback = setback_after(row, result, self.now, self._config.resume.max_attempts, can_close=True)
        return replace(row, setback=setback, attempt=Attempt(not_taken=not_taken))

    def _carry_out(self, orders: Sequence[Order], only_check: bool = False) -> Result:
        """What a worker does, less the lock and the ledger."""
        order = orders[0]
        if not order.needs_graph:
            return Result(Outcome.DONE)
        if (loaded := self._graph_named(str(order.graph))) is None:
            detail = f'the policy names the graph "{order.graph}", but this is a rehearsal of "{self._name}"'
            return Result(Outcome.REFUSED, Cause.WRONG_GRAPH, detail)
        known = self._records[order.thread_id]
        try:
            with loaded.prepare(order, self._tables, self._saver) as (graph, is_async, options):
                run = Run(self._handle(graph, is_async), orders, options)
                if only_check:
                    return run.foresee()
                run.check()
                keys = {order.key for order in orders}
                return run.carry_out({row.key: row.place for row in known.waits if row.key in keys}, orders)
        except Exception as error:
            return result_of(error)

    def _graph_named(self, name: str) -> LoadedGraph | None:
        """One that is resumed over HTTP cannot be imported, so only the graph that was given can stand for it."""
        spec = self._config.graphs[name]
        if name not in self._loaded and spec.source:
            self._loaded[name] = LoadedGraph(name, spec, self._config.folder, self._saver, self._loop_thread)
            check_config(self._config, self._loaded)
        return self._loaded.get(name, None if self._name else self._own)
