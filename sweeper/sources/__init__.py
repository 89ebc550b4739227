"""Reading the agent's store, with no agent code. The rest of the sweeper sees a store only through these interfaces.

A store hands over one thread's rows (`rows.py`), and the pending rule (`pending.py`) says what is open in them.
"""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple, Protocol, cast, runtime_checkable

from sweeper.base.errors import ConfigError
from sweeper.base.model import AnswerEvidence, Identity, Key, Place, Thread, Wait

BATCH = 250  # threads read at once


def in_batches(found: Iterable[list[str]]) -> Iterator[list[str]]:
    """Each id once. A part of a search that found nothing new gives an empty batch, which shows progress."""
    seen: set[str] = set()
    for part in found:
        new = [thread_id for thread_id in dict.fromkeys(part) if thread_id not in seen]
        seen.update(new)
        for start in range(0, max(1, len(new)), BATCH):
            yield new[start : start + BATCH]


class Search(NamedTuple):
    """The ids of threads that may be waiting."""

    batches: Iterator[list[str]]
    complete: bool  # whether it misses nothing
    done: Callable[[], None]  # call once every batch is dealt with; until then the next search repeats this one


class Reader(Protocol):
    """Reads threads by id. The guard, the runners and `Rehearsal` need no more than this."""

    def read(
        self, ids: Sequence[str], breakpoints: Collection[str] | None = (), metadata: bool = False
    ) -> list[Thread]:
        """One `Thread` for each id, in order, even if it does not exist. Each comes from one snapshot.

        `breakpoints` are the nodes before which a pause counts as a wait (None: all of them).
        `metadata` adds the values that the run began with to those of the newest checkpoint.
        """

    def evidence(self, asked: Sequence[tuple[Key, Place]]) -> dict[Key, AnswerEvidence]:
        """What became of the questions that were asked at these places."""


class Finished(NamedTuple):
    """A thread in which nothing is left to run."""

    thread_id: str
    head: str


class Restoring(Protocol):
    """Puts removed threads back. The guard does that too, on the agent's own connection."""

    def gone_on(self, removed: Sequence[Finished]) -> list[Finished]:
        """Those that a run had loaded before they were removed, and has added to since."""

    def put_back(self, content: bytes) -> None:
        """Rows that are there already stay as they are."""


class Removal(Restoring, Protocol):
    """Takes whole threads out of a store, and puts them back."""

    def finished(self, idle_since: datetime) -> Iterator[list[Finished]]:
        """The threads whose last checkpoint is no newer than that, in batches. An empty batch shows progress."""

    def sizes(self, thread_ids: Sequence[str]) -> dict[str, int]:
        """In bytes."""

    def with_input_after(self, known: Sequence[tuple[str, str]]) -> set[str]:
        """Of threads given as (id, checkpoint id), those that have had new input or an answer after that checkpoint."""

    def take_out(self, threads: Sequence[Finished], keep: Callable[[dict[Finished, bytes]], None]) -> list[str]:
        """Remove those that are still as they were found, but only after `keep` has returned with their content."""

    def delete(self, thread_id: str) -> None:
        """Whatever state it is in, and for good."""

    def check(self) -> None:
        """Raises unless threads can be removed and put back."""


