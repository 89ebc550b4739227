"""What `init` writes works, what `doctor` passes succeeds, and a change of the file holds no surprise."""

import re
import shutil

import pytest
from langgraph.store.memory import InMemoryStore

from tests import agents
from tests.people.office import away, signed_in, staff
from tests.world import ROOT, command, policy, reject, remind

JAVASCRIPT = {
    "actionRequests": [{"name": "pay", "args": {"amount": 5}}] * 2,
    "reviewConfigs": [{"actionName": "pay", "allowedDecisions": ["approve", "edit", "reject"]}],
}


def starter(world, graph):
    return command("init", "--dsn", world.dsn, "--graph", f"{ROOT}/tests/agents.py:{graph}").out


def test_init_shows_no_field_that_varies(world):
    world.ask({"type": "refund", "amount": 5, "asked_at": "2030-01-01T09:00:00", "messages": [{"id": "0123abcd" * 4}]})
    assert re.findall(r"# ((?:show|identify_by): .*)", starter(world, "anything")) == [
        "show: [payload.amount]",
        "identify_by: [payload.amount]",
    ]


def test_an_app_that_only_has_breakpoints(world):
    world.use(agents.gated, interrupt_before=["gate"])
    world.pause()
    assert "type: breakpoint" in command("list", "--dsn", world.dsn).err
    world.path.write_text(starter(world, "gated_before"))
    assert [wait["state"] for wait in world.cli("list", "--json").json] == ["paused"]


def test_doctor_misses_no_store(world):
    world.use(agents.storing, store=InMemoryStore())
    world.pause()
    for more, code in (({}, 1), ({"store": f"{ROOT}/tests/agents.py:store"}, 0)):
        world.configure(policy(reject()), graph={"import": f"{ROOT}/tests/agents.py:storing", **more})
        found = world.cli("doctor")
        assert (found.code, found.out.count("store: MODULE:NAME")) == (code, 2 * code)
    assert "# store: MODULE:NAME" in starter(world, "storing")


def test_a_package_may_be_named_after_langgraph(world):
    (package := world.folder / "langgraph_app").mkdir()
    (package / "__init__.py").write_text(
        "from tests.agents import asks, chain, does\n"
        "inner = {'graph': chain(pay=does('pay')).compile()}\n"
        "builder = chain(gate=asks('a'), call=lambda state: inner['graph'].invoke(state))\n"
    )
    world.configure(policy(reject(never_run=["pay"])), graph={"import": "langgraph_app:builder"})
    assert world.cli("doctor").code == 0


def test_a_copilotkit_action_is_recognized_and_times_out_although_its_message_is_new(world):
    world.use(agents.copilotkit)
    world.configure(
        policy(reject("0s", answer="no"), match={"type": "delete_file", "tool": "delete_file"}), graph="copilotkit"
    )
    thread = world.pause()
    world.run()
    assert world.state(thread)["log"] == ["no"]


def test_the_request_of_langchain_js(team, world):
    team.configure(
        reject(answer=None, preset="langchain"),
        rules={"choices": "langchain", "requester": None, "match": {"tool": "pay"}},
    )
    edited, ignored = world.ask(JAVASCRIPT), world.ask(JAVASCRIPT)
    assert [team.says(edited, "lead", "edit", input=given) for given in ({"1": "reject"}, {"2.amount": 4})] == [
        400,
        "under_way",
    ]
    world.advance("1h")
    assert world.state(edited)["log"][0]["decisions"][1] == {
        "type": "edit",
        "editedAction": {"name": "pay", "args": {"amount": 4}},
    }
    assert [decision["type"] for decision in world.state(ignored)["log"][0]["decisions"]] == ["reject"] * 2


@pytest.mark.parametrize("approver", ["LEAD ", "Lead@Example.com"])
@pytest.mark.slow_after_first
def test_ids_and_addresses_match_whatever_their_case(office, world, approver):
    steps = [remind("0s", notify="out", to=["Assignee", "{{ payload.copies }}"])]
    thread = office.with_sign_in(*steps, people=staff(lead={"away": away("Deputy")})).ask(
        approver, copies=["auditor", "director"]
    )
    world.run()
    assert (sorted(person for _, person in office.told), world.attention()) == (["Deputy", "auditor", "director"], {})
    for user in ("deputy", "accounts.google.com:DEPUTY@example.com", "lead"):
        assert thread in office.open(f"{office.url}/mine", headers=signed_in(user)).text
    assert len(world.cli("list", "--json", "--assignee", approver.lower()).json) == 1


def test_plan_against_the_old_file_shows_what_changes(world):
    rules = [
        policy(reject("2d"), name=name, match={"type": name}, assignee="lead") for name in ("sooner", "moved", "same")
    ]
    world.configure(*rules, graph="anything")
    for name in ("sooner", "moved", "same", "new"):
        world.ask({"type": name}, name)
    shutil.copy(world.path, old := world.folder / "old.yaml")
    changed = [rules[0] | {"steps": [reject("1d")]}, rules[1] | {"assignee": "deputy"}, rules[2], policy(name="rest")]
    world.configure(*changed, graph="anything")
    found = {
        row["thread_id"]: ([k for k in row["old"] if row["old"][k] != row["new"][k]], row["is_earlier"])
        for row in world.cli("plan", "--against", old, "--json").json
    }
    assert found == {"sooner": (["deadline"], True), "moved": (["assignee"], False), "new": (["policy"], False)}
    assert "lead -> deputy" in world.cli("plan", "--against", old).out


@pytest.mark.parametrize("before", [[reject("9d")], []])
@pytest.mark.slow_after_first
def test_an_earlier_deadline_is_told_before_it_is_enforced(office, world, hook, turns, before):
    first = remind("0s", notify="out", to="assignee")
    thread = office.configure(first, *before).ask()
    world.advance("2d")
    hook.reply = lambda *_: 503
    office.configure(first, reject("1d", min_notice="0s")), turns(2)
    assert (len(world.waits(thread)), world.attention()["not_notified"]) == (1, 1)
    hook.reply = lambda *_: 200
    turns(2, "10m")
    assert (hook.events[-1]["data"]["text"].startswith("The deadline is now earlier"), office.told[-1][1]) == (
        True,
        "lead",
    )
    assert world.story(thread)[-2:] == ["remind sent", "reject done"]


def test_a_later_deadline_is_no_news(office, world):
    first = remind("0s", notify="out", to="assignee")
    office.configure(first, reject("1d")).ask(), world.run()
    office.configure(first, reject("2d")), world.run()
    assert len(office.told) == 1
