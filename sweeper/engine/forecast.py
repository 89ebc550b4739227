"""Which final steps could not succeed if they were due now. No node runs and nothing is written."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from sweeper.engine.assessment import Assessment
from sweeper.engine.attempt_rules import CarryOut, Ready, is_lasting, next_group, on_first_fit
from sweeper.errors import Refused
from sweeper.model import Key, Order, Outcome, Result
from sweeper.policy.schema import Config

MOST_CHECKED = 5000  # threads; loading each one into its graph takes several milliseconds


class Problem(NamedTuple):
    """Why a wait cannot be given its final step."""

    detail: str
    closes: bool  # `otherwise: close` will end the wait instead
    traceback: str | None = None


class Forecast:
    """Finds the problems of waits. `check` tries orders on their graph; without it, only the other problems show."""

    def __init__(self, config: Config, check: CarryOut | None) -> None:
        self._config, self._check_graph = config, check
        self._checked: set[str] = set()
        self.is_cut_short = False

    @property
    def checked(self) -> int:
        return len(self._checked)

    def problems(self, assessment: Assessment) -> dict[Key, Problem]:
        found: dict[Key, Problem] = {}
        pending = [Ready(row, assessment.orders[row.key]) for row in assessment.rows if row.key in assessment.orders]
        while group := next_group([item for item in pending if item.row.policy == pending[0].row.policy]):
            pending = [item for item in pending if item not in group]
            if problem := self._problem(group):
                found |= {item.row.key: problem for item in group}
        return found

    def _problem(self, group: list[Ready]) -> Problem | None:
        result, order = on_first_fit(group, self._check), group[0].order
        if result.outcome not in (Outcome.REFUSED, Outcome.FAILED):
            return Problem(order.otherwise, closes=True) if order and order.otherwise else None
        step, detail = self._config.by_name[str(group[0].row.policy)].final, str(result.detail)
        will_fail = is_lasting(result) or result.outcome is Outcome.FAILED
        if order and not order.close and step and step.otherwise and will_fail:
            closing = on_first_fit([_as_close(item, result.cause) for item in group], self._check)
            if closing.outcome is Outcome.DONE:
                return Problem(result.cause, closes=True)
            detail = f"{result.cause}, and it cannot be closed either: {closing.detail}"
        return Problem(detail, closes=False, traceback=result.traceback)

    def _check(self, orders: Sequence[Order]) -> Result:
        order = orders[0]
        if not (self._check_graph and order.needs_graph and self._config.graphs[str(order.graph)].source):
            return Result(Outcome.DONE)
        if self.checked >= MOST_CHECKED and order.thread_id not in self._checked:
            self.is_cut_short = True
            return Result(Outcome.DONE)
        self._checked.add(order.thread_id)
        return self._check_graph(orders)


def _as_close(item: Ready, reason: str) -> Ready:
    assert not isinstance(item.orders, Refused)
    closes = (replace(order, means="expire", close=True, update=None, otherwise=reason) for order in item.orders)
    return Ready(item.row, tuple(closes))
