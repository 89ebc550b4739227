"""Reading through the agent's own Redis saver, and making up for what those savers leave out."""

import copy
import sys
from collections.abc import Callable, Iterator
from functools import cache
from importlib.util import find_spec
from typing import Any

from langgraph.checkpoint.base import get_checkpoint_metadata

from sweeper.base.errors import ConfigError
from sweeper.base.model import Identity
from sweeper.sources import Location
from sweeper.sources.decoding import Decoder
from sweeper.sources.reading import NO_LIMIT, SIZE_LIMIT
from sweeper.sources.redis import parts_of
from sweeper.sources.redis.client import Client, connect
from sweeper.sources.redis.client import explain as explain
from sweeper.sources.redis.documents import EMPTY, KEPT, Documents
from sweeper.sources.redis.reader import RedisReader
from sweeper.sources.savers import WaitFor


def for_worker(location: Location, patience: float, connections: None) -> tuple[Callable[[], Any], RedisReader]:
    if not find_spec("langgraph.checkpoint.redis"):
        raise ConfigError("to resume threads in Redis, install langgraph-sla-sweeper's `redis` extra")
    from sweeper.sources.redis.worker_saver import WorkerSaver

    url, *prefixes = parts_of(location.dsn)
    documents = Documents(Client(connect(url, patience)), *prefixes)
    reader = RedisReader(documents, Decoder(), SIZE_LIMIT)
    return lambda: WorkerSaver(url, documents, patience), reader


def reader_of(saver: Any, wait_for: WaitFor) -> RedisReader:
    if documents := getattr(saver, "documents", None):
        return RedisReader(documents, Decoder(saver.serde), NO_LIMIT, documents.is_writable)
    if getattr(saver, "cluster_mode", False):
        raise TypeError("the sweeper cannot read a Redis Cluster")
    client = Client(saver._redis, wait_for) if hasattr(saver, "loop") else Client(saver._redis)
    documents = Documents(client, saver._checkpoint_prefix, saver._checkpoint_write_prefix)
    return RedisReader(documents, Decoder(saver.serde), NO_LIMIT)


def has_tables(saver: Any, wait_for: WaitFor, known: Identity) -> bool:
    """The daemon may reach the server by another name, so only the prefixes are compared."""
    return (known.database, known.table_id) == ("redis", reader_of(saver, wait_for).documents.prefix)


def mended(saver: Any) -> Any:
    if hasattr(saver, "is_mended"):
        return saver
    twin = copy.copy(saver)
    twin.__class__ = _mended_class(saver.__class__)
    return twin


@cache
def _mended_class(saver_class: type) -> type:
    class Mended(saver_class):  # type: ignore[misc]
        """It stores the caller's values with each checkpoint, as other savers do, and overlooks no write."""

        is_mended = True

        lost_classes = staticmethod(lost_classes)

        def put(self, config: Any, checkpoint: Any, metadata: Any, *rest: Any, **named: Any) -> Any:
            return super().put(config, checkpoint, _with_callers_values(config, metadata), *rest, **named)

        async def aput(self, config: Any, checkpoint: Any, metadata: Any, *rest: Any, **named: Any) -> Any:
            return await super().aput(config, checkpoint, _with_callers_values(config, metadata), *rest, **named)

        def _load_pending_writes_with_registry_check(self, *place: Any, **named: Any) -> Any:
            """A checkpoint that is stored after its writes says that it has none. An answer by id is then dropped."""
            return super()._load_pending_writes_with_registry_check(*place, **named | {"checkpoint_has_writes": True})

    class MendedShallow(Mended):
        """It loads only the checkpoint's own writes. An earlier `update` or `goto` would be applied again."""

        def put_writes(self, config: Any, writes: Any, task_id: str, task_path: str = "") -> None:
            if writes:  # the sync saver raises for none
                super().put_writes(config, writes, task_id, task_path)

        def _load_pending_writes(self, thread_id: str, checkpoint_ns: str, checkpoint_id: str) -> Any:
            keys = self._redis.zrange(f"write_registry:{thread_id}:{checkpoint_ns or EMPTY}:shallow", 0, -1)
            own = [key for key in keys if checkpoint_id in str(key)]
            return self._as_writes([self._redis.json().get(key) for key in own])

        async def _aload_pending_writes(self, thread_id: str, checkpoint_ns: str, checkpoint_id: str) -> Any:
            keys = await self._redis.zrange(f"write_keys_zset:{thread_id}:{checkpoint_ns or EMPTY}:shallow", 0, -1)
            own = [key for key in keys if checkpoint_id in str(key)]
            return self._as_writes([await self._redis.json().get(key) for key in own])

        def _as_writes(self, documents: list[Any]) -> Any:
            return self._load_writes(self.serde, {(d["task_id"], d["idx"]): d for d in documents if d})

    return MendedShallow if any(base.__module__.endswith("shallow") for base in saver_class.__mro__) else Mended


def lost_classes(value: Any) -> Iterator[str]:
    """A class that the saver has just failed to import stays the JSON that names it."""
    match value:
        case {"lc": 2, "type": "constructor", "id": [*package, name]}:
            if not hasattr(sys.modules.get(module := ".".join(package)), name):
                yield f"{module}.{name}"
        case dict() | list():
            for item in value.values() if isinstance(value, dict) else value:
                yield from lost_classes(item)


def _with_callers_values(config: Any, metadata: Any) -> dict[str, Any]:
    return {**get_checkpoint_metadata(config, metadata), **({KEPT: True} if metadata.get("source") == "input" else {})}
