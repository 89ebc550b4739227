"""Find a signed-in person's own waits.

A lookup function goes only from an id to a person. So everybody whom a wait names is looked up, to see whom the user
is or stands in for. Those lookups are used again for a while, and `access.py` then judges each wait on fresh ones.
"""

import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import compress

from sweeper.approvals.access import Viewer, Visitor, may_decide
from sweeper.approvals.question import Question, each
from sweeper.base.errors import LookupFailed, NotEntitled
from sweeper.base.model import State
from sweeper.engine.context import Context
from sweeper.ledger.records import WaitRow
from sweeper.people.directory import MOST_CALLS

MOST_OWN = 5000  # waits
SHOWN = 50  # questions on the page "Mine"
REUSE_SECONDS = 300.0
LOOKUP_SECONDS = 20.0  # for all of the lookups of one list. The next list goes on where they stopped.
_ONE_AT_A_TIME = threading.Lock()  # the other lists make do with what is known, so that they keep no page waiting


class OwnWaits:
    """Those with the nearest deadlines. With `to_decide`, the ones that the person has asked for are left out."""

    def __init__(self, context: Context, viewer: Viewer, *, to_decide: bool = False, may_look_up: bool = True) -> None:
        self._context, self._viewer = context, viewer
        self.is_uncertain = False  # a lookup has failed, so some waits may be missing
        self.people = {viewer.user, *viewer.directory.ids_with(viewer.user), *self._people(to_decide, may_look_up)}
        found = context.ledger.reports.waits_naming(self.people, to_decide, MOST_OWN + 1)
        self.has_more = len(found) > MOST_OWN
        self.rows: list[WaitRow] = []
        for row, decided_by in found[:MOST_OWN]:
            try:
                if to_decide:
                    self.rows += [row] if viewer.user in row.assignees or viewer.is_responsible(row) else []
                else:
                    self.rows += [row] if viewer.may_see(row, decided_by) else []
            except LookupFailed:
                self.is_uncertain = True

    def _people(self, to_decide: bool, may_look_up: bool) -> list[str]:
        started, named = time.monotonic(), self._context.ledger.reports.named(to_decide)

        def matters(name: tuple[str, str | None], until: float = 0) -> bool:
            try:
                return self._viewer.may_act_as(
                    *name, since=started - REUSE_SECONDS if time.monotonic() < until else None
                )
            except LookupFailed:
                self.is_uncertain = True
                return False

        people = self._viewer.config.people
        if not (may_look_up and people and people.source and _ONE_AT_A_TIME.acquire(timeout=1)):
            return [person for person, _ in filter(matters, named)]
        try:
            with ThreadPoolExecutor(MOST_CALLS - 4, "people") as pool:  # which leaves some calls for other pages
                found = pool.map(partial(matters, until=started + LOOKUP_SECONDS), named)
                return [person for person, _ in compress(named, found)]
        finally:
            _ONE_AT_A_TIME.release()

    def questions(self, thread_id: str | None = None) -> Iterator[Question]:
        """Those that the person may decide now, read a few at a time."""
        keys = [row.key for row in self.rows if row.state is State.WAITING and thread_id in (None, row.thread_id)]
        visitor, count = Visitor("page", user=self._viewer.user), 0
        for question in each(self._context, keys):
            try:
                if not (question.is_undecided and may_decide(visitor, question, self._viewer.since)):
                    continue
            except (NotEntitled, LookupFailed) as error:
                self.is_uncertain |= isinstance(error, LookupFailed)
                continue
            if (count := count + 1) > SHOWN:
                self.has_more = True
                return
            yield question
