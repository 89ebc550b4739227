"""Empties the outbox at each receiver's own pace. Each has a thread of its own, so a dead one delays no other."""

import random
import threading
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import datetime, timedelta

from sweeper.base.errors import DatabaseError, LookupFailed, describe
from sweeper.base.logs import log
from sweeper.base.model import Cause, Entry, Key
from sweeper.base.notice import RESOLVE, Notice
from sweeper.decisions import audit
from sweeper.decisions.standing import with_ledger
from sweeper.engine.context import Context, read_in_parts
from sweeper.engine.metrics import NO_POLICY
from sweeper.ledger.outbox import LEASE, AttemptResult
from sweeper.notify.addressing import Addressing, as_sent
from sweeper.notify.delivery import Delivery, Destination, Failure
from sweeper.notify.destinations import MISSING, attempt
from sweeper.notify.messages import Message, in_messages
from sweeper.people.roles import Roles

BATCH = 20
BATCH_SECONDS = 2.0  # what is not begun by then is given back, to be checked and leased afresh
FAILURES_IN_A_ROW = 3  # after so many, `run --once` no longer waits for a receiver's next turn
GIVE_UP_AFTER = timedelta(days=3)
ADDRESSING_SECONDS = 10.0  # a quarter of a notice's lease


def backoff(attempts: int) -> timedelta:
    """A second or two, doubling up to ten minutes."""
    return timedelta(seconds=min(2 ** min(attempts, 10), 600) * random.uniform(0.5, 1))


class NoticeBatch:
    """Leased notices of one receiver, to be checked, sent and recorded. Making one reads what the ledger knows."""

    def __init__(self, context: Context, destination: Destination, notices: Sequence[Notice]) -> None:
        self._context, self._destination = context, destination
        self._untried = {notice.id: notice for notice in notices}
        self._left = Counter(notice.thread_id for notice in notices)
        status, records = context.ledger.threads.read(list({notice.thread_id for notice in notices}))
        self._read_at, self._started = status.now, time.monotonic()
        self._records = {record.thread.thread_id: record for record in records}
        self._unheard = {row.key for record in records for row in record.waits if row.notified_at is None}

    @property
    def untried(self) -> list[Notice]:
        return list(self._untried.values())

    def drop_stale(self) -> None:
        """Those are the reminders of waits that have been decided or have gone, and notices to people who have left."""
        reminders = [notice for notice in self.untried if notice.is_reminder]
        waiting = self._still_waiting({notice.thread_id for notice in reminders})
        stale, entries = [notice for notice in reminders if notice.key not in waiting], []
        for notice in stale:
            why = "the wait had ended" + (f"; before that, {notice.detail}" if notice.detail else "")
            entries += self._entries([notice], "dropped", why=why)
        self._record(stale, AttemptResult(entries))
        of_leavers = list(filter(self._is_for_a_leaver, self.untried))
        self._record(of_leavers, AttemptResult(self._entries(of_leavers, "dropped", why="its person has left")))

    def _is_for_a_leaver(self, notice: Notice) -> bool:
        """Its person was looked up when it was addressed, which may be long ago."""
        with suppress(LookupFailed):
            if notice.person and time.monotonic() < self._started + BATCH_SECONDS / 2:
                person = self._context.directory.find(notice.person, self._started - LEASE.total_seconds())
                return bool(person and person.left)
        return False

    def _still_waiting(self, thread_ids: set[str]) -> set[Key]:
        """The ledger may be a scan behind the tables, so both are asked."""
        rows = [(row, record) for record in self._records.values() for row in record.waits]
        waiting = {row.key for row, record in rows if not record.decision(row.key)}
        with suppress(DatabaseError):  # a needless reminder is better than a missing one
            parts = read_in_parts(self._context.config, self._context.source, list(thread_ids))
            threads = (with_ledger(thread, self._records[thread.id]) for part in parts for thread in part)
            waiting &= {wait.key for thread in threads for wait in thread.waits_and_detached if wait.is_open}
        return waiting

    def address(self) -> None:
        """Replace the notices that have an audience. What slow lookups leave no time for stays untried."""
        context = self._context
        for notice in self.untried:
            if notice.audience and time.monotonic() < self._started + ADDRESSING_SECONDS:
                roles = Roles.under(context.config, notice.policy, context.directory, self._now(), self._started)
                row = self._records[notice.thread_id].row(notice.key)
                addressed = Addressing(notice, notice.audience, roles, self._destination).result(row)
                context.ledger.outbox.address(notice, addressed, self._take([notice]))
                if addressed.problem:
                    context.changed = True
                    about = {"thread_id": notice.thread_id, "policy": notice.policy, "detail": addressed.problem}
                    log.warning("attention", reason=Cause.UNADDRESSED, **about)

    def messages(self) -> Iterator[Message]:
        config, destination = self._context.config, self._destination
        return in_messages([as_sent(n, config, destination, self._now()) for n in self.untried], destination.fits)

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
        is_heard = entries and not delivery.misses_addressee and notices[0].receiver
        heard = {
            notice.thread_id for notice in notices if is_heard and notice.is_reminder and notice.key in self._unheard
        }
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
                context.metrics.actions.labels(notice.policy or NO_POLICY, notice.audited_as, "retried").inc()
            if delivery.is_taken and notice.attempts == 1 and notice.is_reminder:
                context.metrics.lateness.observe(audit.seconds_between(notice.due, self._now()))

    def _entries(
        self, notices: Sequence[Notice], outcome: str, *, who: str | None = None, why: str | None = None
    ) -> list[Entry]:
        now, versions = self._now(), self._context.config.versions
        return [audit.notice_ended(notice, now, versions, outcome, who=who, why=why) for notice in notices]

    def _record(self, notices: Sequence[Notice], result: AttemptResult) -> None:
        self._context.ledger.outbox.end_attempt(notices, result, self._take(notices))
        self._context.report(result.audit)

    def _take(self, notices: Sequence[Notice]) -> set[str]:
        """They have been tried. Gives those of their threads that have more notices here."""
        for notice in notices:
            self._left[self._untried.pop(notice.id).thread_id] -= 1
        return {notice.thread_id for notice in notices if self._left[notice.thread_id]}

    def _now(self) -> datetime:
        """By the ledger's clock."""
        return self._read_at + timedelta(seconds=time.monotonic() - self._started)


