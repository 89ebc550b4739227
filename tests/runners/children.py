"""What the crash and race tests run in processes of their own."""

import itertools
import os
import random
import signal
import time
from datetime import timedelta

from langgraph.checkpoint.postgres import PostgresSaver
from langgraph.checkpoint.redis import RedisSaver
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.types import Command

from sweeper import AlreadyDecided
from sweeper.decisions.carrying_out import LocalRunner
from sweeper.graph.handle import GraphHandle
from sweeper.graph.options import Options
from sweeper.ledger.decisions import Decisions
from tests import agents
from tests.direct import on_saver
from tests.quick_workers import PROCESSES
from tests.servers import eventually


def local_runner(world, name):
    graph = on_saver(getattr(agents, name), world.saver)
    return LocalRunner(world.ledger, GraphHandle(graph), lambda _: Options(), timedelta(seconds=60))


def die_at(stage, kind, arguments, name, order):
    """Carry out an order, and kill -9 at the given one of the moments around each write and side effect."""
    moments = itertools.count()

    def fatal(function):
        def wrapper(*args, **kwargs):
            if next(moments) == stage:
                os.kill(os.getpid(), signal.SIGKILL)
            result = function(*args, **kwargs)
            if next(moments) == stage:
                os.kill(os.getpid(), signal.SIGKILL)
            return result

        return wrapper

    targets = dict.fromkeys([PostgresSaver, SqliteSaver, RedisSaver], ("put", "put_writes"))
    targets |= {Decisions: ("write",), agents: ("effect",)}
    for owner, names in targets.items():
        for attribute in names:
            setattr(owner, attribute, fatal(getattr(owner, attribute)))
    local_runner(kind(*arguments), name).carry_out([order])
    os._exit(0)


def crashes(world, name, order_for):
    """Threads on which the order's process was killed, one for each stage, after recovery."""
    world.ledger.migrate()
    ours = local_runner(world, name)
    world.graph = ours.handle.graph
    for stage in itertools.count():
        order = order_for(thread := world.pause())
        child = PROCESSES.Process(target=die_at, args=(stage, type(world), world.arguments, name, order))
        child.start()
        child.join(60)
        eventually(lambda order=order: ours.carry_out([order]).outcome != "busy")
        yield thread, world.ledger.threads.read([thread])[1][0].decisions
        if child.exitcode != -signal.SIGKILL:
            assert (child.exitcode, stage > 5) == (0, True)
            return


def race(side, kind, arguments, orders, barrier, results):
    """One side of each race. Half start together, and in the rest one side is a little early."""
    with kind(*arguments) as world:
        timeout = local_runner(world, "two_stages")
        world.use(agents.two_stages, guarded=True)
        chance, outcomes = random.Random(7), []
        for n, order in enumerate(orders):
            lead = chance.choice([0, chance.uniform(-0.03, 0.03)])
            barrier.wait(60)
            time.sleep(max(0, lead if side == "person" else -lead))
            if side == "timeout":
                outcomes.append(timeout.carry_out([order]).outcome == "done")
                continue
            try:
                resume = {order.interrupt_id: "yes"} if n % 2 else "yes"
                world.graph.invoke(Command(resume=resume), world.on(order.thread_id))
                outcomes.append(True)
            except AlreadyDecided:
                outcomes.append(False)
        results.put((side, outcomes))
