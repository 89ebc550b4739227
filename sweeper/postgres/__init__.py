"""Talking to Postgres: DSNs, pools, deadlines, and errors that say what to do.

Every call is one message to the server: the settings and the statements together, which Postgres runs as
one transaction. So no setting outlives a call, and PgBouncer's transaction mode is safe.
"""

from sweeper.postgres.connections import Connection, Params, Rows, explain, hung_up, unwanted
from sweeper.postgres.dsn import conninfo
from sweeper.postgres.pool import Database, Executor

__all__ = ["Connection", "Database", "Executor", "Params", "Rows", "conninfo", "explain", "hung_up", "unwanted"]
