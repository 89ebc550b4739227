"""Choose the runner for an order. An expiry that does not close its thread needs no graph, and is done here."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass

from sweeper.base.errors import Refused
from sweeper.base.model import Attention, Order, Outcome, Result
from sweeper.base.outbound import Outbound
from sweeper.decisions import transitions
from sweeper.decisions.standing import undecided, with_ledger
from sweeper.ledger import Ledger
from sweeper.policy.schema import Config
from sweeper.runners import Runner
from sweeper.runners.http_client import HttpRunner
from sweeper.runners.worker_pool import Pool
from sweeper.sources import Reader


@dataclass(frozen=True)
class ExpiryRunner(Runner):
    """Decides waits in the ledger, and leaves LangGraph's tables as they are."""

    ledger: Ledger
    reader: Reader

    def carry_out(self, orders: Sequence[Order]) -> Result:
        with self.ledger.decisions.lock(orders[0].thread_id) as lock:
            if not lock.held:
                return Result(Outcome.BUSY, detail="another run has the thread")
            (thread,) = self.reader.read([orders[0].thread_id], orders[0].interrupt_before)
            thread = with_ledger(thread, lock.record)
            decided = transitions.record_expiry(self.ledger, lock, thread, undecided(lock, thread, orders))
            return Result(Outcome.DONE if decided else Outcome.GONE)


class Runners:
    """The runners of one configuration. Making them loads the graphs, and raises `ConfigError` if that fails."""

    def __init__(self, config: Config, ledger: Ledger, reader: Reader, http: Outbound) -> None:
        self._config, self._ledger, self._reader, self._http = config, ledger, reader, http
        self._pool = Pool(config)
        self.notes, self.close = self._pool.notes, self._pool.close

    @contextmanager
    def reserve(self, orders: Sequence[Order]) -> Iterator[dict[str | None, Runner] | None]:
        """A runner for each order's graph, once a worker is free if one is needed. None if they have closed."""
        graphs = self._config.graphs
        names = [str(order.graph) for order in orders if order.needs_graph]
        if gone := [name for name in names if name not in graphs]:
            raise Refused(Attention.WRONG_GRAPH, f'the graph "{gone[0]}" has left the configuration')
        needs_worker = any(graphs[name].source for name in names)
        with self._pool.borrow() if needs_worker else nullcontext() as worker:
            yield {order.graph: self._for(order, worker) for order in orders} if worker or not needs_worker else None

    def _for(self, order: Order, worker: Runner | None) -> Runner:
        if not order.needs_graph:
            return ExpiryRunner(self._ledger, self._reader)
        graph, timeout = self._config.graphs[str(order.graph)], self._config.step_limit(order.graph).total_seconds()
        if worker and graph.source:
            return worker
        return HttpRunner(self._ledger, self._reader, self._http, graph, timeout)
