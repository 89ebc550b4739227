"""The requests that the daemon makes itself: notices to webhooks, resumes over HTTP, and calls of a server's API."""

import ipaddress
import threading
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from typing import Any, TypeVar
from urllib.parse import urlsplit

import httpx

from sweeper.base.errors import Unreachable

MOST_BYTES = 65536  # of a reply that are kept

Client = TypeVar("Client", bound=httpx.Client)


def is_loopback(host: str | None) -> bool:
    with suppress(ValueError):
        return ipaddress.ip_address(host or "").is_loopback
    return host == "localhost"


@dataclass
class Reply:
    """As much of an answer as had arrived by the deadline."""

    status: int = 0
    headers: httpx.Headers = field(default_factory=httpx.Headers)
    body: bytes = b""

    @property
    def is_success(self) -> bool:
        return httpx.codes.is_success(self.status)


class Outbound:
    """Keeps connections open between requests. It follows no redirect, and uses no proxy for this machine."""

    def __init__(self) -> None:
        self._clients: dict[bool, httpx.Client] = {}
        self._mutex = threading.Lock()

    def client_for(self, url: str) -> httpx.Client:
        """Raises `Unreachable` if the environment's proxy or certificates cannot be used."""
        is_direct = is_loopback(urlsplit(url).hostname)
        with self._mutex:
            if is_direct not in self._clients:
                self._clients[is_direct] = open_client(url, httpx.Client)
            return self._clients[is_direct]

    def post(self, url: str, body: bytes, headers: dict[str, str], seconds: float, *, read: bool) -> Reply:
        """Raises `Unreachable` unless a status arrives within `seconds`. With `read`, the body is waited for too.

        httpx limits each read and not their sum, so the request runs in a thread that can be left behind.
        """
        client, reply, deadline = self.client_for(url), Reply(), time.monotonic() + seconds
        causes = [f"timed out after {seconds:.0f} s"]

        def exchange() -> None:
            try:
                with client.stream("POST", url, content=body, headers=headers, timeout=seconds) as response:
                    reply.headers, reply.status = response.headers, response.status_code
                    for chunk in response.iter_bytes() if read else ():
                        reply.body = (reply.body + chunk)[:MOST_BYTES]
                        if time.monotonic() > deadline:
                            return
            except Exception as error:  # its text holds the URL, which is often the secret
                causes.append(type(error).__name__)

        (thread := threading.Thread(target=exchange, name="post", daemon=True)).start()
        thread.join(seconds)
        if not reply.status:
            raise Unreachable(causes[-1])
        return reply

    def close(self) -> None:
        with self._mutex:
            for client in self._clients.values():
                client.close()


def retry_after(headers: Mapping[str, str]) -> float | None:
    """In seconds. The header has a number of seconds, or a date."""
    value = headers.get("retry-after", "")
    try:
        seconds = int(value) if value.isdigit() else (parsedate_to_datetime(value) - datetime.now(UTC)).total_seconds()
    except (ValueError, TypeError):
        return None
    return max(seconds, 0)


def open_client(url: str, kind: type[Client], **options: Any) -> Client:
    """Raises `Unreachable`. Given a transport, httpx reads no proxy from the environment."""
    limits = httpx.Limits(keepalive_expiry=2)  # Uvicorn drops a connection at 5 s, even as a request is on its way
    try:
        transport = httpx.HTTPTransport(limits=limits) if is_loopback(urlsplit(url).hostname) else None
        client = kind(transport=transport, limits=limits, **options)
        client.headers["user-agent"] = "langgraph-sla-sweeper"
        return client
    except ImportError:
        raise Unreachable('the environment names a SOCKS proxy; install "httpx[socks]", or unset it') from None
    except Exception as error:  # its text may hold the proxy's password
        names = "HTTP_PROXY, HTTPS_PROXY, ALL_PROXY, NO_PROXY and SSL_CERT_FILE"
        raise Unreachable(f"the environment cannot be used ({type(error).__name__}); check {names}") from None
