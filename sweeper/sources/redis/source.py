"""The `Source` over Redis."""

from collections.abc import Collection, Iterator, Sequence
from datetime import timedelta
from urllib.parse import urlsplit

from sweeper.base.errors import DatabaseError
from sweeper.base.model import Identity
from sweeper.sources import BATCH, Location, Source
from sweeper.sources.decoding import Decoder
from sweeper.sources.full_search import FullySearched
from sweeper.sources.reading import SIZE_LIMIT
from sweeper.sources.redis import parts_of
from sweeper.sources.redis.client import Client, connect
from sweeper.sources.redis.documents import PLACE, Documents, Listed, any_of, namespace_of
from sweeper.sources.redis.reader import RedisReader
from sweeper.sources.rows import INTERRUPT, SENDS, TRIGGERS


def open_source(location: Location) -> Source:
    return RedisSource(location)


class RedisSource(RedisReader, FullySearched):
    """It searches through the savers' own indexes."""

    def __init__(self, location: Location) -> None:
        self._url, *prefixes = parts_of(location.dsn)
        self._client = Client(connect(self._url, 30))
        super().__init__(Documents(self._client, *prefixes), Decoder(), SIZE_LIMIT)

    def limit(self, statement_timeout: float, size_limit: int) -> None:
        self._client.connection, self._limit = connect(self._url, statement_timeout), size_limit

    def close(self) -> None:
        self._client.connection.close()

    def check(self) -> None:
        for index in (self.documents.prefix, self.documents.write_prefix):
            self._client.require_index(index)

    def identity(self) -> Identity:
        """Redis holds no id of its own that outlasts a restart, so the threads are known by their prefix."""
        self.check()
        url = urlsplit(self._url)
        return Identity(f"{url.hostname}:{url.port or 6379}", "redis", "", self.documents.prefix)

    def count_missing(self, known: Sequence[tuple[str, str]]) -> int:
        return self._at([(thread_id, "", head) for thread_id, head in known], [["$.source"]] * len(known)).count(None)

    def _may_be_waiting(self, breakpoints: Collection[str]) -> Iterator[list[str]]:
        """The cursors are read to their ends first, because Redis forgets one that is left idle."""
        documents, found = self.documents, set[str]()
        for heads in self._heads_among(documents.write_prefix, any_of("channel", [INTERRUPT])):
            found.update(head.thread_id for head in heads)
            yield []
        for query, nodes in (("@source:{update}", ()), ("*", breakpoints))[: 1 + bool(breakpoints)]:
            for heads in self._heads_among(documents.prefix, query):
                filled = documents.channels([head.key for head in heads])
                found.update(h.thread_id for h, names in zip(heads, filled, strict=True) if _may_be_due(names, nodes))
                yield []
        yield sorted(found)

    def _heads_among(self, index: str, query: str) -> Iterator[list[Listed]]:
        """The newest checkpoints of their namespaces, among those that the matching documents belong to."""
        for page in self._client.select(index, query, PLACE):
            places = {(row.get("thread_id", ""), namespace_of(row), row.get("checkpoint_id")) for row in page}
            heads = self.documents.heads(list({place[:2] for place in places}))
            yield [head for head in heads if head and head[:3] in places]

    def changed(self, known: Sequence[tuple[str, str, str]]) -> list[str]:
        """Redis cannot tell, so each is read."""
        was, ids = {thread_id: fingerprint for thread_id, _, fingerprint in known}, [thread[0] for thread in known]
        threads = (thread for start in range(0, len(ids), BATCH) for thread in self.read(ids[start : start + BATCH]))
        return [thread.id for thread in threads if thread.fingerprint != was[thread.id]]

    def lifetime(self) -> timedelta | None:
        pages = self._heads_among(self.documents.prefix, "*")
        return self.documents.lifetime([head for head in next(pages, []) if not head.namespace])

    def diagnose(self, scan_every: float, must_write: bool) -> Iterator[tuple[str, str]]:
        self.check()
        yield "ok", f"the saver's indexes are in Redis at {self.identity().address}, and can be read"
        if must_write and not self.documents.is_writable():
            raise DatabaseError("this user cannot write to Redis, so it cannot resume a thread")


def _may_be_due(filled: Sequence[str], nodes: Collection[str]) -> bool:
    """Whether one of the nodes, or without them any node, may run next."""
    return any(n.startswith(TRIGGERS) and (not nodes or n == SENDS or n.rpartition(":")[2] in nodes) for n in filled)
