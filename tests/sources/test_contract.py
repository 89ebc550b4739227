"""What the rest of the sweeper expects of every store. test_pending.py holds each to the shapes of real threads."""

import os
from contextlib import closing
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

from sweeper.config.stores import open_source
from sweeper.sources import Finished, Removable, savers, stores
from sweeper.sources.stores import located, store_of
from tests import agents

pytestmark = [pytest.mark.every_store, pytest.mark.slow_after_first]


@pytest.fixture
def source(world):
    world.use(agents.single)
    world.configure()
    with closing(open_source(world.config)) as opened:
        yield opened


def test_its_dsn_names_it_from_any_folder(world, source):
    dsn = located(world.config.database.dsn.get_secret_value(), world.folder)
    assert (store_of(dsn), located(dsn, Path(os.sep))) == (world.config.database.store, dsn)


def test_a_search_finds_each_waiting_thread_once(world, source):
    waiting = {world.pause() for _ in range(3)}
    search = source.search(source.now(), ())
    assert (search.complete, {thread for batch in search.batches for thread in batch}) == (True, waiting)
    assert sorted(thread for batch in source.everything(also=[min(waiting)]) for thread in batch) == sorted(waiting)


@pytest.mark.parametrize("name", ["a, b", "Ünïcode 审批"])
def test_it_reads_a_thread_for_each_id_as_the_agents_own_saver_does(world, source, name):
    world.pause(thread=name)
    for reader in (source, savers.support_of(world.saver).reader_of(world.saver, None)):
        threads = reader.read(["absent", name])
        assert [(thread.id, len(thread.questions)) for thread in threads] == [("absent", 0), (name, 1)]


def test_it_says_which_threads_have_changed_or_are_missing(world, source):
    quiet, answered = threads = source.read([world.pause(), world.pause()])
    world.answer(answered.id)
    assert source.changed([(thread.id, thread.head, thread.fingerprint) for thread in threads]) == [answered.id]
    assert source.count_missing([(quiet.id, quiet.head), ("absent", quiet.head)]) == 1


def test_the_agents_saver_knows_whether_these_are_its_tables(world, source):
    support, own = savers.support_for(world.config.database.store), source.identity()
    assert support.has_tables(world.saver, None, own)
    assert not support.has_tables(world.saver, None, own._replace(table_id="other"))


@pytest.mark.every_store("retention")
def test_only_a_finished_thread_can_be_taken_out_and_it_comes_back_whole(world, source):
    world.pause()
    world.answer(ended := world.pause())
    before, kept = world.stored(ended), {}
    found = [thread for batch in source.removal.finished(datetime.now(UTC) + timedelta(days=1)) for thread in batch]
    assert found == [Finished(ended, source.read([ended])[0].head)]
    assert (source.removal.take_out(found, kept.update), world.state(ended)) == ([ended], {})
    source.removal.put_back(kept[found[0]])
    assert world.stored(ended) == before


def test_it_declares_retention_only_if_it_can_remove_threads(world, source):
    assert ("retention" in world.config.database.store.keys) == isinstance(source, Removable)


@pytest.mark.every_store("retention")
def test_check_names_an_ability_that_the_store_lacks(world, monkeypatch):
    world.configure(retention={"threads": "finished", "after": "90d"})
    own = world.config.database.store
    monkeypatch.setattr(
        stores, "STORES", [replace(store, keys=()) if store is own else store for store in stores.STORES]
    )
    ran = world.cli("check")
    assert (ran.code, "retention: this is only for" in ran.err, f"are in {own.name}" in ran.err) == (2, True, True)
