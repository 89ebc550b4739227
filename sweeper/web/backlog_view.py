"""The data behind the page and the JSON. Of a payload it holds the policy's `show` fields and nothing else."""

import copy
import time
from collections import defaultdict, deque
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import asdict, replace
from datetime import UTC, datetime
from typing import Any

from sweeper.approvals.access import Viewer
from sweeper.approvals.own import OwnWaits
from sweeper.approvals.question import read
from sweeper.base.causes import words_for
from sweeper.base.errors import DatabaseError, NotReady
from sweeper.base.model import Key, State
from sweeper.engine.context import Context
from sweeper.ledger import Ledger
from sweeper.ledger.records import Record, Status, ThreadRow, WaitRow
from sweeper.ledger.reports import AGES, Alarm, Backlog, Ending, Selection
from sweeper.people.directory import Directory
from sweeper.planning.timeline import obstacle, steps_to_come, stoppage
from sweeper.policy.schema import Config

RECOUNT_UP_TO = 10_000  # waits. A larger backlog costs too much to count again for each page.
_WAIT_FIELDS = ["thread_id", "interrupt_id", "ordinal", "type", "node", "state", "policy", "assignee", "since"]
_WAIT_FIELDS += ["overdue_at", "deadline", "next_action", "next_at", "fields", "attention", "cause", "detail"]
HISTORY_SHOWN = 500
_ENTRY_FIELDS = ["at", "interrupt_id", "ordinal", "policy", "action", "outcome", "actor", "waited_seconds", "detail"]
_ENTRY_FIELDS += ["answer", "fields", "via", "choice", "comment", "remark"]