class NoticeSender:
    """Takes a receiver's turn, leases its due notices, and sends as many as the turn allows."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self._failures: Counter[str] = Counter()
        self.sending: set[str] = set()  # the receivers whose threads are running

    def start(self, receiver: str) -> None:
        if receiver not in self.sending:
            self.sending.add(receiver)
            threading.Thread(target=self._send_due, args=(receiver,), name="notices", daemon=True).start()

    def is_working(self, receiver: str) -> bool:
        return self._failures[receiver] < FAILURES_IN_A_ROW

    def flush_digests(self) -> bool:
        """Send what has collected without waiting any longer. False if there was nothing."""
        receivers = [name for name, r in self._context.config.receivers.items() if r.digest is not None]
        return bool(receivers) and self._context.ledger.outbox.flush(receivers)

    def _send_due(self, receiver: str) -> None:
        context = self._context
        try:
            destination = context.destinations.get(receiver, MISSING)
            if context.ledger.receivers.take_turn(receiver, LEASE if destination.per_minute else timedelta()):
                self._use_turn(receiver, destination)
        except Exception as error:  # the leases run out, and the notices are tried again
            log.error("delivery was cut short", receiver=receiver, error=describe(error))
            context.troubles += 1
            context.stopping.wait(1)
        finally:
            self.sending.discard(receiver)
            context.wake.set()

    def _claim(self, receiver: str, destination: Destination) -> list[Notice]:
        """An incident is about one wait, so a pager gets no digest."""
        outbox, settings = self._context.ledger.outbox, self._context.config.receivers.get(receiver)
        if settings and settings.digest is not None and not destination.has_incidents:
            return outbox.claim_digest(receiver)
        return outbox.claim(receiver, 1 if destination.per_minute else BATCH)

    def _use_turn(self, receiver: str, destination: Destination) -> None:
        """A receiver that is paced gets one message in a turn, and the pause is counted from when it answered."""
        context, ledger = self._context, self._context.ledger
        pause, resting = timedelta(), None
        if notices := self._claim(receiver, destination):
            batch, until = NoticeBatch(context, destination, notices), time.monotonic() + BATCH_SECONDS
            batch.drop_stale()
            if needs_addressing := any(notice.audience for notice in batch.untried):
                batch.address()  # which may use up the lease, so sending is left to the next turn
            for message in () if needs_addressing else batch.messages():
                failure = batch.deliver(message)
                self._failures[receiver] = self._failures[receiver] + 1 if failure else 0
                pause = timedelta(minutes=1 / destination.per_minute if destination.per_minute else 0)
                if failure and failure.rest:
                    pause, resting = max(pause, failure.rest), failure.detail
                if pause or context.stopping.is_set() or time.monotonic() > until:
                    break
            ledger.outbox.give_back(batch.untried)
            if destination.has_incidents:
                ledger.receivers.queue_resolutions()
        else:
            time.sleep(0.05)  # another replica has just taken them
        if destination.per_minute or resting:
            ledger.receivers.end_turn(receiver, pause, resting)