class Source(Reader, Protocol):
    """A whole store, which can also be searched."""

    def check(self) -> str | None:
        """Gives a warning, if there is one. Raises if the store cannot be read, so that it never looks empty."""

    def identity(self) -> Identity:
        """What tells this store from any other."""

    def count_missing(self, known: Sequence[tuple[str, str]]) -> int:
        """How many of these root checkpoints, given as (thread id, checkpoint id), the store does not have."""

    def now(self) -> datetime:
        """The time by the store's clock."""

    def search(self, now: datetime, breakpoints: Collection[str]) -> Search:
        """The cheapest search that will do, given the searches that were finished before."""

    def everything(self, breakpoints: Collection[str] = (), also: Sequence[str] = ()) -> Iterator[list[str]]:
        """The id of every thread that may be waiting, once each, in batches. An empty batch shows progress."""

    def changed(self, known: Sequence[tuple[str, str, str]]) -> list[str]:
        """Of threads given as (id, head, fingerprint), those that have to be read again."""

    def with_state(self, threads: Sequence[Thread], needs: Callable[[Thread, Wait], Collection[str]]) -> list[Thread]:
        """Fill in the state channels that each wait `needs`. A subgraph's value hides its parents' values."""

    def sparing(self, large: Counter[str]) -> "Source":
        """A view that loads only small values. It counts in `large`, by thread, those that it has left out."""

    def seal(self, thread_id: str, text: str) -> str | None:
        """The text as the agent's serializer encrypts it, or None if the agent has not encrypted this thread."""

    def unseal(self, sealed: str) -> str | None:
        """None without the key."""

    def past(self, asked: Sequence[tuple[Key, Place]]) -> dict[Key, Thread]:
        """Each thread with one wait, as it was last asked at that place. Those that cannot be read are left out."""

    def busy_seconds(self) -> float:
        """How long the store has spent on our searches so far."""

    def limit(self, statement_timeout: float, size_limit: int) -> None:
        """Set how long a statement may take, and how large a value may be, from now on."""

    def diagnose(self, scan_every: float, must_write: bool) -> Iterator[tuple[str, str]]:
        """The lines of `sweeper doctor`, as (level, text)."""

    def close(self) -> None:
        return None


@runtime_checkable
class Removable(Protocol):
    """A source from which threads can be removed. Its store has "retention" among its `keys`."""

    @property
    def removal(self) -> Removal: ...


def removal_of(source: Source) -> Removal:
    if not isinstance(source, Removable):
        raise ConfigError(
            "the sweeper cannot remove threads from this kind of store; delete them there, and then run `forget`"
        )
    return source.removal


@runtime_checkable
class Indexed(Protocol):
    """A source whose searches can be made cheap, so that each looks only at what has changed since the last."""

    def build_index(self) -> str:
        """Says what was done."""

    def start_over(self) -> None:
        """Forget the searches that were finished before, so that the next one finds every thread."""


@runtime_checkable
class Expiring(Protocol):
    """A source whose threads may delete themselves."""

    def lifetime(self) -> timedelta | None:
        """How long a thread outlives its root's last checkpoint, or None if threads are kept."""


@runtime_checkable
class Signing(Protocol):
    """A source that asks the agent's guards, which answer only if the request is signed with their secret."""

    def sign_with(self, secrets: Mapping[str, str]) -> None:
        """As in `ServerAccess`."""


class ServerAccess(NamedTuple):
    """How to reach Agent Server or Aegra."""

    url: str
    headers: Mapping[str, str]
    secrets: Mapping[str, str]  # of the guarded graphs, by their ids on the server


class Location(NamedTuple):
    """Where the configuration says that the agent's threads are, and how they are encoded."""

    dsn: str  # as `Store.locate` has given it
    schema: str | None
    scan_dsn: str | None
    serde: Any
    server: ServerAccess | None = None


class SourceSupport(Protocol):
    """A store's module `source`."""

    def open_source(self, location: Location) -> Source: ...


@dataclass(frozen=True)
class Store:
    """A kind of store, which is one package here. All of this is known without importing its driver.

    The package's module `source` is a `SourceSupport`, and its module `savers` is a `savers.SaverSupport`.
    """

    name: str
    package: str
    savers: tuple[str, ...]  # the full names of the savers' classes for it
    driver: str = ""  # the package whose errors those savers raise
    example: str = ""  # of a DSN, if one names this store
    # The DSN with any path in it starting from the given folder, or None if it is another store's. Raises `ValueError`.
    locate: Callable[[str, Path], str | None] = lambda dsn, folder: None
    keys: tuple[str, ...] = ()  # those of the configuration that need an ability which only some stores have
    can_hold_ledger: bool = False
    keeps_state_whole: bool = False  # it stores a checkpoint as one value, so every write stores every channel again

    @property
    def source(self) -> SourceSupport:
        return cast(SourceSupport, import_module(f"{self.package}.source"))
