"""The shortest configuration that is accepted is a safe one."""

import json
import re
from dataclasses import dataclass
from typing import ClassVar

import pytest
from langchain_core.callbacks import BaseCallbackHandler
from langgraph.config import get_config
from langgraph.graph import START, StateGraph
from langgraph.types import Command

from sweeper import guard
from sweeper.graph import marking
from tests import agents
from tests.servers import Receiver, eventually
from tests.world import ROOT, policy, reject, remind

SAFE = reject(never_run=["after"])
EXPIRE = {"after": "1h", "action": "expire"}
APPROVE = {"after": "1h", "action": "approve", "answer": "yes"}


def graph(name="single", **declared):
    return {"import": f"{ROOT}/tests/agents.py:{name}", "interrupt_before": [], **declared}


def own(name, **declared):
    return {"import": f"{__name__}:{name}", "interrupt_before": [], "guard": False, **declared}


def refusal(world, *policies, **sections):
    world.configure(*policies, bare=True, **{"graph": graph(), **sections})
    return world.cli("check").err


@pytest.mark.parametrize(
    ("rules", "line"),
    [
        (policy(reject()), "add `never_run: [NODE]` to this step"),
        (policy(choices={"no": {"means": "reject", "answer": 0}}), "add `never_run: [NODE]` to this choice"),
        (policy(choices="agent_inbox"), "add `never_run: [NODE]` to this policy"),
        (policy(remind("1m"), SAFE), "add `notify: RECEIVER`"),
        (policy(APPROVE, match={"payload.review_configs.0.action_name": "a"}), "write payload.review_configs.*."),
        (policy(APPROVE, match={"tool_calls.0.args.amount": 1}), "write tool_calls.*.args.amount"),
        (policy(APPROVE, match={"payload.action_requests[any].name": "a"}), "write payload.action_requests.*.name"),
    ],
)
@pytest.mark.slow_after_first
def test_check_shows_the_line_that_is_missing(world, rules, line):
    assert line in refusal(world, rules, safety={"allow_approve": True})


@pytest.mark.parametrize(
    "rules",
    [
        policy(reject(never_run=[])),
        policy(reject(preset="langchain"), choices="langchain"),
        policy(SAFE, choices={"reject": {"answer": 0}}),
        policy(remind("1m"), {**SAFE, "min_notice": "none"}),
        policy(remind("1m")),
    ],
)
@pytest.mark.slow_after_first
def test_one_line_declares_it(world, rules):
    assert refusal(world, rules) == ""


def test_check_lists_all_that_is_missing_at_once(world):
    said = refusal(world, policy(remind("1m"), reject()), policy(EXPIRE, name="other"), graph=None)
    assert [line in said for line in ("never_run: [NODE]", "min_notice: none", "close: false")] == [True] * 3


def test_a_thread_is_not_run_until_a_guard_is_known(world):
    world.use(agents.single)
    world.configure(policy({**SAFE, "otherwise": "close"}), graph=graph(), bare=True)
    before = world.stored(thread := world.pause())
    assert world.cli("doctor").code == 1
    world.advance("2h")
    assert (world.attention(), world.stored(thread)) == ({"unguarded": 1}, before)
    assert "not known to have a guard" in world.cli("answer", thread, "--value", "1").err
    world.use(agents.two_stages, guarded=True), world.pause(thread="of another agent")
    world.run()
    assert (world.effects(thread), world.rows(thread)[0].attention) == ([], "unguarded")
    world.use(agents.gated, guarded=True), world.pause(thread="of one whose asking node has the same name")
    world.run()
    assert (world.effects(thread), world.rows(thread)[0].attention) == ([], "unguarded")
    world.use(agents.single, guarded=True), world.pause()
    world.advance("1m")
    assert world.effects(thread) == ["a=timeout"]


def test_a_guard_that_starts_before_the_ledger_makes_itself_known_without_a_call(world, monkeypatch):
    monkeypatch.setattr(marking, "is_wanted", True)
    monkeypatch.setattr(marking, "PAUSES", (0.05,))
    guarded = guard(agents.single.compile(checkpointer=world.saver), world.dsn, wait=7)
    world.ledger.migrate()
    eventually(lambda: world.ledger.threads.status().guards == (marking.mark_of(guarded),))


def guarded_at_import():
    import os

    from langgraph.checkpoint.postgres import PostgresSaver

    return guard(agents.single.compile(checkpointer=PostgresSaver(None)), os.environ["GUARD_DSN"])


@pytest.mark.parametrize(("ledger", "effects"), [("", ["a=timeout", "after"]), (" dbname=another", [])])
@pytest.mark.slow_after_first
def test_an_import_that_is_guarded_on_this_ledger_counts_at_once(world, monkeypatch, ledger, effects):
    monkeypatch.setenv("GUARD_DSN", world.dsn + ledger)
    world.use(agents.single)
    world.configure(policy(reject(never_run=[])), graph={"import": f"{__name__}:guarded_at_import"}, bare=True)
    thread = world.pause()
    assert (world.cli("doctor").code, world.ledger.version()) == (0 if effects else 1, 0)
    world.advance("2h")
    assert world.effects(thread) == effects


