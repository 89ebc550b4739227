"""Clocks, grace, brakes and the audit, as timelines."""

import threading
from datetime import UTC, datetime, timedelta

import pytest

from sweeper.engine.preview import DryRun
from tests import agents
from tests.world import policy, reject, remind

ESCALATE = {"after": "4h", "action": "escalate"}
EXPIRE = {"after": "1h", "action": "expire"}


def test_remind_escalate_reject(world):
    world.use(agents.single)
    world.configure(policy(remind(every="1h", times=2), ESCALATE, reject("6h")), graph="single")
    world.pause()
    seen = []
    for _ in range(7):
        world.advance("1h")
        seen.append(len(world.story()))
    assert seen == [1, 2, 2, 3, 3, 4, 4]
    assert world.story() == ["remind sent", "remind sent", "escalate sent", "reject done"]


def test_after_downtime_only_the_latest_notice_goes_and_none_once_the_final_step_runs(world):
    world.configure(policy(remind(every="1h"), ESCALATE, {**EXPIRE, "after": "9h"}))
    late, later = world.ask("x"), world.ask("x")
    world.backdate(late, "5h30m"), world.backdate(later, "10h")
    world.run()
    world.restart()
    world.run()
    assert (world.story(late), world.story(later)) == (["escalate sent"], ["expire done"])


@pytest.mark.parametrize("seen_before", [True, False])
@pytest.mark.slow_after_first
def test_a_second_question_starts_its_own_clock(world, seen_before):
    world.use(agents.form)
    world.configure(policy({**EXPIRE, "after": "48h"}))
    thread = world.pause()
    world.backdate(thread, "47h")
    if seen_before:
        world.run()
    world.answer(thread)
    world.advance("47h")
    assert "expire done" not in world.story()
    world.advance("1h")
    assert world.story()[-1] == "expire done"


def test_a_question_is_no_older_than_the_last_scan_that_did_not_find_it(world):
    world.use(agents.single, interrupt_before=["gate"])
    world.configure(policy(EXPIRE))
    thread = world.pause()
    world.backdate(thread, "3d")
    world.run()
    world.graph.invoke(None, world.on(thread))
    world.advance("59m")
    assert world.story() == []
    (before,) = world.rows(thread)
    world.graph.invoke(None, world.on(thread))  # asks again
    world.run()
    assert world.rows(thread)[0].since == before.since


def test_a_first_start_warns_an_old_backlog_before_it_rejects_it(world):
    world.configure(policy(remind(), {**EXPIRE, "after": "2d"}), safety={"grace": "1h"})
    world.backdate(world.ask("x"), "90d")
    world.advance("59m")
    assert world.story() == ["remind sent"]
    world.restart()
    world.configure(
        policy(remind(message="new words"), {**EXPIRE, "after": "2d", "title": "too"}), safety={"grace": "1h"}
    )
    world.advance("1m")
    assert world.story() == ["remind sent", "expire done"]


@pytest.mark.parametrize("change", ["tightened", "an earlier policy removed"])
@pytest.mark.slow_after_first
def test_a_change_starts_grace_again(world, change):
    strict = policy({**EXPIRE, "after": "2h"})
    lax = policy({**EXPIRE, "after": "30d"}, name="p" if change == "tightened" else "lax")
    world.configure(lax, *([] if change == "tightened" else [strict]), safety={"grace": "1h"})
    world.ask("x")
    world.advance("5h")
    world.configure(strict, safety={"grace": "1h"})
    world.advance("59m")
    assert world.story() == []
    world.advance("1m")
    assert world.story() == ["expire done"]


def test_a_replica_with_another_version_of_the_policy_runs_no_final_step(world):
    world.configure(policy(EXPIRE))
    stale = world.replica()
    world.ask("x")
    stale.scan(force=True)
    world.configure(policy({**EXPIRE, "after": "9h"}))
    world.replica()
    world.move_clock("2h")
    stale.drain()
    assert world.story() == []


def test_the_rate_limit_holds_across_replicas(world):
    world.configure(policy(EXPIRE), safety={"max_timeouts_per_minute": 4})
    for _ in range(10):
        world.ask("x")
    world.run()
    replicas = [world.engine, world.replica(), world.replica()]
    for span, total in (("1h", 4), ("30s", 4), ("31s", 8), ("61s", 10)):
        world.move_clock(span)
        together(replicas)
        assert len(world.story()) == total


