"""A run of ours has one id, and shows in the agent's own logs and traces."""

import pytest

from tests import agents
from tests.world import policy, reject


@pytest.mark.parametrize("has_own_logging", ["", "yes"])
@pytest.mark.slow
def test_a_workers_spans_and_logs_arrive_with_the_runs_id(world, monkeypatch, has_own_logging):
    monkeypatch.setenv("SPANS", str(spans := world.folder / "spans"))
    monkeypatch.setenv("OWN_LOGGING", has_own_logging)
    world.use(agents.single)
    world.configure(policy(reject("0s")), graph={"import": "tests.runners.traced:builder"})
    thread = world.pause()
    lines = world.process("run", "--once").err.splitlines()
    (entry,) = world.audit(thread)
    (paying,) = (line for line in lines if f"paying in run {entry.run_id}" in line)
    assert paying.startswith("OWN") if has_own_logging else f'"run_id": "{entry.run_id}"' in paying
    assert any('"event": "reject"' in line and entry.run_id in line for line in lines)
    assert (f"pay {entry.run_id}" in spans.read_text(), "a library's line" in str(lines)) == (
        True,
        bool(has_own_logging),
    )


def test_each_attempt_has_an_id_of_its_own(world):
    world.use(agents.single)
    world.configure(policy(reject("0s")), graph="single")
    thread = world.pause()
    with world.fault("raise-after"):
        world.run()
    world.advance("1m")
    failed, done = world.audit(thread)
    assert (failed.outcome, done.outcome, len({failed.run_id, done.run_id} - {None})) == ("failed", "done", 2)
