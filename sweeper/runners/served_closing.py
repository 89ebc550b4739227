"""Close a thread on Agent Server with no guard's help, which only `guard: false` allows.

The API ends a thread's run whatever the thread holds by then, and takes no values. So a question that is asked between
our read and that request is ended too.
"""

from collections.abc import Sequence

from sweeper.base.errors import Busy
from sweeper.base.model import Cause, Order, Outcome, Result
from sweeper.decisions import transitions
from sweeper.decisions.standing import undecided, with_ledger
from sweeper.ledger import Ledger
from sweeper.sources import Reader
from sweeper.sources.server.client import Api, RequestRefused


def close_unguarded(api: Api, ledger: Ledger, reader: Reader, orders: Sequence[Order]) -> Result:
    """Raises `Busy`, `Refused` or `DatabaseError`."""
    thread_id, breakpoints = orders[0].thread_id, orders[0].interrupt_before
    with ledger.decisions.lock(thread_id) as lock:
        (thread,) = reader.read([thread_id], breakpoints)
        if not lock.held or thread.fault:
            raise Busy(thread.fault or "another run has the thread")
        thread = with_ledger(thread, lock.record)
        # The reply to an earlier attempt was lost. A closing is the only edit that leaves nothing to run.
        lost = [decision for decision in lock.record.begun if not thread.wait_or_detached(decision.key)]
        if lost and thread.was_edited and not thread.waits:
            transitions.finish(ledger, lost)
            return Result(Outcome.DONE)
        transitions.supersede(ledger, lost, "somebody answered without the guard")
        decisions = [decision for decision in lock.record.begun if decision not in lost]
        decisions = decisions or transitions.begin_timeout(ledger, lock, thread, undecided(lock, thread, orders))
        if not decisions:
            return Result(Outcome.GONE)
        try:
            api.sdk.threads.update_state(thread_id, None, as_node="__end__")
        except RequestRefused:
            transitions.take_back(ledger, decisions)
            raise
        (after,) = reader.read([thread_id], breakpoints)
        if after.fault or any(after.wait_or_detached(decision.key) for decision in decisions):
            return Result(Outcome.FAILED, Cause.STUCK, "the server took the request to close, but still shows the wait")
        transitions.finish(ledger, decisions)
        return Result(Outcome.DONE)
