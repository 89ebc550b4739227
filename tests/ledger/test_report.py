import csv
import io
from datetime import UTC, datetime, timedelta

import pytest
from prometheus_client import generate_latest

from sweeper.engine.reporting import FIGURES
from tests import agents
from tests.world import NO, metric, policy, reject, remind

EXPIRE = {"after": "4h", "action": "expire"}


def report(world, *arguments):
    return world.cli("report", "--json", *arguments).json


def counts(world, by="policy", *arguments):
    """Of each group, the figures that are not zero."""
    names = ("met", "breached", "timed_out", "other", "open_past_target")
    return {row[by]: {n: row[n] for n in names if row[n]} for row in report(world, "--by", by, *arguments)}


@pytest.mark.every_store
@pytest.mark.slow_after_first
def test_every_way_to_end_is_counted_once(world):
    world.use(agents.single, guarded=True)
    world.configure(policy(reject("4h"), target="1h", assignee="{{ state.note }}"), graph="single")
    early, late, replaced, deleted, held, _ = (world.pause({"note": name}) for name in "aabbcc")
    world.advance("30m")
    world.answer(early)
    world.graph.invoke({"note": "d"}, world.on(replaced))
    world.saver.delete_thread(deleted)
    world.cli("hold", held, "--for", "9h", "--reason", "r")
    world.advance("90m")
    world.answer(late)
    world.advance("2h")
    world.restart()
    world.run()
    (row,) = report(world)
    assert list(row) == ["policy", *FIGURES]
    assert [row[name] for name in (*FIGURES[:5], "open_past_target")] == [5, 1, 1, 1, 2, 2]
    assert (row["p50_seconds"], row["p95_seconds"]) == pytest.approx((4500, 6930), abs=120)
    assert counts(world, "assignee") == {
        "a": {"met": 1, "breached": 1},
        "b": {"other": 2},
        "c": {"timed_out": 1, "open_past_target": 1},
        "d": {"open_past_target": 1},
    }
    assert counts(world, "type", "--since", "3h", "--until", "1h") == {
        "approval": {"breached": 1, "open_past_target": 2}
    }
    assert [entry["thread_id"] for entry in world.cli("audit", "--json", "--since", "3h", "--until", "1h").json] == [
        late
    ]
    assert [len(world.cli("audit", "--json", "--policy", name).json) for name in ("p", "q")] == [5, 0]


@pytest.mark.parametrize(
    ("graph", "labels"),
    [
        ("two_stages", ["manager", "finance"]),
        ("form", ["q1", "q2", "q3"]),
        ("nested", ["q1", "q2", "q3"]),
        ("siblings", ["a", "b"]),
        ("tasks", ["q1", "q2", "q3"]),
    ],
)
@pytest.mark.every_store
@pytest.mark.slow_after_first
def test_a_guarded_answer_that_no_scan_saw_counts_under_its_policy(world, graph, labels):
    if graph == "tasks":
        world.graph = world.guard(agents.tasks.copy({"checkpointer": world.saver}))
    else:
        world.use(getattr(agents, graph), guarded=True)
    match = {"metadata.tenant": "north", **({} if graph == "tasks" else {"state.amount": {"gt": 5}})}
    rules = {"assignee": "for-{{ payload.q }}", "show": "payload.q"}
    world.configure(*(policy(EXPIRE, name=label, match={"payload.q": label, **match}, **rules) for label in labels))
    thread = world.pause({"amount": 9}, tenant="north")
    for label in labels:
        world.answer(thread, label)
    assert [world.cli("run", "--once").code for _ in range(2)] == [0, 0]
    assert counts(world) == {label: {"met": 1} for label in labels}
    assert counts(world, "assignee").keys() == {f"for-{label}" for label in labels}
    assert [(e.policy, e.fields) for e in world.audit()] == [(label, {"payload.q": label}) for label in labels]
    assert world.sql("SELECT count(question) FROM sweeper.decisions") == [(0,)]


def test_an_answer_that_is_first_seen_in_flight_has_its_assignee_and_target(world):
    world.use(agents.single, guarded=True)
    world.configure(policy(EXPIRE, target="1h", assignee="lead"))
    world.backdate(thread := world.pause(), "2h")
    with world.fault("raise-a=yes"), pytest.raises(ValueError, match="secret"):
        world.answer(thread)
    world.run()
    world.graph.invoke(None, world.on(thread))
    world.run()
    assert counts(world, "assignee") == {"lead": {"breached": 1}}


def test_what_cannot_be_known_is_said(world):
    world.use(agents.single, guarded=True)
    world.configure(policy(EXPIRE))
    world.answer(thread := world.pause())
    world.saver.delete_thread(thread)
    world.use(agents.single)
    world.answer(world.pause())
    world.run()
    assert [(row["policy"], row["ended"], row["p50_seconds"]) for row in report(world)] == [(None, 1, None)]
    for form in ([], ["--json"], ["--csv"]):
        ran = world.cli("report", *form)
        assert all(gap in (ran.err if form else ran.out) for gap in ("without the guard", "the last scan, at 20"))


