"""Factories, context and imports: a timeout's run gets what the agent's own run had."""

import json
import sys
import uuid

import pytest

from sweeper import handle_resume
from sweeper.graph.inventory import Inventory
from tests import agents, built_agents, hidden_graphs
from tests.world import policy, reject

FROM_STATE = {"context": {"region": "eu"}, "context_from": {"tenant": "state.note"}}


def section(name, **more):
    return {"import": f"tests.built_agents:{name}", **more}


def pause_strictly(world, **state):
    world.use(built_agents.by_context)
    thread = f"t{uuid.uuid4().hex}"
    world.graph.invoke({"log": [], **state}, world.on(thread, tenant="strict"), context=agents.Context("eu", "strict"))
    return thread


def test_a_factory_is_called_with_each_threads_values(world):
    graphs = {name: section(name) for name in ("by_config", "by_annotation", "with_resources")}
    graphs["by_runtime"] = section("by_runtime", context={"region": "eu"}, context_from={"tenant": "metadata.tenant"})
    world.configure(*(policy(reject(), name=n, match={"thread_id": f"{n}-*"}, graph=n) for n in graphs), graphs=graphs)
    threads = {}
    for tenant in ("one", "two"):
        world.use(built_agents.for_tenant(tenant))
        threads |= {world.pause(thread=f"{name}-{tenant}", tenant=tenant): tenant for name in graphs}
    world.advance("1h")
    assert {thread: world.effects(thread) for thread in threads} == {t: ["a=timeout", n] for t, n in threads.items()}
    assert sorted(path.name for path in world.folder.glob("closed-*")) == ["closed-one", "closed-two"]


def test_a_thread_for_which_the_factory_raises_can_still_be_closed(world):
    world.use(built_agents.for_tenant("one"))
    world.configure(policy(reject(otherwise="close")), graph=section("choosy"), resume={"max_attempts": 1})
    world.pause(tenant="gone")
    world.advance("1h")
    assert world.story() == ["reject failed", "expire done"]


@pytest.mark.parametrize(("other", "story"), [("single", ["reject done"]), ("form", ["reject failed"])])
@pytest.mark.slow_after_first
def test_if_a_factory_raises_the_next_graph_is_tried_and_a_misfit_there_closes_nothing(world, other, story):
    world.use(agents.single)
    graphs = {"new": section("choosy"), "old": {"import": f"tests.agents:{other}"}}
    world.configure(policy(reject(otherwise="close"), graph=list(graphs)), graphs=graphs)
    world.pause(tenant="gone")
    world.advance("1h")
    assert world.story() == story


@pytest.mark.parametrize(
    "source",
    [FROM_STATE, {"hook": "tests.built_agents:from_state"}, {"hook": "tests.built_agents:from_metadata"}],
)
@pytest.mark.parametrize("over_http", [False, True])
@pytest.mark.slow_after_first
def test_context_comes_from_the_thread(world, hook, source, over_http):
    def reply(body, headers):
        own = getattr(built_agents, source["hook"].split(":")[1]) if "hook" in source else None
        options = {"secret": "s", "ledger_dsn": world.dsn, "context": source.get("context"), "hook": own}
        status, content = handle_resume(world.graph, body, headers, **options)
        return status, {}, json.dumps(content).encode()

    hook.reply = reply
    remote = {"url": hook.url, "secret": "s", "context_from": source.get("context_from", {})}
    world.configure(policy(reject()), graph=remote if over_http else section("by_context", **source))
    thread = pause_strictly(world, note="strict")
    world.advance("1h")
    assert (world.story(), world.state(thread)["log"]) == (["reject done"], ["a=timeout"])


def test_a_thread_that_lacks_a_context_field_is_flagged_and_not_run(world):
    world.configure(policy(reject()), graph=section("by_context", **FROM_STATE))
    thread = pause_strictly(world)
    world.run()
    assert (world.attention(), "state.note" in world.rows(thread)[0].detail) == ({"bad_value": 1}, True)
    world.advance("1h")
    assert (world.story(), world.state(thread)["log"]) == (["reject refused"], [])