class BacklogView:
    """Answers the routes from the last snapshot of the backlog, and from the ledger."""

    def __init__(
        self,
        config: Config,
        backlog: Callable[[], Backlog | None],
        is_alive: Callable[[], bool],
        engine: Context | None,
    ) -> None:
        """A dry run has no engine. It keeps its configuration in `dry_config`, and its waits in `rows`."""
        self.dry_config, self.backlog, self.is_alive, self.engine = config, backlog, is_alive, engine
        self.context = engine.for_pages if engine else None
        self.rows: Mapping[Key, WaitRow] = {}
        self.viewer: Viewer | None = None  # if it is narrowed to one person's waits
        self.own: OwnWaits | None = None

    @property
    def config(self) -> Config:
        return self.engine.config if self.engine else self.dry_config

    @property
    def ledger(self) -> Ledger | None:
        """None if the waits to show are those in `rows`."""
        return self.context.ledger if self.context and not self.viewer else None

    def viewer_for(self, user: str) -> Viewer:
        directory = self.context.directory if self.context else Directory(self.config)
        return Viewer(
            user, self.config, directory, self.context.ledger.now() if self.context else self.now(), time.monotonic()
        )

    def seen_by(self, user: str | None) -> "BacklogView":
        """The whole view for the token alone or an operator, and otherwise one with that person's own waits."""
        if user is None or (viewer := self.viewer_for(user)).is_operator:
            return self
        narrow, whole = copy.copy(self), self.scanned()
        narrow.viewer, narrow.own = viewer, OwnWaits(self.context, viewer) if self.context else None
        rows = narrow.own.rows if narrow.own else list(filter(viewer.may_see, self.rows.values()))
        backlog = replace(Backlog.of(replace(whole.status, now=viewer.now), rows), read_at=datetime.now(UTC))
        narrow.rows, narrow.backlog = {row.key: row for row in rows}, lambda: backlog
        return narrow

    def scanned(self) -> Backlog:
        """Raises rather than let a scan that never worked look like an empty backlog."""
        backlog = self.backlog()
        if backlog is None or backlog.status.scanned_at is None:
            raise NotReady("no scan has succeeded yet; the log says why")
        return backlog

    def now(self) -> datetime:
        """The database's clock, carried on from the last snapshot."""
        backlog = self.scanned()
        return backlog.status.now + (datetime.now(UTC) - backlog.read_at)

    def is_ready(self) -> bool:
        try:
            return not self.scanned().is_stale(self.now())
        except NotReady:
            return False

    def summary(self, *, afresh: bool = False) -> dict[str, Any]:
        """From the snapshot or, so that a page's totals agree with its list, from the ledger as it is now."""
        backlog = self.scanned()
        if afresh and self.ledger and sum(group.count for group in backlog.groups) <= RECOUNT_UP_TO:
            backlog = self.ledger.reports.backlog(self.config.known_types)
        waiting = [group for group in backlog.groups if group.is_waiting]
        ages: dict[str | None, list[int]] = defaultdict(lambda: [0] * len(AGES))
        for name in () if self.viewer else self.config.by_name:
            ages[name] = [0] * len(AGES)
        for group in waiting:
            ages[group.policy][group.age] += group.count
        return {
            "now": self.now(),
            "scanned_at": backlog.status.scanned_at or self.scanned().status.scanned_at,
            "stale": not self.is_ready(),
            "dry_run": self.context is None,
            "user": self.viewer and self.viewer.user,
            "incomplete": bool(self.own and (self.own.is_uncertain or self.own.has_more)),
            "waiting": sum(group.count for group in waiting),
            "overdue": sum(group.count for group in waiting if group.overdue),
            "past_target": sum(group.count for group in waiting if group.past_target),
            "paused": backlog.status.paused,
            "oldest_since": min((group.since for group in waiting), default=None),
            "attention": backlog.attention(),
            "types": sorted({group.type for group in backlog.groups if group.type}),
            "policies": [
                {
                    "name": name,
                    "stopped": backlog.status.stopped(name) if name else None,
                    "waiting": sum(counts),
                    "by_age": dict(zip(AGES, counts, strict=True)),
                }
                for name, counts in ages.items()
            ],
        }

    def waits(self, selection: Selection) -> dict[str, Any]:
        status = replace(self.scanned().status, now=self.now())
        if self.ledger:
            total, rows = self.ledger.reports.waits(selection)
            status = self.ledger.threads.status()
        else:
            rows = sorted((r for r in self.rows.values() if selection.admits(r, status.now)), key=lambda r: r.since)
            if not selection.by_age:
                rows.sort(key=lambda row: (row.deadline is None, row.deadline or row.since))
            total, rows = len(rows), rows[selection.offset : selection.offset + selection.limit]
        held = self.context.ledger.reports.holds([row.thread_id for row in rows]) if self.context else []
        holds = {hold.thread_id: hold for hold in held}
        ended = (
            self.context.ledger.endings.find(selection, self.own.people if self.own else None)
            if self.context and selection.search
            else []
        )
        return {
            "total": total,
            "waits": [self.wait(row, status, holds.get(row.thread_id)) for row in rows],
            "ended": [asdict(ending) for ending in ended if self.shows(ending)],
        }

    def shows(self, ending: Ending) -> bool:
        return self.viewer is None or self.viewer.may_see(ending)

    def wait(self, row: WaitRow, status: Status, thread: ThreadRow | None) -> dict[str, Any]:
        is_held = thread and thread.hold_until and thread.hold_until > status.now and thread.hold_is_for(row.key)
        return {
            **pick(row, _WAIT_FIELDS),
            "advice": row.cause and words_for(row.cause, row.advice).advice,
            "wait_id": row.key.wait_id,
            "target_at": row.target_at or row.deadline,
            "hold": {"until": thread.hold_until, "reason": thread.hold_reason} if thread and is_held else None,
            "stopped": stoppage(status, row),
        }

    def listing(self, selection: Selection) -> dict[str, Any]:
        """A page of the list. What needs attention and is no wait comes last. A page past the end is the last one."""
        found, alarms, count = self.waits(selection), list[Alarm](), 0
        if self.ledger and selection.only == "attention":
            rest = {"offset": max(0, selection.offset - found["total"]), "limit": selection.limit - len(found["waits"])}
            count, alarms = self.ledger.reports.selected_alarms(replace(selection, **rest))
        total = found["total"] + count
        if selection.offset > (last := max(0, total - 1) // selection.limit * selection.limit):
            return self.listing(replace(selection, offset=last))
        return {**found, "total": total, "other_troubles": alarms, "offset": selection.offset}

    def alarms(self, thread_id: str | None = None) -> list[dict[str, Any]]:
        return [asdict(alarm) for alarm in self.ledger.reports.alarms(thread_id)] if self.ledger else []

    def retries(self, thread_id: str | None = None) -> list[dict[str, Any]]:
        return [asdict(retries) for retries in self.ledger.reports.retries(thread_id)] if self.ledger else []


def pick(value: object, names: list[str]) -> dict[str, Any]:
    return {name: getattr(value, name) for name in names}


def thread_story(view: BacklogView, thread_id: str) -> dict[str, Any]:
    """To a person with no wait on it, the thread looks like one that does not exist."""
    status, ledger, config = view.scanned().status, view.context and view.context.ledger, view.config
    if ledger:
        status, (record,) = ledger.threads.read([thread_id])
    else:
        record = Record(ThreadRow(thread_id), tuple(row for row in view.rows.values() if row.thread_id == thread_id))
    entries = ledger.reports.audit(thread_id=thread_id) if ledger else iter(())
    stuck = {row.key for row in record.waits if row.state is State.STUCK}  # reports count them, but they are not over
    ended = [c for c in ledger.endings.of([thread_id]) if c.key not in stuck] if ledger else []
    ended = list(filter(view.shows, ended[-HISTORY_SHOWN:]))
    if viewer := view.viewer:
        actors = {decision.key: decision.actor for decision in record.decisions}
        record = replace(record, waits=tuple(row for row in record.waits if viewer.may_see(row, actors.get(row.key))))
        own = {wait.key[1:] for wait in (*record.waits, *ended)}
        entries = (entry for entry in entries if (entry.interrupt_id, entry.ordinal) in own)
    history = list(deque(entries, HISTORY_SHOWN))
    copies = view.ledger.trash.of(thread_id) if view.ledger else []
    links, hold = _links(view, record), {"until": record.thread.hold_until, "reason": record.thread.hold_reason}
    return {
        "thread_id": thread_id,
        "is_known": bool(record.waits or history or ended or copies) or _is_stored(view, thread_id),
        "hold": hold if record.is_held(status.now) and (record.waits or not viewer) else None,
        "trash": pick(copies[-1], ["removed_at", "expires_at"]) if copies else None,
        "alarms": view.alarms(thread_id),
        "retrying": view.retries(thread_id),
        "waits": [
            {
                **view.wait(row, status, record.thread),
                "link": links.get(row.key),
                "obstacle": obstacle(config, status, row),
                "to_come": [
                    {"action": due.step.action, "due": due.at, "notify": due.step.notify}
                    for due in steps_to_come(config, status, record.thread, row)
                ],
            }
            for row in record.waits
        ],
        "ended": [asdict(ending) for ending in ended],
        "history": [pick(entry, _ENTRY_FIELDS) for entry in history],
    }


def _is_stored(view: BacklogView, thread_id: str) -> bool:
    """A dry run knows only the threads that wait."""
    return bool(view.context and not view.viewer and view.context.source.read([thread_id])[0].head)


def _links(view: BacklogView, record: Record) -> dict[Key, str | None]:
    """A link is made from the payload, so there is none while the agent's database is away."""
    policies = view.config.by_name
    keys = [row.key for row in record.waits if row.policy in policies and policies[str(row.policy)].link]
    with suppress(DatabaseError):
        questions = read(view.context, keys) if view.context and keys else []
        return {question.key: question.subject.link() for question in questions if question.subject}
    return {}
