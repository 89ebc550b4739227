"""Three months of made-up ended waits, so that the demo's report has something to show."""

import random
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from typing import Any

import psycopg
from psycopg.types.json import Jsonb

DAYS = 92
TARGET, DEADLINE = timedelta(days=2), timedelta(days=7)
KINDS = {"transfer": ("large-transfers", "transfer_approval"), "purchase": ("large-purchases", "payment_approval")}


def add_history(dsn: str) -> None:
    rows = list(_endings(random.Random(0), datetime.now(UTC)))
    insert = f"INSERT INTO sweeper.endings ({', '.join(rows[0])}) VALUES ({', '.join(['%s'] * len(rows[0]))})"
    with psycopg.connect(dsn) as connection:
        connection.cursor().executemany(insert, [list(row.values()) for row in rows])


def _endings(chance: random.Random, now: datetime) -> Iterator[dict[str, Any]]:
    """The approvers get quicker as the weeks pass."""
    for number in range(30 * DAYS):
        days_ago, kind = chance.uniform(0, DAYS), chance.choice(list(KINDS))
        took = min(timedelta(hours=chance.lognormvariate(2.2 + days_ago / DAYS, 1.2)), DEADLINE)
        ended_at, person = now - timedelta(days_ago), chance.choice(["controller", "treasurer", "buyer-lead"])
        outcome = "timed_out" if took == DEADLINE else "breached" if took > TARGET else "met"
        about = {"payload.payee": f"ACCT-{2000 + 37 * chance.randrange(6)}"} if kind == "transfer" else {}
        yield {
            "thread_id": f"{kind}-{1000 + number}",
            "interrupt_id": "made-up",
            "ordinal": 0,
            "policy": KINDS[kind][0],
            "type": KINDS[kind][1],
            "assignee": person,
            "fields": Jsonb({"payload.amount": 1000 * chance.randrange(100, 400), **about}),
            "since": ended_at - took,
            "target_at": ended_at - took + TARGET,
            "ended_at": ended_at,
            "seconds": took.total_seconds(),
            "outcome": outcome,
            "ending": "rejected" if outcome == "timed_out" else "answered",
            "actor": "sweeper" if outcome == "timed_out" else person,
        }
