"""Fill a database with clones of a few real threads, spread over 90 days and inserted in time order.

A clone has its own thread, checkpoint and task ids, but keeps its template's interrupt id. So it scans as a
real thread does, and cannot be resumed: the benchmarks that resume make their threads with LangGraph.
"""

import json
from contextlib import contextmanager

import psycopg
from langgraph.checkpoint.postgres import PostgresSaver
from langgraph.types import Command

from benchmarks import agent
from sweeper.demo.postgres import scratch_database
from tests.world import declared

TABLES = ("checkpoints", "checkpoint_writes", "checkpoint_blobs")
# Threads of each template, in a thousand
USUAL = {"finished": 690, "answered": 300, "waiting": 10}
MIXED = {
    "finished": 500,
    "answered": 150,
    "waiting": 4,
    "nested-finished": 170,
    "nested-answered": 150,
    "nested-waiting": 5,
    "chat-answered": 20,
    "chat-waiting": 1,
}
BACKLOG = {"waiting": 1000}

_SETUP = """
SET jit = off; SET timezone = 'UTC'; SET maintenance_work_mem = '1GB';
CREATE FUNCTION pg_temp.uuid6(microseconds bigint, salt text) RETURNS text IMMUTABLE LANGUAGE sql AS $$
    SELECT (overlay(to_hex(microseconds * 10 + 122192928000000000) PLACING '6' FROM 13 FOR 0)
            || '8000' || right(salt, 12))::uuid::text $$;
CREATE TEMP TABLE numbered AS
    SELECT *, row_number() OVER (PARTITION BY thread_id ORDER BY checkpoint_id) AS n FROM checkpoints;
CREATE TEMP TABLE t_checkpoints AS
    SELECT c.*, parent.n AS parent_n, root.n AS root_n FROM numbered c
    LEFT JOIN numbered parent ON parent.checkpoint_id = c.parent_checkpoint_id
    LEFT JOIN numbered root ON root.checkpoint_id = c.metadata -> 'parents' ->> '';
CREATE TEMP TABLE t_writes AS SELECT w.*, n FROM checkpoint_writes w JOIN numbered USING (thread_id, checkpoint_id);
CREATE TEMP TABLE t_blobs AS TABLE checkpoint_blobs;
CREATE INDEX ON t_checkpoints (thread_id); CREATE INDEX ON t_writes (thread_id); CREATE INDEX ON t_blobs (thread_id);
TRUNCATE checkpoints, checkpoint_writes, checkpoint_blobs;
"""
_SEED = """
CREATE TEMP TABLE seed AS
SELECT md5(i::text)::uuid::text AS id, (%(kinds)s::text[])[1 + i * 37 %% 1000] AS kind,
       ((extract(epoch FROM now()) - 3600 - 90 * 86400 * (1 - i::numeric / %(n)s)) * 1e6)::bigint AS t0
FROM generate_series(1::bigint, %(n)s) i
"""
_ID = "pg_temp.uuid6(s.t0 + t.{} * 1000000, s.id)"
_NS = "CASE t.checkpoint_ns WHEN '' THEN '' ELSE left(t.checkpoint_ns, -12) || right(s.id, 12) END"
_FULL = "(NOT %(lean)s OR s.kind LIKE '%%waiting')"
_CLONE = [
    f"""INSERT INTO checkpoints
    SELECT s.id, {_NS}, {_ID.format("n")}, {_ID.format("parent_n")}, t.type,
           CASE WHEN {_FULL} THEN t.checkpoint || jsonb_build_object(
               'id', {_ID.format("n")}, 'ts', to_timestamp(s.t0 / 1e6 + t.n)) ELSE '{{}}' END,
           CASE WHEN t.root_n IS NULL THEN t.metadata
                ELSE t.metadata || jsonb_build_object('parents', jsonb_build_object('', {_ID.format("root_n")})) END
    FROM seed s, LATERAL (SELECT * FROM t_checkpoints WHERE thread_id = s.kind OFFSET 0) t""",
    f"""INSERT INTO checkpoint_writes
    SELECT s.id, {_NS}, {_ID.format("n")},
           CASE t.task_path WHEN '' THEN t.task_id ELSE left(t.task_id, 24) || right(s.id, 12) END,
           t.idx, t.channel, t.type, t.blob, t.task_path
    FROM seed s, LATERAL (SELECT * FROM t_writes WHERE thread_id = s.kind OFFSET 0) t""",
    f"""INSERT INTO checkpoint_blobs
    SELECT s.id, {_NS}, t.channel, t.version, t.type, t.blob
    FROM seed s, LATERAL (SELECT * FROM t_blobs WHERE thread_id = s.kind OFFSET 0) t WHERE {_FULL}""",
]


def _run_templates(dsn, names):
    with PostgresSaver.from_conn_string(dsn) as saver:
        saver.setup()
        for name in names:
            graph = (agent.nested if name.startswith("nested") else agent.builder).compile(checkpointer=saver)
            for _ in range({"chat": 39, "five": 4}.get(name.partition("-")[0], 0)):  # five checkpoints a turn
                graph.invoke({"ask": False}, agent.config(name))
            graph.invoke({"ask": not name.endswith("finished")}, agent.config(name))
            if name.endswith("answered"):
                graph.invoke(Command(resume="approve"), agent.config(name))


@contextmanager
def database(admin_dsn, n=0, mix=USUAL, lean=False):
    """`lean` is for large sizes: threads that do not wait get no checkpoint body or blobs, and indexes come last."""
    with scratch_database(admin_dsn) as dsn:
        _run_templates(dsn, mix if n else ())
        with psycopg.connect(dsn, autocommit=True) as connection:
            if n:
                _fill(connection, n, mix, lean)
        yield dsn


def _fill(connection, n, mix, lean):
    connection.execute(_SETUP)
    connection.execute(_SEED, {"n": n, "kinds": [kind for kind, count in mix.items() for _ in range(count)]})
    rebuild = []
    for table in TABLES if lean else ():
        key = connection.execute(
            "SELECT pg_get_constraintdef(oid) FROM pg_constraint WHERE conname = %s", [f"{table}_pkey"]
        )
        rebuild += [
            f"ALTER TABLE {table} ADD {key.fetchone()[0]}",
            f"CREATE INDEX {table}_thread_id_idx ON {table} (thread_id)",
        ]
        connection.execute(
            f"ALTER TABLE {table} DROP CONSTRAINT {table}_pkey, SET UNLOGGED; DROP INDEX {table}_thread_id_idx"
        )
    for statement in _CLONE:
        connection.execute(statement, {"lean": lean})
    for statement in rebuild:
        connection.execute(statement)
    connection.execute(f"VACUUM (FREEZE, ANALYZE) {', '.join(TABLES)}")
    connection.execute("CHECKPOINT")


def configuration(folder, dsn, *steps, **sections):
    """Writes a file with one policy for the benchmark's questions."""
    content = {
        "database": {"dsn": dsn},
        "http": {"listen": "127.0.0.1:0"},
        "policies": [
            {"name": "refunds", "match": {"type": "refund"}, "show": ["payload.amount"], "steps": list(steps)}
        ],
        **sections,
    }
    content["graphs"] = {name: {"repeatable": False, **graph} for name, graph in content.get("graphs", {}).items()}
    (path := folder / "sweeper.yaml").write_text(json.dumps(declared(content)))
    return path
