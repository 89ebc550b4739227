"""Carry orders out through Agent Server or Aegra, so that the server's status and its list of runs stay true.

The orders go to the graph's guard as a run, which has the context of the run that asked. The guard locks the thread,
commits the decisions and proves the answer, as a worker does. So if a result is lost, the next attempt finds out.
"""

import itertools
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from sweeper.base import signing
from sweeper.base.errors import Busy, DatabaseError, Refused, describe
from sweeper.base.model import Cause, Order, Outcome, Result, Thread
from sweeper.base.plain import one_line
from sweeper.decisions.resume_message import EMPTY_COMMAND, ORDERS, RESULT, encode, heard, is_empty
from sweeper.graph.options import RUN_ID
from sweeper.ledger import Ledger
from sweeper.policy.schema import Config, Graph
from sweeper.runners import Runner
from sweeper.runners.served_closing import close_unguarded
from sweeper.sources import Reader
from sweeper.sources.server import view
from sweeper.sources.server.checkpoints import Needed
from sweeper.sources.server.client import Api, RequestRefused

RUNS_AT_ONCE = 20
SETTLE = 3.0  # seconds for which other runs of the thread are given to end, before Aegra's status is looked at
# Configurable values that the server sets for each run, or that pin a run to a checkpoint.
_NOT_INHERITED = ("__", "langgraph_")
_OF_ONE_RUN = {
    "run_id",
    "thread_id",
    "graph_id",
    "assistant_id",
    "cron_id",
    "x-request-id",
    "checkpoint_id",
    "checkpoint_ns",
    "checkpoint_map",
}
_NO_GUARD = 'no guard with this `secret` answers for the graph "{}" on the server'
_NOT_THERE = "the server does not show this thread to our key. Aegra shows a thread only to its owner"


@dataclass
class _Following:
    """What has been heard of a run."""

    run_id: str | None = None
    result: Result | None = None
    error: Exception | None = None
    heard_at: float = field(default_factory=time.monotonic)


class ServedRunner(Runner):
    """Starts runs on the server."""

    def __init__(self, config: Config, ledger: Ledger, reader: Reader) -> None:
        self._config, self._ledger, self._reader = config, ledger, reader
        self._api = Api(config.server_access, config.scan.statement_timeout.total_seconds())
        self._is_aegra = bool(config.database.dsn)  # the only server whose tables are read
        self._closed = threading.Event()

    def close(self) -> None:
        """A run goes on without us, and the ledger will show how it has ended."""
        self._closed.set()

    def check(self, orders: Sequence[Order]) -> Result:
        return self._attempt(orders, only_check=True)

    def carry_out(self, orders: Sequence[Order]) -> Result:
        return self._attempt(orders, only_check=False)

    def _attempt(self, orders: Sequence[Order], only_check: bool) -> Result:
        graph, thread_id = self._config.graphs[str(orders[0].graph)], orders[0].thread_id
        try:
            (thread,) = self._reader.read([thread_id])
            if not thread.head:
                return Result(Outcome.GONE)
            assistant, earlier = self._origin(thread, graph)
            if graph.secret:
                self._require_guard(thread_id, graph)
            elif self._is_aegra:
                raise Refused(
                    Cause.UNGUARDED, "Aegra does not learn that a thread was closed, unless a guard closes it"
                )
            if only_check:
                return Result(Outcome.DONE)
            if not graph.secret:
                return close_unguarded(self._api, self._ledger, self._reader, orders)
            result = self._run(orders, assistant, _run_options(orders, graph, earlier))
            if self._is_aegra:
                with suppress(DatabaseError):
                    self._mend_status(orders[0], assistant, result)
            return result
        except Refused as refusal:
            return Result.refused(refusal)
        except Busy as busy:
            return Result(Outcome.BUSY, busy.cause, str(busy))
        except DatabaseError as error:
            if isinstance(error, RequestRefused) and error.status == 409:
                return Result(Outcome.BUSY, detail="another run has the thread")
            return Result(Outcome.REFUSED, Cause.UNREACHABLE, str(error))

    def _origin(self, thread: Thread, graph: Graph) -> tuple[str, Mapping[str, Any] | None]:
        """The assistant, and the run that asked. Somebody may have deleted either."""
        sdk = self._api.sdk
        if (listed := _unless_missing(sdk.threads.get, thread.id)) is None:
            raise Refused(Cause.UNREACHABLE, _NOT_THERE)
        earlier = self._run_that_asked(thread)
        assistant_id = (earlier or listed["metadata"]).get("assistant_id")
        assistant = _unless_missing(sdk.assistants.get, assistant_id) if assistant_id else None
        if (own := (assistant or listed["metadata"]).get("graph_id")) != graph.served:
            raise Refused(Cause.WRONG_GRAPH, f'the graph "{one_line(own)}" ran this thread, and not "{graph.served}"')
        return assistant["assistant_id"] if assistant else own, earlier

    def _run_that_asked(self, thread: Thread) -> Mapping[str, Any] | None:
        """The newest run that ran a node.

        The newest checkpoint may name an older one, because a run that only reaches its node's next question writes no
        checkpoint. A run that the guard has refused is an `error` on Agent Server. On Aegra, only its lack of a
        decision shows that.
        """
        decisions = self._ledger.threads.record(thread.id).decisions
        admitted = {thread.metadata.get("run_id"), *(d.run_id for d in decisions if d.head == thread.head)}
        for run in self._runs(thread.id):
            if run["run_id"] in admitted or (not self._is_aegra and _has_run_a_node(run)):
                return run
        return None

    def _runs(self, thread_id: str) -> Iterator[Mapping[str, Any]]:
        """Newest first."""
        for offset in itertools.count(0, RUNS_AT_ONCE):
            yield from (page := self._api.sdk.runs.list(thread_id, limit=RUNS_AT_ONCE, offset=offset))
            if len(page) < RUNS_AT_ONCE:
                return

    def _require_guard(self, thread_id: str, graph: Graph) -> None:
        """Any other graph would raise for our run, and so leave the thread with the status `error`."""
        assert graph.secret
        request = view.request(thread_id, Needed(), graph.secret.get_secret_value())
        if view.replied(self._api.sdk.threads.get_history(thread_id, limit=1, checkpoint=request)) is None:
            raise Refused(Cause.UNGUARDED, _NO_GUARD.format(graph.served))

    def _run(self, orders: Sequence[Order], assistant: str, options: Mapping[str, Any]) -> Result:
        run, thread_id, limit = _Following(), orders[0].thread_id, self._config.step_limit(orders[0].graph)

        def follow() -> None:
            try:
                for part in self._api.sdk.runs.stream(thread_id, assistant, **options):
                    run.heard_at = time.monotonic()
                    if part.event == "metadata":
                        run.run_id = part.data["run_id"]
                    elif part.event == "custom" and RESULT in part.data:
                        run.result = heard(part.data[RESULT])
            except Exception as error:
                run.error = error

        (follower := threading.Thread(target=follow, name="served", daemon=True)).start()
        while follower.is_alive():  # the server's heartbeats keep the stream open for any length of time
            follower.join(0.1)
            if self._closed.is_set() and not run.result:
                raise Busy("its run goes on on the server")
            if time.monotonic() > run.heard_at + limit.total_seconds():
                if run.run_id:
                    self._api.sdk.runs.cancel(thread_id, run.run_id)
                raise Busy("its run on the server has made no progress in the time that a step may take", Cause.STUCK)
        if run.result:
            return run.result
        if isinstance(run.error, DatabaseError):
            raise run.error
        how = f"was lost ({describe(run.error)})" if run.error else "was cancelled, or has failed"
        raise Busy(f"its run on the server {how} before the guard had given a result", Cause.STUCK)

    def _mend_status(self, order: Order, assistant: str, result: Result) -> None:
        """Aegra lets runs overlap, and takes the status from the last to end. An empty run sets it anew."""
        sdk, thread_id, give_up_at = self._api.sdk, order.thread_id, time.monotonic() + SETTLE
        while time.monotonic() < give_up_at:
            if live := [run for run in sdk.runs.list(thread_id, limit=5) if run["status"] in ("pending", "running")]:
                # An earlier run of ours that a crash has ended is listed as running for ever.
                for run in live:
                    if result.outcome is Outcome.DONE and _is_ours_and_older(run, order):
                        sdk.runs.cancel(thread_id, run["run_id"])
                time.sleep(0.1)
                continue
            status, (thread,) = sdk.threads.get(thread_id)["status"], self._reader.read([thread_id], None)
            is_asking = any(wait.is_open for wait in thread.questions)
            if (
                status == "busy"
                or (is_asking and status != "interrupted")
                or (status == "interrupted" and not thread.waits)
            ):
                sdk.runs.create(thread_id, assistant, command=EMPTY_COMMAND)
            return


