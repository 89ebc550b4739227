"""What all the guarded calls of a process share, and what the guard knows of each one."""

import asyncio
import logging
import os
import time
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import copy_context
from dataclasses import dataclass, field
from functools import cache
from typing import Any, TypeVar
from weakref import WeakKeyDictionary

from sweeper.base.errors import DatabaseError, GuardUnavailable, TablesMissing
from sweeper.base.model import Identity, Thread
from sweeper.graph.handle import GraphHandle
from sweeper.graph.internals import Graph
from sweeper.graph.marking import keep_trying, mark_of
from sweeper.ledger import Ledger
from sweeper.ledger.decisions import Overview
from sweeper.ledger.migrate import require_format
from sweeper.ledger.records import Decision
from sweeper.sources import Finished, savers

log = logging.getLogger("sweeper.guard")
T = TypeVar("T")

INPUT_TIMEOUT = 2.0  # seconds for which one statement may keep new input waiting
REST_AFTER_OUTAGE = 30.0  # seconds for which new input on an idle thread does not try a ledger that was slow to fail
MARK_EVERY = 600.0  # seconds after which a call marks the ledger again, in case that has been made anew


@cache
def shared_ledger(dsn: str, schema: str) -> Ledger:
    """A service that compiles a graph for each call must not open a pool for each."""
    if not isinstance(dsn, str):
        raise TypeError(f"ledger_dsn must be a Postgres DSN, not {type(dsn).__name__}")
    return Ledger(dsn, schema)


@cache
def executor(purpose: str) -> ThreadPoolExecutor:
    """Each purpose has threads of its own, or callers that wait for a lock could starve the run that holds it."""
    return ThreadPoolExecutor(max_workers=512, thread_name_prefix=f"sweeper-{purpose}")


os.register_at_fork(after_in_child=executor.cache_clear)  # a child has none of its parent's threads


def in_thread(purpose: str, work: Callable[..., T], *args: Any) -> asyncio.Future[T]:
    """With the caller's context variables, on which a server's saver may depend."""
    return asyncio.wrap_future(executor(purpose).submit(copy_context().run, work, *args))


class GuardSession:
    """Shared by all the graphs of a process that are guarded with the same arguments."""

    def __init__(self, ledger: Ledger, wait: float, refuses_input: bool) -> None:
        self.ledger, self.wait, self.refuses_input = ledger, wait, refuses_input
        self.needs_approvers = False  # some policy did, when the ledger was last read
        self.quick_ledger = ledger.within(INPUT_TIMEOUT)  # for runs that answer nothing
        self._marked_at: dict[tuple[str, ...], float] = {}
        self._made: set[tuple[str, ...]] = set()
        self._paired: WeakKeyDictionary[Any, list[Identity]] = WeakKeyDictionary()  # by saver
        self._skip_until: dict[str, float] = {}

    @contextmanager
    def optional_ledger(self, work: str, is_needed: Callable[[], bool] = lambda: False) -> Iterator[Ledger | None]:
        """For work that a run can do without. For a time after a slow failure it gets None, unless it `is_needed`."""
        started = time.monotonic()
        try:
            with explaining_format(self.quick_ledger):
                yield self.quick_ledger if started >= self._skip_until.get(work, 0) or is_needed() else None
        except DatabaseError as error:
            log.warning("going ahead without the ledger: %s", error)
            if time.monotonic() > started + 1:
                self._skip_until[work] = time.monotonic() + REST_AFTER_OUTAGE

    def trust(self, ledger: Ledger, handle: GraphHandle, sources: list[Identity]) -> None:
        """Raises `WrongDatabase` unless the ledger is that of this saver's tables. It then marks the ledger."""
        if self._paired.get(handle.saver) != sources:
            savers.require_tables(handle.saver, handle.wait_for, sources)
            self._paired[handle.saver] = sources
        if self.owes_mark(handle.graph):
            self._mark(ledger, handle.graph)

    def _mark(self, ledger: Ledger, graph: Graph) -> None:
        ledger.decisions.note_guard(mark_of(graph))
        self._marked_at[_shape(graph)] = time.monotonic()

    def owes_mark(self, graph: Graph) -> bool:
        return time.monotonic() >= self._marked_at.get(_shape(graph), -MARK_EVERY) + MARK_EVERY

    def adopt(self, graph: Graph, has_saver: bool) -> None:
        """A graph has just been guarded. A service may make the same one for every call."""

        def attempt() -> None:
            if self.owes_mark(graph):
                ledger, sources = self.quick_ledger, self.quick_ledger.decisions.look("")[1].sources
                if has_saver:
                    self.trust(ledger, GraphHandle(graph), sources)
                else:
                    self._mark(ledger, graph)

        if _shape(graph) not in self._made:
            self._made.add(_shape(graph))
            keep_trying(attempt)


