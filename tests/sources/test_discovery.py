import random
from datetime import timedelta
from unittest import mock

import psycopg
import pytest
from langgraph.checkpoint.base import id as ids

from sweeper.base.errors import NotReady
from sweeper.sources.postgres import discovery
from sweeper.sources.postgres.discovery import Finder
from sweeper.sources.postgres.tables import SQL
from tests import agents
from tests.world import policy, remind

TABLES = ("checkpoints", "checkpoint_writes", "checkpoint_blobs")
GRAPHS = ("single", "form", "siblings", "nested", "two_stages", "own_checkpointer")


def known(world):
    return world.tables.backlog()


def truth(world):
    ids = [row[0] for row in world.sql("SELECT DISTINCT thread_id FROM checkpoints")]
    return {(*wait.key, wait.state) for thread in world.engine.context.source.read(ids) for wait in thread.waits}


def test_slices_miss_nothing_as_the_table_grows(world):
    world.configure(policy())
    world.use(agents.single)
    finder, threads = Finder(world.engine.context.source.run, slice_size=7), set()
    for prefix in "mza":
        threads |= {world.pause(thread=f"{prefix}{n}") for n in range(6)}
        world.answer(threads.pop())
        batches = list(finder.asking())
        assert len(batches) > 2
        assert sorted(thread for batch in batches for thread in batch) == sorted(threads)


@pytest.mark.slow
def test_slices_come_from_statistics_only_while_those_are_fresh_and_fine_enough(world, monkeypatch):
    world.configure(policy())
    world.use(agents.single)
    world.sql("ALTER TABLE checkpoint_writes SET (autovacuum_enabled = false), ALTER thread_id SET STATISTICS 5")
    threads = {world.pause(thread=f'{n} "a", {{b}} \\ NULL') for n in range(30)}
    world.sql("ANALYZE checkpoint_writes")
    asked, real = [], Finder._timed
    monkeypatch.setattr(Finder, "_timed", lambda self, query, params: asked.append(query) or real(self, query, params))

    def slices_counted(size):
        asked.clear()
        batches = list(Finder(world.engine.context.source.run, size).asking())
        assert len(batches) > 2
        assert sorted(thread for batch in batches for thread in batch) == sorted(threads)
        return asked.count("next_bound") - 1  # the last one is always asked for

    assert slices_counted(15) == 0
    assert slices_counted(3) > 5
    threads |= {world.pause(thread=f"1 later {n}") for n in range(60)}
    assert slices_counted(15) > 5


def test_the_poll_uses_the_index(world):
    world.configure(policy())
    assert "Built" in world.cli("index").out
    assert "already" in world.cli("index").out
    plan = world.engine.context.source.run(f"EXPLAIN {SQL['asking_between']}", {"lows": ["1f"], "highs": ["g"]})
    assert "sweeper_interrupts_idx" in str(plan)


def test_a_sweep_in_which_nothing_changed_writes_nothing_for_any_wait(world):
    world.configure(policy(remind("0s"), remind("9h")))
    for n in range(5):
        world.ask({"type": "x", "n": n})
    world.run()
    before = world.tables.row_versions()
    world.advance("1h")
    assert world.tables.row_versions() == before


