"""What a worker process works with: the graphs, savers of its own, and the ledger."""

import os
from collections.abc import Callable, Sequence
from datetime import timedelta

from sweeper.base.causes import words_for
from sweeper.base.errors import Refused
from sweeper.base.forks import end_if_forked
from sweeper.base.model import Cause, GraphNotes, Order, Result
from sweeper.config.stores import open_ledger, open_savers
from sweeper.decisions.carrying_out import LocalRunner
from sweeper.graph import internals, marking
from sweeper.graph.handle import GraphHandle
from sweeper.graph.loop_thread import LoopThread
from sweeper.graph.run import Run, result_of
from sweeper.planning.timeline import UNGUARDED
from sweeper.policy.schema import Config
from sweeper.runners.workers.graphs import LoadedGraph, check_config


class WorkerJobs:
    """Making one loads the graphs, and raises `ConfigError` if they are unusable."""

    def __init__(self, config: Config, on_progress: Callable[[], None]) -> None:
        self._pid = os.getpid()
        marking.is_wanted = False  # `doctor` and `plan` import the graphs too, and must write nothing
        self._config, self._on_progress = config, on_progress
        self._guarded: set[str] = set()
        self.is_stopping = False  # the daemon has asked the present run to stop at the end of its step
        self._loop_thread, self._ledger = LoopThread(), open_ledger(config)
        self._savers = open_savers(config, self._ledger, self._loop_thread.loop)
        self._graphs = {
            name: LoadedGraph(name, spec, config.folder, self._savers.for_factories, self._loop_thread)
            for name, spec in config.graphs.items()
            if spec.source
        }
        guarded = (g.graph for g in self._graphs.values() if g.graph and self._ledger.is_same_as(g.guarded_on))
        self.notes = GraphNotes(list(map(marking.mark_of, guarded)), check_config(config, self._graphs))

    def work(self, orders: Sequence[Order], only_check: bool) -> Result:
        """Carry the orders out or, with `only_check`, say whether they could be. A check runs no node."""
        result = self._work(orders, only_check)
        if result.cause == Cause.UNREACHABLE:  # what has spoiled one pool has probably spoiled them all
            self._savers.reconnect()
            self._ledger.close()  # it connects again when it is next used
        return result

    def _work(self, orders: Sequence[Order], only_check: bool) -> Result:
        order, reader = orders[0], self._savers.reader
        try:
            sync_saver, async_saver = self._savers.for_thread(order.thread_id, bool(self._config.database.serde))
            with self._graphs[str(order.graph)].prepare(order, reader, sync_saver) as (graph, is_async, options):
                end_if_forked(self._pid)  # by a factory
                saver = async_saver if is_async else sync_saver
                handle = GraphHandle(internals.clone(graph, type(graph), checkpointer=saver))
                foreseen = Run(handle, orders, options).foresee() if only_check else None
                self._require_guard(order)  # second, because a graph that does not fit needs none
                if foreseen:
                    return foreseen
                lock_for = self._config.step_limit(order.graph) + timedelta(seconds=5)
                runner = LocalRunner(
                    self._ledger, handle, options, lock_for, self._on_progress, lambda: self.is_stopping
                )
                return runner.carry_out(orders)
        except Exception as error:  # one thread's rows must not cost the others their worker
            return result_of(error)

    def _require_guard(self, order: Order) -> None:
        """The daemon has gone by the asking node, which another agent may have too. Here all nodes are known."""
        name, config = str(order.graph), self._config
        if name in self._guarded or not config.graphs[name].guard:
            return
        versions = [
            self._graphs.get(other) for other in config.graphs if config.agent_of(other) == config.agent_of(name)
        ]
        if all(loaded and not loaded.is_per_thread for loaded in versions):
            marks = [*self.notes.guards, *(self._ledger.threads.status().guards if self._ledger.version() else ())]
            if not {marking.mark_of(v.graph).nodes for v in versions if v and v.graph} & {m.nodes for m in marks}:
                has_others = len(config.graphs_of(config.by_name.get(order.policy))) > 1
                older = f' If "{name}" is an older version of a guarded graph, give it `version_of`.' * has_others
                raise Refused(Cause.UNGUARDED, UNGUARDED, words_for(Cause.UNGUARDED).advice + older)
            self._guarded.add(name)

    def close(self) -> None:
        self._savers.close()
        self._loop_thread.close()
        self._ledger.close()