def test_times_are_working_time_and_no_extension_moves_the_target(world):
    today = datetime.now(UTC).date()
    calendars = {"c": {"timezone": "UTC", "days": "mon-sun", "days_off": [str(today + timedelta(n)) for n in (1, 2)]}}
    world.use(agents.single, guarded=True)
    world.configure(policy({**EXPIRE, "after": "30h"}, calendar="c"), calendars=calendars)
    within, extended = world.pause(), world.pause()
    world.cli("extend", extended, "--by", "48h", "--reason", "r")
    world.advance("3d")
    world.answer(within)
    world.advance("1d")
    assert counts(world) == {"p": {"met": 1, "open_past_target": 1}}
    assert report(world)[0]["p50_seconds"] == pytest.approx(86400, abs=300)
    world.answer(extended)
    world.run()
    assert counts(world) == {"p": {"met": 1, "breached": 1}}


def test_an_expiry_counts_once_and_a_release_takes_it_back(world):
    world.use(agents.single, guarded=True)
    world.configure(policy(EXPIRE))
    deleted, released = world.pause(), world.pause()
    world.advance("4h")
    world.saver.delete_thread(deleted)
    world.cli("release", released, "--decision")
    world.run()
    assert counts(world) == {"p": {"timed_out": 1, "open_past_target": 1}}
    world.answer(released)
    world.run()
    assert counts(world) == {"p": {"timed_out": 1, "breached": 1}}


def test_answers_through_the_sweeper_count_when_they_were_given(office, world):
    office.for_graph("single", reject("1h"))
    ours, overtaken = world.pause(), world.pause()
    world.run()
    for thread in (ours, overtaken):
        office.post(office.signed(thread, "lead"))
    world.answer(overtaken, value=NO)
    world.move_clock("2h")
    world.run()
    assert counts(world, "assignee") == {"lead": {"met": 2}}


def test_the_page_its_json_the_csv_and_the_metrics_agree(office, world):
    office.configure(remind("1h"), reject("2h"), rules={"target": "30m"}, http={"public_url": None, "link_secret": []})
    office.ask(type="=cmd()<b>")
    world.advance("90m")
    office.ask()
    world.advance("1h")
    rows = report(world, "--by", "type, Assignee")
    assert [(row["type"], row["timed_out"], row["open_past_target"]) for row in rows] == [
        ("=cmd()<b>", 1, 0),
        ("payment", 0, 1),
    ]
    assert office.open(f"{office.url}/api/report?by=type,assignee").json() == rows
    assert next(csv.DictReader(io.StringIO(world.cli("report", "--by", "type", "--csv").out)))["type"] == "'=cmd()<b>"
    page = office.open(f"{office.url}/report?by=type").text
    assert (page.count('<rect class="timed_out"'), "=cmd()&lt;b&gt;" in page) == (1, True)
    world.engine.context.metrics.show(world.engine.backlog())
    metrics = office.open(f"{office.url}/metrics").text
    assert (metric(metrics, "sweeper_past_target"), metric(metrics, "sweeper_ended_total", outcome="timed_out")) == (
        1,
        1,
    )
    for name, value in (("by", "payload"), ("since", "soon"), ("since", "9999-01-01")):
        statuses = [office.open(f"{office.url}/{path}?{name}={value}").status_code for path in ("report", "api/report")]
        assert (world.cli("report", f"--{name}", value).code, statuses) == (2, [400, 400])
    assert office.open(f"{office.url}/report?since=0001-01-01&until=9999-12-31").status_code == 200


@pytest.mark.parametrize("by", ["guard", "no guard", "command", "timeout"])
@pytest.mark.slow_after_first
def test_a_wait_whose_run_has_failed_is_counted_once(world, by):
    world.use(agents.gated, guarded=by != "no guard")
    world.configure(policy(reject()), graph={"import": "tests.agents:gated", "repeatable": False})
    thread, outcome = world.pause(), "timed_out" if by == "timeout" else "met"
    world.run()
    with world.fault("raise-a=yes"), world.fault("raise-pay"):
        if by == "command":
            world.cli("answer", thread, "--value", '"yes"')
        elif by != "timeout":
            with pytest.raises(ValueError, match="secret"):
                world.answer(thread, "a")
        world.advance("2h"), world.advance("1m")
    assert (counts(world), len(world.attention())) == ({"p": {outcome: 1}}, 1)
    world.answer(thread) if "guard" in by else world.cli("retry", thread)
    world.run()
    ended = metric(generate_latest(world.engine.context.metrics.registry).decode(), "sweeper_ended_total")
    assert (counts(world), world.attention(), ended) == ({"p": {outcome: 1}}, {}, 1)


def test_a_failed_answer_that_is_given_up_no_longer_counts(world):
    world.use(agents.gated, guarded=True)
    world.configure(policy(reject()), graph={"import": "tests.agents:gated", "repeatable": False})
    with world.fault("raise-a=yes"):
        world.cli("answer", thread := world.pause(), "--value", '"yes"')
    world.run()
    assert counts(world) == {"p": {"met": 1}}
    world.cli("release", thread, "--decision")
    world.run()
    assert counts(world) == {}
