"""Run statements with the settings that they rely on, whatever has been set on the role or the database."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager

from psycopg import sql

from sweeper.model import Identity
from sweeper.postgres.connections import Connection, Params, Rows
from sweeper.postgres.pool import Database

GRACE = 2.0  # seconds past a statement's timeout, in which the server should have reported it
_SETTINGS = (
    "datestyle = ISO",
    "timezone = 'UTC'",
    "extra_float_digits = 1",
    "transform_null_equals = off",
    "array_nulls = on",
    "lock_timeout = 0",  # statement_timeout is the limit
    "jit = off",
    "max_parallel_workers_per_gather = 0",
)
_IDENTIFY = """
SELECT d.oid, n.nspname, c.oid, has_function_privilege('pg_control_system()', 'EXECUTE')
FROM pg_database d, pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
WHERE d.datname = current_database() AND c.oid = %(table)s::regclass
"""


class Executor:
    """Runs statements in one schema, or on the role's own search path when `name` is None."""

    def __init__(
        self,
        database: Database,
        name: str | None,
        read_only: bool = False,
        timeout: float = 30,
        tuning: Sequence[str] = (),
    ) -> None:
        self.database, self.name, self._timeout = database, name, timeout
        path = [] if name is None else [f"search_path = {sql.Identifier(name).as_string()}".replace("%", "%%")]
        settings = [f"statement_timeout = {max(1, round(timeout * 1000))}", *path, *_SETTINGS, *tuning]
        mode = f"SET TRANSACTION ISOLATION LEVEL READ COMMITTED{', READ ONLY' if read_only else ''};"
        self.settings = mode + "".join(f"SET LOCAL {setting};" for setting in settings)

    def connection(self, wait: float | None = None) -> AbstractContextManager[Connection]:
        """`wait` is how long to queue for one. By default that is as long as a statement may take."""
        return self.database.connection(self._timeout if wait is None else wait, self._timeout + GRACE)

    def __call__(self, statements: str, params: Params | None = None) -> Rows:
        """Run statements as one transaction, and return the rows of the last that gave any."""
        with self.connection() as connection:
            return connection.run(statements, params, self.settings)

    def identify(self, table: str) -> Identity:
        return identify(self, table, self.database.address)


def identify(run: Callable[[str, Params], Rows], table: str, address: str) -> Identity:
    database, schema, table_id, is_allowed = run(_IDENTIFY, {"table": table})[0]
    cluster = run("SELECT system_identifier FROM pg_control_system()", {})[0][0] if is_allowed else ""
    return Identity(address, f"{cluster}/{database}", schema, str(table_id))
