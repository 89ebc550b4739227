"""An operator follows the advice on the backlog page, with the commands as they are printed."""

import shlex

import pytest

from sweeper.base.causes import Cause
from tests import agents
from tests.people.office import TOKEN
from tests.web.pages import commands_in
from tests.world import policy, reject, remind

OPERATOR = {"authorization": f"Bearer {TOKEN}"}
THREAD = "order 17's"


def follow(office):
    advice = commands_in(office.open(f"{office.url}/", headers=OPERATOR).text, "remedy")
    ran = [office.world.cli(*shlex.split(command)[1:]) for command in dict.fromkeys(advice)]
    assert ran and [done.err for done in ran if done.code == 2] == []
    office.world.run()


def timing_out(office, graph, *steps, **sections):
    world = office.world
    world.use(getattr(agents, graph))
    http = {"listen": office.url.removeprefix("http://"), "token": TOKEN}
    world.configure(policy(*(steps or [reject("0s")])), graph=graph, http=http, **sections)


def damaged(office, world):
    timing_out(office, "single", reject())
    world.pause(thread=THREAD), world.run(), world.tables.damage_wait(THREAD), world.advance("1h")
    yield
    world.advance("1h")
    yield ["a=timeout", "after"]


def max_chain(office, world):
    timing_out(office, "two_stages", safety={"max_chain": 1})
    world.pause(thread=THREAD), world.run()
    yield
    yield ["manager=timeout", "finance=timeout", "pay"]


def halted(office, world):
    timing_out(office, "single")
    world.run(), world.tables.halt("p"), world.pause(thread=THREAD), world.run()
    yield
    yield ["a=timeout", "after"]


def not_taken(office, world):
    timing_out(office, "changeable")
    world.pause(thread=THREAD), (world.folder / "skip").touch(), world.run()
    yield (world.folder / "skip").unlink()
    yield ["skipped", "a=timeout", "pay"]


def unfinished(office, world):
    timing_out(office, "single")
    world.settings["graphs"]["g"]["repeatable"] = []
    world.write_configuration(), world.pause(thread=THREAD)
    with world.fault("raise-after"):
        world.run(), world.advance("1h")
    yield
    yield ["a=timeout", "after", "after"]


def tripped(office, world):
    timing_out(office, "truthy", reject("0s", answer="no", never_run=["pay"]))
    world.pause(thread=THREAD), world.run()
    yield timing_out(office, "truthy", reject("0s", answer=False, never_run=["pay"]))
    yield []


def stuck(office, world):
    timing_out(office, "single", resume={"max_attempts": 1})
    world.settings["graphs"]["g"]["repeatable"] = True
    world.write_configuration(), world.pause(thread=THREAD)
    with world.fault("raise-a=timeout"):
        world.run(), world.advance("1h")
    yield
    yield ["a=timeout", "a=timeout", "after"]


def answer_failed(office, world):
    office.for_graph("single", remind("0s", notify="out", to="assignee"), http={"token": TOKEN})
    world.pause(thread=THREAD), world.run(), office.submit(office.link())
    with world.fault("raise-a=yes"):
        world.run(), world.advance("1h")
    yield
    yield ["a=yes", "a=yes", "a=yes", "after"]


def answer_withdrawn(office, world):
    office.for_graph("changeable", remind("0s", notify="out", to="assignee"), reject(), http={"token": TOKEN})
    world.pause(thread=THREAD), world.run(), office.submit(office.link())
    (world.folder / "skip").touch(), world.run()
    yield (world.folder / "skip").unlink()
    world.advance("1h")
    yield ["skipped", "a=timeout", "pay"]


def double_outcome(office, world):
    timing_out(office, "single")
    world.pause(thread=THREAD), world.run(), world.tables.raise_alarm(THREAD)
    yield
    yield ["a=timeout", "after"]


def not_notified(office, world):
    steps, receivers = [remind("0s", notify="out"), reject(min_notice="0s")], {"out": {"webhook": office.hook.url}}
    timing_out(office, "single", *steps, receivers=receivers)
    office.hook.reply = lambda *_: 410
    world.pause(thread=THREAD), world.run(), world.advance("2d")
    office.hook.reply = lambda *_: 200
    yield
    assert world.cli("run", "--once").code == 0
    yield ["a=timeout", "after"]


CURED = [damaged, max_chain, halted, not_taken, unfinished, tripped, stuck, answer_failed, answer_withdrawn]
CURED += [double_outcome, not_notified]


@pytest.mark.parametrize("story", CURED)
@pytest.mark.slow_after_first
def test_the_advice_cures_its_cause(office, world, story):
    """A story brings its cause about, and fixes what the advice says to fix. Then it gives all that may have run."""
    next(told := story(office, world))
    backlog = world.engine.backlog()
    assert story.__name__ in {group.cause for group in backlog.groups} | backlog.alarms.keys()
    follow(office)
    expected = next(told)
    assert (world.effects(THREAD), world.attention(), world.waits(THREAD)) == (expected, {}, ())


@pytest.mark.parametrize("cause", sorted(set(Cause) - {story.__name__ for story in CURED}))
@pytest.mark.slow_after_first
def test_where_the_cure_is_outside_the_sweeper_the_commands_run_and_decide_nothing(office, world, cause):
    timing_out(office, "single", reject())
    world.pause(thread=THREAD), world.run(), world.tables.flag(THREAD, cause)
    follow(office)
    assert (world.effects(THREAD), world.decisions(THREAD), len(world.waits(THREAD))) == ([], (), 1)


def test_release_warns_of_an_answer_that_langgraph_has_kept(office, world):
    timing_out(office, "single", reject())
    thread = world.pause()
    with world.fault("raise-a=yes"), pytest.raises(ValueError):
        world.answer(thread)
    world.run()
    (advice,) = set(commands_in(office.open(f"{office.url}/", headers=OPERATOR).text, "remedy"))
    assert "LangGraph has kept the answer yes" in world.cli(*advice.split()[1:]).err
