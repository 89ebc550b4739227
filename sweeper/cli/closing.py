"""`sweeper close`."""

import sys
from collections import Counter, defaultdict
from contextlib import closing
from typing import Annotated

from rich.console import Console
from rich.progress import track
from typer import Exit, Option, confirm

from sweeper.base.errors import ConfigError
from sweeper.base.model import Key
from sweeper.base.plain import one_line
from sweeper.cli import Reason, listing
from sweeper.cli.configuration import Loaded
from sweeper.cli.operating import opened, operator
from sweeper.cli.output import cell, warn
from sweeper.engine.closing import BulkClosing

SHOWN = 20


def close(
    config: Loaded,
    reason: Reason,
    kind: listing.Type = None,
    state: listing.StateName = None,
    thread: listing.ThreadGlob = None,
    node: listing.Node = None,
    policy: listing.PolicyName = None,
    assignee: listing.Assignee = None,
    older_than: listing.OlderThan = None,
    is_confirmed: Annotated[bool, Option("--yes", help="Do not ask.")] = False,
) -> None:
    """It exits with 1 if a thread is left. A close that was cut short is finished, whatever the filters say."""
    if not config.graphs:
        raise ConfigError("closing a thread needs its graph; add it under `graphs:`, as `sweeper init --graph` does")
    if not reason.strip():
        raise ConfigError("--reason is empty; is the variable set?")
    is_wanted = listing.filter_of(config, kind, state, thread, node, policy, assignee, older_than)
    found = (pair for pair in listing.backlog(config) if is_wanted(*pair) or pair[1].detail == listing.HALF_CLOSED)
    items = sorted(((now, listing.with_gist(item)) for now, item in found), key=lambda pair: pair[1].since)
    chosen = defaultdict[str, set[Key]](set)
    for _, item in items:
        chosen[item.thread_id].add(Key(item.thread_id, item.interrupt_id or "", item.ordinal))
    listing.print_waits(items[:SHOWN], "No wait fits these filters.")
    if not items:
        return
    kinds = Counter(item.type for _, item in items).most_common(SHOWN)
    print(f"\nThreads to close: {len(chosen):,}. Their waits: {', '.join(f'{n:,} {cell(k)}' for k, n in kinds)}.")
    question = "End their runs for good? No node runs, and the guard refuses any later answer."
    if not (is_confirmed or (sys.stdin.isatty() and confirm(question, err=True))):
        warn("nothing was closed; confirm at a terminal, or add --yes")
        raise Exit(1)
    closed, left = list[str](), defaultdict[str, list[str]](list)
    try:
        with (
            opened(config) as context,
            closing(BulkClosing(context, operator(), one_line(reason, 1000))) as work,
            closing(work.run(chosen)) as results,
        ):
            closed = work.closed
            for thread_id, why in track(results, "Closing", len(chosen), console=Console(stderr=True)):
                if why:
                    left[why].append(thread_id)
    except KeyboardInterrupt:
        warn("interrupted; run the same command again to go on")
    print(f"Closed {len(closed):,} of {len(chosen):,} threads.")
    for why, threads in sorted(left.items(), key=lambda item: -len(item[1]))[:SHOWN]:
        print(f"Left {len(threads):,}, such as {cell(threads[0])}: {cell(why, 600)}")
    raise Exit(int(len(closed) < len(chosen)))
