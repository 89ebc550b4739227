"""Leased notices of one receiver: drop those that are stale, send the others, and record what the service said."""

import random
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import datetime, timedelta

from sweeper.decisions import audit
from sweeper.decisions.standing import with_ledger
from sweeper.engine.context import Context
from sweeper.errors import DatabaseError
from sweeper.ledger.outbox import AttemptResult
from sweeper.logs import log
from sweeper.model import Attention, Entry, Key
from sweeper.notice import RESOLVE, Notice
from sweeper.notify.addressing import Addressing, with_link
from sweeper.notify.delivery import Delivery, Destination, Failure
from sweeper.notify.destinations import attempt
from sweeper.notify.messages import Message, in_messages
from sweeper.people.roles import Roles

GIVE_UP_AFTER = timedelta(days=3)
ADDRESSING_SECONDS = 10.0  # a quarter of a notice's lease


def backoff(attempts: int) -> timedelta:
    """A second or two, doubling up to ten minutes."""
    return timedelta(seconds=min(2 ** min(attempts, 10), 600) * random.uniform(0.5, 1))


class NoticeBatch:
    """Making one reads what the ledger knows of the notices' threads."""

    def __init__(self, context: Context, destination: Destination, notices: Sequence[Notice]) -> None:
        self._context, self._destination = context, destination
        self._untried = {notice.id: notice for notice in notices}
        status, records = context.ledger.threads.read(list({notice.thread_id for notice in notices}))
        self._read_at, self._started = status.now, time.monotonic()
        self._records = {record.thread.thread_id: record for record in records}
        self._unheard = {row.key for record in records for row in record.waits if row.notified_at is None}

    @property
    def untried(self) -> list[Notice]:
        return list(self._untried.values())

    def drop_stale(self) -> None:
        """Those are the reminders of waits that have been decided or have gone."""
        reminders = [notice for notice in self.untried if notice.is_about_open_wait]
        waiting = self._still_waiting({notice.thread_id for notice in reminders})
        stale, entries = [notice for notice in reminders if notice.key not in waiting], []
        for notice in stale:
            why = "the wait had ended" + (f"; before that, {notice.detail}" if notice.detail else "")
            entries += self._entries([notice], "dropped", why=why)
        self._record(stale, AttemptResult(entries))

    def _still_waiting(self, thread_ids: set[str]) -> set[Key]:
        """The ledger may be a scan behind the tables, so both are asked."""
        rows = [(row, record) for record in self._records.values() for row in record.waits]
        waiting = {row.key for row, record in rows if not record.decision(row.key)}
        with suppress(DatabaseError):  # a needless reminder is better than a missing one
            threads = self._context.source.read(list(thread_ids), self._context.config.breakpoints)
            threads = [with_ledger(thread, self._records[thread.id]) for thread in threads]
            waiting &= {wait.key for thread in threads for wait in (*thread.waits, *thread.detached) if wait.is_open}
        return waiting

    def address(self) -> None:
        """Replace the notices that have an audience. What slow lookups leave no time for stays untried."""
        context = self._context
        for notice in self.untried:
            if notice.audience and time.monotonic() < self._started + ADDRESSING_SECONDS:
                roles = Roles.under(context.config, notice.policy, context.directory, self._now(), self._started)
                addressed = Addressing(notice, notice.audience, roles, self._destination).result()
                context.ledger.outbox.address(self._untried.pop(notice.id), addressed)
                if addressed.problem:
                    context.changed = True
                    about = {"thread_id": notice.thread_id, "policy": notice.policy, "detail": addressed.problem}
                    log.warning("attention", reason=Attention.UNADDRESSED, **about)

    def messages(self) -> Iterator[Message]:
        config, destination = self._context.config, self._destination
        return in_messages([with_link(n, config, destination, self._now()) for n in self.untried], destination.fits)

    def deliver(self, message: Message) -> Failure | None:
        incidents, first = self._context.ledger.receivers, self._untried[message.notices[0].id]  # without its link
        if self._destination.has_incidents and incidents.note_incident(first) and first.has_wait_ended:
            message = replace(message, action=RESOLVE)  # to say that a wait has ended is to close its incident
        delivery = attempt(self._destination, message)
        result = self._result(message, delivery)
        if message.action == RESOLVE and result.retry_in is None:
            incidents.forget_incident(first)
        elif self._destination.has_incidents and delivery.is_taken:
            incidents.confirm_incident(first)
        self._record(message.notices, result)
        self._count(message.notices, delivery, result)
        return delivery.failure

    def _result(self, message: Message, delivery: Delivery) -> AttemptResult:
        """A message that reached some recipients and not others is audited as sent to those, and stays a failure."""
        notices, failure = message.notices, delivery.failure
        entries = self._entries(notices, "sent", who=delivery.recipients) if delivery.is_taken or not failure else []
        is_heard = entries and not delivery.misses_addressee and message.action != RESOLVE
        heard = {notice.thread_id for notice in notices if is_heard and notice.key in self._unheard}
        entries += self._entries(notices, "failed", why=delivery.given_up) if delivery.given_up else []
        if failure is None:
            return AttemptResult(entries, heard)
        if failure.is_final or self._now() > message.at + GIVE_UP_AFTER:
            return AttemptResult(entries + self._entries(notices, "failed", why=failure.detail), heard, failure.detail)
        retry_in = max(backoff(notices[0].attempts), failure.rest or timedelta())
        return AttemptResult(entries, heard, failure.detail, retry_in, message.finished | delivery.finished)

    def _count(self, notices: Sequence[Notice], delivery: Delivery, result: AttemptResult) -> None:
        context, first = self._context, notices[0]
        if result.retry_in:
            context.troubles += 1
            about = {"receiver": first.receiver, "thread_id": first.thread_id, "detail": result.failure}
            log.warning("will try a notice again", **about)
        for notice in notices:
            if result.retry_in:
                context.metrics.actions.labels(notice.policy, notice.audited_as, "retried").inc()
            if delivery.is_taken and notice.attempts == 1 and notice.is_about_open_wait:
                context.metrics.lateness.observe(audit.seconds_between(notice.due, self._now()))

    def _entries(
        self, notices: Sequence[Notice], outcome: str, *, who: str | None = None, why: str | None = None
    ) -> list[Entry]:
        now, versions = self._now(), self._context.config.versions
        return [audit.notice_ended(notice, now, versions, outcome, who=who, why=why) for notice in notices]

    def _record(self, notices: Sequence[Notice], result: AttemptResult) -> None:
        self._context.ledger.outbox.end_attempt(notices, result)
        self._context.report(result.audit)
        for notice in notices:
            del self._untried[notice.id]

    def _now(self) -> datetime:
        """By the ledger's clock."""
        return self._read_at + timedelta(seconds=time.monotonic() - self._started)
