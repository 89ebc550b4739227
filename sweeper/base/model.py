"""The frozen values that the modules pass to one another."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from enum import StrEnum
from functools import cached_property
from typing import Any, Literal, NamedTuple

from sweeper.base.causes import Cause as Cause
from sweeper.base.errors import Refused

FinalAction = Literal["reject", "approve", "expire"]
Meaning = Literal["reject", "approve", "expire", "other"]  # of a decision. A timeout's is its step's action.
ENDINGS = {"reject": "rejected", "approve": "approved", "expire": "expired"}
FINAL_ACTIONS = tuple(ENDINGS)
AGENT_NAME = "lc_agent_name"  # the metadata that LangChain's create_agent(name=...) stores
ALL_NODES = "*"  # in an order's `repeatable`
SWEEPER = "sweeper"  # the actor of every step
# A live run and a killed one leave the same rows. After this long, one that has written nothing is taken for dead.
ABANDONED_AFTER = timedelta(minutes=10)


class Key(NamedTuple):
    """What identifies a wait. The ordinal counts the answers that its task already has."""

    thread_id: str
    interrupt_id: str
    ordinal: int

    @property
    def in_thread(self) -> str:
        return f"{self.interrupt_id}/{self.ordinal}"

    @property
    def wait_id(self) -> str:
        """What users name a wait by. Two questions of one node can share an interrupt id."""
        return f"{self.interrupt_id}-{self.ordinal}"

    @classmethod
    def of(cls, thread_id: str, wait_id: str) -> "Key":
        """Raises `ValueError`."""
        interrupt_id, _, ordinal = wait_id.rpartition("-")
        return cls(thread_id, interrupt_id, int(ordinal))

    def goes_by(self, name: str | None) -> bool:
        """Whether an operator may mean this wait by a wait id, by an interrupt id, or by naming none."""
        return name in (None, self.interrupt_id, self.wait_id)


@dataclass(frozen=True, slots=True)
class Keyed:
    """Anything that is about one wait."""

    thread_id: str
    interrupt_id: str
    ordinal: int

    @property
    def key(self) -> Key:
        return Key(self.thread_id, self.interrupt_id, self.ordinal)


class Place(NamedTuple):
    """Where in LangGraph's tables a question was asked. A breakpoint has no task."""

    namespace: str
    checkpoint_id: str
    task_id: str

    @property
    def is_breakpoint(self) -> bool:
        return not self.task_id


class Identity(NamedTuple):
    """Tells one set of tables from another, and from any copy that a dump or logical replication has made."""

    address: str  # how it is reached, which may change while the rest does not
    database: str
    schema: str
    table_id: str

    @property
    def tables(self) -> str:
        return f"{self.database}/{self.table_id}"

    @property
    def place(self) -> str:
        return f"schema {self.schema!r} at {self.address}" if self.schema else self.address


class State(StrEnum):
    """Where a wait stands. The tables give all but the last; `decisions/standing.py` adds what the ledger knows."""

    WAITING = "waiting"  # an open question
    PAUSED = "paused"  # a static breakpoint
    UNREADABLE = "unreadable"  # open, but encrypted, pickled, oversized or in an unknown format
    STUCK = "stuck"  # answered, and the run failed
    IN_FLIGHT = "in_flight"  # answered, and the run has not ended
    EXPIRED = "expired"  # still open in the tables, but an `expire` step has decided it


OPEN_STATES = (State.WAITING, State.PAUSED, State.UNREADABLE)  # nobody has decided these yet


@dataclass(frozen=True, slots=True)
class Opaque:
    """Stands in for a stored value that could not be read."""

    reason: Cause = Cause.UNREADABLE


@dataclass(frozen=True, slots=True)
class Wait(Keyed):
    """One question or breakpoint, as the tables show it."""

    state: State
    place: Place
    since: datetime
    since_exact: bool
    node: str | None = None
    payload: Any = None
    response_schema: Any = None
    failed: bool = False  # its task has an error that is not older than the question
    in_doubt: bool = False  # its state depends on the order of rows, which was lost when the tables were copied
    may_be_unanswered: bool = False  # it looks in flight, but the answer may be the one to the question before
    lineage: tuple[tuple[str, str], ...] = ()  # (namespace, checkpoint id), from the root to its own
    sent: tuple[Any, ...] = ()  # at a breakpoint: the arguments of the Sends to its node
    values: Mapping[str, Any] = field(default_factory=dict)  # the state channels that policies name

    @property
    def is_open(self) -> bool:
        return self.state in (State.WAITING, State.PAUSED)


