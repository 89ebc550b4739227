"""A call leaves nothing behind on its connection, so a pooler may give that connection to anybody."""

from contextlib import closing

import pytest

from sweeper.base.errors import BadData, NotReady
from sweeper.postgres import Database, Executor

ECHO = "SELECT %(text)s::text || '%%', 6 / %(n)s::int"


@pytest.fixture
def run(empty_dsn):
    with closing(Database(empty_dsn, size=1)) as database:
        yield Executor(database, "odd; 100% name")


def test_text_stays_text_and_the_connection_outlives_an_error(run):
    text = "'); $1 %(n)s \\ --"
    with pytest.raises(BadData):
        run(ECHO, {"text": "", "n": 0})
    assert run(ECHO, {"text": text, "n": 2}) == [(text + "%", 3)]


def test_no_setting_and_no_prepared_statement_outlives_its_call(run):
    changed = "SELECT name FROM pg_settings WHERE source = 'session' AND name !~ '^transaction_'"
    for _ in range(10):
        run(ECHO, {"text": "", "n": 1})
    with run.database.connection() as connection:
        assert connection.run(changed + " UNION ALL SELECT name FROM pg_prepared_statements") == []


def test_a_server_that_stays_silent_is_given_up_on_and_the_next_call_reconnects(run):
    with pytest.raises(NotReady, match="has not answered"), run.database.connection(patience=0.2) as connection:
        connection.run("SELECT pg_sleep(5)")
    assert run(ECHO, {"text": "", "n": 6}) == [("%", 1)]
