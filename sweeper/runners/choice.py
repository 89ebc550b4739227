"""Choose the runner for an order. An expiry that does not close its thread needs no graph, and is done here."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

from sweeper.base.errors import Refused
from sweeper.base.model import Cause, GraphNotes, Order, Outcome, Result
from sweeper.base.outbound import Outbound
from sweeper.decisions import transitions
from sweeper.decisions.standing import undecided, with_ledger
from sweeper.ledger import Ledger
from sweeper.policy.schema import Config
from sweeper.runners import Runner
from sweeper.runners.route import RouteRunner
from sweeper.runners.workers import Pool
from sweeper.sources import Reader


def _served(config: Config, ledger: Ledger, reader: Reader, http: Outbound) -> Runner:
    from sweeper.runners.served import ServedRunner  # the server's SDK is slow to import

    return ServedRunner(config, ledger, reader)


RUNNERS: dict[str, Callable[[Config, Ledger, Reader, Outbound], Runner]] = {
    "import": lambda config, *_: Pool(config),
    "url": RouteRunner,
    "served": _served,
}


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
        self._graphs, self._expiry = config.graphs, ExpiryRunner(ledger, reader)
        used = {graph.runner for graph in config.graphs.values()}
        self._by_key = {key: make(config, ledger, reader, http) for key, make in RUNNERS.items() if key in used}
        self.notes: list[GraphNotes] = [runner.notes for runner in self._by_key.values()]

    @contextmanager
    def reserve(self, orders: Sequence[Order]) -> Iterator[dict[str | None, Runner] | None]:
        """A runner for each order's graph, once all of them are free. None if they have closed."""
        names = [str(order.graph) for order in orders if order.needs_graph]
        if gone := [name for name in names if name not in self._graphs]:
            raise Refused(Cause.WRONG_GRAPH, f'the graph "{gone[0]}" has left the configuration')
        with ExitStack() as stack:
            keys = {name: self._graphs[name].runner for name in names}
            free = {key: stack.enter_context(self._by_key[key].reserve()) for key in {*keys.values()}}
            chosen = {o.graph: free[keys[str(o.graph)]] if o.needs_graph else self._expiry for o in orders}
            yield None if None in chosen.values() else {name: runner for name, runner in chosen.items() if runner}

    def close(self) -> None:
        for runner in self._by_key.values():
            runner.close()