def together(replicas):
    threads = [threading.Thread(target=replica.drain) for replica in replicas]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()


def test_failures_in_a_row_halt_the_policy_on_every_replica(world):
    world.use(agents.single)
    world.configure(policy(remind("2h"), reject("2h")), graph="single", safety={"halt_after_failures": 2})
    threads = [world.pause() for _ in range(5)]
    (world.folder / "raise-a=timeout").touch()
    world.run()
    world.move_clock("2h")
    together([world.engine, world.replica()])
    assert sum(bool(world.effects(thread)) for thread in threads) == 2
    world.run()
    assert (world.attention()["halted"], world.story().count("halt done")) == (1, 1)
    assert world.story().count("remind sent") == 5  # a person can still answer the two that failed
    (world.folder / "raise-a=timeout").unlink()
    world.cli("unpause", "p")
    world.advance("1m")
    assert (world.story().count("reject done"), world.attention()) == (5, {})


def test_min_notice_waits_for_a_delivered_notice(world, hook):
    hook.reply = lambda *_: 503
    steps = remind("1m", notify="h"), {**EXPIRE, "min_notice": "30m"}
    world.configure(policy(*steps), receivers={"h": {"webhook": hook.url}})
    world.ask("x")
    world.advance("5h")
    assert (world.story(), world.attention()) == ([], {"not_notified": 1, "notice_retrying": 1})
    hook.reply = lambda *_: 200
    world.advance("1m")
    world.advance("29m")
    assert (world.story(), world.attention()) == (["remind sent"], {})
    world.advance("1m")
    assert world.story() == ["remind sent", "expire done"]


@pytest.mark.parametrize("which", [[], ["p"]])
@pytest.mark.slow_after_first
def test_pause_stops_final_steps_and_not_notices(world, which):
    world.configure(policy(remind("1m"), EXPIRE))
    world.ask("x")
    assert world.cli("pause", *which).code == 0
    world.advance("2h")
    assert world.story() == ["pause done", "remind sent"]
    world.cli("unpause", *which)
    world.engine.drain()
    assert world.story()[2:] == ["unpause done", "expire done"]


def test_a_hold_suspends_one_threads_steps(world):
    world.configure(policy(remind("1m"), EXPIRE))
    held, released, other = world.ask("x"), world.ask("x"), world.ask("x")
    for thread in (held, released):
        assert world.cli("hold", thread, "--for", "1d", "--reason", "the approver is ill").code == 0
    world.advance("23h")
    assert (world.story(held), world.story(other)) == (["hold done"], ["expire done"])
    world.cli("release", released)
    world.run()
    assert (world.story(held), world.story(released)[-1]) == (["hold done"], "expire done")
    world.advance("1h")
    assert world.story(held) == ["hold done", "expire done"]
    assert world.cli("hold", "typo", "--for", "1d", "--reason", "r").code == 1


def test_deadline_from(world):
    world.configure(policy({**EXPIRE, "after": "5h"}, deadline_from="state.note"))
    soon = datetime.now(UTC) + timedelta(hours=1)
    values = [soon, soon.isoformat(), soon.timestamp(), int(soon.timestamp() * 1000)]
    own = [world.ask("x", note=value) for value in values]
    missing, unreadable = world.ask("x"), [world.ask("x", note=v) for v in ("tomorrow", 3600, "2020-01-01T10:00")]
    world.advance("61m")
    assert {entry.thread_id for entry in world.audit()} == set(own)
    world.advance("4h")
    assert {entry.thread_id for entry in world.audit()} == {*own, missing}
    assert world.attention() == {"bad_value": len(unreadable)}


def test_an_amount_of_the_wrong_kind_never_falls_into_the_laxer_policy(world):
    world.configure(policy(name="large", match={"payload.amount": {"gte": 50000}}), policy(EXPIRE, name="small"))
    threads = [world.ask({"amount": amount}) for amount in ("50000", "50,000", 10)]
    world.advance("1h")
    assert [(row.policy, row.attention) for thread in threads for row in world.rows(thread)] == [
        ("large", None),
        (None, "bad_value"),
        ("small", None),
    ]


