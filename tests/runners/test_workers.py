"""How the pool of workers grows, and graphs that leak memory or fork."""

import os
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

import pytest

from sweeper.runners import workers as worker_pool
from tests import agents
from tests.servers import eventually
from tests.world import policy, reject

_LEAKED = []


def _leaks(state):
    _LEAKED.append(b"x" * (30 << 20))
    return {"note": os.getpid()}


def _forks(state):
    if (child := os.fork()) == 0:
        return {"exits": lambda: sys.exit(3), "raises": lambda: 1 / 0, "returns": dict}[state["note"]]()
    return {"amount": os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])}


def forking_hook(thread_id, metadata):
    if child := os.fork():
        os.waitpid(child, 0)


def forking_factory(config):
    forking_hook(None, None)
    return agents.single


leaky = agents.chain(gate=agents.asks("a"), work=_leaks)
forking = agents.chain(gate=agents.asks("a"), work=_forks, after=agents.does("after"))


def test_the_pool_grows_only_for_a_lasting_queue_and_one_worker_at_a_time(world, monkeypatch):
    world.configure(policy(reject()), graph="single", resume={"workers": 4})
    workers = worker_pool.Pool(world.config)
    world.callback(workers.close)
    imported, real_load = threading.Event(), worker_pool.Worker.load
    monkeypatch.setattr(worker_pool.Worker, "load", lambda worker: imported.wait(60) and real_load(worker))
    monkeypatch.setattr(worker_pool, "Worker", started := mock.Mock(wraps=worker_pool.Worker))
    monkeypatch.setattr(worker_pool, "time", clock := mock.Mock(**{"monotonic.return_value": 0}))

    def borrow():
        with workers.reserve() as worker:
            return worker

    def started_once_every_order_has_looked():
        looks = clock.monotonic.call_count
        eventually(lambda: clock.monotonic.call_count > looks + 3)
        return started.call_count

    with ThreadPoolExecutor(3) as callers, workers.reserve() as first:
        orders = [callers.submit(borrow) for _ in range(3)]
        in_a_short_queue = started_once_every_order_has_looked()
        clock.monotonic.return_value = worker_pool.GROW_AFTER
        in_a_lasting_queue = started_once_every_order_has_looked()
        imported.set()
        assert (in_a_short_queue, in_a_lasting_queue) == (0, 1)
        assert first not in [order.result() for order in orders]


def test_a_worker_that_keeps_growing_is_replaced_between_runs(world, logged):
    world.use(leaky)
    world.configure(policy(reject("0s")), graph={"import": f"{__name__}:leaky"}, resume={"max_growth_mib": 50})
    threads = [world.pause() for _ in range(5)]
    world.run()
    assert world.story() == ["reject done"] * 5
    assert len({world.state(thread)["note"] for thread in threads}) == 2
    assert [line["event"] for line in logged()].count("replacing a worker") == 1


@pytest.mark.parametrize("call", ["invoke", "ainvoke"])
@pytest.mark.slow_after_first
def test_the_child_of_a_node_that_forks_ends_with_that_node(world, call):
    world.use(forking)
    world.configure(
        policy(reject("0s")),
        graph={"import": f"{__name__}:forking", "call": call},
        resume={"timeout": "10s", "max_attempts": 1},
    )
    threads = [world.pause({"note": note}) for note in ("exits", "raises", "returns")]
    world.run()
    assert world.story() == ["reject done"] * 3
    assert [world.effects(thread) for thread in threads] == [["a=timeout", "after"]] * 3
    assert [world.state(thread)["amount"] for thread in threads] == [3, 1, 0]


@pytest.mark.parametrize(
    "graph",
    [{"import": f"{__name__}:forking_factory"}, {"import": "tests.agents:single", "hook": f"{__name__}:forking_hook"}],
)
@pytest.mark.slow
def test_the_child_of_a_factory_or_a_hook_runs_nothing(world, graph):
    world.use(agents.single)
    world.configure(policy(reject("0s")), graph=graph)
    thread = world.pause()
    world.run()
    assert (world.story(), world.effects(thread)) == (["reject done"], ["a=timeout", "after"])
