"""Reading pages take turns in a few threads, so that no number of them can slow the work or the people who decide."""

import asyncio
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from starlette.requests import Request

from sweeper.base.errors import LimitReached
from sweeper.postgres import unwanted
from sweeper.web.sockets import most_connections

T = TypeVar("T")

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
            return await asyncio.wrap_future(self._threads.submit(turn))
        finally:
            self._room += 1
            watching.cancel()
            has_left.set()


class Lanes:
    """Together they are narrower than a pool of connections, so none of them waits for another's."""

    def __init__(self) -> None:
        self.searches = Lane(1)  # and reports, which read every ended wait too
        self.pages = Lane(3)
        self.links = Lane(3)
