"""Make sure that LangGraph's tables are there and can be read. A broken scan must not look like an empty one."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

import psycopg
from psycopg import sql

from sweeper.base.errors import DatabaseError, NotReady
from sweeper.postgres import Executor
from sweeper.sources.postgres.tables import SQL

TABLES = ("checkpoints", "checkpoint_writes", "checkpoint_blobs")
NEWEST_MIGRATION = 9
INDEX = "sweeper_interrupts_idx"
MOST_NAMED = 10  # schemas in one message


class _Table(NamedTuple):
    """What the catalogue says of one of LangGraph's tables, in any schema."""

    schema: str
    name: str
    on_path: bool
    visible: bool
    usable: bool
    readable: bool
    writable: bool
    filtered: bool
    columns: list[str]
    has_data: bool  # by its size on disk, which needs no grant


@dataclass(frozen=True)
class Inspection:
    """Where the tables are, once they are known to be readable."""

    schema: str
    writable: bool
    warning: str | None


def inspect(run: Executor) -> Inspection:
    """Raises an error of its own for each way in which the tables can be wrong."""
    everywhere = [_Table(*row) for row in run(SQL["inspect"])]
    here = {t.name: t for t in everywhere if (t.schema == run.name if run.name else t.visible)}
    if not here.keys() >= set(TABLES):
        raise _missing(run, everywhere)
    name = here["checkpoints"].schema
    if "checkpoint_id" not in here["checkpoints"].columns:
        raise DatabaseError(
            f"the tables in schema {name!r} are those of ShallowPostgresSaver, which can lose a question; "
            "move the agent to PostgresSaver"
        )
    if "task_path" not in here["checkpoint_writes"].columns:
        raise NotReady("checkpoint_writes has no task_path column; upgrade the agent's saver and run its setup()")
    if not here["checkpoints"].usable:
        raise _no_usage(run, name)
    if denied := [table for table in TABLES if not here[table].readable]:
        grant = table_grant(run, "SELECT", name, denied)
        raise DatabaseError(f"permission denied: the role cannot read the tables; {grant}")
    if filtered := [table for table in TABLES if here[table].filtered]:
        raise DatabaseError(
            f"row-level security on {filtered[0]} may hide waits from this role; use one with BYPASSRLS"
        )
    warning = _newer_format(run, here) or _threads_elsewhere(run, here["checkpoints"], everywhere)
    writable = all(here[table].writable for table in TABLES)
    return Inspection(name, writable, warning)


def _newer_format(run: Executor, here: dict[str, _Table]) -> str | None:
    migrations = here.get("checkpoint_migrations")
    if migrations and migrations.readable and (version := run(SQL["schema_version"])[0][0] or 0) > NEWEST_MIGRATION:
        return (
            f"LangGraph's tables are at migration {version}, newer than the {NEWEST_MIGRATION} that this "
            "release knows; rows in an unknown format are listed as unreadable and never acted on"
        )
    return None


def _threads_elsewhere(run: Executor, ours: _Table, everywhere: list[_Table]) -> str | None:
    """Empty tables look like an empty backlog, even when the agent writes to those of another schema."""
    others = sorted(t.schema for t in everywhere if t.name == ours.name and t.schema != ours.schema and t.has_data)
    if not others or run(SQL["has_threads"])[0][0]:
        return None
    names = ", ".join(map(repr, others[:MOST_NAMED])) + (" and more" if len(others) > MOST_NAMED else "")
    return (
        f"the tables in schema {ours.schema!r} hold no thread, but threads have been written in schema {names}; "
        "if your agent writes there, set database.schema (or --schema)"
    )


def _missing(run: Executor, everywhere: list[_Table]) -> DatabaseError:
    wanted = run.name
    where = f"in schema {wanted!r}" if wanted else "on the role's search path"
    others = [t for t in everywhere if t.name == "checkpoints" and t.schema != wanted and not t.on_path]
    if not wanted and (barred := [t for t in others if not t.usable]):
        return _no_usage(run, barred[0].schema)
    if others:
        names = ", ".join(repr(table.schema) for table in others)
        return NotReady(
            f"LangGraph's checkpoint tables are not {where}, but schema {names} has them; "
            "set database.schema (or --schema)"
        )
    return NotReady(
        f"there are no LangGraph checkpoint tables {where}; check the database's name in the DSN, "
        "and that the agent has run its saver's setup()"
    )


def _no_usage(run: Executor, name: str) -> DatabaseError:
    quoted, role = run(SQL["quoted_names"], {"schema": name})[0]
    grant = f"GRANT USAGE ON SCHEMA {quoted} TO {role}"
    return DatabaseError(f"permission denied for schema {name!r}, which has the tables; {grant}")


def table_grant(run: Executor, privileges: str, name: str, tables: Sequence[str] = TABLES) -> str:
    """A statement that an administrator can run as it stands."""
    quoted, role = run(SQL["quoted_names"], {"schema": name})[0]
    return f"GRANT {privileges} ON {', '.join(f'{quoted}.{table}' for table in tables)} TO {role}"


def has_index(run: Executor) -> bool:
    return run(SQL["has_index"]) == [(True,)]


def build_index(run: Executor) -> bool:
    """Build the optional index without blocking the agent's writes. False if it was already there."""
    name = inspect(run).schema
    if has_index(run):
        return False
    index, table = sql.Identifier(name, INDEX), sql.Identifier(name, "checkpoint_writes")
    with run.database.connection(patience=None) as connection:
        # These cannot be SET LOCAL, because a concurrent build runs outside a transaction.
        limits = [row[0] for row in connection.run(SQL["time_limits"])]
        try:
            connection.run("".join(f"SET {limit} = 0;" for limit in limits))
            connection.execute(sql.SQL("DROP INDEX CONCURRENTLY IF EXISTS {}").format(index))
            connection.execute(sql.SQL(SQL["create_index"]).format(table))
        finally:
            with suppress(psycopg.Error):  # a connection that is lost has no settings left
                connection.run("".join(f"RESET {limit};" for limit in limits))
    return True