def _shape(graph: Graph) -> tuple[str, ...]:
    """Tells graphs apart as their marks do, and is cheap enough to make on every call."""
    return str(graph.name), *graph.nodes


@contextmanager
def explaining_format(ledger: Ledger) -> Iterator[None]:
    """On a ledger that is missing or older, a statement only says that some table or function does not exist."""
    try:
        yield
    except TablesMissing:
        require_format(ledger.version(), ledger.schema)
        raise


@dataclass
class GuardedCall:
    """One call of a guarded graph."""

    session: GuardSession
    handle: GraphHandle
    thread_id: str
    actor: str | None
    pinned: str | None  # the checkpoint that its config names
    options: Mapping[str, Any]  # its keyword arguments
    run_id: str | None  # which a server gives each of its runs
    made_at: float = field(default_factory=time.monotonic)

    def read(self) -> Thread:
        """The guard does not know which breakpoints the policies name, so every node that is due counts as a pause."""
        return self.handle.reader.read([self.thread_id], breakpoints=None)[0]

    def prepare(self, ledger: Ledger, overview: Overview) -> None:
        """Make sure that the ledger is the right one, and put the thread back if retention removed it under a run.

        Such a run may have written to the thread since or, under durability="exit", may be about to. The copy stays
        in the trash, from which the daemon takes it when it sees that the thread has gone on.
        """
        self.session.trust(ledger, self.handle, overview.sources)
        self.session.needs_approvers = bool(overview.approver_policies)
        for copy in ledger.trash.of(self.thread_id) if overview.is_in_trash else ():
            removal = savers.support_of(self.handle.saver).removal_of(self.handle.saver, self.handle.wait_for)
            if (copy.is_recent or removal.gone_on([Finished(*copy[:2])])) and (content := ledger.trash.content(copy)):
                removal.put_back(content)

    def tries(self) -> Iterator[float]:
        """One try at once, and more until the guard's `wait` is over. Gives the seconds that are left at each."""
        pause, deadline = 0.005, self.made_at + self.session.wait
        yield max(0, deadline - time.monotonic())
        while (left := deadline - time.monotonic()) > 0:
            time.sleep(min(left, pause := min(pause * 2, 0.25)))
            yield max(0, deadline - time.monotonic())

    def announce(self, sources: list[Identity]) -> None:
        """Tell the daemon that the run may have left a wait, so that its first notice need not wait for a scan."""
        with self.session.optional_ledger("announcing") as ledger:
            if ledger:
                self.session.trust(ledger, self.handle, sources)
                ledger.threads.announce(self.thread_id)

    def would_drop(self, decision: Decision, why: str) -> GuardUnavailable:
        whose = "a timeout's answer" if decision.by_timeout else f"the answer of {decision.actor or 'a person'}"
        return GuardUnavailable(f"thread {self.thread_id!r} was left as it is, so as not to drop {whose}, {why}")

    def thread_is_busy(self) -> GuardUnavailable:
        return GuardUnavailable(f"another run has had thread {self.thread_id!r} for {self.session.wait:g} s; try again")


@dataclass
class GuardedRun:
    """What to run, and what to call afterwards with the error, if there was one."""

    graph: Graph
    input: Any
    leave: Callable[[BaseException | None], None] | None = None


@contextmanager
def logging_failure() -> Iterator[None]:
    """The run is over, and the caller is owed its result. The decision stands as it was committed."""
    try:
        yield
    except DatabaseError as error:
        log.warning("could not record the end of a run: %s", error)
