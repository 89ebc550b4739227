"""The ledger's rows as values."""

import json
import uuid
from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from datetime import datetime
from enum import StrEnum
from functools import cached_property, lru_cache
from typing import Any, Self

from sweeper.base import model, plain
from sweeper.base.causes import words_for
from sweeper.base.model import Key, Keyed, Meaning, Order, Place, State
from sweeper.base.notice import Notice, Reach, Sent, Staffing
from sweeper.base.plain import one_line
from sweeper.base.statements import named_sql
from sweeper.ledger.parsing import adapter
from sweeper.postgres import Executor

_FILES = "threads endings trash receivers finals decisions outbox controls pairing reports"
SQL = named_sql(__package__, *(f"{name}.sql" for name in _FILES.split()))
GUARD = "guard"  # the `via` of an answer that a person gave in the agent, which runs it itself
RESTORED = "restored"  # a thread's stamp, from a restore of the ledger until the thread is next assessed


@dataclass(frozen=True)
class Statements:
    """The statements of one SQL file, as methods."""

    _run: Executor
    _in_bulk: Executor  # for those that read or write a whole table, and may take longer


def pack_order(order: Order) -> str:
    """As text and not jsonb, which would reorder an answer's keys and cannot hold every string."""
    parts = {part.name: getattr(order, part.name) for part in fields(order)}
    return json.dumps(parts | ({"answer": None} if order.sealed else {}))


def unpack_order(text: str) -> Order:
    order: Order = adapter(Order).validate_python(json.loads(text))
    return order


@lru_cache(maxsize=256)
def _is_order(text: str | None) -> bool:
    try:
        unpack_order(text or "")
    except (ValueError, RecursionError):
        return False
    return True


@dataclass(frozen=True, slots=True)
class Attempt:
    """Kept from before an order runs, since its question is gone afterwards."""

    order: str | None = None  # a timeout's, for a resume route that writes no decision
    notices: tuple[Notice, ...] = ()  # to send if that timeout is taken
    posted: str | None = None  # "sent" to a graph's URL, or "taken" by it
    has_begun: bool = False  # its node has been handed an answer
    may_repeat: bool = False  # the next run may start what looks begun: an operator said so, or we stopped it ourselves
    checkpoint: str | None = None  # the newest that its last run has stored, if a server could roll that run back
    not_taken: str | None = None  # how a run went past the question; only an operator lets the node run again

    def was_rolled_back(self, thread: model.Thread) -> bool:
        """Without that run's checkpoints, the nodes that it ran look as if they had never begun."""
        return max(thread.heads.values(), default="") < (self.checkpoint or "")


@dataclass(frozen=True, slots=True)
class Setback:
    """Why the last attempt at an order did not succeed, and when to try again."""

    count: int
    retry_at: datetime
    cause: str | None = None
    detail: str | None = None
    advice: str | None = None
    counted: bool = False  # toward halting its policy; one bad thread counts once
    failures: int = 0  # how many of the attempts were runs that failed
    run_id: str | None = None
    gave_up: str | None = None  # why the answer is not tried again: `otherwise` applies, or it waits for an operator


@dataclass(frozen=True, slots=True)
class Approval:
    """One of the several that a policy `needs`. The last of them is a decision instead."""

    person: str
    principal: str  # whose place they took, or the person again
    choice: str | None
    values: str  # what they typed, as JSON. It is encrypted if it `is_sealed`.
    is_sealed: bool
    digest: str  # of the question as they saw it
    is_listed: bool  # `people` had an entry for the person
    at: datetime
    needed: int  # how many approvals the policy needed then
    by_operator: bool  # who need not be an assignee


@dataclass(frozen=True, slots=True)
class Told:
    """What the events of `tell` have said of a wait so far."""

    sequence: int = 0
    state: str = ""  # a digest of all that a `changed` is about
    decision: str | None = None  # its id
    has_failed: bool = False
    has_ended: bool = False
    actor: str | None = None  # of the change that is to be told next
    choice: str | None = None
    facts: Mapping[str, Any] = field(default_factory=dict)  # those that templates name, for when the question is gone
    awaiting_end: tuple[str, ...] = ()  # the receivers that are owed an `ended`, even if the policy goes


