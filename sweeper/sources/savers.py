"""What the guard and the runners need of a saver, whichever store it is for."""

from collections.abc import Callable, Sequence
from importlib import import_module
from typing import Any, Protocol, cast

from sweeper.base.errors import DatabaseError, WrongDatabase
from sweeper.base.model import Identity
from sweeper.sources import Reader, Restoring
from sweeper.sources.postgres import savers as postgres


class WorkerSavers(Protocol):
    """A worker's own savers. Making them connects to nothing."""

    @property
    def reader(self) -> Reader: ...

    @property
    def async_saver(self) -> Any: ...

    def for_thread(self, thread_id: str) -> list[Any]:
        """The sync saver and the async one."""

    def reconnect(self) -> None: ...

    def close(self) -> None: ...


def _is_sqlite(saver: Any) -> bool:
    """By name, because neither the package of these savers nor `sqlite3` need be installed."""
    return any(base.__module__.startswith("langgraph.checkpoint.sqlite") for base in type(saver).__mro__)


def require_saver(graph: Any) -> None:
    saver = getattr(graph, "checkpointer", None)
    if not (postgres.is_postgres(saver) or _is_sqlite(saver)):
        raise TypeError(
            "expected a graph that was compiled with a PostgresSaver or an AsyncPostgresSaver, or with a SqliteSaver "
            "or an AsyncSqliteSaver"
        )


def is_sync_only(saver: Any) -> bool:
    return (postgres.is_postgres(saver) or _is_sqlite(saver)) and not hasattr(saver, "loop")


def keeps_state_whole(saver: Any) -> bool:
    """Whether it stores a checkpoint as one value, so that every write stores every channel again."""
    return _is_sqlite(saver)


def _store_of(saver: Any) -> Any:
    """The module for its kind. Its functions work on the saver's own connection, which sees what the graph sees."""
    return import_module("sweeper.sources.sqlite.savers") if _is_sqlite(saver) else postgres


def reader_of(saver: Any, wait_for: Callable[[Any], Any]) -> Reader:
    return cast(Reader, _store_of(saver).reader_of(saver, wait_for))


def removal_of(saver: Any, wait_for: Callable[[Any], Any]) -> Restoring:
    return cast(Restoring, _store_of(saver).removal_of(saver, wait_for))


def require_tables(saver: Any, wait_for: Callable[[Any], Any], sources: Sequence[Identity]) -> None:
    """`sources` are the tables that a ledger belongs to, which differ only in their addresses."""
    if sources and not _store_of(saver).has_tables(saver, wait_for, sources[0]):
        raise WrongDatabase(
            f"this ledger belongs to the checkpoint tables in {sources[0].place}, and the graph's saver has others; "
            "give the DSN and the schema of this agent's own ledger or, if the data was moved, run `sweeper adopt`"
        )


def database_error(error: BaseException) -> DatabaseError | None:
    """Our own error in place of one that a saver's connection has raised."""
    if type(error).__module__ == "sqlite3":
        from sweeper.sources.sqlite.file import explain

        return explain(error)
    return error if isinstance(error, DatabaseError) else postgres.database_error(error)
