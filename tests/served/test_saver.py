"""The guard reads Agent Server's threads through a saver's public methods. That has to agree with the tables."""

import asyncio
import sys
from contextlib import closing

import pytest
from langgraph.checkpoint.postgres.aio import AsyncPostgresSaver

from sweeper.sources.postgres.source import PostgresSource
from sweeper.sources.server.savers import ServerSaver, reader_of
from sweeper.sources.server.task_paths import Node
from tests.sources import conformance


@pytest.mark.exhaustive
def test_every_shape_is_read_as_from_the_tables(empty_dsn):
    names = sorted(conformance.build(sys.executable, empty_dsn).keys() - {"encrypted", "pickled"})

    async def through_the_saver():
        async with AsyncPostgresSaver.from_conn_string(empty_dsn) as inner:
            saver = ServerSaver(inner, [Node("flow", ["__start__"])])  # the shapes' entrypoints have this name
            return await asyncio.to_thread(reader_of(saver, saver.wait_for).read, names, None)

    def outline(thread):
        return sorted((wait.key, wait.place, wait.state, wait.node) for wait in thread.waits_and_detached)

    with closing(PostgresSource(empty_dsn)) as source:
        pairs = list(zip(source.read(names, None), asyncio.run(through_the_saver()), strict=True))
    # A saver does not tell the order of its writes. The manual lists these two shapes among those that need it.
    differing = {own.id for own, other in pairs if outline(own) != outline(other)}
    assert differing == {"pruned_to_latest", "resumed_bare_twice_then_killed"}
