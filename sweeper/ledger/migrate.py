"""Numbered migrations, applied by whichever process gets there first."""

import re
import time
from contextlib import suppress
from importlib.resources import files

from psycopg import errors, sql

from sweeper.base.errors import DatabaseError, NotReady
from sweeper.ledger.migrations import format_3
from sweeper.postgres import Connection, Executor

MIGRATIONS = [
    path.read_text("utf-8")
    for path in sorted(files(__package__).joinpath("migrations").iterdir(), key=lambda path: path.name)
    if path.name.endswith(".sql")
]
_MOVE_ROWS = {3: format_3.move_rows}  # runs after the SQL of that number

PATIENCE = 120.0  # seconds that one migration may take, or the wait for another process that is running it
LOCK_PATIENCE = 10.0  # seconds for which a migration tries to lock the tables before it says that it cannot
LOCK_WITHIN = 0.5  # seconds. It is less than the one second after which Postgres looks for a deadlock.

_FOUND = """
SELECT has_schema_privilege(n.oid, 'USAGE'),
       EXISTS (SELECT FROM pg_class WHERE relnamespace = n.oid AND relname = 'ledger_migrations')
FROM pg_namespace n WHERE nspname = %(name)s
"""
_TABLES = "SELECT oid FROM pg_class WHERE relnamespace = to_regnamespace(quote_ident(%(name)s)) AND relkind = 'r'"
# Each role gets on the new tables what it has on `waits`, so that the guard's role and the daemon's can go on working.
_GRANTS = f"""
SELECT format('GRANT %%s ON %%s TO %%s', privilege_type, added.oid::regclass,
              CASE WHEN grantee = 0 THEN 'PUBLIC' ELSE grantee::regrole::text END)
FROM ({_TABLES}) added, pg_class model, aclexplode(coalesce(model.relacl, acldefault('r', model.relowner)))
WHERE added.oid <> ALL (%(old)s::oid[]) AND model.oid = 'waits'::regclass
"""
_OWNERS = f"""
SELECT format('ALTER TABLE %%s OWNER TO %%s', added.oid::regclass, model.relowner::regrole)
FROM ({_TABLES}) added, pg_class model
WHERE added.oid <> ALL (%(old)s::oid[]) AND model.oid = 'waits'::regclass AND current_setting('is_superuser') = 'on'
"""  # or their owner could not run the next migration


def version(schema: Executor) -> int:
    with schema.connection() as connection:
        return _version(connection, schema) or 0


def _version(connection: Connection, schema: Executor) -> int | None:
    """None if even the schema is missing."""
    found = connection.run(_FOUND, {"name": schema.name})
    if not found:
        return None
    usable, has_table = found[0]
    if not usable:
        raise DatabaseError(f"permission denied for the ledger's schema {schema.name!r}; grant the role USAGE on it")
    table = sql.Identifier(str(schema.name), "ledger_migrations").as_string().replace("%", "%%")
    return int(connection.run(f"SELECT coalesce(max(version), 0) FROM {table}")[0][0]) if has_table else 0


def require_format(found: int, schema: Executor) -> None:
    """Raises `DatabaseError` unless the ledger has the format of this release."""
    known, name = len(MIGRATIONS), schema.name
    if not found:
        way_out = "if the DSN and the schema are right, run `sweeper migrate` or start the daemon"
        raise DatabaseError(f"there is no ledger in schema {name!r} at {schema.database.address}; {way_out}")
    if found != known:
        way_out = "run `sweeper migrate`" if found < known else "upgrade langgraph-sla-sweeper in this process"
        raise DatabaseError(
            f"the ledger in schema {name!r} has format {found}, and this release needs {known}; {way_out}"
        )


