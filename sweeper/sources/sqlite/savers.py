"""Reading through the agent's own SQLite saver."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from sweeper.base.model import Identity
from sweeper.sources.decoding import Decoder
from sweeper.sources.reading import NO_LIMIT, Query, Row
from sweeper.sources.sqlite.file import File, explained
from sweeper.sources.sqlite.removal import SqliteRemoval
from sweeper.sources.sqlite.tables import SqliteTables


def reader_of(saver: Any, wait_for: Callable[[Any], Any]) -> SqliteTables:
    return SqliteTables(_query_of(saver, wait_for), Decoder(saver.serde), NO_LIMIT)


def removal_of(saver: Any, wait_for: Callable[[Any], Any]) -> SqliteRemoval:
    return SqliteRemoval(File(_path_of(saver, wait_for)), Decoder(saver.serde))


def has_tables(saver: Any, wait_for: Callable[[Any], Any], known: Identity) -> bool:
    """The daemon may see the file under another mount. If its path does not exist here, only the names are compared."""
    own, theirs = _path_of(saver, wait_for), Path(known.table_id)
    return theirs.samefile(own) if theirs.exists() else theirs.name == own.name


def _path_of(saver: Any, wait_for: Callable[[Any], Any]) -> Path:
    ((file,),) = _query_of(saver, wait_for)("SELECT file FROM pragma_database_list WHERE name = 'main'", {})
    return Path(file)


def _query_of(saver: Any, wait_for: Callable[[Any], Any]) -> Query:
    async def fetch(query: str, params: Mapping[str, Any]) -> list[Row]:
        await saver.setup()  # the saver makes its tables at its first use, and this may be that use
        async with saver.lock:
            return list(await saver.conn.execute_fetchall(query, params))

    def run(query: str, params: Mapping[str, Any]) -> list[Row]:
        with explained():
            if not hasattr(saver, "cursor"):
                return list(map(tuple, wait_for(fetch(query, params))))
            with saver.cursor(transaction=False) as cursor:
                return list(map(tuple, cursor.execute(query, params)))

    return run