@dataclass(frozen=True, slots=True)
class WaitRow(Keyed):
    """A row of `waits`: an open wait and its plan. The table's definition explains the columns."""

    place: Place
    state: State
    since: datetime
    type: str | None = None
    node: str | None = None
    chain: int = 0
    policy: str | None = None
    policy_version: str | None = None
    assigned_at: datetime | None = None
    fields: Mapping[str, Any] = field(default_factory=dict)
    own_deadline: datetime | None = None
    sent: Mapping[str, Sent] = field(default_factory=dict)
    notified_at: datetime | None = None
    released_at: datetime | None = None
    overdue_at: datetime | None = None
    deadline: datetime | None = None
    next_action: str | None = None
    next_at: datetime | None = None
    final_due: datetime | None = None
    recovering: bool = False
    muted: bool = False
    attempt: Attempt | None = None
    setback: Setback | None = None
    cause: str | None = None
    detail: str | None = None
    advice: str | None = None
    assignees: tuple[str, ...] = ()
    requester: str | None = None
    reassigned_at: datetime | None = None
    escalated: Mapping[str, str | None] | None = None
    extended_to: datetime | None = None
    target_at: datetime | None = None
    answer_due: datetime | None = None
    asked: Mapping[str, str] = field(default_factory=dict)
    is_revised: bool = False
    approvals: tuple[Approval, ...] = ()
    staffing: Staffing | None = None
    reached: tuple[Reach, ...] = ()
    told: Told | None = None

    @property
    def assignee(self) -> str | None:
        """As lists and reports show them."""
        return ", ".join(self.assignees) or None

    @property
    def digest(self) -> str:
        """Of what an approver is shown. A node that asks again keeps the question's id, but may change its payload."""
        return plain.digest(dict(self.asked))

    def assigned_to(self, assignees: tuple[str, ...]) -> Self:
        """Those who were not there for the old assignees are to be told."""
        known = self.staffing or Staffing()
        return replace(self, assignees=assignees, staffing=Staffing(former=known.former or known.present or ()))

    def changed_by(self, actor: str, choice: str | None = None) -> Self:
        return replace(self, told=self.told and replace(self.told, actor=actor, choice=choice))

    def is_overdue(self, now: datetime) -> bool:
        """`is_overdue` in reports.sql is the same rule, for the rows that are in the ledger."""
        return self.state in model.OPEN_STATES and self.overdue_at is not None and self.overdue_at <= now

    def is_past_target(self, now: datetime) -> bool:
        """`is_past_target` in endings.sql is the same rule."""
        target = self.target_at or self.deadline
        return self.state in model.OPEN_STATES and target is not None and target <= now

    @property
    def attention(self) -> str | None:
        """The reason, as the metrics label it."""
        return self.cause and words_for(self.cause).reason

    def flagged(self, cause: str | None, detail: str | None, advice: str | None = None) -> Self:
        return replace(self, cause=cause, detail=detail and one_line(detail, 800), advice=advice)


class Author(StrEnum):
    """Whose decision it is."""

    TIMEOUT = "timeout"
    PERSON = "person"


class DecisionState(StrEnum):
    """The docstring of `sweeper.decisions` has the diagram."""

    QUEUED = "queued"  # no run has begun with it
    RUNNING = "running"  # its run is under way or has died, or the sweeper has yet to finish that run
    FAILED = "failed"  # its run has raised an error, or was cut short. It stands, since a node may have acted on it.
    TAKEN = "taken"  # the node took the answer and the run has ended, or the wait has expired
    TRIPPED = "tripped"  # the answer led to something that `never_run` forbids
    WITHDRAWN = "withdrawn"  # it is certain that no node read the answer, or an operator has given it up
    SUPERSEDED = "superseded"  # somebody got to the thread without the guard, or new input replaced a dead timeout
    DAMAGED = "damaged"  # its row cannot be read, so nobody may overrule it or run it


_NOT_OVER = (DecisionState.QUEUED, DecisionState.RUNNING, DecisionState.FAILED)


