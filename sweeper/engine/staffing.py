"""Notice when other people have become responsible for an open wait, by a rota, an absence or an edited file."""

import time
from contextlib import suppress
from dataclasses import replace

from sweeper.base.errors import LookupFailed
from sweeper.base.model import Key
from sweeper.base.notice import Staffing
from sweeper.engine.context import Context
from sweeper.ledger.records import WaitRow
from sweeper.people.roles import Roles

SECONDS = 3.0  # of lookups after each scan. A round that takes longer goes on after the next.


class StaffingCheck:
    """Looks up each team that has open waits. Only the waits of a team that has changed are read."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self._began: float | None = None  # of the round that is under way. What it has looked up is not asked again.
        self._after = Key("", "", 0)
        self._checked: object = None  # the people and policies under which every wait was last looked at

    def run(self) -> None:
        context, config, until = self._context, self._context.config, time.monotonic() + SECONDS
        if not any(policy.assignee for policy in config.policies):
            return
        self._began, now, present = self._began or time.monotonic(), context.ledger.now(), {}
        roles = {name: Roles.under(config, name, context.directory, now, self._began) for name in config.by_name}
        for assignees, policy in context.ledger.threads.teams():
            if time.monotonic() > until:
                return
            with suppress(
                LookupFailed, KeyError
            ):  # a notice reports the first, and the next assessment cures the other
                present[assignees, policy] = roles[policy].team(assignees).present
        setting = config.stamp, config.listed_people
        while rows := context.ledger.threads.restaffed(present, self._after, every=setting != self._checked):
            changed = []
            for row in rows:
                with suppress(LookupFailed):
                    staffing = _staffing(row, roles[str(row.policy)], config.by_name[str(row.policy)].needs or 1)
                    changed += [(row, staffing)] if staffing != row.staffing else []
                self._after = row.key
                if time.monotonic() > until:
                    break
            self._write(changed)
            if time.monotonic() > until:
                return
        self._began, self._after, self._checked = None, Key("", "", 0), setting

    def _write(self, changed: list[tuple[WaitRow, Staffing]]) -> None:
        news = [
            row.thread_id
            for row, new in changed
            if new.former is not None or new.problem != (row.staffing or Staffing()).problem
        ]
        if changed:
            self._context.ledger.threads.set_staffing([replace(row, staffing=new) for row, new in changed], news)
            self._context.wake.set()


def _staffing(row: WaitRow, roles: Roles, needs: int) -> Staffing:
    old, new = row.staffing or Staffing(), roles.staffing(row.assignees, row.requester, needs)
    is_news = old.present is not None and not set(new.present or ()) <= set(old.present)
    return replace(new, former=old.former if old.former is not None else old.present if is_news else None)
