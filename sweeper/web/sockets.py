"""Bound the server's connections, so that no client can use up the files that the daemon may have open."""

import asyncio
import resource
import time

from uvicorn.protocols.http.h11_impl import H11Protocol

MOST_CONNECTIONS = 500
IDLE_SECONDS = 10.0  # in which a request's headers have to arrive
BUSY_SECONDS = 120.0  # in which its reply has to be made and read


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
