"""A scan of Redis, beside the loop that it replaces. Times are the CPU of the client and the server together."""

import json
import statistics
import time
from contextlib import closing

import redis
from langgraph.checkpoint.redis import RedisSaver
from langgraph.types import Command

from benchmarks import agent
from benchmarks.measuring import report
from benchmarks.scanning import full_scan
from sweeper.sources import Location
from sweeper.sources.redis.source import RedisSource
from tests import redis_server

THREADS, WAITING, SAMPLE = 20_000, 500, 1_000


def _as_commands(client, graph, name):
    """Those that store a real thread of that kind, which is then deleted."""
    graph.invoke({"ask": name != "FINISHED"}, agent.config(name), durability="sync")
    if name == "ANSWERED":
        graph.invoke(Command(resume="approve"), agent.config(name), durability="sync")
    commands = []
    for key in client.keys(f"*:{name}:*"):
        if (kind := client.type(key)) == "zset":
            commands.append(["ZADD", key, *(part for member in client.zrange(key, 0, -1) for part in ("0", member))])
        elif kind == "string":
            commands.append(["SET", key, client.get(key)])
        else:
            commands.append(["JSON.SET", key, "$", json.dumps(client.json().get(key))])
        client.delete(key)
    return commands


def _add(client, graph, name, numbers):
    template, pipeline = _as_commands(client, graph, name), client.pipeline(transaction=False)
    for number in numbers:
        for command in template:
            pipeline.execute_command(*(part.replace(name, f"t{number}") for part in command))
        if len(pipeline) > 2_000:
            pipeline.execute()
    pipeline.execute()


def _cpu(client, action):
    def used():
        server = client.info("cpu")
        return time.process_time() + server["used_cpu_user"] + server["used_cpu_sys"]

    before = used()
    action()
    return used() - before


def redis_scan(admin, folder):
    with redis_server.own_server() as url:
        if url is None:
            return report("Full scan of Redis", redis_server.LACKING)
        with closing(redis.Redis.from_url(url, decode_responses=True)) as client:
            (saver := RedisSaver(url)).setup()
            graph, source = agent.builder.compile(checkpointer=saver), RedisSource(Location(url, None, None, None))
            rest = [number for number in range(THREADS) if number % (THREADS // WAITING)]
            waiting, answered, scans = range(0, THREADS, THREADS // WAITING), rest[::4], []
            kinds = {"WAITING": waiting, "FINISHED": sorted({*rest} - {*answered}), "ANSWERED": answered}
            for name, numbers in kinds.items():
                _add(client, graph, name, numbers)
                assert full_scan(source) == WAITING
                scans.append(statistics.median(_cpu(client, lambda: full_scan(source)) for _ in range(5)))
            sampled = _cpu(client, lambda: [graph.get_state(agent.config(f"t{n}")) for n in range(SAMPLE)])
    loop, ours = sampled * THREADS / SAMPLE, scans[-1]
    figure = f"{ours * 1000:.0f} ms of CPU, 1/{loop / ours:.0f} of a `get_state` loop ({loop:.0f} s)"
    report("Full scan of Redis, 20k threads of which 500 wait", figure, "1/40", loop / ours >= 40)
    alone = f"{scans[0] * 1000:.0f} ms; {scans[1] * 1000:.0f} ms"
    return report("... of those 500 alone; with the 14,625 that never asked", alone)
