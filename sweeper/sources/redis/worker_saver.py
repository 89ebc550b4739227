"""A worker's saver. Each of the Redis savers overlooks what another has stored, so a thread gets its agent's kind."""

import asyncio
import copy
import threading
from collections.abc import Iterator
from typing import Any

import redis.asyncio
from langgraph.checkpoint.base import BaseCheckpointSaver
from langgraph.checkpoint.redis import RedisSaver
from langgraph.checkpoint.redis.ashallow import AsyncShallowRedisSaver
from langgraph.checkpoint.redis.jsonplus_redis import JsonPlusRedisSerializer
from langgraph.checkpoint.redis.shallow import ShallowRedisSaver

from sweeper.sources.redis.client import explained
from sweeper.sources.redis.documents import Documents, parsed
from sweeper.sources.redis.savers import lost_classes, mended

_NAMESPACE = "$.checkpoint_ns"


class WorkerSaver(RedisSaver):
    """It hands each call on, with the time to live that the thread has. It is a `RedisSaver` only by its type."""

    is_mended, lost_classes = True, staticmethod(lost_classes)

    def __init__(self, url: str, documents: Documents, patience: float) -> None:
        BaseCheckpointSaver.__init__(self, serde=JsonPlusRedisSerializer())
        self.documents, self.conn = documents, documents.client.connection
        self._url, self._patience = url, patience
        self._by_kind: dict[type, Any] = {}
        self._by_thread: dict[str, Any] = {}  # only the last thread's
        self._mutex = threading.Lock()

    def setup(self) -> None:
        """A factory gets this saver and may call this, but the agent's indexes are not ours to create."""

    def get_tuple(self, config: Any) -> Any:
        with explained():
            return self._for(config).get_tuple(config)

    def list(self, config: Any, **options: Any) -> Iterator[Any]:
        with explained():
            yield from self._for(config).list(config, **options)

    def put(self, config: Any, checkpoint: Any, metadata: Any, new_versions: Any) -> Any:
        with explained():
            return self._for(config).put(config, checkpoint, metadata, new_versions)

    def put_writes(self, config: Any, writes: Any, task_id: str, task_path: str = "") -> None:
        with explained():
            self._for(config).put_writes(config, writes, task_id, task_path)

    def _for(self, config: Any) -> Any:
        thread_id, documents = str(config["configurable"]["thread_id"]), self.documents
        with self._mutex:
            if thread_id not in self._by_thread:
                heads = [head for head in documents.heads([(thread_id, "")]) if head]
                kind: type = RedisSaver
                if heads and documents.is_shallow(heads[0]):
                    (reply,) = documents.fields([(heads[0].key, [_NAMESPACE])])
                    kind = ShallowRedisSaver if parsed(reply or "{}").get(_NAMESPACE) else AsyncShallowRedisSaver
                saver, lifetime = copy.copy(self._of_kind(kind)), documents.lifetime(heads)
                saver.ttl_config = lifetime and {"default_ttl": lifetime.total_seconds() / 60}
                self._by_thread.clear()
                self._by_thread[thread_id] = mended(saver)
            return self._by_thread[thread_id]

    def _of_kind(self, kind: type) -> Any:
        if kind not in self._by_kind:
            documents = self.documents
            for index in (documents.prefix, documents.write_prefix):  # or `setup` would create them
                documents.client.require_index(index)
            names: dict[str, Any] = {
                "checkpoint_prefix": documents.prefix,
                "checkpoint_write_prefix": documents.write_prefix,
            }
            if kind is AsyncShallowRedisSaver:  # its sync methods wait for a loop on another thread
                client = redis.asyncio.Redis.from_url(self._url, socket_timeout=self._patience)
                saver, loop = kind(redis_client=client, **names), asyncio.new_event_loop()
                threading.Thread(target=loop.run_forever, name="redis", daemon=True).start()
                asyncio.run_coroutine_threadsafe(saver.asetup(), loop).result()
            else:
                (saver := kind(redis_client=self.conn, **names)).setup()
            self._by_kind[kind] = saver
        return self._by_kind[kind]
