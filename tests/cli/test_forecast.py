"""`init`, `doctor` and `plan` say before the deadline what would go wrong at it."""

import json
import re
import uuid

import pytest
from langgraph.graph import START, StateGraph
from psycopg.conninfo import make_conninfo

from tests import agents, built_agents
from tests.direct import start
from tests.world import command, open_saver, policy, reject


def findings(ran, level):
    return [line for line in ran.out.splitlines() if line.startswith(level)]


@pytest.mark.parametrize(
    ("agent", "ours", "step", "cause"),
    [
        ("before_rename", "after_rename", {}, "which the graph lacks"),
        ("single", "single", {"update": {"log": 7}}, "cannot take this value"),
        ("with_schema", "with_schema", {}, "response_schema"),
        ("no_checkpointer", "no_checkpointer", {}, "checkpointer=False"),
        ("undiscoverable", "undiscoverable_renamed", {}, 'no graph that "call" can call'),
    ],
)
@pytest.mark.slow_after_first
def test_a_step_that_cannot_succeed_fails_the_doctor_until_its_advice_is_followed(world, agent, ours, step, cause):
    thread = start(world, getattr(agents, agent))
    before = world.stored(thread)
    world.configure(policy(reject("9d", **step)), graph=ours)
    ran = world.cli("doctor")
    (failure,) = findings(ran, "FAIL")
    assert (ran.code, thread in failure, cause in failure) == (1, True, True)
    (planned,) = world.cli("plan", "--json").json
    assert (planned["action"], planned["note"].startswith("cannot succeed")) == ("reject", True)

    world.configure(policy(reject("9d", otherwise="close", **step)), graph=ours)
    ran = world.cli("doctor")
    assert (ran.code, f"will close thread {thread}" in ran.out) == (0, True)
    assert world.cli("plan", "--json").json[0]["action"] == "expire"
    assert (world.stored(thread), world.effects(thread)) == (before, [])
    assert world.sql("SELECT to_regnamespace('sweeper')") == [(None,)]


def test_threads_that_fit_one_of_their_graphs_pass(world):
    names = ("after_rename", "before_rename", "undiscoverable")
    for name in names:
        start(world, getattr(agents, name))
    world.configure(policy(reject(), graph=names), graphs={n: {"import": f"tests.agents:{n}"} for n in names})
    ran = world.cli("doctor")
    assert (ran.code, "checked against their graphs: 3" in ran.out) == (0, True)
    assert [step["note"] for step in world.cli("plan", "--json").json] == [None] * 3


def test_the_plan_goes_on_without_a_graph_that_cannot_be_imported(world):
    start(world, agents.single)
    world.configure(policy(reject()), graph={"import": "nowhere:graph"})
    ran = world.cli("plan", "--json")
    assert (len(ran.json), "not checked against their graphs" in ran.err) == (1, True)


@pytest.mark.parametrize(
    ("given", "said", "code"),
    [
        ({"context": None}, "has a context_schema", 2),
        ({"context": {"tenant": "no region"}}, "does not fit the graph's context_schema", 1),
        ({"context": {"region": "eu"}}, None, 0),
    ],
)
@pytest.mark.slow_after_first
def test_the_doctor_looks_at_the_context(world, given, said, code):
    world.use(built_agents.by_context).invoke({}, world.on("t"), context=agents.Context("eu", "strict"))
    world.configure(policy(reject()), graph={"import": "tests.built_agents:by_context", **given})
    ran = world.cli("doctor")
    assert (ran.code, said in ran.out if said else "context" not in ran.out) == (code, True)


def test_the_doctors_grants_work_as_they_are_printed(world):
    role = f"Role {uuid.uuid4().hex[:8]}"
    world.sql(f'CREATE ROLE "{role}" LOGIN; CREATE SCHEMA "The Agent"')
    open_saver(world, make_conninfo(world.dsn, options='-csearch_path="The\\ Agent"')).setup()
    database = {"dsn": make_conninfo(world.dsn, user=role), "schema": "The Agent"}
    world.configure(policy(reject()), graph="single", database=database)
    for _ in range(3):
        for line in findings(world.cli("doctor"), "FAIL"):
            world.sql(re.search("(GRANT|CREATE SCHEMA) .*", line)[0])
    assert (world.cli("doctor").code, world.cli("run", "--once").code) == (0, 0)


