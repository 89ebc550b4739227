"""What the engine expects of every runner that runs a graph."""

from contextlib import closing

import pytest

from sweeper.engine.tracking import track
from sweeper.runners.choice import RUNNERS
from tests import agents
from tests.runners.test_http import SECRET, ours
from tests.world import policy, reject

pytestmark = pytest.mark.slow_after_first


@pytest.fixture(params=[name for name in RUNNERS if name != "served"])  # tests/served has that one
def runner(request, world, hook):
    world.use(agents.single, guarded=True)
    hook.reply = ours(world)
    graph = {"import": "single", "url": {"url": hook.url, "secret": SECRET}}[request.param]
    world.configure(policy(reject("0s")), graph=graph)
    context = world.engine.context
    assert context.config.graphs["g"].runner == request.param
    with closing(RUNNERS[request.param](context.config, context.ledger, context.source, context.http)) as made:
        yield made


def due(world):
    (ready,) = track(world.engine.context, [thread := world.pause()], claimed=True)[0].ready
    return thread, ready.orders


def test_a_check_changes_nothing(world, runner):
    thread, orders = due(world)
    before = world.stored(thread)
    assert (runner.check(orders).outcome, world.stored(thread), world.effects(thread)) == ("done", before, [])


def test_an_order_runs_once_however_often_it_is_given(world, runner):
    thread, orders = due(world)
    with runner.reserve() as free:
        assert [free.carry_out(orders).outcome for _ in range(2)] == ["done", "done"]
    assert world.effects(thread) == ["a=timeout", "after"]


def test_a_question_that_a_person_has_answered_is_gone(world, runner):
    thread, orders = due(world)
    world.answer(thread)
    assert (runner.carry_out(orders).outcome, world.effects(thread)) == ("gone", ["a=yes", "after"])


def test_a_failure_comes_back_as_a_result_with_its_cause(world, runner):
    _, orders = due(world)
    with world.fault("raise-after"):
        result = runner.carry_out(orders)
    assert (result.outcome, result.cause, "raised" in result.detail) == ("failed", "stuck", True)