def _has_run_a_node(run: Mapping[str, Any]) -> bool:
    command = run["kwargs"].get("command")
    return run["status"] == "success" and (
        command is None or not is_empty(*map(command.get, ("resume", "goto", "update")))
    )


def _is_ours_and_older(run: Mapping[str, Any], order: Order) -> bool:
    sent = ((run.get("config") or {}).get("configurable") or {}).get(ORDERS)
    return isinstance(sent, dict) and sent.get("run_id") != order.run_id


def _unless_missing(get: Any, *ids: str) -> Any:
    try:
        return get(*ids)
    except RequestRefused as error:
        if error.status in (404, 422):  # the second is for an id that is no UUID
            return None
        raise


def _run_options(orders: Sequence[Order], graph: Graph, earlier: Mapping[str, Any] | None) -> dict[str, Any]:
    """A run inherits nothing from the one before. Agent Server takes a context or configurable values, and not both."""
    assert graph.secret
    given = (earlier or {}).get("kwargs", earlier) or {}  # Aegra lists them with the run's other fields
    config = given.get("config") or {}
    values = {**(config.get("configurable") or {}), **(given.get("context") or {})}
    values = {name: v for name, v in values.items() if not name.startswith(_NOT_INHERITED) and name not in _OF_ONE_RUN}
    values |= {**graph.configurable, **(graph.context or {}), **(orders[0].context or {})}
    values[ORDERS] = {
        "orders": [signing.wrapped(encode(order), graph.secret.get_secret_value()) for order in orders],
        "run_id": orders[0].run_id,
        "has_context": bool(earlier or graph.context is not None or graph.context_from),
    }
    limit = graph.recursion_limit or config.get("recursion_limit")
    return {
        "command": EMPTY_COMMAND,
        "config": {"configurable": values} | ({"recursion_limit": limit} if limit else {}),
        "interrupt_before": given.get("interrupt_before"),
        "interrupt_after": given.get("interrupt_after"),
        "durability": graph.durability,
        "metadata": {RUN_ID: orders[0].run_id},
        "stream_mode": ["custom", "values"],
        "multitask_strategy": "reject",
        "on_disconnect": "continue",
    }