@dataclass(frozen=True)
class Thread:
    """One thread, read in one snapshot."""

    id: str
    waits: tuple[Wait, ...] = ()
    head: str = ""  # the root's newest checkpoint; empty if the thread does not exist
    fingerprint: str = ""  # changes whenever its waits may have
    unsettled: bool = False  # a wait may yet appear without any new interrupt row
    metadata: Mapping[str, Any] = field(default_factory=dict)
    heads: Mapping[str, str] = field(default_factory=dict)  # live namespace -> newest checkpoint
    active_at: datetime | None = None  # the time of the newest of those
    started: frozenset[Place] = frozenset()  # the nodes' tasks that have rows at those checkpoints
    routes: Mapping[Place, frozenset[str]] = field(default_factory=dict)  # finished task -> nodes it chose
    asked: frozenset[Place] = frozenset()  # those of them that have asked, or hold a graph that has
    edited: Mapping[str, frozenset[str]] = field(default_factory=dict)  # namespace -> nodes due after an update_state
    is_writable: bool = True  # by the connection that read it
    detached: tuple[Wait, ...] = ()  # questions that update_state took away while their nodes are still due
    is_javascript: bool = False  # LangGraph.js wrote it, so no Python graph may run it
    lacks_metadata: bool = False  # the saver did not store the caller's values, so nothing is known of them
    lacks_guard: bool = False  # the store has looked for a guard around this thread's graph, and found none
    fault: str | None = None  # why the store could not show it this time. Its waits are then unknown, and not ended.

    def wait(self, key: Key) -> Wait | None:
        return self._by_key.get(key)

    def wait_or_detached(self, key: Key) -> Wait | None:
        return self._by_key.get(key) or next((wait for wait in self.detached if wait.key == key), None)

    @cached_property
    def _by_key(self) -> dict[Key, Wait]:
        return {wait.key: wait for wait in reversed(self.waits)}

    @property
    def waits_and_detached(self) -> tuple[Wait, ...]:
        return *self.waits, *self.detached

    @property
    def questions(self) -> list[Wait]:
        return [wait for wait in self.waits if not wait.place.is_breakpoint]

    @property
    def asking(self) -> list[Wait]:
        """The questions that a run comes to again. One in a subgraph stays stuck when a later node there has failed."""
        past = (wait for wait in self.questions if wait.state is State.STUCK)
        left = [w for w in past if self.heads.get(w.place.namespace) != w.place.checkpoint_id or w.place in self.routes]
        return [wait for wait in self.questions if wait not in left]

    @property
    def pauses(self) -> list[Wait]:
        return [wait for wait in self.waits if wait.place.is_breakpoint]

    @cached_property
    def is_in_doubt(self) -> bool:
        """A run or a close touches every wait of a thread, so one that is in doubt holds them all."""
        return any(wait.in_doubt for wait in self.waits)

    @property
    def was_edited(self) -> bool:
        """Whether its newest checkpoint is one that `update_state` wrote."""
        return self.metadata.get("source") == "update"


@dataclass(frozen=True, slots=True)
class AnswerEvidence:
    """What the tables show of a question afterwards."""

    answered: bool = False  # its task ran on, so it was not merely abandoned
    finished: bool = False  # its task ran to the end
    stored: tuple[Any, ...] = ()  # the answer in its JSON form, where LangGraph kept one that can be read
    is_lost: bool = False  # the store has deleted it, although nothing has happened to its thread
    encrypted: bool = False
    ended_at: datetime | None = None
    forked: bool = False  # two runs went on from it
    restarted: bool = False  # the thread has since had new input or an update
    new_input: bool = False
    timeout: tuple[str, str] | None = None  # the action and the policy, if a timeout's run has marked it as its own