def migrate(schema: Executor) -> None:
    """In one transaction, so a process that dies in it leaves the ledger as it was."""
    if (found := version(schema)) >= len(MIGRATIONS):
        require_format(found, schema)
        return
    _check_may_migrate(schema, found)
    with schema.connection() as connection, connection.transaction():
        connection.patience = PATIENCE
        connection.run(
            schema.settings + "SET LOCAL statement_timeout = 0; SET LOCAL idle_in_transaction_session_timeout = '1min';"
            "SELECT pg_advisory_xact_lock(hashtextextended('sweeper migrations ' || %(name)s, 0))",
            {"name": schema.name},
        )
        current = _version(connection, schema)
        if current is None:  # IF NOT EXISTS would need the right to create schemas even where it does exist
            connection.execute(sql.SQL("CREATE SCHEMA {}").format(sql.Identifier(str(schema.name))))
        if not current:
            connection.run(schema.settings + "CREATE TABLE ledger_migrations (version integer PRIMARY KEY)")
        elif current < len(MIGRATIONS):
            _lock_tables(connection, current)
        old = [table for (table,) in connection.run(_TABLES, {"name": schema.name})]
        for number, migration in list(enumerate(MIGRATIONS, start=1))[current or 0 :]:
            connection.execute(migration.encode())
            if number in _MOVE_ROWS:
                _MOVE_ROWS[number](connection)
            connection.execute("INSERT INTO ledger_migrations (version) VALUES (%s)", [number])
        for (statement,) in connection.run(f"{_OWNERS} UNION ALL {_GRANTS}", {"name": schema.name, "old": old}):
            connection.execute(statement.encode())


def _tables_of(version: int) -> list[str]:
    """The schema may hold tables that are not ours."""
    return re.findall(r"^CREATE TABLE (\w+)", "".join(MIGRATIONS[:version]), re.M)


def _lock_tables(connection: Connection, current: int) -> None:
    """Take every table's lock at once, or none.

    Daemons and guards may be using the ledger. A migration that locked its tables one by one could deadlock with
    them, and one that queued behind a guarded answer would stall every other process until that answer had ended.
    """
    give_up_at = time.monotonic() + LOCK_PATIENCE
    while time.monotonic() < give_up_at:
        with suppress(errors.QueryCanceled), connection.transaction():
            connection.run(f"SET LOCAL statement_timeout = '{LOCK_WITHIN}s'; LOCK {', '.join(_tables_of(current))}")
            connection.run("SET LOCAL statement_timeout = 0")
            return
        time.sleep(LOCK_WITHIN)
    raise NotReady(
        "the ledger cannot be migrated, because its tables have been in use without a break; a backup, a vacuum or "
        "guarded answers may be running"
    )


_MAY_CREATE = """
SELECT coalesce((SELECT has_schema_privilege(oid, 'CREATE') FROM pg_namespace WHERE nspname = %(name)s),
                has_database_privilege(current_database(), 'CREATE'))
"""
_FOREIGN = """
SELECT relowner::regrole::text FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
WHERE nspname = %(name)s AND relname = ANY (%(tables)s::text[]) AND NOT pg_has_role(relowner, 'USAGE')
"""
_DENIED = """
SELECT relname FROM pg_class, unnest(ARRAY['SELECT', 'INSERT', 'UPDATE', 'DELETE']) AS privilege
WHERE relnamespace = (SELECT oid FROM pg_namespace WHERE nspname = %(name)s) AND relkind = 'r'
  AND NOT has_table_privilege(oid, privilege)
"""


def _check_may_migrate(schema: Executor, found: int) -> None:
    params = {"name": schema.name}
    if foreign := schema(_FOREIGN, {**params, "tables": _tables_of(found)}):
        owner = foreign[0][0]
        raise DatabaseError(f"the ledger's tables belong to {owner}; run `sweeper migrate` as that role or a superuser")
    if not schema(_MAY_CREATE, params)[0][0]:
        name, role = schema("SELECT quote_ident(%(name)s), quote_ident(current_user)", params)[0]
        advice = f"CREATE SCHEMA IF NOT EXISTS {name}; GRANT USAGE, CREATE ON SCHEMA {name} TO {role}"
        raise DatabaseError(f"the role cannot create the ledger's tables; {advice}")


def check_privileges(schema: Executor, found: int) -> None:
    """Raises if the daemon could not create, migrate or use the ledger."""
    if found < len(MIGRATIONS):
        _check_may_migrate(schema, found)
    if denied := schema(_DENIED, {"name": schema.name}):
        raise DatabaseError(f"the role cannot read and write {schema.name}.{denied[0][0]}; see docs/databases.md")
