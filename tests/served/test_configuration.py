"""What the file may say of a server, and what guard() takes for one."""

import json

import pytest
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command

from sweeper import guard
from sweeper.testing import Rehearsal
from tests import agents
from tests.world import command, policy, reject

SERVER, SECRET = {"url": "http://127.0.0.1:1"}, "s" * 32
GUARDED, BARE = {"served": "agent", "secret": SECRET}, {"served": "agent", "guard": False}
EXPIRE = {"after": "1h", "action": "expire"}


def written(folder, graph=GUARDED, step=EXPIRE, rules=None, **sections):
    settings = {"server": SERVER, "graphs": {"g": graph}, "policies": [policy(step, **rules or {})], **sections}
    (path := folder / "sweeper.yaml").write_text(json.dumps(settings))
    return path


@pytest.mark.parametrize(
    ("given", "said"),
    [
        ({"graph": {"served": "agent"}}, "add the `secret` that its guard() has"),
        ({"graph": GUARDED | {"secret": "short"}}, "at least 32 characters"),
        ({"graph": GUARDED | {"guard": False}}, "remove one of the two"),
        ({"graph": GUARDED | {"hook": "a:b"}}, "hook is only for a graph with `import`"),
        ({"graph": {"import": "a:b"}}, "name the graph with `served: ID`"),
        ({"server": None, "database": {"dsn": "host=a"}}, "name its server"),
        ({"server": None, "graphs": {}, "policies": []}, "or its server"),
        ({"server": {"url": "https://user:password@a.example.com"}}, "a key goes in `api_key`"),
        ({"server": SERVER | {"api_key": "two\nlines"}}, "a header cannot hold"),
        ({"database": {"dsn": "https://a.example.com"}}, "this is a URL"),
        ({"database": {"schema": "agent"}}, "the threads are in Agent Server"),
        ({"retention": {"threads": "finished", "after": "9d"}}, "use the server's TTL"),
        ({"graph": BARE, "step": reject(never_run=[])}, "cannot prove that a node took its answer"),
        ({"graph": BARE, "rules": {"choices": "langchain"}}, "or remove the choices"),
        ({"graph": BARE, "step": EXPIRE | {"update": {"a": 1}}}, "closes a thread with no values"),
        ({"graph": BARE, "database": {"dsn": "host=aegra"}}, "Aegra does not learn"),
    ],
)
def test_check_refuses(tmp_path, given, said):
    ran = command("check", "-c", written(tmp_path, **given))
    assert (ran.code, said in ran.err, "password" in ran.err) == (2, True, False), ran.err


@pytest.mark.parametrize("graph", [GUARDED, BARE])
def test_the_shortest_files_are_valid(tmp_path, graph):
    assert command("check", "-c", written(tmp_path, graph)).code == 0


def test_a_served_graph_can_be_rehearsed(tmp_path):
    path = written(tmp_path, GUARDED | {"secret": "${UNSET}"}, reject(never_run=[]))
    graph = guard(agents.anything.compile(), "host=unused", secret=SECRET)
    with Rehearsal(path, graph) as rehearsal:
        thread = rehearsal.pause({"payload": {"type": "approval"}})
        rehearsal.advance("2h")
        assert rehearsal.state(thread)["log"] == [{"ok": False, "timeout": True}]


def test_in_the_users_own_tests_a_served_graph_needs_no_ledger():
    graph = guard(agents.anything.compile(checkpointer=InMemorySaver()), "host=unused", secret=SECRET)
    graph.invoke({"payload": "?"}, config := {"configurable": {"thread_id": "t"}})
    assert graph.invoke(Command(resume="yes"), config)["log"] == ["yes"]


@pytest.mark.parametrize(
    ("graph", "secret", "said"),
    [
        (agents.compiled, None, "give guard\\(\\) a `secret`"),
        (agents.compiled, " ", "at least 32"),
        (agents.single, SECRET, "builder.compile"),
    ],
)
def test_guard_says_what_a_served_graph_lacks(graph, secret, said):
    with pytest.raises((TypeError, ValueError), match=said):
        guard(graph, "host=unused", secret=secret)