@dataclass(frozen=True, slots=True)
class Order(Keyed):
    """A final step or a person's answer on one wait, spelled out so that any process can carry it out or finish it."""

    means: Meaning
    policy: str
    graph: str | None = None
    answer: Any = None
    update: Mapping[str, Any] | None = None
    never_run: tuple[str, ...] = ()
    interrupt_before: tuple[str, ...] = ()
    interrupt_after: tuple[str, ...] = ()
    close: bool = False
    max_attempts: int = 5
    repeatable: tuple[str, ...] = ()
    context: Mapping[str, Any] | None = None  # the values that the graph's `context_from` names
    tool_replies: Mapping[str, str] | None = None  # state key -> the text with which closing answers its tool calls
    otherwise: str | None = None  # if `otherwise: close` gave this order, why the answer could not be given
    must_fit: bool = False  # a close is refused by a graph that could not also resume the thread
    agent: str | None = None  # the same for all versions of a graph. None for a route, which cannot be checked.
    identify_by: Mapping[str, tuple[str, ...]] | None = None  # for each asking node whose policy has that key
    shown: tuple[str, ...] = ()  # for a yes, the payload's shown fields, which the node must ask with again
    tools: tuple[str, ...] = ()  # for a yes, the names of the calls that it releases
    run_id: str | None = None  # of the attempt that it is given to
    closed_by: str | None = None  # the operator, if `sweeper close` gave this order
    reason: str | None = None  # theirs
    # The rest are of a person's answer.
    person: str | None = None
    choice: str | None = None
    given_at: str | None = None  # in ISO form. It tells this answer from any other.
    shown_digest: str | None = None  # of the values that they saw
    sealed: str | None = None  # the answer, encrypted. The ledger then holds it in no other form.

    @property
    def action(self) -> str:
        """As the audit calls it."""
        return "answer" if self.person else self.means

    def may_repeat(self, node: str) -> bool:
        return node in self.repeatable or ALL_NODES in self.repeatable

    @property
    def needs_graph(self) -> bool:
        return self.means != "expire" or self.close


class Outcome(StrEnum):
    """How one attempt at a final step ended."""

    DONE = "done"
    GONE = "gone"  # somebody else decided, or the question is no longer there
    BUSY = "busy"  # not now: another run has the thread, or a database is away
    REFUSED = "refused"
    FAILED = "failed"
    TRIPPED = "tripped"


@dataclass(frozen=True, slots=True)
class Result:
    """What a runner reports of one attempt."""

    outcome: Outcome
    cause: str | None = None  # a `Cause`, if somebody has to look
    detail: str | None = None  # what has happened
    advice: str | None = None  # in place of the cause's usual advice
    traceback: str | None = field(default=None, compare=False)  # may quote a payload, so it is logged only on request
    may_pass: bool = False  # a repeatable node after the question has failed, which is no fault of the policy's

    @classmethod
    def refused(cls, refusal: Refused) -> "Result":
        return cls(Outcome.REFUSED, refusal.cause, str(refusal), refusal.advice)


class PolicySet(NamedTuple):
    """What the ledger keeps of a configuration's policies."""

    versions: Mapping[str, str]  # by name. Any edit gives another.
    timings: Mapping[str, str]  # by name: a digest of when and how each ends a wait. A change starts a grace.
    texts: Mapping[str, str]  # by version
    need_approvers: tuple[str, ...]
    stamp: str


class GuardMark(NamedTuple):
    """What a guard tells the ledger of its graph."""

    name: str
    nodes: tuple[str, ...]


class GraphNotes(NamedTuple):
    """What loading the graphs has shown."""

    guards: list[GuardMark]  # of those that are guarded on this ledger
    warnings: list[str]


@dataclass(frozen=True, slots=True, kw_only=True)
class Entry:
    """One row of the audit."""

    at: datetime
    thread_id: str | None = None
    interrupt_id: str | None = None
    ordinal: int | None = None
    policy: str | None = None
    policy_version: str | None = None
    action: str
    outcome: str
    actor: str | None = None
    answer: Any = None
    waited_seconds: float | None = None
    fields: Mapping[str, Any] | None = None
    detail: str | None = None
    via: str | None = None  # how a person gave an answer through the sweeper: link, page, api or command
    choice: str | None = None
    comment: str | None = None
    on_behalf_of: str | None = None  # for whom the actor stood in
    shown: Mapping[str, Any] | None = None  # all that the actor was shown of the question
    run_id: str | None = None
    sealed: str | None = None  # in place of what was shown, typed and answered, if that is encrypted

    @property
    def remark(self) -> str:
        """The detail, or how a person answered."""
        chosen = f"chose {self.choice}" if self.choice else "gave a value"
        comment = f": {self.comment}" if self.comment else ""
        how = f"{chosen}{f' for {self.on_behalf_of}' if self.on_behalf_of else ''}, by {self.via}{comment}"
        return "; ".join(filter(None, [self.via and how, self.detail]))
