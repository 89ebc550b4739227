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
from sweeper.approvals.counting import Tally, described
from sweeper.approvals.own import OwnWaits
from sweeper.approvals.question import Question, read
from sweeper.base.causes import runnable, words_for
from sweeper.base.errors import DatabaseError, NotReady
from sweeper.base.model import OPEN_STATES, Key, State
from sweeper.engine.context import Context
from sweeper.ledger import Ledger
from sweeper.ledger.records import Record, Status, ThreadRow, WaitRow
from sweeper.ledger.reports import AGES, Alarm, Backlog, Ending, Found, Selection
from sweeper.people.directory import Directory
from sweeper.planning.timeline import obstacle, steps_to_come, stoppage
from sweeper.policy.inputs import Input
from sweeper.policy.schema import Config
from sweeper.questions.facts import MISSING

RECOUNT_UP_TO = 10_000  # waits. A larger backlog costs too much to count again for each page.
_WAIT_FIELDS = ["thread_id", "interrupt_id", "ordinal", "type", "node", "state", "policy", "since", "digest"]
_WAIT_FIELDS += ["assignee", "assignees", "requester"]
_WAIT_FIELDS += ["overdue_at", "deadline", "next_action", "next_at", "fields", "attention", "cause", "detail"]
HISTORY_SHOWN = 500
_ENTRY_FIELDS = ["at", "interrupt_id", "ordinal", "policy", "action", "outcome", "actor", "waited_seconds", "detail"]
_ENTRY_FIELDS += ["answer", "fields", "via", "choice", "comment", "remark", "on_behalf_of", "policy_version", "run_id"]


class FirstScan(NotReady):
    """There are no figures yet, and nothing is wrong."""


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
        self.dry_holds: list[ThreadRow] = []
        self.reload_fault: str | None = None  # why the file on disk is not the one in use
        self.viewer: Viewer | None = None  # if it is narrowed to one person's waits
        self.own: OwnWaits | None = None
        self.sees_questions = False  # all that an approver is shown, and not only the `show` fields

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

    def for_key(self, may_decide: bool) -> "BacklogView":
        view = copy.copy(self)
        view.sees_questions = may_decide
        return view

    def assigned_to(self, name: str) -> "BacklogView":
        """Of the waits that this view has, the open ones that name this id or that this person may decide."""
        narrow, viewer = copy.copy(self), self.viewer_for(name)
        narrow.own = OwnWaits(self.context, viewer, to_decide=True) if self.context else None
        rows = narrow.own.rows if narrow.own else [row for row in self.rows.values() if name in row.assignees]
        narrow.viewer = self.viewer or viewer
        narrow.rows = {
            row.key: row for row in rows if row.state in OPEN_STATES and (self.ledger or row.key in self.rows)
        }
        return narrow

    @property
    def is_incomplete(self) -> bool:
        return bool(self.own and (self.own.is_uncertain or self.own.has_more))

    def scanned(self) -> Backlog:
        """Raises rather than let a scan that never worked look like an empty backlog."""
        backlog = self.backlog()
        if backlog and backlog.status.scanned_at:
            return backlog
        if backlog and (backlog.status.scanner_until or backlog.status.now) > backlog.status.now:
            read, found = backlog.status.scan_progress or (0, 0)
            so_far = f". It has found {found:,} threads that may be waiting, and has read {read:,}" if found else ""
            raise FirstScan(f"the first scan is under way{so_far}")
        raise NotReady("no scan has succeeded yet; the log says why")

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
            "incomplete": self.is_incomplete,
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
        status, holds = replace(self.scanned().status, now=self.now()), self.holds()
        if self.ledger:
            total, rows = self.ledger.reports.waits(selection)
            status = self.ledger.threads.status()
        else:
            rows = sorted((r for r in self.rows.values() if selection.admits(r, status.now, holds)), key=selection.rank)
            total, rows = len(rows), rows[selection.offset : selection.offset + selection.limit]
        return {
            "total": total,
            "waits": [self.wait(row, status, holds.get(row.thread_id)) for row in rows],
            "ended": self.ended(replace(selection, offset=0))["waits"] if selection.search else [],
        }

    def ended(self, selection: Selection) -> dict[str, Any]:
        viewer = self.viewer
        people = [person for person in self.own.people if viewer.is_user(person)] if viewer and self.own else None
        found = self.context.ledger.endings.find(selection, people) if self.context else Found(0, 0, [])
        waits = [asdict(ending) | {"wait_id": ending.key.wait_id} for ending in found.waits if self.shows(ending)]
        return {**found._asdict(), "waits": waits}

    def holds(self) -> dict[str, ThreadRow]:
        held = self.context.ledger.reports.holds() if self.context else self.dry_holds
        return {thread.thread_id: thread for thread in held}

    def brakes(self) -> dict[str, Any]:
        """All that keeps steps from running as the file says. It is for operators."""
        status = self.ledger.threads.status() if self.ledger else self.scanned().status
        known = {name: row for name, row in status.policies.items() if name in self.config.by_name}
        return {
            "is_paused": status.paused,
            "halted": {name: row.halted for name, row in known.items() if row.halted},
            "paused": [name for name, row in known.items() if row.paused and not row.halted],
            "holds": list(self.holds().values()),
        }

    def shows(self, ending: Ending) -> bool:
        return self.viewer is None or self.viewer.may_see(ending)

    def wait(self, row: WaitRow, status: Status, thread: ThreadRow | None) -> dict[str, Any]:
        is_held = thread and thread.hold_until and thread.hold_until > status.now and thread.hold_is_for(row.key)
        return {
            **pick(row, _WAIT_FIELDS),
            "advice": row.cause and runnable(words_for(row.cause, row.advice).advice, row.thread_id, row.policy),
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
        thread = view.holds().get(thread_id, ThreadRow(thread_id))
        record = Record(thread, tuple(row for row in view.rows.values() if row.thread_id == thread_id))
    entries = ledger.reports.audit(thread_id=thread_id) if ledger else iter(())
    stuck = {row.key for row in record.waits if row.state is State.STUCK}  # reports count them, but they are not over
    ended = [c for c in ledger.endings.of([thread_id]) if c.key not in stuck] if ledger else []
    ended = list(filter(view.shows, ended[-HISTORY_SHOWN:]))
    if viewer := view.viewer:
        actors = {decision.key: (decision.actor, *decision.approvers) for decision in record.decisions}
        record = replace(
            record, waits=tuple(row for row in record.waits if viewer.may_see(row, actors.get(row.key, ())))
        )
        own = {wait.key[1:] for wait in (*record.waits, *ended)}
        entries = (entry for entry in entries if (entry.interrupt_id, entry.ordinal) in own)
    history = list(deque(entries, HISTORY_SHOWN))
    copies = view.ledger.trash.of(thread_id) if view.ledger else []
    questions, hold = _questions(view, record), {"until": record.thread.hold_until, "reason": record.thread.hold_reason}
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
                **_to_decide(questions.get(row.key), view.sees_questions),
                "needs": (policy.needs or 1) if (policy := config.by_name.get(row.policy or "")) else 1,
                "obstacle": obstacle(config, status, row),
                "to_come": [
                    {"action": due.step.action, "due": due.at, "notify": due.step.notify}
                    for due in steps_to_come(config, status, record.thread, row)
                ],
            }
            for row in record.waits
        ],
        "ended": [asdict(ending) | {"wait_id": ending.key.wait_id} for ending in ended],
        "history": [pick(entry, _ENTRY_FIELDS) for entry in history],
    }


