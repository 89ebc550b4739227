"""The guard in a busy service: how long it waits, how many answers it runs at once, and forking."""

import asyncio
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from langgraph.checkpoint.postgres.aio import AsyncPostgresSaver
from langgraph.types import Command

from sweeper import GuardUnavailable, guard, ledger, postgres
from sweeper.agent import session
from tests import agents
from tests.servers import eventually


def test_with_no_time_to_wait_it_tries_once(world):
    world.configure()
    world.graph = world.guard(world.use(agents.two_stages), wait=0)
    thread = world.pause()
    world.run()
    world.pause(thread=thread)
    world.answer(thread)
    with world.ledger.decisions.lock(thread), pytest.raises(GuardUnavailable, match="another run"):
        world.answer(thread)
    assert world.effects(thread) == ["manager=yes"]


def test_answers_past_the_limit_queue_for_the_whole_wait_and_then_the_error_names_it(world, monkeypatch):
    monkeypatch.setattr(ledger, "MOST_LOCKS", 2)
    monkeypatch.setitem(postgres.pool.POOL, "timeout", 4)
    world.use(agents.single, guarded=True)
    *threads, last = [world.pause() for _ in range(5)]
    with ThreadPoolExecutor(4) as pool, world.fault("hang-a=yes"):
        answers = [pool.submit(world.answer, thread) for thread in threads]
        eventually(lambda: sum(bool(world.effects(thread)) for thread in threads) == 2)
        with pytest.raises(GuardUnavailable, match="the limit of 2 answers at once in one process"):
            guard(world.graph, world.dsn, wait=4.5).invoke(Command(resume="yes"), world.on(last))
    assert [answer.result()["log"] for answer in answers] == [["a=yes", "after"]] * 4


def test_callers_that_wait_for_a_lock_do_not_keep_its_holder_from_letting_go(world, monkeypatch):
    monkeypatch.setattr(session, "ThreadPoolExecutor", lambda **_: ThreadPoolExecutor(2))
    session.executor.cache_clear()
    world.callback(session.executor.cache_clear)
    world.use(agents.single, guarded=True)
    yes = Command(resume={world.ids(thread := world.pause())["a"]: "yes"})

    async def main():
        async with AsyncPostgresSaver.from_conn_string(world.dsn) as saver:
            graph = guard(agents.single.compile(checkpointer=saver), world.dsn, wait=30)
            return await asyncio.gather(*(graph.ainvoke(yes, world.on(thread)) for _ in range(4)))

    assert [state["log"] for state in asyncio.run(main())] == [["a=yes", "after"]] * 4


FORKING = """
import asyncio, os, signal, sys, time
from langgraph.checkpoint.postgres.aio import AsyncPostgresSaver
from langgraph.types import Command
from sweeper import guard
from tests import agents

async def ask_and_answer(thread):
    async with AsyncPostgresSaver.from_conn_string(sys.argv[1]) as saver:
        graph = guard(agents.single.compile(checkpointer=saver), sys.argv[1])
        for given in ({"log": []}, Command(resume="yes")):
            await graph.ainvoke(given, {"configurable": {"thread_id": thread, "folder": sys.argv[2]}})

asyncio.run(ask_and_answer("before"))
time.sleep(0.2)
if os.fork() == 0:
    signal.alarm(30)
    asyncio.run(ask_and_answer("child"))
    os._exit(0)
os.wait()
asyncio.run(ask_and_answer("after"))
"""


@pytest.mark.slow
def test_a_service_can_fork_after_a_guarded_call(world):
    world.ledger.migrate()
    subprocess.run([sys.executable, "-c", FORKING, world.dsn, world.folder], check=True, timeout=90)
    assert [world.effects(thread) for thread in ("before", "child", "after")] == [["a=yes", "after"]] * 3
