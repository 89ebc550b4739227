"""Final steps in bulk, which a replica leases a few at a time."""

import threading
import time
from contextlib import contextmanager

from sweeper.engine import final_steps
from sweeper.engine.final_steps import StepAttempts
from sweeper.engine.tracking import track
from sweeper.runners.choice import Runners
from tests import agents
from tests.servers import eventually
from tests.world import policy, reject


def test_every_question_of_a_backlog_is_answered_once_and_no_lease_is_left(world):
    world.use(agents.two_stages)
    world.configure(policy(reject("0s")), graph="two_stages", resume={"workers": 2})
    threads = [world.pause() for _ in range(25)]
    assert world.engine.run_once()
    assert {tuple(world.effects(thread)) for thread in threads} == {("manager=timeout", "finance=timeout", "pay")}
    assert world.story() == ["reject done"] * 50
    assert world.tables.count_leased() == 0


def test_leasing_ahead_does_not_pass_the_rate_limit(world):
    world.use(agents.single)
    world.configure(policy(reject("0s")), graph="single", safety={"max_timeouts_per_minute": 12})
    threads = [world.pause() for _ in range(30)]
    world.run()
    assert sum(bool(world.effects(thread)) for thread in threads) == 12
    assert world.tables.count_leased() == 0


def test_a_step_that_is_refused_gives_its_rate_token_back(world):
    world.configure(policy(reject("0s")), graph="single", safety={"max_timeouts_per_minute": 1})
    world.use(agents.other_schema)
    world.pause({"other": "x"})
    world.run()
    world.use(agents.single)
    world.pause()
    world.run()
    assert world.story() == ["reject refused", "reject done"]


@contextmanager
def held_up(world):
    """After a quick backlog, four more threads are leased at once, and the first one's run hangs."""
    for _ in range(8):
        world.pause()
    world.run()
    threads = [world.pause() for _ in range(4)]
    (hang := world.folder / "hang-after").touch()
    (running := threading.Thread(target=world.run)).start()
    try:
        eventually(lambda: any(world.effects(thread) for thread in threads))
        assert world.tables.count_leased() == 4
        yield threads
    finally:
        hang.unlink()
        running.join()


def test_steps_that_queued_behind_a_slow_run_are_assessed_again(world, monkeypatch):
    monkeypatch.setattr(final_steps, "STALE", 1)
    world.use(agents.single)
    world.configure(policy(reject("0s", answer={"timeout": True, "age": "{{ age }}"})), graph="single")
    with held_up(world) as threads:
        time.sleep(final_steps.STALE)
        world.tables.age_waits("5 hours")
    ages = [entry.answer["age"] for thread in threads for entry in world.audit(thread)]
    assert sorted(age.startswith("5h") for age in ages) == [False] * 2 + [True] * 2  # one ran, and one stood ready


def test_a_reload_that_removes_a_policy_stops_its_queued_steps(world, monkeypatch):
    monkeypatch.setattr(final_steps, "STALE", 3600)
    world.use(agents.single)
    approve = {"after": "0s", "action": "approve", "answer": "yes"}
    world.configure(policy(approve), graph="single", safety={"allow_approve": True})
    with held_up(world) as threads:
        world.configure(policy(name="another"), graph="single")
    assert sum(bool(world.effects(thread)) for thread in threads) == 1


def test_a_reload_stops_a_queued_step_that_needs_no_worker_too(world):
    world.configure(policy({"after": "0s", "action": "expire"}))
    thread, context = world.ask("x"), world.engine.context
    world.engine.scan()
    attempts = StepAttempts(context, Runners(context.config, context.ledger, context.source, context.http))
    (assessment,) = track(context, context.ledger.finals.claim(attempts.replica, 1, []), claimed=True)
    assert assessment.ready
    world.configure(policy(name="another"))
    attempts.make(thread, assessment.ready)
    assert not world.tables.count("decisions")


def test_a_policy_that_has_been_working_halts_in_the_middle_of_a_backlog(world):
    world.use(agents.fragile)
    world.configure(policy(reject("0s")), graph={"import": "tests.agents:fragile", "repeatable": False})
    for _ in range(12):
        world.pause({"amount": 1})
    world.run()
    for _ in range(12):  # all fail, since threads that are leased together run in any order
        world.pause({"amount": 0})
    world.run()
    failed = {entry.thread_id for entry in world.audit() if entry.outcome == "failed"}  # a retry does not count
    assert len(failed) in (3, 4)  # one may have its permit before the third is counted
    assert world.attention()["halted"] == 1