@dataclass
class Tenant:
    name: str


with_context = (
    StateGraph(agents.State, context_schema=Tenant).add_node("gate", agents.asks("a")).add_edge(START, "gate")
)


def test_a_builder_and_a_context_schema_need_a_line_each(world):
    world.configure(policy(reject(never_run=[])), graph={"import": f"{__name__}:with_context"}, bare=True)
    said = world.cli("doctor")
    assert (said.code, "`interrupt_before: []`" in said.out, "`context: {}`" in said.out) == (2, True, True)
    world.use(with_context)
    world.configure(policy(reject(never_run=[])), graph=own("with_context", context={}), bare=True)
    thread = world.pause()
    world.advance("2h")
    assert world.effects(thread) == ["a=timeout"]


def test_an_expiry_leaves_nothing_for_a_late_yes(world):
    world.use(agents.single)
    world.configure(policy(EXPIRE), graph=graph(guard=False), bare=True)
    thread = world.pause()
    world.advance("2h")
    world.graph.invoke(Command(resume="yes"), world.on(thread))
    assert (world.story(), world.effects(thread)) == (["expire done"], [])


def test_a_final_step_waits_until_a_receiver_has_accepted_a_notice(world):
    hook = world.enter_context(Receiver(lambda *_: 503))
    steps = remind("1m", notify="hook"), remind("2m"), reject(never_run=[])
    world.use(agents.single)
    world.configure(policy(*steps), graph=graph(guard=False), receivers={"hook": {"webhook": hook.url}}, bare=True)
    thread = world.pause()
    world.advance("5m")
    world.advance("2h")
    assert (world.effects(thread), "not_notified" in world.attention()) == ([], True)
    hook.reply = lambda *_: 200
    world.advance("1h")
    assert world.effects(thread) == ["a=timeout", "after"]


def test_a_line_in_the_log_is_no_notice(world):
    steps = remind("1m"), {"after": "59m", "action": "remind", "notify": "dead"}, reject(never_run=[])
    hook = world.enter_context(Receiver(lambda *_: 503))
    world.use(agents.single)
    world.configure(policy(*steps), graph=graph(guard=False), receivers={"dead": {"webhook": hook.url}}, bare=True)
    thread = world.pause()
    world.advance("5m")
    world.advance("2h")
    assert (world.story()[0], world.effects(thread)) == ("remind sent", [])


@pytest.mark.parametrize(
    ("part", "amounts", "governs"),
    [
        ("*", [50, 60], "small"),
        ("*", [50, 9000], None),
        ("*", [50, None], None),
        ("*", [], None),
        ("any", [9000, 50], "small"),
        ("any", [9000], None),
    ],
)
@pytest.mark.slow_after_first
def test_a_path_can_ask_for_every_item_of_a_list_or_for_any(world, part, amounts, governs):
    world.configure(policy(name="small", match={(path := f"payload.items.{part}.amount"): {"lte": 100}}, show=path))
    thread = world.ask({"items": [{} if amount is None else {"amount": amount} for amount in amounts]})
    world.run()
    (row,) = world.rows(thread)
    assert (row.policy, row.fields) == (governs, {path: amounts} if governs else {})


def test_every_item_of_what_is_no_list_is_a_bad_value(world):
    world.configure(policy(match={"payload.items.*.kind": {"not": "wire"}}))
    world.ask({"items": {"first": {"kind": "wire"}}})
    world.run()
    assert world.attention() == {"bad_value": 1}


def test_a_repeated_command_does_not_answer_the_next_question(world):
    world.use(agents.form)
    world.configure(policy(), graph="form")
    first = world.cli("list", "--json", "--thread", thread := world.pause()).json[0]["wait_id"]
    codes = [world.cli("answer", thread, "--value", '"yes"', *more).code for more in ([], [], ["--wait", first])]
    assert (codes, list(world.ids(thread))) == ([0, 1, 1], ["q2"])
    advice = re.search(r"--wait (\S+)", world.cli("answer", thread, "--value", '"yes"').err)
    assert world.cli("answer", thread, "--value", '"yes"', "--wait", advice[1]).code == 0


class Tracer(BaseCallbackHandler):
    seen: ClassVar = []

    def on_chain_start(self, *_, name=None, **__):
        self.seen.append(name)


def _reports_its_config(state):
    config = get_config()
    seen = config["recursion_limit"], "traced" in config["tags"], config["metadata"].get("team"), "gate" in Tracer.seen
    agents.effect(json.dumps(seen))


reporting = agents.chain(gate=agents.asks("a"), report=_reports_its_config)


def full_hook(thread_id, metadata):
    return {"callbacks": [Tracer()], "tags": ["traced"], "metadata": {"team": "payments"}}


def misspelt_hook(thread_id, metadata):
    return {"contxt": {}}


