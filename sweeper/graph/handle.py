"""A compiled graph with its saver, called from ordinary threads whether the saver is sync or async."""

import asyncio
from collections.abc import Coroutine
from typing import Any, TypeVar, cast

from sweeper.graph import internals
from sweeper.graph.internals import Graph
from sweeper.sources import Reader
from sweeper.sources.decoding import Decoder
from sweeper.sources.savers import mended, support_of

T = TypeVar("T")


def plain_class(graph: Graph) -> type:
    """The graph's class without the guard's."""
    return getattr(graph, "unguarded_class", type(graph))


class GraphHandle:
    """Lets a timeout's run and the guard be written once, for sync and async graphs alike."""

    def __init__(self, graph: Graph, reader: Reader | None = None, loop: asyncio.AbstractEventLoop | None = None):
        """By default, threads are read through the saver, and the loop is an async saver's own."""
        self.saver = mended(graph.checkpointer)
        self.graph: Graph = internals.clone(graph, plain_class(graph), checkpointer=self.saver)
        self.decoder: Decoder = getattr(self.saver, "decoder", None) or Decoder(self.saver.serde)
        self.reader = reader or support_of(self.saver).reader_of(self.saver, self.wait_for)
        self._loop = getattr(self.saver, "loop", loop)

    @property
    def is_async(self) -> bool:
        return self._loop is not None

    def through(self, saver: Any) -> Graph:
        return cast(Graph, internals.clone(self.graph, type(self.graph), checkpointer=saver))

    def call(self, target: Any, method: str, *args: Any, **kwargs: Any) -> Any:
        """Call a method of a graph or a saver, or its async twin."""
        if self._loop is None:
            return getattr(target, method)(*args, **kwargs)
        return self.wait_for(getattr(target, f"a{method}")(*args, **kwargs))

    def wait_for(self, coroutine: Coroutine[Any, Any, T]) -> T:
        assert self._loop is not None
        if self._loop is asyncio._get_running_loop():
            coroutine.close()
            raise RuntimeError("this graph has an async saver, so use the async form of the call")
        return asyncio.run_coroutine_threadsafe(coroutine, self._loop).result()