def _is_stored(view: BacklogView, thread_id: str) -> bool:
    """A dry run knows only the threads that wait."""
    return bool(view.context and not view.viewer and view.context.source.read([thread_id])[0].head)


def _questions(view: BacklogView, record: Record) -> dict[Key, Question]:
    """They are read from the agent's database, so there are none while that is away."""
    keys = [row.key for row in record.waits if row.policy]
    with suppress(DatabaseError):
        return {question.key: question for question in read(view.context, keys)} if view.context and keys else {}
    return {}


def _to_decide(question: Question | None, in_full: bool) -> dict[str, Any]:
    """What an app needs to offer a wait's choices. Only `in_full` does it have more of the payload than a page."""
    if not (question and (subject := question.subject) and question.row):
        return {"link": None, "help": None, "choices": [], "approvals": [], "shown": None}
    approvals = described(Tally(question, time.monotonic()).standing)
    choices = [
        pick(offer, ["name", "label", "needs_comment"])
        | {
            "means": subject.policy.meaning_of(offer.name)[0],
            "inputs": [_input(item, in_full) for item in offer.inputs],
        }
        for offer in question.offers
        if not (offer.fault or question.obstacle)
    ]
    return {
        **pick(question.row, ["digest", "fields"]),  # of the same reading as the rest
        "link": subject.link(),
        "help": subject.help(),
        "choices": choices,
        "approvals": approvals if in_full else [approval | {"input": None} for approval in approvals],
        "shown": question.shown if in_full else None,
    }


def _input(item: Input, in_full: bool) -> dict[str, Any]:
    least, most = (None if bound is None else float(bound) for bound in (item.least, item.most))
    current = {"current": item.current} if in_full and item.current is not MISSING else {}
    return {
        "name": item.name,
        "kind": item.kind,
        "is_list": item.is_list,
        "options": item.options,
        "min": least,
        "max": most,
        "required": item.current is MISSING,
    } | current
