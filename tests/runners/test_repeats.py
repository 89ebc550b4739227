"""A node that began and did not finish is not started again, unless the file or an operator says so."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests import agents
from tests.servers import eventually
from tests.world import policy, reject


def configure(world, source="tests.agents:single", sections=None, **graph):
    world.configure(policy(reject()), graph={"import": source, "repeatable": False, **graph}, **sections or {})


def time_passes(world):
    for span in ("2h", "10s", "1m", "10m"):
        world.advance(span)


@pytest.mark.parametrize("mishap", ["raise", "crash"])
@pytest.mark.parametrize(("effect", "node"), [("after", "after"), ("a=timeout", "gate")])
@pytest.mark.slow_after_first
def test_it_waits_for_an_operator_and_then_runs_once_more(world, mishap, effect, node):
    world.use(agents.single)
    configure(world)
    thread = world.pause()
    with world.fault(f"{mishap}-{effect}"):
        time_passes(world)
        detail = world.rows(thread)[0].detail
        assert (world.effects(thread).count(effect), world.attention()) == (1, {"unfinished": 1})
        assert (f'"{node}"' in detail, "ValueError" in detail, "secret" in detail) == (True, mishap == "raise", False)
        world.restart(), world.cli("release", thread)
        time_passes(world)
        assert world.effects(thread).count(effect) == 1
        world.cli("retry", thread)
        time_passes(world)
        assert world.effects(thread).count(effect) == 2
    world.cli("retry", thread)
    world.run()
    assert (world.story()[-1], world.attention()) == ("reject done", {})


def test_an_operator_can_let_the_rest_of_the_run_go(world):
    world.use(agents.single)
    configure(world)
    thread = world.pause()
    with world.fault("raise-after"):
        time_passes(world)
    assert "left undone" in world.cli("release", thread, "--decision").out
    time_passes(world)
    assert (world.effects(thread), world.attention()) == (["a=timeout", "after"], {})


preparing = agents.chain(gate=lambda state: agents.effect("prepare") or agents.asks("a")(state))


def test_the_part_before_the_question_does_not_count(world):
    world.use(preparing)
    configure(world, f"{__name__}:preparing")
    thread = world.pause()
    with world.fault("raise-prepare"):
        world.advance("2h")
    world.advance("1m")
    assert world.effects(thread)[-1] == "a=timeout"


beside_a_booking = agents.parallel(
    gate=agents.asks("a"), book=lambda state: time.sleep(0.3) or agents.does("book")(state)
)


def test_a_parallel_branch_that_has_failed_is_not_run_again(world):
    world.use(beside_a_booking)
    configure(world, f"{__name__}:beside_a_booking")
    with world.fault("raise-book"), pytest.raises(ValueError, match="secret"):
        world.pause(thread="t")
    time_passes(world)
    assert (world.effects("t"), '"book" has raised ValueError' in world.rows("t")[0].detail) == (["book"], True)


def test_an_outage_of_a_repeatable_node_is_tried_again_and_halts_nothing(world):
    world.use(agents.single)
    configure(world, repeatable="after", sections={"safety": {"halt_after_failures": 1}})
    threads = [world.pause() for _ in range(3)]
    with world.fault("raise-after"):
        world.advance("2h"), world.advance("10s")
    world.advance("1m")
    assert ([world.story(thread)[-1] for thread in threads], world.attention()) == (["reject done"] * 3, {})


def slowly(name):
    return lambda state: time.sleep(1.2) or agents.does(name)(state)


long_run = agents.chain(gate=agents.asks("a"), **{f"step{n}": slowly(f"step{n}") for n in range(7)})


@pytest.mark.slow
def test_a_run_that_makes_progress_outlasts_the_limit_and_keeps_its_lock(world):
    world.use(long_run)
    configure(world, f"{__name__}:long_run", timeout="2500ms")
    thread = world.pause()
    with ThreadPoolExecutor() as pool, world.fault("hang-step6"):
        pool.submit(world.advance, "2h")
        eventually(lambda: "step6" in world.effects(thread))
        with world.ledger.decisions.lock(thread) as lock:
            assert not lock.held
    assert (len(world.effects(thread)), world.story()) == (8, ["reject done"])
    assert world.ledger.threads.record(thread).decisions[0].attempts == 1


def test_a_shutdown_stops_a_run_at_the_end_of_its_step_and_a_restart_finishes_it(world):
    world.use(agents.preparing_to_pay)
    configure(world, "tests.agents:preparing_to_pay")
    thread = world.pause()
    world.run(), world.move_clock("2h")
    with world.fault("hang-prepare"):
        eventually(lambda: world.engine.dispatch() and "prepare" in world.effects(thread))
        (closing := threading.Thread(target=world.restart)).start()
        time.sleep(1)
    closing.join()
    assert world.effects(thread) == ["a=timeout", "prepare"]
    world.advance("1m")
    assert (world.effects(thread), world.story()) == (["a=timeout", "prepare", "pay"], ["reject done"])


def _asks_inside_and_pays(state):
    agents.chain(gate=agents.asks("a")).compile().invoke(state)
    agents.effect("pay")


wrapped = agents.chain(outer=_asks_inside_and_pays)


def test_the_node_around_a_repeatable_one_is_not_repeated_with_it(world):
    world.use(wrapped)
    configure(world, f"{__name__}:wrapped", repeatable="gate")
    thread = world.pause()
    with world.fault("raise-pay"):
        time_passes(world)
    assert (world.effects(thread).count("pay"), '"outer"' in world.rows(thread)[0].detail) == (1, True)


def test_a_node_that_fails_again_is_soon_shown_as_unfinished_and_each_retry_runs_it_once(world):
    world.use(agents.single)
    configure(world, sections={"resume": {"max_attempts": 1}})
    thread = world.pause()
    with world.fault("raise-after"):
        world.advance("1h")
        for runs in range(1, 4):
            assert world.rows(thread)[0].setback.count == 1  # so the pause before the next look is the shortest
            world.advance("1m")
            assert (world.attention(), world.effects(thread).count("after")) == ({"unfinished": 1}, runs)
            assert "will run" in world.cli("retry", thread).out
            world.run()


def test_a_retry_under_a_run_promises_nothing(world):
    world.use(agents.single)
    configure(world)
    thread = world.pause()
    with world.fault("raise-after"):
        time_passes(world)
    world.cli("retry", thread)
    with world.fault("hang-after"):
        eventually(lambda: world.engine.dispatch() and world.effects(thread).count("after") == 2)
        assert "A run has t1 at this moment" in world.cli("retry", thread).out


def test_a_retry_for_another_cause_is_no_leave_to_repeat(world):
    world.use(beside_a_booking)
    configure(world)
    with world.fault("raise-book"), pytest.raises(ValueError, match="secret"):
        world.pause(thread="t")
    time_passes(world)
    assert (world.attention(), "retry once more" in world.cli("retry", "t").out) == ({"wrong_graph": 1}, True)
    configure(world, f"{__name__}:beside_a_booking")
    time_passes(world)
    assert (world.effects("t"), world.attention()) == (["book"], {"unfinished": 1})


def test_otherwise_does_not_close_over_a_node_that_may_have_acted(world):
    world.use(agents.single)
    world.configure(policy(reject(otherwise="close")), graph={"import": "tests.agents:single", "repeatable": False})
    thread = world.pause()
    with world.fault("raise-a=timeout"):
        time_passes(world)
    assert (list(world.ids(thread)), world.attention()) == (["a"], {"unfinished": 1})


mailing = agents.chain(
    sub=agents.chain(gate=agents.asks("a"), pay=agents.does("pay"), mail=agents.does("mail")).compile()
)


@pytest.mark.parametrize("repeatable", ["mail", False])
@pytest.mark.slow_after_first
def test_a_node_that_fails_after_the_question_inside_a_subgraph_can_be_run_again(world, repeatable):
    world.use(mailing)
    configure(world, f"{__name__}:mailing", repeatable=repeatable)
    thread = world.pause()
    with world.fault("raise-mail"):
        world.advance("2h")
    time_passes(world)
    if not repeatable:
        assert '"mail" has raised ValueError' in world.rows(thread)[0].detail
        world.cli("retry", thread), world.run()
    assert (world.effects(thread), world.story()[-1]) == (["a=timeout", "pay", "mail", "mail"], "reject done")


def test_a_node_that_has_left_repeatable_since_it_began_is_not_started_again(world):
    world.use(agents.single)
    world.configure(policy(reject("0s")), graph="single")
    thread = world.pause()
    with world.fault("raise-a=timeout"):
        world.run()
        world.configure(policy(reject("0s")), graph={"import": "tests.agents:single", "repeatable": False})
        world.advance("1h")
    assert (world.effects(thread), world.attention()) == (["a=timeout"], {"unfinished": 1})