def test_state_and_metadata_are_matched_and_read_only_where_named(world, monkeypatch):
    world.configure(
        policy(name="state", match={"type": "approval", "state.note.tier": "gold", "metadata.tenant": "acme"}),
        policy(name="rest"),
    )
    tables, asked = world.engine.context.source, []
    real = tables._query
    monkeypatch.setattr(tables, "_query", lambda sql, params: asked.append(params) or real(sql, params))
    other = world.ask({"type": "other"}, note={"tier": "gold"})
    world.use(agents.nested)
    gold = world.pause({"note": {"tier": "gold"}}, tenant="acme")
    world.answer(gold, "q1")  # drops the metadata from newer checkpoints
    world.run()
    assert [world.rows(thread)[0].policy for thread in (gold, other)] == ["state", "rest"]
    assert {(t, c) for p in asked if "channels" in p for t, c in zip(p["threads"], p["channels"], strict=True)} == {
        (gold, "note")
    }


def test_the_audit_has_waits_that_ended_without_us(world):
    world.use(agents.single)
    world.configure(policy(remind("9h"), show=["payload.q"]), audit={"retention": "30d"})
    answered, replaced, deleted = world.pause(), world.pause(), world.pause()
    world.run()
    world.answer(answered, value={"ok": True}), world.pause(thread=replaced), world.saver.delete_thread(deleted)
    world.run()
    assert [world.story(t) for t in (answered, replaced, deleted)] == [
        ["answer answered"],
        ["close superseded"],
        ["close deleted"],
    ]
    (entry,) = world.audit(answered)
    assert (entry.answer, entry.fields, entry.policy_version) == (
        {"ok": True},
        {"payload.q": "a"},
        world.config.versions["p"],
    )
    for span, left in (("29d", 3), ("2d", 0)):
        world.move_clock(span)
        world.engine.prune()
        assert len(world.audit()) == left


def test_awkward_text_stops_nothing(world, hook):
    world.configure(
        policy(
            remind("0s", notify="h", message="{{ payload.text }}"),
            reject("1m", answer="{{ payload.text }}"),
            show=["payload"],
        ),
        graph="anything",
        receivers={"h": {"webhook": hook.url}},
    )
    text = "nul\x00 %s '; DROP TABLE waits; -- \\ 预算 {{ 7 * 7 }}"
    thread = world.ask(
        {"type": text, "text": text, "nan": float("nan"), 1: b"\xff"}, thread='it\'s %(x)s \\ {"a,b"} NULL'
    )
    world.advance("1m")
    assert world.state(thread)["log"] == [text]
    assert hook.events[0]["data"]["text"] == text.replace("\x00", "\ufffd")


def test_only_one_replica_scans_and_another_takes_over(world):
    world.configure(policy(), scan={"every": "30s"})
    first, second = world.replica(), world.replica()
    assert [first.scan(), second.scan(), first.scan(), second.scan()] == [True, False, True, False]
    world.move_clock("46s")
    assert [second.scan(), first.scan()] == [True, False]


def test_a_costly_search_is_paced(world):
    world.configure(policy(), scan={"every": "1s", "max_share": 0.000001})
    assert [world.engine.scan(), world.engine.scan(), world.engine.scan(force=True)] == [True, False, True]


def test_a_dry_run_is_paced_too(world):
    world.configure(policy(), scan={"every": "1s", "max_share": 0.000001})
    dry = DryRun(world.config)
    world.callback(dry.preview.close)
    dry.scan()
    world.ask("x")
    dry.scan()
    assert (dry.rows, dry.backlog().is_stale(dry.status.now + timedelta(minutes=1))) == ({}, False)
    dry.scan(force=True)
    assert len(dry.rows) == 1


@pytest.mark.exhaustive
def test_three_replicas_give_a_thousand_waits_each_notice_and_decision_once(world, hook):
    world.use(agents.single)
    sections = {"receivers": {"h": {"webhook": hook.url}}, "safety": {"max_timeouts_per_minute": 10_000}}
    world.configure(policy(remind("1h", notify="h"), reject("2h")), graph="single", **sections)
    threads = [f"t{n}" for n in range(1000)]
    for thread in threads:
        world.graph.invoke({"log": []}, world.on(thread), durability="exit")
    world.run()
    replicas = [world.engine, world.replica(), world.replica()]
    for _ in range(2):
        world.move_clock("1h")
        together(replicas)
    assert sorted(event["data"]["thread_id"] for event in hook.events) == sorted(threads)
    assert len((world.folder / "effects").read_text().splitlines()) == 2000
    assert sorted(world.story()) == ["reject done"] * 1000 + ["remind sent"] * 1000
    assert all(replica.context.metrics.actions.labels("p", "reject", "done")._value.get() for replica in replicas)
