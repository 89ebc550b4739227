"""With a URL alone: listing, scanning, and expiry on a graph that has no guard."""

import pytest

from sweeper.sources.server import view
from sweeper.sources.server.checkpoints import Needed
from tests.served.graphs import SECRET
from tests.served.servers import AEGRA, AGENT_SERVER
from tests.world import command, policy, reject, remind

costly, api_only = pytest.mark.exhaustive, pytest.mark.on_server(AGENT_SERVER)
EXPIRE = {"after": "1h", "action": "expire"}


def bare(world, name, *steps, **rules):
    world.configure(policy(*steps, **rules), graph={"served": f"bare_{name}", "guard": False})
    world.use(f"bare_{name}")


@api_only
def test_list_and_init_need_only_the_url(world):
    world.configure()
    form, nested = world.pause(graph="bare_form"), world.pause(graph="bare_nested")
    world.answer(form, "q1", graph="bare_form")
    world.answer(world.pause(graph="bare_single"), "a", graph="bare_single")
    rows = command("list", "--server", world.server.url, "--json").json
    assert [(r["thread_id"], r["node"], r["payload"]["q"], r["ordinal"], r["since_exact"]) for r in rows] == [
        (form, "form", "q2", 1, False),
        (nested, "one", "q1", 0, True),
    ]
    world.path.write_text(written := command("init", "--server", world.server.url).out)
    assert ('served: "bare_' in written, world.cli("check").code) == (True, 0)


@pytest.mark.on_server(AEGRA)
def test_aegra_is_listed_from_its_database(world):
    thread, url = world.pause(graph="single"), world.server.url
    ran = command("list", "--server", url)
    assert (ran.code, "Aegra" in ran.err, "--dsn" in ran.err) == (2, True, True)
    assert thread in command("list", "--server", url, "--dsn", world.server.own_dsn).out


@api_only
def test_a_usual_scan_makes_two_requests_and_sees_each_kind_of_change(world, monkeypatch):
    bare(world, "single", remind("1h"))
    answered, deleted, replaced, kept = (world.pause() for _ in range(4))
    world.run()
    client, asked = world.engine.context.source._api._client, []
    client.event_hooks["request"].append(lambda request: asked.append(request.url.path))
    world.engine._scanner._pacer._rest_until = 0
    assert world.engine.scan()
    assert asked == ["/threads/search", "/threads/count"]
    world.answer(answered, "a")
    world.sdk.threads.delete(deleted)
    world.pause(thread=replaced)
    new = world.pause()
    world.run()
    stories = [world.story(thread) for thread in (answered, deleted, replaced, kept)]
    assert stories == [["answer answered"], ["close deleted"], ["close superseded"], []]
    assert [len(world.rows(thread)) for thread in (replaced, kept, new)] == [1, 1, 1]
    assert not any(kept in path for path in asked)


@api_only
@pytest.mark.parametrize("name", ["hidden", pytest.param("form", marks=costly), pytest.param("nested", marks=costly)])
def test_a_second_question_has_its_own_clock_and_then_expires(world, name):
    bare(world, name, EXPIRE)
    thread = world.pause()
    world.advance("50m")
    world.answer(thread, "q1")
    world.advance("50m")
    assert (list(world.ids(thread)), world.story(thread)) == (["q2"], ["answer answered"])
    world.advance("11m")
    assert (world.status(thread), world.story(thread)[1:], world.waits(thread)) == ("idle", ["expire done"], ())
    assert "pay" not in world.effects(thread)


@costly
@api_only
def test_a_breakpoint_expires_and_a_policy_can_match_state_and_metadata(world):
    match = {"type": "breakpoint", "node": "gate", "state.amount": {"gt": 100}, "metadata.tenant": "north"}
    bare(world, "gated_before", EXPIRE, match=match)
    threads = [
        world.pause({"amount": amount}, tenant=tenant)
        for amount, tenant in [(200, "north"), (2, "north"), (200, "south")]
    ]
    world.advance("1h")
    assert list(map(world.status, threads)) == ["idle", "interrupted", "interrupted"]


@costly
@api_only
@pytest.mark.parametrize("name", ["single", "bare_single"])
def test_a_question_that_an_edit_has_taken_away_is_still_watched(world, name):
    world.configure(policy(remind("1h")), graph=name)
    thread = world.pause()
    world.sdk.threads.update_state(thread, {"note": "edited"})
    world.run()
    assert [row.cause for row in world.rows(thread)] == ["detached"]


@api_only
def test_a_thread_that_the_server_cannot_show_keeps_its_wait_and_its_clock(world):
    bare(world, "single", EXPIRE)
    hidden, broken, other = (world.pause() for _ in range(3))
    world.run()
    world.answer(hidden, "a", graph="bare_form")
    world.sdk.threads.update(broken, metadata={"graph_id": "removed"})
    world.advance("1h")
    assert [world.story(thread) for thread in (hidden, broken, other)] == [[], [], ["expire done"]]
    assert world.attention() == {"unreadable": 2}
    assert broken in world.cli("list").out
    world.sdk.threads.update(broken, metadata={"graph_id": "bare_single"})
    world.run()
    assert world.story(broken) == ["expire done"]


@api_only
def test_a_secret_that_a_reload_adds_is_used_at_once(world):
    world.configure(policy(remind("1h")))
    thread = world.pause(graph="single")
    world.run()
    world.configure(policy(reject()), graph="single")
    world.advance("1h")
    assert world.story(thread) == ["reject done"]


def test_a_guard_shows_its_checkpoints_only_for_its_secret_and_that_thread(world):
    thread, other = world.pause(graph="single"), world.pause(graph="single")

    def shown(signed_for, secret):
        request = view.request(signed_for, Needed(), secret)
        return view.replied(world.sdk.threads.get_history(thread, limit=1, checkpoint=request)) is not None

    assert [shown(thread, SECRET), shown(other, SECRET), shown(thread, SECRET[::-1])] == [True, False, False]


def test_doctor_finds_a_graph_that_the_server_lacks(world):
    world.configure(policy(reject()), graph="single")
    world.pause()
    assert world.cli("doctor").code == 0
    world.configure(policy(reject()), graph="singel")
    ran = world.cli("doctor")
    assert (ran.code, 'the server has no graph "singel"' in ran.out) == (1, True)
