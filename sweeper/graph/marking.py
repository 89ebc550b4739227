"""Tell the ledger which graph a guard wraps. By default the sweeper runs only threads that it knows to be guarded."""

import threading
import time
from collections.abc import Callable
from contextlib import suppress
from itertools import chain, repeat

from sweeper.base.model import GuardMark
from sweeper.base.plain import one_line
from sweeper.graph.internals import Graph

PAUSES = (0.5, 1, 2)  # seconds before each try; the last one repeats
is_wanted = True


def mark_of(graph: Graph) -> GuardMark:
    return GuardMark(one_line(graph.get_name()), tuple(sorted(map(one_line, graph.nodes))))


def keep_trying(attempt: Callable[[], None]) -> None:
    """From a thread of its own. The agent may well start before the ledger does."""

    def work() -> None:
        for pause in chain(PAUSES, repeat(PAUSES[-1])):
            time.sleep(pause)
            with suppress(Exception):  # the first guarded call reports a lasting cause
                attempt()
                break

    if is_wanted:
        threading.Thread(target=work, name="sweeper-mark", daemon=True).start()
