"""The server's API, through its SDK. No message here quotes a key, a URL's path or the server's reply."""

import time
from contextlib import suppress
from typing import Any

import httpx
from langgraph_sdk.client import SyncLangGraphClient

from sweeper.base.errors import DatabaseError, NotReady, Unreachable
from sweeper.base.outbound import open_client, retry_after
from sweeper.sources import ServerAccess

USUAL_PAUSE = 5.0  # seconds, after a 429 that names none
_not_before: dict[str, float] = {}  # by URL. A limit on requests holds for every client of this process.


class RequestRefused(DatabaseError):
    """The server is there, and will not do this. For a request about one thread, the fault may be that thread's."""

    def __init__(self, message: str, status: int) -> None:
        super().__init__(message)
        self.status = status


class _Client(httpx.Client):
    """Gives only successful replies, and raises our errors for the rest. It follows no redirect."""

    place: str  # the server, as messages name it

    def send(self, request: httpx.Request, **options: Any) -> httpx.Response:
        give_up_at = time.monotonic() + (self.timeout.connect or 0)
        while True:
            if (until := _not_before.get(self.place, 0)) > max(give_up_at, time.monotonic()):
                seconds = until - time.monotonic()
                raise NotReady(f"{self.place} answered 429, and takes no requests for another {seconds:.0f} s")
            time.sleep(max(0, until - time.monotonic()))
            try:
                response = super().send(request, **options)
            except httpx.HTTPError as error:  # its text may quote a header
                raise NotReady(f"{self.place} did not answer ({type(error).__name__})") from None
            if response.is_success:
                return response if options.get("stream") else self._as_json(response)
            response.close()
            if response.status_code != httpx.codes.TOO_MANY_REQUESTS:
                raise self._error(response.status_code)
            _not_before[self.place] = time.monotonic() + max(0.1, retry_after(response.headers) or USUAL_PAUSE)

    def _as_json(self, response: httpx.Response) -> httpx.Response:
        """A proxy's sign-in page comes with a 200 too."""
        if response.request.url.path.endswith("/cancel") or "json" in response.headers.get("content-type", ""):
            return response
        raise DatabaseError(f"{self.place} did not answer as Agent Server does; check the URL, and any proxy before it")

    def _error(self, status: int) -> DatabaseError:
        said = f"{self.place} answered {status}"
        if status in (401, 403):
            return DatabaseError(
                f"{said}; give a key that may use its threads, as `server.api_key` or $LANGGRAPH_API_KEY"
            )
        if status < 400:
            return DatabaseError(
                f"{said}. No redirect is followed, so that the key goes nowhere else; give the final URL"
            )
        return NotReady(said) if status > 500 else RequestRefused(said, status)


class Api:
    """One server. `sdk` raises `NotReady` for what may pass, and any other `DatabaseError` for what will not."""

    def __init__(self, access: ServerAccess, seconds: float = 30) -> None:
        try:
            self._client = open_client(access.url, _Client, base_url=access.url, headers=dict(access.headers))
        except Unreachable as error:
            raise DatabaseError(str(error)) from None
        url = httpx.URL(access.url)
        self.address = f"{url.netloc.decode()}{url.path.rstrip('/')}"
        self._client.place = f"the server at {url.netloc.decode()}"
        self.sdk: Any = SyncLangGraphClient(self._client)
        self.limit(seconds)

    def limit(self, seconds: float) -> None:
        """For one request, and for a pause that the server asks for."""
        self._client.timeout = httpx.Timeout(seconds)

    def info(self) -> dict[str, Any]:
        with suppress(RequestRefused):
            if isinstance(info := self.sdk.http.get("/info"), dict) and "flags" in info:
                return info
        raise DatabaseError(f"{self._client.place} is neither Agent Server nor Aegra; check the URL")

    def is_aegra(self) -> bool:
        return self.info().get("name") == "Aegra"

    def close(self) -> None:
        self._client.close()
