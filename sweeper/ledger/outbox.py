"""The queue of notices, and what all replicas must agree on about a receiver: its turns and its open incidents.

A notice is removed only after it was delivered: a duplicate is better than a miss.
"""

import uuid
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from pydantic import AwareDatetime, BaseModel

from sweeper.base.model import Entry
from sweeper.base.notice import Addressed, Notice
from sweeper.ledger.parsing import dump, parse
from sweeper.ledger.records import SQL, Statements

LEASE = timedelta(seconds=40)
DIGEST_SIZE = 1000


@dataclass(frozen=True)
class AttemptResult:
    """What one attempt at the notices of a message leaves in the ledger."""

    audit: Sequence[Entry] = ()
    first_heard: Collection[str] = ()  # the threads with a wait that no notice had reached before
    failure: str | None = None
    retry_in: timedelta | None = None  # a failure without this is for good
    finished: Collection[str] = ()


class _NeededData(BaseModel):
    """What sending and auditing a notice read from its `data`."""

    to: str | None
    text: str
    since: AwareDatetime
    fields: dict[str, Any]


def _is_whole(notice: Notice) -> bool:
    try:
        _NeededData.model_validate_json(dump(notice.data), strict=True)
        if notice.batch:
            uuid.UUID(notice.batch)
    except ValueError:
        return False
    return True


class Outbox(Statements):
    """The statements of outbox.sql."""

    def claim(self, receiver: str, limit: int) -> list[Notice]:
        return self._claim("claim_notices", receiver=receiver, limit=limit, most=1 if limit == 1 else DIGEST_SIZE)

    def claim_digest(self, receiver: str) -> list[Notice]:
        return self._claim("claim_digest", receiver=receiver, limit=DIGEST_SIZE, batch=uuid.uuid4().hex)

    def flush(self, receivers: Sequence[str]) -> bool:
        return bool(self._run(SQL["flush_digests"], {"receivers": list(receivers)}))

    def give_back(self, notices: Sequence[Notice]) -> None:
        self._on("give_back", notices)

    def end_attempt(self, notices: Sequence[Notice], result: AttemptResult, busy: Collection[str] = ()) -> None:
        """`busy` are the threads that have more notices in the caller's batch."""
        own = {"audit": dump(result.audit), "threads": list(result.first_heard), "finished": list(result.finished)}
        self._on("end_attempt", notices, failure=result.failure, delay=result.retry_in, busy=list(busy), **own)

    def address(self, notice: Notice, addressed: Addressed, busy: Collection[str] = ()) -> None:
        own = {"copies": dump(addressed.notices), "escalated": dump(addressed.escalated), "problem": addressed.problem}
        own["staffing"] = dump(addressed.staffing) if addressed.staffing else None
        threads = [notice.thread_id] if addressed.escalated or addressed.staffing else []
        self._on("address", [notice], threads=threads, busy=list(busy), **own)

    def _claim(self, query: str, **params: Any) -> list[Notice]:
        rows = self._run(SQL[query], {**params, "lease": LEASE})
        notices = sorted(
            (parse(Notice, row[0]) for row in rows), key=lambda n: (n.due, str(n.data.get("sequence")).zfill(9))
        )
        self._on("fail_damaged", damaged := [notice for notice in notices if not _is_whole(notice)])
        return [notice for notice in notices if notice not in damaged]

    def _on(self, query: str, notices: Sequence[Notice], **params: Any) -> None:
        if notices:
            leases = {"ids": [n.id for n in notices], "attempts": [n.attempts for n in notices]}
            self._run(SQL[query], {**leases, **params})


class Receivers(Statements):
    """The statements of receivers.sql."""

    def take_turn(self, receiver: str, lease: timedelta) -> bool:
        return bool(self._run(SQL["take_turn"], {"receiver": receiver, "lease": lease}))

    def end_turn(self, receiver: str, pause: timedelta, resting: str | None) -> None:
        self._run(SQL["end_turn"], {"receiver": receiver, "pause": pause, "resting": resting})

    def note_incident(self, notice: Notice) -> bool:
        """Whether the pager is known to have it open already."""
        return any(row[0] for row in self._run(SQL["note_incident"], {**_incident(notice), "notice": dump(notice)}))

    def confirm_incident(self, notice: Notice) -> None:
        self._run(SQL["confirm_incident"], _incident(notice))

    def forget_incident(self, notice: Notice) -> None:
        self._run(SQL["forget_incident"], _incident(notice))

    def queue_resolutions(self) -> None:
        self._run(SQL["queue_resolutions"])


def _incident(notice: Notice) -> dict[str, Any]:
    return {**notice.key._asdict(), "receiver": notice.receiver}