@pytest.mark.parametrize(
    ("hook", "effects"), [("full_hook", ["a=timeout", '[77, true, "payments", true]']), ("misspelt_hook", [])]
)
@pytest.mark.slow_after_first
def test_a_run_gets_the_recursion_limit_and_all_that_a_hook_returns(world, hook, effects):
    world.use(reporting)
    world.configure(policy(reject()), graph=own("reporting", recursion_limit=77, hook=f"{__name__}:{hook}"))
    thread = world.pause()
    world.advance("2h")
    assert (world.effects(thread), world.attention()) == (effects, {} if effects else {"bad_value": 1})


def test_a_graph_without_a_name_does_not_run_a_named_agents_thread(world):
    world.use(agents.single)
    world.configure(policy(reject()), graph="single")
    thread = world.pause(lc_agent_name="publisher")
    world.advance("2h")
    assert (world.effects(thread), world.attention()) == ([], {"wrong_graph": 1})


@pytest.mark.parametrize(
    ("second", "declared", "effects"),
    [("single", {}, []), ("single", {"version_of": "first"}, ["a=timeout", "pay"]), ("form", {}, ["a=timeout", "pay"])],
)
@pytest.mark.slow_after_first
def test_a_thread_that_two_agents_graphs_fit_is_run_on_neither(world, second, declared, effects):
    world.use(agents.gated, guarded=True)
    graphs = {"first": graph("gated"), "second": graph(second, **declared)}
    world.configure(policy(reject(never_run=[]), graph=["first", "second"]), graphs=graphs, bare=True)
    thread = world.pause()
    if second == "single":
        world.use(agents.single, guarded=True).update_state(world.on("of the second"), {"log": []})
    said = world.cli("doctor")
    assert (said.code, "add `version_of: first`" in said.out) == (int(not effects), not effects)
    world.advance("2h")
    assert (world.effects(thread), world.attention()) == (effects, {} if effects else {"wrong_graph": 1})


@pytest.mark.parametrize("name", ["old", "nwe"])
@pytest.mark.slow_after_first
def test_a_version_has_to_be_of_another_graph(world, name):
    said = refusal(world, policy(SAFE, graph="new"), graphs={"new": graph(), "old": graph(version_of=name)})
    assert "graphs.old.version_of: name another graph, which is no version itself (new)" in said


def test_reminders_need_no_declarations_but_an_operators_answer_does(world):
    world.use(agents.gated, guarded=True, interrupt_before=["pay"])
    world.configure(policy(remind("0s")), graph={"import": "tests.agents:gated"}, bare=True)
    thread = world.pause()
    world.run()
    said = world.cli("answer", thread, "--value", '"yes"')
    assert (world.story()[0], "this is a builder" in said.err, world.effects(thread)) == ("remind sent", True, [])


def test_run_once_says_what_it_has_left_and_fails(world):
    world.use(agents.single)
    world.configure(policy(reject("0s")), graph="single", safety={"max_timeouts_per_minute": 2})
    for _ in range(3):
        world.pause()
    said = world.process("run", "--once")
    assert (said.code, '"count": 1' in said.err, "max_timeouts_per_minute" in said.err) == (1, True, True)


beside_legal = agents.parallel(a=agents.asks("a"), legal=agents.asks("legal")).add_node("pay", agents.does("pay"))
beside_legal.add_edge("a", "pay")


inside = agents.parallel(a=agents.chain(gate=agents.asks("a")).compile(), legal=agents.asks("legal"))
inside.add_node("pay", agents.does("pay")).add_edge("a", "pay")


@pytest.mark.parametrize("name", ["beside_legal", "inside"])
@pytest.mark.parametrize("step", [EXPIRE, reject(never_run=["pay"], otherwise="close")])
@pytest.mark.slow_after_first
def test_closing_does_not_drop_a_parallel_branch_that_was_approved(world, step, name):
    world.use(globals()[name])
    world.configure(policy(step), graph=own(name), bare=True)
    world.answer(thread := world.pause(), "a")
    world.advance("2h"), world.advance("1m")
    assert (list(world.ids(thread)), world.attention()) == (["legal"], {"bad_answer": 1})


def test_max_chain_does_not_block_the_close_that_ends_the_chain(world):
    world.use(agents.two_stages)
    first = policy(reject(), match={"payload.q": "manager"})
    world.configure(first, policy({**EXPIRE, "close": True}, name="rest"), graph="two_stages", safety={"max_chain": 1})
    world.pause()
    world.advance("2h"), world.advance("2h")
    assert world.story() == ["reject done", "expire done"]


def test_no_request_goes_to_a_resume_route_until_a_guard_is_known(world):
    route = world.enter_context(Receiver())
    world.use(agents.single)
    world.configure(policy(SAFE), graph={"url": route.url, "secret": "test data"}, bare=True)
    world.pause()
    world.advance("2h")
    assert (route.requests, world.attention()) == ([], {"unguarded": 1})