def test_empty_tables_beside_a_schema_with_threads_get_a_hint(world):
    world.sql("CREATE SCHEMA tenant")
    world.saver = open_saver(world, make_conninfo(world.dsn, options="-csearch_path=tenant"))
    world.saver.setup()
    assert "tenant" not in command("list", "--dsn", world.dsn).err
    start(world, agents.single)
    assert "'tenant'" in command("list", "--dsn", world.dsn).err
    world.saver = open_saver(world, world.dsn)
    start(world, agents.single)
    assert command("list", "--dsn", world.dsn).err == ""


def uncommented(world, source):
    """Run what `init` wrote, with its graph and its final steps uncommented."""
    text = command("init", "--dsn", world.dsn).out.replace("# - {after:", "- {after:")
    text = re.sub(r"(after: 3d, .*)}", r"\1, min_notice: none}", text)
    graph = f"{{import: '{source}', guard: false, interrupt_before: []}}"
    world.path.write_text(f"{text}\ngraphs: {{g: {graph}}}\nsafety: {{grace: 0s}}")
    world.advance("3d")
    return [entry for entry in world.story() if entry.endswith(("done", "refused", "failed"))]


@pytest.mark.parametrize("payload", ["Anything to add?", {"type": "draft"}, json.dumps({"type": "copilot"})])
@pytest.mark.slow_after_first
def test_init_never_guesses_an_answer(world, payload):
    thread = world.ask(payload)
    assert (uncommented(world, "tests.agents:anything"), world.state(thread)["log"]) == (["expire done"], [])


@pytest.mark.parametrize(
    ("name", "action"),
    [
        ("batched", "reject"),
        ("respond_only", "reject"),
        ("respond_only_per_call", "reject"),
        ("approve_only", "expire"),
    ],
)
@pytest.mark.slow_after_first
def test_init_suggests_a_preset_only_if_it_works(world, name, action):
    thread = start(world, getattr(pytest.importorskip("tests.chat_agents"), name)(None), {"messages": [("user", "a")]})
    assert uncommented(world, f"tests.chat_agents:{name}") == [f"{action} done"]
    assert (world.state(thread)["messages"][2].tool_call_id, world.effects(thread)) == ("a-1", [])


def test_init_declares_what_it_sees_of_a_graph_and_lists_the_candidates_for_the_rest(world):
    start(world, with_context)
    text = command("init", "--dsn", world.dsn, "--graph", f"{__name__}:with_context").out
    hints = "Its nodes are: gate, pay", "Its fields are: region, tenant", "only a yes may reach from: pay"
    assert [hint in text for hint in hints] == [True] * 3
    world.path.write_text(text)
    assert world.cli("doctor").code == 0
    text = re.sub(r"# (guard|interrupt_before|context):", r"\1:", text)
    world.path.write_text(
        text.replace("# - {after: 3d, action: expire", "- {after: 3d, action: expire, min_notice: none")
    )
    world.advance("3d")
    assert world.story()[-1] == "expire done"


with_context = StateGraph(agents.State, context_schema=agents.Context).add_node("gate", agents.asks("a"))
with_context.add_node("pay", agents.does("pay")).add_edge(START, "gate")


def test_init_lets_a_langchain_agents_model_be_called_again(world):
    start(world, pytest.importorskip("tests.chat_agents").batched(None), {"messages": [("user", "a")]})
    world.path.write_text(command("init", "--dsn", world.dsn, "--graph", "tests.chat_agents:batched").out)
    assert (world.config.repeatable("agent"), "never_run" in world.path.read_text()) == (("model",), False)


@pytest.mark.parametrize(
    ("graph", "said"), [("agent", "--graph takes module:name"), ("no_such:graph", "cannot import")]
)
@pytest.mark.slow_after_first
def test_init_prints_no_file_for_a_graph_that_cannot_be_imported(world, graph, said):
    ran = command("init", "--dsn", world.dsn, "--graph", graph)
    assert (ran.code, ran.out, said in ran.err) == (2, "", True)


def test_a_json_string_is_read_for_its_fields(world):
    text = json.dumps({"type": "refund", "amount": 7})
    step = reject(answer={"amount": "{{ payload.amount }}", "asked": "{{ payload }}"})
    by_fields = policy(step, name="refunds", match={"type": "refund", "payload.amount": 7}, show="payload.amount")
    thread = world.ask(text)
    world.configure(by_fields, policy(name="catch-all"), graph="anything")
    listed = world.cli("list", "--json").json
    assert [(row["policy"], row["type"], row["payload"]) for row in listed] == [("refunds", "refund", text)]
    world.advance("1h")
    assert (world.state(thread)["log"], world.audit()[0].fields) == (
        [{"amount": 7, "asked": text}],
        {"payload.amount": 7},
    )
