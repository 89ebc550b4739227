"""The ledger, `sweeper list` and a dry run all give a wait the same state."""

from contextlib import closing

import pytest

from sweeper.engine.preview import DryRun
from sweeper.ledger.reports import Selection
from tests import agents
from tests.world import policy, remind


def test_every_view_agrees_on_each_state_and_on_what_is_overdue(world):
    world.use(agents.single, guarded=True)
    expiring = policy({"after": "1h", "action": "expire"}, name="e", match={"thread_id": "expired"})
    world.configure(expiring, policy(remind("1h")))
    for thread in ("overdue", "expired", "stuck"):
        world.pause(thread=thread)
    world.advance("1h")
    with world.fault("raise-a=yes"), pytest.raises(ValueError, match="secret"):
        world.answer("stuck", "a")
    world.run()
    world.pause(thread="new")
    world.run()
    states = {"overdue": "waiting", "new": "waiting", "expired": "expired", "stuck": "stuck"}
    assert {item["thread_id"]: item["state"] for item in world.cli("list", "--json").json} == states
    assert [item["thread_id"] for item in world.cli("list", "--json", "--state", "expired").json] == ["expired"]
    assert {row.thread_id: row.state for row in world.ledger.reports.waits(Selection())[1]} == states
    dry, overdue = DryRun(world.config), Selection(only="overdue")
    with closing(dry.preview):
        dry.scan()
    assert {row.thread_id: row.state for row in dry.rows.values()} == states
    assert [row.thread_id for row in world.ledger.reports.waits(overdue)[1]] == ["overdue"]
    assert [row.thread_id for row in dry.rows.values() if overdue.admits(row, dry.status.now, ())] == ["overdue"]
    for backlog in (dry.backlog(), world.engine.backlog()):
        assert sum(group.count for group in backlog.groups if group.overdue) == 1
