"""Reading through the saver that Agent Server gives a graph. Only its public methods are known to us."""

import asyncio
import copy
from collections.abc import AsyncIterator, Callable, Coroutine, Iterator, Mapping, Sequence
from typing import Any, Self

from langgraph.checkpoint.base import EXCLUDED_METADATA_KEYS, BaseCheckpointSaver, CheckpointTuple

from sweeper.base.errors import NotReady, describe
from sweeper.base.model import Identity, Opaque
from sweeper.base.plain import jsonable
from sweeper.sources.decoding import JsonFormDecoder
from sweeper.sources.reading import NO_LIMIT
from sweeper.sources.rows import DECODED, NULL_TASK, TRIGGERS
from sweeper.sources.savers import WaitFor
from sweeper.sources.server import DATABASE
from sweeper.sources.server.checkpoints import CheckpointReader, Needed, Saved, last_step
from sweeper.sources.server.task_paths import Node, with_paths


class ServerSaver(BaseCheckpointSaver[Any]):
    """Stands in for the server's saver. Unlike that one, it can always be copied, and called from any thread."""

    def __init__(self, inner: Any, nodes: Sequence[Node]) -> None:
        """`nodes` are those of the graph and its subgraphs."""
        self.inner, self.nodes, self.loop = inner, nodes, asyncio.get_running_loop()
        self.serde, self.decoder = inner.serde, JsonFormDecoder(inner.serde)

    def with_allowlist(self, *args: Any, **named: Any) -> Self:
        twin = copy.copy(self)
        twin.inner = self.inner.with_allowlist(*args, **named)
        return twin

    def get_next_version(self, current: Any, channel: None) -> Any:
        return self.inner.get_next_version(current, channel)

    def alist(self, *args: Any, **named: Any) -> AsyncIterator[CheckpointTuple]:
        listed: AsyncIterator[CheckpointTuple] = self.inner.alist(*args, **named)
        return listed

    async def aput_writes(self, config: Any, writes: Any, task_id: str, task_path: str = "") -> None:
        """LangGraph passes the path only to a method that names it."""
        await self.inner.aput_writes(config, writes, task_id, task_path)

    def put_writes(self, config: Any, writes: Any, task_id: str, task_path: str = "") -> None:
        self.wait_for(self.inner.aput_writes(config, writes, task_id, task_path))

    def wait_for(self, coroutine: Coroutine[Any, Any, Any]) -> Any:
        return asyncio.run_coroutine_threadsafe(coroutine, self.loop).result()


def _pass_on(name: str) -> None:
    """Both forms of the method lead to the async one, since a server's saver may have no other."""

    async def call(self: ServerSaver, *args: Any, **named: Any) -> Any:
        return await getattr(self.inner, f"a{name}")(*args, **named)

    setattr(ServerSaver, f"a{name}", call)
    setattr(ServerSaver, name, lambda self, *args, **named: self.wait_for(call(self, *args, **named)))


for _name in ("get_tuple", "put", "delete_thread", "get_delta_channel_history", "get_transcript"):
    _pass_on(_name)


class SaverReader(CheckpointReader):
    """A saver can list a thread only as a whole, so each read loads all of its checkpoints."""

    def __init__(self, saver: ServerSaver, wait_for: WaitFor) -> None:
        super().__init__(saver.decoder, NO_LIMIT)
        self._saver, self._wait_for = saver, wait_for

    def checkpoints(self, thread_id: str, needed: Needed) -> list[Saved]:
        try:
            listed = self._wait_for(self._list(thread_id))
        except Exception as error:
            raise NotReady(f"the server's saver cannot list the thread: {describe(error)}") from None
        outlines = [(_namespace(one), str(one.checkpoint["id"]), one.metadata.get("source")) for one in listed]
        first = min(base := last_step(outlines), needed.since or base)
        inputs = [name for namespace, name, source in outlines if (namespace, source) == ("", "input")]
        began = max(inputs, default=None) if needed.first_input else None
        kept = (one for one, (_, name, _) in zip(listed, outlines, strict=True) if name >= first or name == began)
        return sorted((self._plain(one, needed.channels) for one in kept), key=lambda saved: saved.id)

    async def _list(self, thread_id: str) -> list[CheckpointTuple]:
        return [one async for one in self._saver.alist({"configurable": {"thread_id": thread_id}})]

    def _plain(self, one: CheckpointTuple, channels: Sequence[str]) -> Saved:
        def plain(value: Any) -> Any:
            return jsonable(self._read_back(value))

        stored, pending = one.checkpoint["channel_values"], one.pending_writes or ()
        triggers = {name: plain(value) for name, value in stored.items() if name.startswith(TRIGGERS)}
        state = dict(self._state(one, channels, self._read_back))
        saved = Saved(
            _namespace(one),
            str(one.checkpoint["id"]),
            str(one.parent_config["configurable"]["checkpoint_id"]) if one.parent_config else None,
            one.checkpoint["ts"],
            _kept_metadata(one.metadata),
            triggers | {name: jsonable(value) for name, value in state.items()},
            [name for name, value in state.items() if isinstance(value, Opaque)],
            [(str(task), "", name, plain(value) if name in DECODED else None) for task, name, value in pending],
        )
        return with_paths(saved, self._saver.nodes, one.checkpoint["channel_versions"])

    def _read_back(self, value: Any) -> Any:
        return self._decode(*self._saver.serde.dumps_typed(value))

    def _state(
        self, one: CheckpointTuple, channels: Sequence[str], read: Callable[[Any], Any]
    ) -> Iterator[tuple[str, Any]]:
        updates = {name: value for task, name, value in one.pending_writes or () if str(task) == NULL_TASK}
        for name in channels:
            if name in updates:
                yield name, self._updated_value(*self._saver.serde.dumps_typed(updates[name]))
            elif name in one.metadata.get("counters_since_delta_snapshot", ()):  # only its reducer could rebuild it
                yield name, Opaque()
            elif name in one.checkpoint["channel_values"]:
                yield name, read(one.checkpoint["channel_values"][name])


def _namespace(one: CheckpointTuple) -> str:
    return str(one.config["configurable"].get("checkpoint_ns", ""))


def _kept_metadata(metadata: Mapping[str, Any]) -> dict[str, Any]:
    """What other savers keep. The server also stores the checkpoint that a run was pinned to, and whole objects."""
    kept = {name: jsonable(value) for name, value in metadata.items() if name not in EXCLUDED_METADATA_KEYS}
    return {name: value for name, value in kept.items() if name == "parents" or isinstance(value, str | int | float)}


def reader_of(saver: Any, wait_for: WaitFor) -> SaverReader:
    return SaverReader(saver, wait_for)


def has_tables(saver: Any, wait_for: WaitFor, known: Identity) -> bool:
    """A graph does not know the address of its server, so any server will do."""
    return known.database == DATABASE
