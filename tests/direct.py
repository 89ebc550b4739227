"""Time a question out in the test's own process, as a worker would, on any graph that the test has made."""

import asyncio
from datetime import timedelta

from langgraph.types import Command

from sweeper.base.model import Order
from sweeper.decisions.carrying_out import LocalRunner
from sweeper.graph.handle import GraphHandle
from sweeper.graph.loop_thread import LoopThread
from sweeper.graph.options import Options
from sweeper.questions.answers import preset_answer
from sweeper.questions.shapes import shape_of
from sweeper.sources.postgres.savers import AsyncSaver
from sweeper.sources.sqlite.file import File
from sweeper.sources.sqlite.worker_savers import SqliteWorkerSavers
from tests.world import NO, SqliteWorld

CALLS = ["invoke", "ainvoke"]


def on_saver(graph, saver):
    return graph.compile(checkpointer=saver) if hasattr(graph, "compile") else graph.copy({"checkpointer": saver})


def start(world, graph, state=None):
    world.graph = on_saver(graph, world.saver)
    return world.pause(state)


def wait_for(world, thread, label):
    """The first open question whose payload mentions the label in quotes."""
    return next(wait for wait in world.waits(thread) if f"'{label}'" in str(wait.payload))


def time_out(world, graph, thread, label="a", call="invoke", durability="sync", **order):
    wait = wait_for(world, thread, label)
    answer = preset_answer("langchain", wait, None) if shape_of(wait.payload) else NO
    given = Order(
        *wait.key, **{"means": "reject", "policy": "p", "graph": "g", "repeatable": ("*",), "answer": answer, **order}
    )
    agent = GraphHandle(on_saver(graph, world.saver if call == "invoke" else async_saver(world)))
    world.ledger.migrate()
    return LocalRunner(world.ledger, agent, lambda _: Options(durability=durability), timedelta(minutes=1)).carry_out(
        [given]
    )


def approve(world, thread, label="a"):
    wait = wait_for(world, thread, label)
    yes = {"batched": {"decisions": [{"type": "approve"}]}, "per_call": {"type": "approve"}}
    world.graph.invoke(Command(resume={wait.interrupt_id: yes.get(shape_of(wait.payload), "yes")}), world.on(thread))


def async_saver(world):
    loop_thread = LoopThread()
    world.callback(loop_thread.close)
    if isinstance(world, SqliteWorld):
        savers = SqliteWorkerSavers(File(world.file), None, loop_thread.wait_for)
        world.callback(savers.close)
        return savers.async_saver
    saver = loop_thread.wait_for(AsyncSaver.open(world.dsn, None))
    world.callback(lambda: asyncio.run_coroutine_threadsafe(saver.conn.close(), loop_thread.loop).result())
    return saver
