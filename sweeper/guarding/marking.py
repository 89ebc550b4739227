"""Tell the ledger which graph a guard wraps. By default the sweeper runs only threads that it knows to be guarded."""

import threading
import time
import weakref
from collections.abc import Callable
from contextlib import suppress
from itertools import chain, repeat

from sweeper.graph.internals import Graph
from sweeper.model import GuardMark
from sweeper.plain import one_line

PAUSES = (0.5, 1, 2)  # seconds before each try; the last one repeats
is_wanted = True


def mark_of(graph: Graph) -> GuardMark:
    return GuardMark(one_line(graph.get_name()), tuple(sorted(map(one_line, graph.nodes))))


def keep_trying(graph: Graph, attempt: Callable[[Graph], None]) -> None:
    """From a thread of its own, for as long as the graph exists. The agent may well start before the ledger does."""
    alive = weakref.ref(graph)

    def work() -> None:
        for pause in chain(PAUSES, repeat(PAUSES[-1])):
            time.sleep(pause)
            with suppress(Exception):  # the first guarded call reports a lasting cause
                if found := alive():
                    attempt(found)
                return
            found = None

    if is_wanted:
        threading.Thread(target=work, name="sweeper-mark", daemon=True).start()
