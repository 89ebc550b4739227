"""`sweeper plan --against`: what a change of the file does to the waits that are open."""

from contextlib import closing
from dataclasses import dataclass, replace
from datetime import datetime
from typing import NamedTuple

from sweeper.base.model import OPEN_STATES, Key
from sweeper.cli.output import cell, print_json, print_table, warn, with_progress
from sweeper.engine.preview import Preview
from sweeper.policy.schema import Config


class Terms(NamedTuple):
    """What one file lays down for one wait."""

    policy: str | None = None
    assignee: str | None = None
    deadline: datetime | None = None
    action: str | None = None  # at the deadline


@dataclass(frozen=True)
class Difference:
    """One line. Its fields are those of the JSON."""

    thread_id: str
    wait_id: str
    old: dict[str, object]
    new: dict[str, object]
    is_earlier: bool


def compare(old: Config, new: Config, as_json: bool) -> None:
    before, now = _terms(old, None)
    after, _ = _terms(new, now)
    # A wait that only one of them has found began or ended meanwhile, unless only that file names its breakpoint.
    keys = before.keys() & after.keys() if old.breakpoints == new.breakpoints else before.keys() | after.keys()
    found = []
    for key in sorted(keys):
        if (was := before.get(key, Terms())) != (will_be := after.get(key, Terms())):
            is_earlier = will_be.deadline is not None and (was.deadline is None or will_be.deadline < was.deadline)
            found.append(Difference(key.thread_id, key.wait_id, was._asdict(), will_be._asdict(), is_earlier))
    if as_json:
        print_json(found)
        return
    rows = ([d.thread_id, *(_change(d.old[name], d.new[name]) for name in Terms._fields)] for d in found)
    print_table(("THREAD", "POLICY", "ASSIGNEE", "DEADLINE", "ACTION"), rows, "No open wait changes.")
    earlier = sum(difference.is_earlier for difference in found)
    print(f"\nOf {len(keys):,} open waits, {len(found):,} change, and {earlier:,} get an earlier deadline.")


def _terms(config: Config, now: datetime | None) -> tuple[dict[Key, Terms], datetime]:
    """Both files are judged at the same moment, so that a grace which would start now is no difference."""
    with closing(Preview(config)) as preview:
        status, terms = preview.open(), {}
        status = replace(status, now=now or status.now)
        warn(preview.warning if now else None)
        for batch in with_progress(preview.batches()):
            for row in (row for item in preview.assess(status, batch) for row in item.rows if row.state in OPEN_STATES):
                final = config.by_name[row.policy].final if row.policy and row.deadline else None
                terms[row.key] = Terms(row.policy, row.assignee, row.deadline, final.action if final else None)
    return terms, status.now


def _change(old: object, new: object) -> str:
    return "" if old == new else f"{cell(old or 'none')} -> {cell(new or 'none')}"
