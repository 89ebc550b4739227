"""LangGraph stores an answer without an id in the background, and the run's next question can overtake it."""

import asyncio

import pytest
from langgraph.pregel._executor import AsyncBackgroundExecutor, BackgroundExecutor
from langgraph.types import Command

from sweeper import guard
from sweeper.sources.rows import NULL_TASK
from tests import agents
from tests.world import command, policy, reject


@pytest.fixture
def answers_are_stored_last(monkeypatch):
    """Each write of a caller's is held back until the run has stored everything else."""

    def hold_back(executor_class):
        real = executor_class.submit

        def submit(self, function, *args, **options):
            if NULL_TASK not in args[2:3]:
                return real(self, function, *args, **options)
            self.held_back = function, args
            return None

        monkeypatch.setattr(executor_class, "submit", submit)

    real_exit, real_async_exit = BackgroundExecutor.__exit__, AsyncBackgroundExecutor.__aexit__

    def leave(self, *error):
        real_exit(self, *error)
        if held := getattr(self, "held_back", None):
            held[0](*held[1])

    async def async_leave(self, *error):
        await real_async_exit(self, *error)
        if held := getattr(self, "held_back", None):
            await held[0](*held[1])

    hold_back(BackgroundExecutor), hold_back(AsyncBackgroundExecutor)
    monkeypatch.setattr(BackgroundExecutor, "__exit__", leave)
    monkeypatch.setattr(AsyncBackgroundExecutor, "__aexit__", async_leave)


pytestmark = pytest.mark.usefixtures("answers_are_stored_last")


@pytest.mark.every_store
@pytest.mark.parametrize(("name", "is_async"), [("form", False), ("nested", True)])
@pytest.mark.slow_after_first
def test_with_the_guard_the_next_question_waits_and_times_out(world, name, is_async):
    world.use(builder := getattr(agents, name), guarded=True)
    world.configure(policy(reject()), graph=name)
    thread = world.pause()

    async def answer():
        async with world.async_saver() as saver:
            await guard(builder.compile(checkpointer=saver), world.dsn).ainvoke(Command(resume="yes"), world.on(thread))

    asyncio.run(answer()) if is_async else world.answer(thread)
    assert list(world.ids(thread)) == ["q2"]
    world.advance("1h")
    assert (world.story(), list(world.ids(thread))) == (["answer answered", "reject done"], ["q3"])


def test_with_the_guard_an_answer_that_no_node_read_is_withdrawn(world):
    world.use(agents.chain(gate=lambda state: agents.does("check")(state) and agents.asks("a")(state)), guarded=True)
    thread = world.pause()
    with world.fault("raise-check"), pytest.raises(ValueError, match="secret"):
        world.answer(thread)
    assert world.story() == ["answer answered", "answer withdrawn"]


def test_without_the_guard_it_is_shown_and_not_timed_out_and_can_be_asked_again(world):
    world.use(agents.form)
    world.configure(policy(reject()), graph="form")
    world.answer(thread := world.pause())
    (listed,) = command("list", "--dsn", world.dsn, "--json").json
    assert (listed["state"], "or the one before" in listed["detail"]) == ("stuck", True)
    world.run()
    world.advance("2h")
    assert (world.story(), world.attention()) == ([], {"stuck": 1})
    assert "or the one before" in world.rows(thread)[0].detail
    assert "may have been answered" in " ".join(world.cli("answer", thread, "--value", "true").err.split())

    guard(world.graph, world.dsn).invoke(None, world.on(thread))
    assert list(world.ids(thread)) == ["q2"]
    world.run()
    assert (world.story(), world.attention()) == (["reject done"], {})