@dataclass(frozen=True, slots=True)
class Decision(Keyed):
    """A row of `decisions`: who has decided a wait. The table's definition explains the columns."""

    author: Author
    state: DecisionState
    place: Place
    head: str
    decided_at: datetime
    moved_at: datetime
    id: str = field(default_factory=lambda: uuid.uuid4().hex)
    via: str | None = None
    actor: str | None = None
    choice: str | None = None
    means: Meaning = "other"
    closes: bool = False
    policy: str | None = None
    packed_order: str | None = None
    digest: str | None = None
    attempts: int = 1
    binding: bool = False
    settled: bool = False
    paused: bool = False
    released_by: str | None = None
    detail: str | None = None
    check_at: datetime | None = None
    alarm: str | None = None
    question: str | None = None
    approvers: tuple[str, ...] = ()
    principals: tuple[str, ...] = ()
    run_id: str | None = None

    def __post_init__(self) -> None:
        if self.has_order and (self.is_unfinished or not self.settled) and not _is_order(self.packed_order):
            object.__setattr__(self, "state", DecisionState.DAMAGED)

    @classmethod
    def of_order(cls, order: Order, place: Place, head: str, now: datetime, state: DecisionState) -> Self:
        author, actor = (
            (Author.PERSON, order.person) if order.person else (Author.TIMEOUT, order.closed_by or model.SWEEPER)
        )
        about: dict[str, Any] = {"actor": actor, "choice": order.choice, "means": order.means, "closes": order.close}
        about |= {"policy": order.policy or None, "packed_order": pack_order(order), "binding": True}
        about |= {"run_id": order.run_id, "via": "command" if order.closed_by else None}
        return cls(*order.key, author, state, place, head, now, now, **about)

    @property
    def by_timeout(self) -> bool:
        return self.author is Author.TIMEOUT

    @property
    def by_operator(self) -> bool:
        """Whether `sweeper close` gave it. In all else it is a timeout that closes the thread."""
        return self.by_timeout and self.via is not None

    @property
    def action(self) -> str:
        """As the audit calls it."""
        return self.means if self.by_timeout else "answer"

    @property
    def ending(self) -> str:
        """Of its wait, once it has been carried out."""
        return "closed" if self.by_operator else model.ENDINGS[self.means] if self.by_timeout else "answered"

    @property
    def is_damaged(self) -> bool:
        return self.state is DecisionState.DAMAGED

    @property
    def is_guarded(self) -> bool:
        """Whether a person gave it in the agent, which runs it itself."""
        return self.via == GUARD and not self.is_damaged

    @property
    def has_order(self) -> bool:
        """Whether it is for the sweeper to carry out."""
        return self.via != GUARD and not self.is_damaged

    @property
    def order(self) -> Order:
        """It can be read until the decision is settled."""
        return unpack_order(self.packed_order or "")

    @property
    def is_over(self) -> bool:
        return self.state not in _NOT_OVER

    @property
    def is_unfinished(self) -> bool:
        """Whether the sweeper has yet to carry it out. `is_unfinished` in threads.sql is the same rule."""
        return self.has_order and not self.is_over

    @property
    def awaits_run(self) -> bool:
        """Whether its order has to be run from the question on, because no run has stored anything."""
        return self.is_unfinished and self.state is not DecisionState.RUNNING

    @property
    def is_carried_out(self) -> bool:
        return self.has_order and self.state is DecisionState.TAKEN

    @property
    def is_cut_short(self) -> bool:
        """Whether an operator has given it up after its answer had got past the question."""
        return self.released_by is not None and self.state in (DecisionState.TAKEN, DecisionState.TRIPPED)

    @property
    def is_presumed(self) -> bool:
        """Whether it only stands for an ending that a restore has lost, which may have been a person's answer."""
        return self.by_timeout and not self.head

    @property
    def only_marks(self) -> bool:
        """Whether it is an expiry that leaves the thread as it is."""
        return self.means == "expire" and not self.closes

    def is_of(self, order: Order) -> bool:
        """Whether it was made for this very answer or, if the order is a timeout's or a close's, for any such."""
        is_alike = self.by_timeout and self.by_operator == bool(order.closed_by)
        is_same = self.decided_at == datetime.fromisoformat(order.given_at) if order.given_at else is_alike
        return self.has_order and self.key == order.key and is_same

    def bars(self, head: str) -> bool:
        """Whether it has tripped at this checkpoint, so that any run from there would start the forbidden node."""
        return self.state is DecisionState.TRIPPED and self.head == head


