"""The queue of final steps: leases, the brakes that all replicas share, and how each attempt ended."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Any, Literal, NamedTuple

from sweeper.base.model import Entry, Key, Order
from sweeper.ledger.parsing import dump
from sweeper.ledger.records import SQL, Setback, Statements, pack_order
from sweeper.ledger.threads import LEASE

# A policy that has not succeeded since it last changed or failed runs one final step at a time, so that a
# wrong answer meets one thread and not a backlog. A slow one holds up the rest for no longer than this.
PROBE = timedelta(seconds=5)


@dataclass(frozen=True)
class Replica:
    """A replica, and the configuration that it acts under."""

    replica_id: str
    timings: Mapping[str, str]
    per_minute: int
    halt_after: int

    @property
    def params(self) -> dict[str, Any]:
        return {**vars(self), "replica": self.replica_id, "timings": dump(self.timings), "lease": LEASE}


@dataclass(frozen=True)
class NextDue:
    """When each kind of work is next due. `notices` has a time for each receiver."""

    now: datetime
    assessment: datetime | None
    final: datetime | None
    notices: Mapping[str, datetime]
    turns: Mapping[str, datetime]  # of the receivers that must not be sent to yet, because they are being paced


class Permit(NamedTuple):
    """Leave to decide some waits, which counts against the rate limit in that second."""

    second: datetime
    waits: int


@dataclass
class AttemptReport:
    """What one attempt at a thread's final steps leaves in the ledger."""

    thread_id: str
    waits: dict[Key, Setback | None] = field(default_factory=dict)
    audit: list[Entry] = field(default_factory=list)
    policies: Collection[str] = ()  # those that were given a permit
    success: bool | None = None  # None leaves their record of failures as it is
    halt: str | None = None  # why they halt at once


class Finals(Statements):
    """The statements of finals.sql."""

    def peek(self, replica: Replica) -> NextDue:
        now, assessment, final, *by_receiver = self._run(SQL["peek"], replica.params)[0]
        notices, turns = ({k: datetime.fromisoformat(v) for k, v in (times or {}).items()} for times in by_receiver)
        return NextDue(now, assessment, final, notices, turns)

    def claim(self, replica: Replica, limit: int, busy: Collection[str], only: str | None = None) -> list[str]:
        params = {**replica.params, "limit": limit, "busy": list(busy), "only": only}
        return [row[0] for row in self._run(SQL["claim_finals"], params)]

    def renew(self, replica: Replica, thread_ids: Collection[str]) -> None:
        self._run(SQL["renew_leases"], {**replica.params, "threads": list(thread_ids)})

    def take_permit(self, replica: Replica, thread_id: str, policies: Sequence[str]) -> Permit | None:
        """How many of a thread's waits may be decided now, given the policy of each."""
        own = {"thread": thread_id, "policies": list(policies), "wanted": len(policies), "probe": PROBE}
        rows = self._run(SQL["take_permit"], {**replica.params, **own})
        return Permit(*rows[0]) if rows else None

    def refund(self, permit: Permit) -> None:
        self._run(SQL["refund"], permit._asdict())

    def mark_posted(self, order: Order, posted: Literal["sent", "taken"] | None) -> None:
        own = {"threads": [order.thread_id], "posted": posted, "order": None if order.person else pack_order(order)}
        self._run(SQL["mark_posted"], {**order.key._asdict(), **own})

    def note_attempt(self, keys: Sequence[Key], **fields: bool | str) -> None:
        waits = [key.in_thread for key in keys]
        self._run(SQL["note_attempt"], {"threads": [keys[0].thread_id], "waits": waits, "fields": dump(fields)})

    def conclude(self, replica: Replica, report: AttemptReport) -> dict[str, str]:
        """The policies that this halted, with the reasons."""
        own = {
            "thread": report.thread_id,
            "waits": dump([{**key._asdict(), "setback": setback} for key, setback in report.waits.items()]),
            "audit": dump(report.audit),
            "policies": list(report.policies),
            "success": report.success,
            "halt": report.halt,
        }
        return dict(self._run(SQL["conclude"], {**replica.params, **own}))
