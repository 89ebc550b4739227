"""Time a question out in the test's own process, as a worker would, on any graph that the test has made."""

from contextlib import closing
from datetime import timedelta

from langgraph.types import Command

from sweeper.base.model import Order
from sweeper.decisions.carrying_out import LocalRunner
from sweeper.graph.handle import GraphHandle
from sweeper.graph.loop_thread import LoopThread
from sweeper.graph.options import Options
from sweeper.questions.answers import preset_answer
from sweeper.questions.shapes import shape_of
from sweeper.sources import Location
from sweeper.sources.savers import support_for
from sweeper.sources.stores import store_of
from sweeper.sources.worker_savers import WorkerSavers
from tests.world import NO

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
    dsn = world.database["dsn"]
    parts = support_for(store_of(dsn)).for_worker(Location(dsn, None, None, None), 15, None)
    return world.enter_context(closing(WorkerSavers(*parts, loop_thread.loop))).async_saver
