"""Commands to Redis, on our own connection or on a saver's, and what their errors mean."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

from sweeper.base.errors import ConfigError, DatabaseError, NotReady

try:
    import redis
    from redis.backoff import NoBackoff
    from redis.retry import Retry
except ModuleNotFoundError:
    raise ConfigError("to read threads in Redis, install langgraph-sla-sweeper's `redis` extra") from None

Command = Sequence[str | int]
PAGE = 1000  # rows that a cursor gives at once. Redis does nothing else meanwhile.
_IDLE_MS = 120_000  # after which Redis forgets a cursor
_OUTAGES = ("READONLY", "LOADING", "OOM", "BUSY", "MISCONF", "MASTERDOWN")


def connect(url: str, timeout: float) -> Any:
    """It connects when it is first used. A cursor's page must not be asked for twice, so nothing is retried."""
    try:
        limits = {"socket_timeout": timeout, "socket_connect_timeout": min(timeout, 10), "retry": Retry(NoBackoff(), 0)}
        connection = redis.Redis.from_url(url, **limits)
        connection.connection_pool.make_connection()  # which reads the options, and does not connect
        return connection
    except (ValueError, TypeError):
        raise ConfigError("the DSN has an option that redis-py does not know, or cannot read") from None


def explain(error: BaseException) -> DatabaseError:
    text = str(error)
    if isinstance(error, redis.exceptions.AuthenticationError):
        return DatabaseError("Redis refused the user's name or password")
    if isinstance(error, redis.exceptions.NoPermissionError):
        return DatabaseError(f"Redis refused: {text}; docs/stores.md lists the rights that the user needs")
    if "unknown command" in text:
        return NotReady("this Redis lacks the JSON or the search module, so no RedisSaver can be using it")
    if "no such index" in text.lower() or "unknown index" in text.lower() or "index not found" in text.lower():
        return NotReady(
            "Redis has no search index for the saver's keys; check that the agent has called its saver's setup(). If "
            "the saver has prefixes of its own, end the DSN with ?checkpoint_prefix=...&checkpoint_write_prefix=..."
        )
    if isinstance(error, redis.ResponseError) and not _is_outage(error):
        return DatabaseError(f"Redis refused a command: {text[:200]}")
    return NotReady(f"Redis cannot be used now: {text[:200]}")


def _is_outage(error: BaseException) -> bool:
    named = (redis.exceptions.ReadOnlyError, redis.exceptions.OutOfMemoryError, redis.exceptions.MasterDownError)
    return isinstance(error, named) or str(error).startswith(_OUTAGES)


@contextmanager
def explained() -> Iterator[None]:
    """The savers' own library wraps some of the driver's errors."""
    try:
        yield
    except Exception as error:
        if cause := next((e for e in (error, error.__cause__) if isinstance(e, redis.RedisError)), None):
            raise explain(cause) from None
        raise


class Client:
    """Gives the same replies whichever protocol and decoding the connection has. `finish` waits for an async one."""

    def __init__(self, connection: Any, finish: Callable[[Any], Any] = lambda replies: replies) -> None:
        self.connection, self._finish = connection, finish

    def run(self, commands: Sequence[Command]) -> list[Any]:
        """In one round trip."""
        pipeline = self.connection.pipeline(transaction=False)
        for name, *arguments in commands:
            pipeline.execute_command(str(name).encode(), *arguments)  # redis-py reshapes no reply to a name in bytes
        with explained():
            replies = self._finish(pipeline.execute(raise_on_error=False)) if commands else []
            if error := next((reply for reply in replies if isinstance(reply, Exception)), None):
                raise error
        return [_as_text(reply) for reply in replies]

    def require_index(self, index: str) -> None:
        """An index that has just been created takes a moment, even if there is nothing to put in it."""
        for pause in (0.01, 0.1, 1, 0):
            if not float(_mapping(*self.run([("FT.INFO", index)]))["indexing"]):
                return
            time.sleep(pause)
        raise NotReady(f"Redis is still building the index {index}, so a search would miss threads")

    def select(self, index: str, query: str, fields: Sequence[str], *steps: str) -> Iterator[list[dict[str, str]]]:
        """The matching documents' fields, page by page.

        FT.SEARCH is cut short in silence, at the server's limit and at its timeout. A cursor with no timeout is not.
        """
        loaded = [part for f in fields for part in ((f, "AS", f[2:]) if f.startswith("$.") else (f"@{f}",))]
        options: Command = ("WITHCURSOR", "COUNT", PAGE, "MAXIDLE", _IDLE_MS, "TIMEOUT", 0, "DIALECT", 2)
        search: Command = ("FT.AGGREGATE", index, query, "LOAD", len(loaded), *loaded, *steps, *options)
        self.require_index(index)
        ((page, cursor),) = self.run([search])
        try:
            yield _rows(page)
            while cursor:
                ((page, cursor),) = self.run([("FT.CURSOR", "READ", index, cursor, "COUNT", PAGE)])
                yield _rows(page)
        finally:
            with suppress(DatabaseError):
                self.run([("FT.CURSOR", "DEL", index, cursor)] if cursor else [])


def _as_text(reply: Any) -> Any:
    if isinstance(reply, bytes):
        return reply.decode(errors="replace")
    if isinstance(reply, list):
        return [item.decode(errors="replace") if type(item) is bytes else _as_text(item) for item in reply]
    return {_as_text(key): _as_text(value) for key, value in reply.items()} if isinstance(reply, dict) else reply


def _mapping(reply: Any) -> dict[str, Any]:
    return reply if isinstance(reply, dict) else dict(zip(reply[::2], reply[1::2], strict=True))


def _rows(page: Any) -> list[dict[str, str]]:
    """A document that has expired since it was found comes with no fields."""
    if isinstance(page, dict) and page.get("warning"):
        raise NotReady(f"Redis cut a search short: {page['warning']}")
    rows = [row.get("extra_attributes") for row in page["results"]] if isinstance(page, dict) else page[1:]
    return [_mapping(row) for row in rows if row]
