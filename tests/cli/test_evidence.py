"""An auditor can say who approved, for whom, what they saw, and under which rule."""

import subprocess
import sys

import pytest

from tests import chat_agents
from tests.people.office import away
from tests.world import policy, reject, remind


def test_one_command_says_who_approved_for_whom_what_they_saw_and_under_which_rule(team, world):
    team.configure(remind(), rules={"needs": 2, "show": "payload.note"}, people={"lead": {"away": away("director")}})
    thread = team.ask(note="x" * 5000 + "the-end")
    team.answer(thread, "director"), team.answer(thread, "deputy"), world.run()
    team.configure(remind(), rules={"assignee": "auditor"})
    said = world.cli("audit", "--thread", thread).out
    for part in ("director at", "chose approve for lead, by api", "together with director", "the-end\n", "needs: 2"):
        assert part in said
    first, second = (row for row in world.cli("audit", "--json").json if row["via"])
    assert (first["on_behalf_of"], second["on_behalf_of"], len(second["shown"]["payload.note"])) == ("lead", None, 5007)
    assert "assignee: finance" in world.cli("audit", "--policy-text", second["policy_version"]).out
    assert world.cli("audit", "--policy-text", "mistyped").code == 1
    assert "the-end" not in team.get(f"/api/thread?id={thread}").text
    assert world.cli("forget", thread).code == 0
    assert not world.tables.holding("the-end", "director", "deputy")


def test_each_change_of_a_policy_is_audited_and_its_text_holds_no_variable(world, monkeypatch):
    monkeypatch.setenv("TOKEN", "a-secret")
    rules = policy(remind(), link="https://example.com/?token=${TOKEN}", assignee="lead")
    world.configure(rules), world.run(), world.configure(rules), world.run()
    assert world.audit() == []
    world.configure(rules | {"assignee": "deputy"}, policy(name="new", match={"type": "x"})), world.configure(rules)
    monkeypatch.setenv("TOKEN", "another-secret")
    world.configure(rules)
    changes = [(entry.policy, entry.outcome) for entry in world.audit()]
    assert changes == [("new", "added"), ("p", "changed"), ("new", "removed"), ("p", "changed"), ("p", "changed")]
    assert "token=${TOKEN}" in world.cli("audit", "--policy-text", world.audit()[-1].policy_version).out
    assert not world.tables.holding("-secret")


@pytest.mark.parametrize("by", ["the sweeper", "the guard", "a timeout"])
@pytest.mark.slow
def test_the_audit_names_every_call_that_an_approval_has_released(world, by):
    world.graph = world.guard(chat_agents.batched(world.saver))
    yes = {"decisions": [{"type": "approve"}] * 2}
    step = (
        {"after": "1h", "action": "approve", "answer": yes} if by == "a timeout" else reject("2h", preset="langchain")
    )
    graph = {"import": "tests.chat_agents:batched"}
    world.configure(policy(step, choices="langchain"), graph=graph, safety={"allow_approve": True})
    thread = world.pause({"messages": [("user", "INV-1 INV-2")]})
    world.answer(thread, value=yes) if by == "the guard" else world.advance("1h")
    by == "the sweeper" and world.cli("answer", thread, "--choice", "approve")
    said = world.cli("audit", "--thread", thread).out
    assert ("tool calls: pay, pay" in said, "INV-2" in said) == (True, by == "the sweeper")


@pytest.mark.slow
def test_a_csv_file_opens_in_a_spreadsheet_and_runs_nothing(world):
    world.configure(policy(remind()))
    world.cli("hold", world.ask("x"), "--for", "1h", "--reason", "经理;=1+1; @x")
    with (path := world.folder / "audit.csv").open("w") as file:
        subprocess.run([sys.executable, "-m", "sweeper", "audit", "--csv", "-c", world.path], stdout=file, check=True)
    assert path.read_text() == "\ufeff" + world.cli("audit", "--csv").out.replace("\r\n", "\n")
    assert "经理;'=1+1;' @x" in path.read_text()
