"""Reading through the agent's own SQLite saver."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import Any, cast

from sweeper.base.errors import ConfigError
from sweeper.base.model import Identity
from sweeper.sources import Location
from sweeper.sources.decoding import Decoder
from sweeper.sources.reading import NO_LIMIT, Query, Row
from sweeper.sources.savers import WaitFor
from sweeper.sources.sqlite import path_in
from sweeper.sources.sqlite.file import File, explained
from sweeper.sources.sqlite.file import explain as explain
from sweeper.sources.sqlite.removal import SqliteRemoval
from sweeper.sources.sqlite.tables import SqliteTables


def for_worker(location: Location, patience: float, connections: None) -> tuple[Callable[[], Any], SqliteTables]:
    if not find_spec("langgraph.checkpoint.sqlite"):
        raise ConfigError("to resume threads in a SQLite file, install langgraph-sla-sweeper's `sqlite` extra")
    from langgraph.checkpoint.sqlite import SqliteSaver

    class Saver(SqliteSaver):
        """It connects for each call, and creates neither the file nor its tables."""

        @contextmanager
        def cursor(self, transaction: bool = True) -> Iterator[Any]:
            with self.lock, explained(file.path), closing(file.connect("rw")) as self.conn, self.conn:
                yield self.conn.cursor()

    file, unconnected = File(path_in(location.dsn), patience), cast(Any, None)
    return lambda: Saver(unconnected, serde=location.serde), SqliteTables(file.read, Decoder(location.serde))


def reader_of(saver: Any, wait_for: WaitFor) -> SqliteTables:
    return SqliteTables(_query_of(saver, wait_for), Decoder(saver.serde), NO_LIMIT)


def removal_of(saver: Any, wait_for: WaitFor) -> SqliteRemoval:
    return SqliteRemoval(File(_path_of(saver, wait_for)), Decoder(saver.serde))


def has_tables(saver: Any, wait_for: WaitFor, known: Identity) -> bool:
    """The daemon may see the file under another mount. If its path does not exist here, only the names are compared."""
    own, theirs = _path_of(saver, wait_for), Path(known.table_id)
    return theirs.samefile(own) if theirs.exists() else theirs.name == own.name


def _path_of(saver: Any, wait_for: WaitFor) -> Path:
    ((file,),) = _query_of(saver, wait_for)("SELECT file FROM pragma_database_list WHERE name = 'main'", {})
    return Path(file)


def _query_of(saver: Any, wait_for: WaitFor) -> Query:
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
