"""Final steps in bulk, which a replica leases ahead and concludes in batches."""

import threading
import time

import pytest

from sweeper.engine import finisher
from tests import agents
from tests.servers import eventually
from tests.world import policy, reject


@pytest.fixture(autouse=True)
def rushed(monkeypatch):
    """However slow the machine is, every success counts toward the pace."""
    monkeypatch.setattr(finisher, "AHEAD", 3600)


def test_every_question_of_a_backlog_is_answered_once_and_no_lease_is_left(world):
    world.use(agents.two_stages)
    world.configure(policy(reject("0s")), graph="two_stages", resume={"workers": 2})
    threads = [world.pause() for _ in range(25)]
    assert world.engine.run_once()
    assert {tuple(world.effects(thread)) for thread in threads} == {("manager=timeout", "finance=timeout", "pay")}
    assert world.story() == ["reject done"] * 50
    assert world.sql("SELECT count(leased_by) FROM sweeper.threads") == [(0,)]


def test_leasing_ahead_does_not_pass_the_rate_limit(world):
    world.use(agents.single)
    world.configure(policy(reject("0s")), graph="single", safety={"max_timeouts_per_minute": 12})
    threads = [world.pause() for _ in range(30)]
    world.run()
    assert sum(bool(world.effects(thread)) for thread in threads) == 12
    assert world.sql("SELECT count(leased_by) FROM sweeper.threads") == [(0,)]


def test_a_step_that_is_refused_gives_its_permit_back(world):
    world.configure(policy(reject("0s")), graph="single", safety={"max_timeouts_per_minute": 1})
    world.use(agents.other_schema)
    world.pause({"other": "x"})
    world.run()
    world.use(agents.single)
    world.pause()
    world.run()
    assert world.story() == ["reject refused", "reject done"]


def test_steps_that_queued_behind_a_slow_run_are_assessed_again(world, monkeypatch):
    monkeypatch.setattr(finisher, "STALE", 1)
    world.use(agents.single)
    world.configure(policy(reject("0s", answer={"timeout": True, "age": "{{ age }}"})), graph="single")
    for _ in range(8):
        world.pause()
    world.run()
    threads = [world.pause() for _ in range(8)]
    (hang := world.folder / "hang-after").touch()
    (running := threading.Thread(target=world.run)).start()
    eventually(lambda: any(world.effects(thread) for thread in threads))
    assert world.sql("SELECT count(leased_by) FROM sweeper.threads") == [(8,)]
    time.sleep(finisher.STALE)
    world.sql("UPDATE sweeper.waits SET since = since - interval '5 hours'")
    hang.unlink()
    running.join()
    ages = [entry.answer["age"] for thread in threads for entry in world.audit(thread)]
    assert sorted(age.startswith("5h") for age in ages) == [False] * 2 + [True] * 6  # one ran, and one stood ready
