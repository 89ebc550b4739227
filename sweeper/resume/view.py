"""A view of a saver for one run: the same connection, with a say in what the run loads."""

import copy
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache
from typing import Any

from langgraph.checkpoint.base import CheckpointTuple
from langgraph.checkpoint.postgres.base import BasePostgresSaver

from sweeper.checkpoints.decoding import Decoder
from sweeper.checkpoints.rows import NULL_TASK, RESUME
from sweeper.resume.internals import LOAD_BLOBS


@dataclass
class Lens:
    """Shared by the copies that LangGraph makes of a saver."""

    # A stored bare answer is handed to whichever question comes next, with nobody asked.
    hide_bare: bool = True
    verify: Callable[[str, CheckpointTuple | None], None] = lambda namespace, loaded: None
    decoder: Decoder | None = None  # set to find out which classes could not be rebuilt
    flattened: set[str] = field(default_factory=set)
    loaded: dict[str, CheckpointTuple | None] = field(default_factory=dict)  # each namespace's first load

    def see(self, config: Any, loaded: CheckpointTuple | None) -> CheckpointTuple | None:
        namespace = config["configurable"].get("checkpoint_ns", "")
        if namespace not in self.loaded:
            self.verify(namespace, loaded)
            self.loaded[namespace] = loaded
        if loaded is None or not self.hide_bare:
            return loaded
        writes = [write for write in loaded.pending_writes or () if write[:2] != (NULL_TASK, RESUME)]
        return loaded._replace(pending_writes=writes)


@cache
def _view_class(saver_class: type) -> type:
    class View(saver_class):  # type: ignore[misc]
        lens: Lens

        def get_tuple(self, config: Any) -> CheckpointTuple | None:
            return self.lens.see(config, super().get_tuple(config))

        async def aget_tuple(self, config: Any) -> CheckpointTuple | None:
            return self.lens.see(config, await super().aget_tuple(config))

        def _load_blobs(self, rows: Any) -> dict[str, Any]:
            """A class that cannot be imported loads as a dict, in silence, and would be saved as one."""
            values: dict[str, Any] = super()._load_blobs(rows)
            if decoder := self.lens.decoder:
                for channel, kind, data in rows or ():
                    if channel.decode() in values and (stored := decoder.classes(kind.decode(), data)):
                        kept = decoder.classes(*self.serde.dumps_typed(values[channel.decode()]))
                        names = {name.rpartition(".")[2] for name in kept}  # a class may have moved
                        self.lens.flattened |= {n for n in stored if n.rpartition(".")[2] not in names}
            return values

    if not issubclass(saver_class, BasePostgresSaver):  # the memory saver has another method of that name
        delattr(View, LOAD_BLOBS)
    return View


def view(saver: Any, lens: Lens) -> Any:
    twin = copy.copy(saver)
    twin.__class__ = _view_class(saver.__class__)
    twin.lens = lens
    return twin
