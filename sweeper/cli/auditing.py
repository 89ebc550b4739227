"""`sweeper audit`."""

from contextlib import closing
from dataclasses import fields
from datetime import UTC, datetime, timedelta

from sweeper.cli.output import Form, print_csv, print_json, print_table
from sweeper.model import Entry
from sweeper.plain import one_line
from sweeper.policy.durations import moment_of, spell
from sweeper.policy.schema import Config
from sweeper.stores import open_ledger

COLUMNS = [field.name for field in fields(Entry)]


def show_audit(
    config: Config, since: str | None, until: str | None, thread: str | None, policy: str | None, form: Form
) -> None:
    with closing(open_ledger(config, read_only=True)) as ledger:
        exists = ledger.exists()
        now = ledger.now() if exists else datetime.now(UTC)
        start = moment_of("--since", since, now, -1) if since else None
        end = moment_of("--until", until, now, -1) if until else None
        entries = ledger.reports.audit(start, thread, until=end, policy=policy) if exists else iter(())
        if form == "json":
            print_json(entries)
        elif form == "csv":
            print_csv(COLUMNS, ([getattr(entry, name) for name in COLUMNS] for entry in entries))
        else:
            print_table(
                ("AT", "THREAD", "POLICY", "ACTION", "OUTCOME", "ACTOR", "WAITED", "DETAIL"),
                ((e.at, e.thread_id, e.policy, e.action, e.outcome, e.actor, _waited(e), _detail(e)) for e in entries),
                "Nothing is recorded." if exists else "Nothing is recorded: there is no ledger yet.",
            )


def _waited(entry: Entry) -> str | None:
    return None if entry.waited_seconds is None else spell(timedelta(seconds=entry.waited_seconds))


def _detail(entry: Entry) -> str:
    answer = "" if entry.answer is None else one_line(entry.answer, 80)
    return " ".join(filter(None, [answer, entry.remark]))
