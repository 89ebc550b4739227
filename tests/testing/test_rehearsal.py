"""A rehearsal gives the verdict that the daemon would."""

import json

import pytest

from sweeper.testing import Rehearsal
from tests import agents, built_agents
from tests.world import declared, policy, reject, remind

STRICT = agents.Context("eu", "strict")


@pytest.fixture
def rehearse(tmp_path):
    def make(graph, *steps, graphs=None, names=None, **options):
        """`graphs` is the file's section, and `names` are the graphs that its policy lists."""
        content = {
            "database": {"dsn": "${UNSET}"},
            "graphs": graphs or {"g": {"url": "${UNSET}"}},
            "policies": [policy(*steps, graph=names)],
        }
        (tmp_path / "s.yaml").write_text(json.dumps(declared(content)))
        return Rehearsal(tmp_path / "s.yaml", graph, **options)

    return make


@pytest.fixture
def metadata(tmp_path):
    return {"folder": str(tmp_path), "tenant": "strict"}


def imports(module, *names, **more):
    return {name: {"import": f"tests.{module}:{name}", **more} for name in names}


def test_it_follows_questions_and_stops_at_max_chain(rehearse, metadata):
    with rehearse(agents.nested, remind("1m"), reject()) as rehearsal:
        thread = rehearsal.pause({"log": []}, metadata=metadata)
        assert (rehearsal.time_out(), rehearsal.questions(thread)[0]["q"]) == (["remind", "reject"], "q2")
        assert rehearsal.advance("59m") == ["remind"]
    with rehearse(agents.endless, reject()) as rehearsal:
        rehearsal.pause({"log": []}, metadata=metadata)
        assert rehearsal.advance("9h") == ["reject"] * 3
        with pytest.raises(AssertionError, match="3 timeouts in a row"):
            rehearsal.time_out()


@pytest.mark.parametrize(
    ("graph", "step", "message"),
    [
        (agents.truthy, reject(never_run=["pay"]), "never_run forbids"),
        (agents.with_schema, reject(), "would refuse"),
        (agents.single, remind(), "no final step"),
        (agents.fragile, reject(otherwise="close"), "KeyError: 'amount'"),
        (built_agents.by_context, reject(), "not_taken"),
    ],
)
def test_it_fails_where_the_daemon_would(rehearse, metadata, graph, step, message):
    with rehearse(graph, step, context=STRICT) as rehearsal:
        rehearsal.pause({"log": []}, metadata=metadata)
        with pytest.raises(AssertionError, match=message):
            rehearsal.time_out()


@pytest.mark.parametrize("graph", [agents.with_schema, agents.no_checkpointer, built_agents.by_context, agents.single])
def test_it_closes_where_the_daemon_would(rehearse, metadata, tmp_path, graph):
    (tmp_path / "raise-a=timeout").touch()
    with rehearse(graph, reject(otherwise="close")) as rehearsal:
        thread = rehearsal.pause({"log": []}, metadata=metadata, context=STRICT)
        assert (rehearsal.time_out(), rehearsal.questions(thread)) == (["expire"], [])


@pytest.mark.parametrize("name", [None, "before_rename"])
def test_it_uses_the_graphs_that_the_policy_names(rehearse, metadata, name):
    graphs = imports("agents", "before_rename", "after_rename")
    with rehearse(agents.before_rename, reject(), graphs=graphs, names="after_rename", name=name) as rehearsal:
        rehearsal.pause({"log": []}, metadata=metadata)
        with pytest.raises(AssertionError, match="wrong_graph"):
            rehearsal.time_out()
    with rehearse(agents.before_rename, reject(), graphs=graphs, names=[*graphs][::-1], name=name) as rehearsal:
        rehearsal.pause({"log": []}, metadata=metadata)
        assert rehearsal.time_out() == ["reject"]


def test_it_refuses_a_policy_that_names_another_graphs_url(rehearse, metadata):
    graphs = {"ours": {"url": "${UNSET}"}, "theirs": {"url": "${UNSET}"}}
    with rehearse(agents.single, reject(), graphs=graphs, names="theirs", name="ours") as rehearsal:
        rehearsal.pause({"log": []}, metadata=metadata)
        with pytest.raises(AssertionError, match='names the graph "theirs"'):
            rehearsal.time_out()


@pytest.mark.parametrize(
    "graphs",
    [
        imports("built_agents", "by_context", hook="tests.built_agents:from_metadata"),
        imports("built_agents", "by_context", hook="tests.built_agents:from_state"),
        imports("built_agents", "by_config"),
    ],
)
def test_hooks_and_factories_get_the_threads_values(rehearse, metadata, graphs):
    with rehearse(None, reject(), graphs=graphs) as rehearsal:
        thread = rehearsal.pause({"log": [], "note": "strict"}, metadata=metadata)
        assert (rehearsal.time_out(), rehearsal.state(thread)["log"][0]) == (["reject"], "a=timeout")


def test_it_closes_a_wait_that_an_edit_has_detached(rehearse, metadata):
    with rehearse(agents.single, reject(otherwise="close")) as rehearsal:
        thread = rehearsal.pause({"log": []}, metadata=metadata)
        rehearsal.graph.update_state({"configurable": {"thread_id": thread}}, {"note": "a remark"})
        assert rehearsal.time_out() == ["expire"]
        assert rehearsal.graph.get_state({"configurable": {"thread_id": thread}}).next == ()
