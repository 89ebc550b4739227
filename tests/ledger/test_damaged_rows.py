"""No row of the ledger, however bad, stops another thread, the page or the guard."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from starlette.testclient import TestClient

from sweeper import GuardUnavailable
from sweeper.engine.tracking import track
from sweeper.ledger import parsing
from sweeper.web.backlog_view import BacklogView
from sweeper.web.routes import application
from tests import agents
from tests.world import policy, remind

EXPIRE = {"after": "1h", "action": "expire"}
DEEP = '\'{"a": ' + "[" * 3000 + "]" * 3000 + "}'"
ROUTES = ("/", "/thread?id=bad", "/api/backlog", "/api/waits", "/api/thread?id=bad", "/metrics")


def nested(depth):
    return json.loads("[" * depth + "]" * depth)


def assert_all_else_works(world):
    """A wait that begins now is reminded and expires, another is answered, and every view opens."""
    world.use(agents.single, guarded=True)
    late, answered = world.pause(), world.pause()
    world.answer(answered)
    world.advance("30m")
    world.advance("30m")
    assert (world.story(late), world.story(answered)) == (["remind sent", "expire done"], ["answer answered"])
    metrics = world.engine.context.metrics
    metrics.show(world.engine.backlog())
    view = BacklogView(world.config, lambda: metrics.backlog, lambda: True, world.engine.context)
    client = TestClient(application(view, metrics.registry), base_url="http://127.0.0.1")
    assert {route: client.get(route).status_code for route in ROUTES} == dict.fromkeys(ROUTES, 200)
    assert [world.cli(command).code for command in ("list", "plan", "audit")] == [0] * 3


@pytest.mark.parametrize("items", [nested(210), json.dumps({"type": "x", "items": nested(900)})], ids=["list", "text"])
@pytest.mark.slow_after_first
def test_a_shown_field_that_is_nested_deeply_is_stored_as_text(world, items):
    world.configure(policy(remind("30m"), EXPIRE, show=["payload.items"]))
    world.ask(items if isinstance(items, str) else {"type": "x", "items": items}, "bad")
    assert_all_else_works(world)
    assert world.story("bad") == ["remind sent", "expire done"]
    assert world.audit("bad")[0].fields["payload.items"].startswith("[[[[")


@pytest.fixture
def bad(world):
    """A thread that the ledger knows, with a row in every table."""
    world.configure(policy(remind("30m"), EXPIRE))
    world.use(agents.two_stages, guarded=True)
    world.answer(world.pause(thread="bad"))
    world.run()
    world.move_clock("30m")
    world.engine.scan(force=True)
    world.ledger.threads.touch(["bad"])
    track(world.engine.context, ["bad"])
    assert world.sql("SELECT count(*) FROM sweeper.notices") == [(1,)]


@pytest.mark.parametrize(
    "damage",
    [
        f"waits SET fields = {DEEP}",
        "waits SET since = '-infinity', deadline = 'infinity', final_due = '-infinity'",
        """waits SET attempt = '{"order": "nonsense", "posted": "sent"}', interrupt_id = 'gone'""",
        "threads SET due = '-infinity', hold_until = 'infinity'",
        "decisions SET place = '7', decided_at = 'infinity', check_at = '-infinity'",
        "decisions SET via = 'link', settled = false, state = 'running', packed_order = 'nonsense', binding = true",
        f"notices SET data = {DEEP}, next_at = '-infinity'",
        "notices SET data = '[]', due = 'infinity'",
        f"audit SET answer = {DEEP}, fields = '7', at = 'infinity', waited_seconds = 'NaN'",
        "policies SET changed_at = 'infinity'",
        "waits SET since = '9999-12-31'",
        "threads SET revision = 9223372036854775807",
        "status SET scanned_at = 'infinity', breakpoint_nodes = '{NULL}'",
        "status SET paused = false; DELETE FROM sweeper.status",
        "permits SET count = 0; INSERT INTO sweeper.permits VALUES ('infinity', 'infinity', 99999)",
    ],
    ids=lambda damage: damage[:40],
)
@pytest.mark.sampled(2)
@pytest.mark.slow_after_first
def test_everything_else_goes_on(world, bad, damage):
    world.sql(f"UPDATE sweeper.{damage}")
    assert_all_else_works(world)
    world.saver.delete_thread("bad")
    world.restart()
    assert_all_else_works(world)


@pytest.mark.parametrize("column", ["place = '{}'", "sent = '[1]'", "attempt = '7'", "setback = '\"x\"'"])
@pytest.mark.slow_after_first
def test_a_damaged_wait_is_flagged_and_left_alone_until_it_is_released(world, bad, column):
    world.sql(f"UPDATE sweeper.waits SET {column}")
    world.advance("2h")
    assert (world.attention(), "expire done" in world.story()) == ({"damaged": 1}, False)
    assert world.cli("release", "bad").code == 0
    world.advance("1h")
    assert (world.attention(), world.story("bad")[-1]) == ({}, "expire done")


def test_a_damaged_notice_is_given_up_and_shown(world, bad):
    world.sql("UPDATE sweeper.notices SET data = data - 'since'")
    world.run()
    assert world.attention() == {"notice_failed": 1}


def test_a_thread_whose_row_the_ledger_refuses_is_flagged_and_leaves_the_queue(world, bad):
    body = "BEGIN IF NEW.thread_id = 'bad' THEN RAISE data_exception; END IF; RETURN NEW; END"
    world.sql(f"CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql AS $${body}$$")
    world.sql("CREATE TRIGGER refuse BEFORE INSERT ON sweeper.waits FOR EACH ROW EXECUTE FUNCTION refuse()")
    assert_all_else_works(world)
    assert world.attention() == {"damaged": 1}
    assert world.sql("SELECT final_due FROM sweeper.waits WHERE thread_id = 'bad'") == [(None,)]


@pytest.mark.parametrize("damage", ["place = '{}'", "via = 'link', settled = false, state = 'running', binding = true"])
@pytest.mark.slow_after_first
def test_a_person_can_answer_beside_a_damaged_wait_but_not_over_a_damaged_decision(world, bad, damage):
    world.sql("UPDATE sweeper.waits SET place = '{}'")
    with world.fault("raise-finance=yes"), pytest.raises(ValueError, match="secret"):
        world.answer("bad", "finance")
    world.sql(f"UPDATE sweeper.decisions SET {damage}")
    with pytest.raises(GuardUnavailable, match="damaged"):
        world.answer("bad", value="no")


@given(st.recursive(st.text('[]{}"\\a'), lambda inner: st.lists(inner) | st.dictionaries(st.text(']"a'), inner)))
def test_only_what_is_too_deep_is_left_out(value):
    text = json.dumps([value, nested(150), value])
    kept = json.loads(parsing._without_depths(text))
    assert (kept[0], kept[2], json.dumps(kept[1])) == (value, value, "[" * 98 + "null" + "]" * 98)
