"""A view of a saver for one run: the same connection, with a say in what the run loads and stores."""

import asyncio
import copy
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache, partial, wraps
from typing import Any

from langgraph.checkpoint.base import CheckpointTuple, get_checkpoint_id
from langgraph.checkpoint.postgres.base import BasePostgresSaver

from sweeper.graph.internals import LOAD_BLOBS
from sweeper.sources.decoding import Decoder
from sweeper.sources.rows import ERROR, INTERRUPT, NULL_TASK, RESUME
from sweeper.sources.savers import keeps_state_whole

EVERY_CHANNEL = "*"  # stands for the whole state, where a saver stores it as one value
Writes = Sequence[tuple[str, Any]]


@dataclass
class LoadHooks:
    """What a run loads. It is shared by the copies that LangGraph makes of a saver."""

    # LangGraph hands a stored answer without an id to whichever question comes next, so by default it is hidden.
    keeps_bare: Callable[[Any], bool] = lambda answer: False
    on_load: Callable[[str, CheckpointTuple | None], None] = lambda namespace, loaded: None
    decoder: Decoder | None = None  # set to find out which classes could not be rebuilt
    lost_classes: Callable[[Any], Iterable[str]] = lambda value: ()  # of a loaded value, if its saver can tell
    flattened: dict[str, str] = field(default_factory=dict)  # channel -> such a class

    def see(self, config: Any, loaded: CheckpointTuple | None) -> CheckpointTuple | None:
        namespace = config["configurable"].get("checkpoint_ns", "")
        self.on_load(namespace, loaded)
        if loaded is None:
            return None
        if self.decoder and (lost := min(self.lost_classes(loaded.checkpoint["channel_values"]), default=None)):
            self.flattened[EVERY_CHANNEL] = lost
        writes = [w for w in loaded.pending_writes or () if w[:2] != (NULL_TASK, RESUME) or self.keeps_bare(w[2])]
        return loaded._replace(pending_writes=writes)

    def compare(self, channel: str, stored: tuple[str, bytes], loaded: Any, serde: Any) -> None:
        """A class that cannot be imported loads as a dict, in silence, and would be saved as one."""
        if self.decoder and (before := self.decoder.classes(*stored)):
            kept = self.decoder.classes(*serde.dumps_typed(loaded))
            names = {path.rpartition(".")[2] for path in kept}  # a class may have moved
            if lost := [path for path in before if path.rpartition(".")[2] not in names]:
                self.flattened[channel] = min(lost)


@dataclass(frozen=True)
class _ComparingSerde:
    """Loads for a saver that stores each checkpoint as one value."""

    serde: Any
    hooks: LoadHooks

    def loads_typed(self, stored: tuple[str, bytes]) -> Any:
        loaded = self.serde.loads_typed(stored)
        if isinstance(loaded, dict) and "channel_values" in loaded:
            self.hooks.compare(EVERY_CHANNEL, stored, loaded, self.serde)
        return loaded


class WriteBuffer:
    """Keeps what a run saves in memory until `may_store` says yes, and then stores it in the same order.

    After one write has failed, it stores no more. LangGraph does not raise for a write that a subgraph loses as it
    asks, and would store the parent's copy of that question without the question itself.
    """

    def __init__(self, may_store: Callable[[], bool], before_write: Callable[[], None] = lambda: None) -> None:
        self._may_store, self._before_write = may_store, before_write
        self._calls: deque[Callable[[], Any]] = deque()
        self._mutex, self._async_mutex = threading.Lock(), asyncio.Lock()
        self.has_stored = False  # or has tried to
        self.failure: Exception | None = None
        self.checkpointed: dict[str, str] = {}  # namespace -> the last checkpoint that the run has given it

    def add(self, call: Callable[[], Any]) -> Any:
        """The call's result, or None if it has to wait."""
        with self._mutex, self._stopping_at_failure():
            if not self._is_open():
                return self._calls.append(call)
            while self._calls:
                self._calls.popleft()()
            return call()

    async def aadd(self, call: Callable[[], Any]) -> Any:
        async with self._async_mutex:
            with self._stopping_at_failure():
                if not self._is_open():
                    return self._calls.append(call)
                while self._calls:
                    await self._calls[0]()  # it stays queued if this task is cancelled
                    self._calls.popleft()
                return await call()

    @contextmanager
    def _stopping_at_failure(self) -> Iterator[None]:
        if self.failure:
            raise self.failure
        try:
            self._before_write()
            yield
        except Exception as error:
            self.failure = error
            raise

    def _is_open(self) -> bool:
        self.has_stored = self.has_stored or self._may_store()
        return self.has_stored


