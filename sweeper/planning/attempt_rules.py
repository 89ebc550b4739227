"""The rules of an attempt at final steps: which waits go together, which graph is used, and what follows a failure.

There is no I/O here, so the daemon, `doctor` and `Rehearsal` all follow the same rules.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from typing import NamedTuple

from sweeper.base.errors import Refused
from sweeper.base.model import Cause, Order, Outcome, Result
from sweeper.base.plain import one_line
from sweeper.ledger.records import Setback, WaitRow

CarryOut = Callable[[Sequence[Order]], Result]
Orders = tuple[Order, ...] | Refused  # one order for each graph that may fit the thread, or why there can be none
_LASTING = (Cause.BAD_ANSWER, Cause.WRONG_GRAPH, Cause.NOT_TAKEN)  # waiting cures none of these
_BOTH_FIT = (
    'If they are versions of one agent, add `version_of: {0}` to the graph "{1}", and the first in the list is used. '
    "Otherwise give each agent a policy of its own, or a `name` in create_agent()."
)


class Ready(NamedTuple):
    """A wait with its final step, or with a person's answer."""

    row: WaitRow
    orders: Orders
    person: str | None = None  # whose answer it is

    @property
    def order(self) -> Order | None:
        return None if isinstance(self.orders, Refused) else self.orders[0]


def next_group(ready: Sequence[Ready]) -> list[Ready]:
    """Those waits of a thread that one run can answer. People's answers come first, then unfinished timeouts."""

    def kind(item: Ready) -> object:
        if item.person:  # each runs alone, so that no other's failure holds it up
            return item.row.key
        if isinstance(item.orders, Refused):
            return str(item.orders)
        return item.row.recovering, [(o.graph, o.context, o.action, o.close) for o in item.orders]

    ready = sorted(ready, key=lambda item: (not item.person, not item.row.recovering, item.row.answer_due))
    first = kind(ready[0]) if ready else None
    return [item for item in ready if kind(item) == first]


def on_first_fit(group: Sequence[Ready], run: CarryOut, check: CarryOut) -> Result:
    """Give a group's orders to each of its graphs in turn, until one of them does not refuse the thread.

    `check` says whether a graph could take them, and runs no node.
    """
    if isinstance(refusal := group[0].orders, Refused):
        return Result.refused(refusal)
    turns = list(zip(*(item.orders for item in group if isinstance(item.orders, tuple)), strict=True))
    if turns[0][0].close and len(turns) > 1:  # nearly any graph can close a thread, but its own loses nothing
        turns = [tuple(replace(order, must_fit=True) for order in orders) for orders in turns] + turns
    elif len({orders[0].agent for orders in turns} - {None}) > 1:  # LangGraph does not store whose a thread is
        checked = [(orders, check(orders)) for orders in turns]
        fitting = [(orders, result) for orders, result in checked if result.cause != Cause.WRONG_GRAPH]
        if len(names := dict.fromkeys(orders[0].agent for orders, _ in fitting if orders[0].agent)) > 1:
            detail = 'the graphs "{}" and "{}" both fit the thread'.format(*names)
            both = Result(Outcome.REFUSED, Cause.WRONG_GRAPH, detail, _BOTH_FIT.format(*names))
            return next((result for _, result in fitting if result.outcome is not Outcome.DONE), both)
        turns = [orders for orders, _ in fitting] or turns
    misfits: dict[str | None, Result] = {}
    for orders in turns:
        result = run(orders)
        is_misfit = result.cause == Cause.WRONG_GRAPH or (orders[0].close and is_lasting(result))
        if not is_misfit:
            return result
        misfits[orders[0].graph] = result
    unbuilt = [misfit for misfit in misfits.values() if misfit.outcome is Outcome.FAILED]  # and may fit next time
    if unbuilt or len(misfits) == 1:
        return unbuilt[0] if unbuilt else result
    causes = " ".join(f"({name}: {misfit.detail})" for name, misfit in misfits.items())
    return replace(result, detail=f"no listed graph fits {causes}", advice=None)


def is_lasting(result: Result) -> bool:
    """Whether the same order would be refused again."""
    return result.outcome is Outcome.REFUSED and result.cause in _LASTING


def setback_after(row: WaitRow, result: Result, now: datetime, max_attempts: int, can_close: bool) -> Setback:
    """After an attempt that did not succeed. `can_close` says that `otherwise: close` may take the answer's place."""
    last, failed = row.setback or Setback(0, now), result.outcome is Outcome.FAILED
    failures, detail, gives_up = last.failures + failed, result.detail and one_line(result.detail, 500), False
    if result.cause in (Cause.UNFINISHED, Cause.TRIPPED):
        gives_up, can_close = True, False
        if result.cause == Cause.UNFINISHED and last.failures:  # only the attempt before knows why the node stopped
            detail = last.detail if last.cause == Cause.UNFINISHED else f"{detail} ({last.detail})"
    elif failed and result.cause == Cause.NOT_TAKEN:
        gives_up = True
    elif failed and failures >= max_attempts and not last.gave_up:
        gives_up, detail = True, f"gave up after {failures} attempts: {detail}"
    elif can_close and not row.recovering:
        gives_up = is_lasting(result)
    closes_now = gives_up and can_close and not last.gave_up
    return Setback(
        last.count + 1,
        now if closes_now else now + backoff(last.count, result),
        result.cause,
        detail,
        result.advice,
        counted=last.counted or (failed and not result.may_pass),
        failures=failures,
        gave_up=last.gave_up or (detail if gives_up else None),
    )


def backoff(count: int, result: Result) -> timedelta:
    """2 s, 6 s, 18 s, ... up to five minutes. While the thread is busy or a database is away, up to half a minute."""
    may_pass = result.outcome is Outcome.REFUSED and result.cause in (Cause.UNREACHABLE, Cause.STUCK)
    longest = 30 if may_pass or result.outcome in (Outcome.BUSY, Outcome.GONE) else 300
    return timedelta(seconds=min(2 * 3 ** min(count, 10), longest))
