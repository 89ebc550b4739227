"""A worker's own savers, for `invoke` and for `ainvoke`. A store supplies only the sync one."""

import asyncio
import copy
from collections.abc import AsyncIterator, Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

from sweeper.sources.decoding import default_serde
from sweeper.sources.reading import RowReader


class WorkerSavers:
    """`open_saver` gives one that connects when it is first used, and keeps any connection in `conn`."""

    def __init__(self, open_saver: Callable[[], Any], reader: RowReader, loop: asyncio.AbstractEventLoop) -> None:
        self._open, self.reader = open_saver, reader
        self.sync_saver = open_saver()
        self.async_saver = twin = copy.copy(self.sync_saver)
        twin.__class__ = _async_class(type(twin))
        twin.loop, twin.thread, twin.original = loop, ThreadPoolExecutor(1, "saver"), self.sync_saver
        self.for_factories = copy.copy(twin)
        if hasattr(twin, "async_pool"):  # a factory may build a store on its saver's connection
            self.for_factories.conn = asyncio.run_coroutine_threadsafe(twin.async_pool(), loop).result()

    def for_thread(self, thread_id: str, has_own_serde: bool) -> list[Any]:
        """Copies of both. They encrypt only if the agent did, because the agent may not have our key."""
        copies = [copy.copy(saver) for saver in (self.sync_saver, self.async_saver)]
        if not has_own_serde and default_serde() and self.reader.is_encrypted(thread_id):
            for saver in copies:
                saver.serde = default_serde()
        return copies

    def reconnect(self) -> None:
        """After an outage. A connection that was opened while the database was read-only would stay so."""
        self.close()
        self.sync_saver.conn = self.async_saver.conn = self._open().conn

    def close(self) -> None:
        if self.sync_saver.conn:
            self.sync_saver.conn.close()


def _async_class(sync: Any) -> type:
    class AsyncSaver(sync):  # type: ignore[misc]
        """Makes each call in one piece on a thread of its own, so a node that blocks the loop keeps no write open."""

        def _call(self, method: Callable[..., Any], *args: Any, **named: Any) -> Any:
            (own := copy.copy(self)).conn = self.original.conn
            return self.loop.run_in_executor(self.thread, partial(method, own, *args, **named))

        async def setup(self) -> None:
            """A factory gets this saver and may call this, but the agent's tables are not ours to migrate."""

        async def aget_tuple(self, config: Any) -> Any:
            return await self._call(sync.get_tuple, config)

        async def aget_delta_channel_history(self, **options: Any) -> Any:
            return await self._call(sync.get_delta_channel_history, **options)

        async def alist(self, config: Any, **options: Any) -> AsyncIterator[Any]:
            for saved in await self._call(lambda saver: [*saver.list(config, **options)]):
                yield saved

        async def adelete_thread(self, thread_id: str) -> None:
            await self._call(sync.delete_thread, thread_id)

        async def aput(self, *args: Any) -> Any:
            return await self._call(sync.put, *args)

        async def aput_writes(self, config: Any, writes: Any, task_id: str, task_path: str = "") -> None:
            await self._call(sync.put_writes, config, writes, task_id, task_path)

    return AsyncSaver