def test_a_run_has_an_id_of_its_own(world):
    world.use(built_agents.with_run_id)
    world.configure(policy(reject()), graph=section("with_run_id"))
    threads = [world.pause(run_id="the agent's") for _ in range(2)]
    world.advance("1h")
    assert len({uuid.UUID(world.state(thread)["note"]) for thread in threads}) == 2


def test_the_receiver_logs_a_traceback_on_request_and_never_sends_it(world, hook, logged):
    replies = []

    def reply(body, headers):
        replies.append(handle_resume(world.graph, body, headers, secret="s", ledger_dsn=world.dsn, tracebacks=True))
        return replies[-1][0]

    hook.reply = reply
    world.use(agents.single)
    world.configure(policy(reject()), graph={"url": hook.url, "secret": "s"})
    world.pause()
    (world.folder / "raise-a=timeout").touch()
    world.advance("1h")
    assert ("a secret" in str(logged()), "a secret" in str(replies)) == (True, False)


def test_the_receiver_refuses_a_misspelt_never_run(world, hook):
    hook.reply = lambda body, headers: handle_resume(world.graph, body, headers, secret="s", ledger_dsn=world.dsn)[0]
    world.use(agents.truthy)
    world.configure(policy(reject(never_run="pya")), graph={"url": hook.url, "secret": "s"})
    thread = world.pause()
    world.advance("1h")
    assert (world.story(), world.effects(thread)) == (["reject refused"], [])


FLOW = """
import names
from tests.agents import asks, chain
builder = chain(**{names.GATE: asks("a")})
"""


def test_each_file_imports_the_module_beside_it(world):
    for version in ("v1", "v2"):
        (folder := world.folder / "backend" / version).mkdir(parents=True)
        (folder / "flow.py").write_text(FLOW)
        (folder / "names.py").write_text(f"GATE = 'gate_{version}'")
        (folder / "colorsys.py").write_text("raise RuntimeError('this must not hide the standard library')")
        world.use(agents.chain(**{f"gate_{version}": agents.asks("a")}))
        world.pause(thread=version)
    (world.folder / "backend/v2/flow.py").write_text(FLOW + "import colorsys")
    graphs = {version: {"import": f"backend/{version}/flow.py:builder"} for version in ("v1", "v2")}
    world.configure(policy(reject(), graph=["v2", "v1"]), graphs=graphs)
    world.advance("1h")
    assert world.story() == ["reject done"] * 2


def test_the_inventory_finds_hidden_graphs_and_tools_and_knows_when_it_may_miss_some():
    found = Inventory.of(agents.undiscoverable.compile())
    assert (found.is_complete, {"call", "gate", "prep"} <= found.names) == (True, True)
    assert not Inventory.of(hidden_graphs.built_at_run_time("same").compile()).is_complete
    subagents = pytest.importorskip("tests.subagents")
    for graph in (subagents.as_a_tool("same"), subagents.deployed):
        assert (Inventory.of(graph).is_complete, "pay" in Inventory.of(graph).names) == (True, True)


def test_the_inventory_follows_an_agent_that_is_installed_as_a_package(monkeypatch):
    monkeypatch.setattr(sys.modules[agents.__name__], "__file__", pytest.__file__)
    assert "gate" in Inventory.of(agents.undiscoverable.compile()).names


@pytest.mark.parametrize(
    ("graphs", "name", "code"),
    [(["gated", "form"], "form", 0), (["gated", "form"], "from", 2), (["async_managed"], "from", 0)],
)
@pytest.mark.slow_after_first
def test_a_never_run_name_is_an_error_only_if_no_listed_graph_can_have_it(world, graphs, name, code):
    sections = {each: {"import": f"tests.agents:{each}"} for each in graphs}
    world.configure(policy(reject(never_run=name), graph=graphs), graphs=sections)
    ran = world.cli("doctor")
    assert (ran.code, '"from"' in ran.out) == (code, name == "from")
