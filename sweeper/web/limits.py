"""Bounds on pages and connections, so that no number of readers can slow the work or the people who decide."""

import asyncio
import resource
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from typing import TypeVar

from starlette.requests import Request
from uvicorn.protocols.http.h11_impl import H11Protocol

from sweeper.base.errors import LimitReached
from sweeper.postgres import unwanted

T = TypeVar("T")

MOST_CONNECTIONS = 500
IDLE_SECONDS = 10.0  # in which a request's headers have to arrive
BUSY_SECONDS = 120.0  # in which its reply has to be made and read
QUEUE_SECONDS = 15.0  # for which a request waits for its turn
_CROWDED = "too many pages are being asked for at once; try again in a moment"


class Lane:
    """Serves so many requests at once. When a client leaves, its request is dropped and its statement is cancelled."""

    def __init__(self, width: int) -> None:
        self._threads = ThreadPoolExecutor(width, "page")
        self._room = width + most_connections() // 8  # so that full lanes leave most connections for decisions

    async def run(self, request: Request, work: Callable[[], T]) -> T:
        if not self._room:
            raise LimitReached(_CROWDED)
        has_left, asked_at = threading.Event(), time.monotonic()

        def turn() -> T:
            if has_left.is_set() or time.monotonic() > asked_at + QUEUE_SECONDS:
                raise LimitReached(_CROWDED)
            unwanted.set(has_left)
            return work()

        async def watch() -> None:
            while (await request.receive())["type"] != "http.disconnect":
                pass
            has_left.set()

        watching = asyncio.create_task(watch())
        self._room -= 1
        try:
            return await asyncio.wrap_future(self._threads.submit(copy_context().run, turn))
        finally:
            self._room += 1
            watching.cancel()
            has_left.set()


class Lanes:
    """Together they are narrower than a pool of connections. Reports count as searches: both read every ended wait."""

    def __init__(self) -> None:
        self.searches, self.pages, self.links = Lane(1), Lane(3), Lane(3)


def most_connections() -> int:
    """As many again may be accepted before any is counted, and the databases and workers need the rest."""
    return max(8, min(MOST_CONNECTIONS, resource.getrlimit(resource.RLIMIT_NOFILE)[0] // 4 % 2**30))


class BoundedProtocol(H11Protocol):
    """Uvicorn's own limit only replies 503, and its timeout starts only after a connection's first reply."""

    _since: float
    _timer: asyncio.TimerHandle

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        self._since, self._timer = time.monotonic(), self.loop.call_later(IDLE_SECONDS, self._close_if_late)
        super().connection_made(transport)
        if len(self.connections) > most_connections():
            idle = (other for other in self.connections if isinstance(other, BoundedProtocol) and other._is_idle)
            min(idle, key=lambda other: other._since)._drop()  # which is this one if all the others are busy

    def on_response_complete(self) -> None:
        self._since = time.monotonic()
        super().on_response_complete()

    def connection_lost(self, exc: Exception | None) -> None:
        self._timer.cancel()
        super().connection_lost(exc)

    @property
    def _is_idle(self) -> bool:
        return (self.cycle is None or self.cycle.response_complete) and not self.transport.get_write_buffer_size()

    def _close_if_late(self) -> None:
        if time.monotonic() >= self._since + (IDLE_SECONDS if self._is_idle else BUSY_SECONDS):
            self._drop()
        else:
            self._timer = self.loop.call_later(IDLE_SECONDS / 2, self._close_if_late)

    def _drop(self) -> None:
        self.connections.discard(self)
        self.transport.abort()