class History:
    """Random things that happen to real threads."""

    def __init__(self, world, seed):
        self.world, self.random = world, random.Random(seed)
        self.graphs, self.open_transactions = {}, []

    def go_on(self):
        starts = [self.start, self.start_with_a_slow_clock, self.commit_late, self.commit, self.restart]
        for move in self.random.choices([*starts, self.delete, self.prune, self.vacuum, *[self.answer] * 4], k=4):
            move()

    def start(self):
        thread, name = f"t{len(self.graphs)}", self.random.choice(GRAPHS)
        self.graphs[thread] = self.world.use(getattr(agents, name))
        return self.world.pause(thread=thread)

    def start_with_a_slow_clock(self):
        """Also what a slow node looks like: the question's checkpoint is long past when it is written."""
        real, behind = ids.time.time_ns, self.random.choice([200, 4000, 900_000]) * 10**9
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(ids, "time", type("Clock", (), {"time_ns": staticmethod(lambda: real() - behind)}))
            patch.setattr(ids, "_last_v6_timestamp", None)
            self.start()

    def commit_late(self):
        """One table's rows of a new thread are taken away, and put back by a transaction that stays open."""
        thread, table = self.start(), self.random.choice(TABLES[:2])
        self.graphs[thread] = None
        connection = self.world.enter_context(psycopg.connect(self.world.dsn))
        connection.execute(f"CREATE TEMP TABLE kept AS SELECT * FROM {table} WHERE thread_id = '{thread}'")
        connection.execute(f"DELETE FROM {table} WHERE thread_id = '{thread}'")
        connection.commit()
        connection.execute(f"INSERT INTO {table} SELECT * FROM kept")
        self.open_transactions.append(connection)

    def commit(self):
        while self.open_transactions:
            self.open_transactions.pop().commit()

    def some_thread(self):
        thread = self.random.choice([name for name, graph in self.graphs.items() if graph])
        self.world.graph = self.graphs[thread]
        return thread

    def answer(self):
        if questions := self.world.ids(thread := self.some_thread()):
            self.world.answer(thread, self.random.choice(sorted(questions)))

    def restart(self):
        self.world.pause(thread=self.some_thread())

    def delete(self):
        self.world.saver.delete_thread(self.some_thread())

    def prune(self):
        self.world.saver.prune([self.some_thread()])

    def vacuum(self):
        self.world.sql("VACUUM (FREEZE) checkpoints, checkpoint_writes")


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.slow
@pytest.mark.sampled(2)
def test_a_search_with_no_index_finds_exactly_what_a_full_scan_finds_at_every_sweep(world, seed, monkeypatch):
    monkeypatch.setattr(discovery, "RENEW_EVERY", timedelta(days=99))
    world.configure(policy())
    world.engine.context.source.finder._slice_size = 20
    history = History(world, seed)
    history.start()
    for _ in range(15):
        history.go_on()
        world.run()
        assert known(world) == truth(world)
        world.move_clock("5m")


def test_an_old_question_is_probed_again_only_when_its_slice_has_changed(world):
    world.configure(policy())
    finder, later = world.engine.context.source.finder, world.ledger.now() + timedelta(minutes=10)

    def found(now=later, is_done=True):
        search = finder.search(now)
        threads = {thread for batch in search.batches for thread in batch}
        is_done and search.done()
        return threads

    first = world.ask("x")
    assert [found(is_done=False), found(), found()] == [{first}, {first}, set()]
    second = world.ask("x")
    assert [found(), found(), found(later + discovery.RENEW_EVERY)] == [{first, second}, set(), {first, second}]


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.slow
@pytest.mark.sampled(2)
def test_the_incremental_path_finds_exactly_what_a_full_scan_finds(world, seed, monkeypatch):
    monkeypatch.setattr(discovery, "CHEAP", 0)  # as on a large database, where most searches only poll
    monkeypatch.setattr(discovery, "DIGEST_REST", 10**9)
    monkeypatch.setattr(discovery, "FULL_EVERY", timedelta(days=99))
    world.configure(policy())
    world.cli("index")
    history, missed_by_a_poll = History(world, seed), 0
    history.start()
    world.run()
    monkeypatch.setattr(Finder, "asking", None)
    for _ in range(20):
        history.go_on()
        world.run()
        missed_by_a_poll += known(world) != truth(world)
        world.move_clock("5m")
        world.run()
        assert known(world) == truth(world)
    assert missed_by_a_poll  # or the digest was never needed, and this proves nothing of it


def test_a_poll_alone_finds_a_new_wait(world, monkeypatch):
    monkeypatch.setattr(discovery, "CHEAP", 0)
    monkeypatch.setattr(discovery, "DIGEST_REST", 10**9)
    world.configure(policy())
    world.cli("index")
    world.run()
    complete_at = world.ledger.threads.status().complete_at
    thread = world.ask("x")
    world.run()
    assert (len(world.rows(thread)), world.ledger.threads.status().complete_at) == (1, complete_at)


@pytest.mark.parametrize("fault", ["an outage", "a thread that cannot be tracked"])
@pytest.mark.slow_after_first
def test_an_old_wait_that_the_ledger_lacks_is_found_again_after(world, monkeypatch, fault):
    def fail(error):
        return mock.Mock(side_effect=error)

    world.configure(policy())
    thread, engine = world.ask("x"), world.engine
    world.move_clock("10m")
    with monkeypatch.context() as patch:
        if fault == "an outage":
            world.run()
            world.sql("TRUNCATE sweeper.waits, sweeper.threads CASCADE")
            patch.setattr(engine.context.ledger.finals, "peek", fail(NotReady("away")))
            with pytest.raises(NotReady):
                engine.dispatch()
        else:
            patch.setattr("sweeper.engine.tracking.assess", fail(ValueError()))
            world.run()
    assert not world.rows(thread)
    world.run()
    assert len(world.rows(thread)) == 1