@dataclass(frozen=True, slots=True)
class Claim(Keyed):
    """A row of `claims`: guarded new input, or a guarded edit, is replacing this wait or has replaced it."""

    head: str
    claimed_at: datetime
    actor: str | None = None

    def is_recent(self, now: datetime) -> bool:
        """If it is not, the run that made it is taken for dead, and a person may decide the wait after all."""
        return now < self.claimed_at + model.ABANDONED_AFTER


@dataclass(frozen=True, slots=True)
class ThreadRow:
    """A row of `threads`: how the thread stood when it was last assessed, and any hold on it."""

    thread_id: str
    revision: int = 0
    head: str = ""
    fingerprint: str = ""
    stamp: str = ""
    watched: bool = False
    due: datetime | None = None
    hold_until: datetime | None = None
    hold_reason: str | None = None
    hold_covers: tuple[str, ...] | None = None
    leased_until: datetime | None = None

    def hold_is_for(self, key: Key) -> bool:
        return self.hold_covers is None or key.in_thread in self.hold_covers


@dataclass(frozen=True)
class Record:
    """All that the ledger knows of one thread."""

    thread: ThreadRow
    waits: tuple[WaitRow, ...] = ()
    decisions: tuple[Decision, ...] = ()  # those that stand, oldest first
    dropped: tuple[Decision, ...] = ()  # those that were withdrawn or superseded
    claims: tuple[Claim, ...] = ()

    @property
    def unfinished(self) -> list[Decision]:
        return [decision for decision in self.decisions if decision.is_unfinished]

    @property
    def begun(self) -> list[Decision]:
        """The unfinished orders that do not wait for a run. To the holder of the lock, their runs are dead."""
        return [decision for decision in self.unfinished if not decision.awaits_run]

    def is_held(self, now: datetime) -> bool:
        """Whether a hold is in force. One whose waits have all ended no longer suspends anything."""
        is_wanted = not self.waits or any(self.thread.hold_is_for(row.key) for row in self.waits)
        return is_wanted and self.thread.hold_until is not None and self.thread.hold_until > now

    def decision(self, key: Key) -> Decision | None:
        return self._decisions.get(key)

    def claim(self, key: Key) -> Claim | None:
        return next((claim for claim in self.claims if claim.key == key), None)

    def row(self, key: Key) -> WaitRow | None:
        return self._rows.get(key)

    @cached_property
    def _rows(self) -> dict[Key, WaitRow]:
        return {row.key: row for row in self.waits}

    @cached_property
    def _decisions(self) -> dict[Key, Decision]:
        return {decision.key: decision for decision in reversed(self.decisions)}

    def last_dropped(self, key: Key) -> Decision | None:
        return next((decision for decision in reversed(self.dropped) if decision.key == key), None)


@dataclass(frozen=True, slots=True)
class PolicyRow:
    """A row of `policies`: the version that is in force, and whether its final steps are stopped."""

    changed_at: datetime
    version: str | None = None
    paused: bool = False
    halted: str | None = None
    text_version: str | None = None  # as the audit has it


@dataclass(frozen=True, slots=True)
class Status:
    """What holds for every thread, at one moment."""

    now: datetime
    paused: bool = False
    scanned_at: datetime | None = None
    next_scan_at: datetime | None = None
    scanner_until: datetime | None = None
    scan_progress: tuple[int, int] | None = None
    complete_at: datetime | None = None
    breakpoint_nodes: tuple[str, ...] = ()
    guard_seen_at: datetime | None = None
    guards: tuple[model.GuardMark, ...] = ()
    endings_since: datetime | None = None
    policies: Mapping[str, PolicyRow] = field(default_factory=dict)

    def stopped(self, policy: str) -> str | None:
        """Why the policy's final steps do not run, if they do not."""
        row = self.policies.get(policy)
        return "halted" if row and row.halted else "paused" if self.paused or (row and row.paused) else None
