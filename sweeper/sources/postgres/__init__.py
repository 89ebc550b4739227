"""LangGraph's checkpoint tables in Postgres."""

import re

from sweeper.sources import Store

STORE = Store(
    name="Postgres",
    package=__name__,
    example="postgresql://USER:PASSWORD@HOST/DATABASE or 'host=... dbname=...'",
    locate=lambda dsn, _: dsn if re.match(r"\s*(postgres(ql)?(\+\w+)?://|\w+\s*=)", dsn) else None,
    savers=("langgraph.checkpoint.postgres.PostgresSaver", "langgraph.checkpoint.postgres.aio.AsyncPostgresSaver"),
    driver="psycopg",
    keys=("schema", "scan_dsn", "retention", "serde"),
    can_hold_ledger=True,
)