@cache
def _hooked_class(saver_class: type) -> type:
    class Hooked(saver_class):  # type: ignore[misc]
        """A saver whose loads pass through its `hooks`."""

        hooks: LoadHooks
        own_loaders: dict[str, Any]  # methods that were set on the saver itself, as by tracing, and would hide these

        def get_tuple(self, config: Any) -> CheckpointTuple | None:
            return self.hooks.see(config, (self.own_loaders.get("get_tuple") or super().get_tuple)(config))

        async def aget_tuple(self, config: Any) -> CheckpointTuple | None:
            return self.hooks.see(config, await (self.own_loaders.get("aget_tuple") or super().aget_tuple)(config))

        def _load_blobs(self, rows: Any) -> dict[str, Any]:
            values: dict[str, Any] = super()._load_blobs(rows)
            for channel, kind, data in (rows or ()) if self.hooks.decoder else ():
                if (name := channel.decode()) in values:
                    self.hooks.compare(name, (kind.decode(), data), values[name], self.serde)
            return values

    if not issubclass(saver_class, BasePostgresSaver):  # the memory saver has another method of that name
        delattr(Hooked, LOAD_BLOBS)
    return Hooked


def with_hooks(saver: Any, hooks: LoadHooks) -> Any:
    twin = copy.copy(saver)
    twin.__class__, twin.hooks = _hooked_class(saver.__class__), hooks
    own = {name: vars(twin).pop(name) for name in ("get_tuple", "aget_tuple") if name in vars(twin)}
    twin.own_loaders = {} if hooks.decoder else own  # they load with the original saver, which compares no classes
    hooks.lost_classes = getattr(saver, "lost_classes", hooks.lost_classes)
    if hooks.decoder and keeps_state_whole(saver):
        twin.serde = _ComparingSerde(saver.serde, hooks)
    return twin


def with_wrapped(saver: Any, name: str, wrapper: Callable[..., Any], async_wrapper: Callable[..., Any]) -> Any:
    """A copy of the saver in which a wrapper stands in for the method of that name, and gets it as its first argument.

    An async saver takes the async wrapper, and a sync one the other. Both forms of the method then lead to that
    wrapper, whatever a subclass or a patch has made of them. They keep the method's signature, because LangGraph goes
    by that to decide what to pass.
    """
    twin = copy.copy(saver)
    if hasattr(saver, "loop"):  # every async saver keeps the event loop that it was made on
        method = getattr(saver, f"a{name}")
        async_form = partial(async_wrapper, method)
        sync_form = partial(_wait_for, saver.loop, async_form)
    else:
        method = getattr(saver, name)
        sync_form = partial(wrapper, method)
        async_form = partial(asyncio.to_thread, sync_form)
    setattr(twin, name, wraps(method)(sync_form))
    setattr(twin, f"a{name}", wraps(method)(async_form))
    return twin


def _wait_for(loop: asyncio.AbstractEventLoop, function: Callable[..., Any], *args: Any, **named: Any) -> Any:
    return asyncio.run_coroutine_threadsafe(function(*args, **named), loop).result()


def with_buffer(saver: Any, buffer: WriteBuffer) -> Any:
    """A copy of the saver whose writes pass through the buffer."""

    def pending(store: Any, config: Any, content: Any, *rest: Any, **named: Any) -> Callable[[], Any]:
        if isinstance(content, dict):  # a checkpoint, and not a task's writes
            buffer.checkpointed[config["configurable"]["checkpoint_ns"]] = content["id"]
        return partial(store, config, content if isinstance(content, dict) else list(content), *rest, **named)

    def put(store: Any, config: Any, *rest: Any, **named: Any) -> Any:
        return buffer.add(pending(store, config, *rest, **named)) or config

    async def aput(store: Any, config: Any, *rest: Any, **named: Any) -> Any:
        return await buffer.aadd(pending(store, config, *rest, **named)) or config

    return with_wrapped(with_wrapped(saver, "put", put, aput), "put_writes", put, aput)


def with_latest(saver: Any, load: Callable[[], CheckpointTuple | None]) -> Any:
    """A copy of the saver for the sync `get_state` and `update_state`, to which `load` gives the latest checkpoint."""
    twin = copy.copy(saver)
    twin.get_tuple = lambda config: saver.get_tuple(config) if get_checkpoint_id(config) else load()
    return twin


class _RunWrites:
    """What one run has stored so far. Its locks make the order of the checks that of the rows."""

    def __init__(self) -> None:
        self.mutex, self.async_mutex = threading.Lock(), asyncio.Lock()
        self._has_stopped = False

    def to_store(self, writes: Writes, task_id: str) -> Writes:
        if task_id == NULL_TASK:
            return [write for write in writes if not (self._has_stopped and write[0] == RESUME)]
        self._has_stopped |= any(channel in (INTERRUPT, ERROR) for channel, _ in writes)
        return writes


def in_order(saver: Any) -> Any:
    """A view of the saver that keeps an answer without an id from being stored after the question that follows it.

    LangGraph stores a run's writes from several threads. If the answer lands last, the next question looks answered.
    """
    run = _RunWrites()

    def put_writes(store: Any, config: Any, writes: Writes, task_id: str, *rest: Any, **named: Any) -> None:
        with run.mutex:
            store(config, run.to_store(writes, task_id), task_id, *rest, **named)

    async def aput_writes(store: Any, config: Any, writes: Writes, task_id: str, *rest: Any, **named: Any) -> None:
        async with run.async_mutex:
            await store(config, run.to_store(writes, task_id), task_id, *rest, **named)

    return with_wrapped(saver, "put_writes", put_writes, aput_writes)
