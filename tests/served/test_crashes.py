"""A server that is killed in the middle of a timeout's run, and started again."""

import time

import pytest

from tests.served.servers import AEGRA, AGENT_SERVER
from tests.served.test_timeouts import start_timeout
from tests.served.world import ServedWorld, serving
from tests.servers import eventually
from tests.world import policy, reject

pytestmark = pytest.mark.exhaustive


@pytest.mark.parametrize("kind", [AGENT_SERVER, AEGRA])
def test_a_node_that_a_crash_has_cut_short_waits_for_an_operator(kind, admin_dsn, tmp_path):
    with serving(kind, admin_dsn, tmp_path) as server, ServedWorld(server, tmp_path) as world:
        world.configure(policy(reject()), graph="paying")
        thread = world.pause()
        time.sleep(12 if kind == AGENT_SERVER else 0)  # it writes its threads to disk every ten seconds
        with world.fault("hang-pay"):
            start_timeout(world, thread, "pay")
            server.restart()
        eventually(lambda: world.engine.dispatch().is_idle)
        for _ in range(3):
            world.advance("5m")
        assert (world.effects(thread), world.attention()) == (["a=timeout", "pay"], {"unfinished": 1})
        assert world.cli("retry", thread).code == 0
        world.run()
        assert (world.effects(thread)[-2:], world.status(thread)) == (["pay", "after"], "idle")
