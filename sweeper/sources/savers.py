"""What the guard and the runners need of a saver, whichever store it is for."""

from collections.abc import Callable, Sequence
from importlib import import_module
from typing import Any, Protocol, cast

from sweeper.base.errors import DatabaseError, WrongDatabase
from sweeper.base.model import Identity
from sweeper.sources import Location, Reader, Restoring, Store
from sweeper.sources.stores import STORES

WaitFor = Callable[[Any], Any]  # runs a coroutine on an async saver's loop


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


class SaverSupport(Protocol):
    """A store's module `savers`. Given a saver, it works on that one's connection, which sees what the graph sees."""

    def reader_of(self, saver: Any, wait_for: WaitFor) -> Reader: ...

    def removal_of(self, saver: Any, wait_for: WaitFor) -> Restoring: ...

    def has_tables(self, saver: Any, wait_for: WaitFor, known: Identity) -> bool: ...

    def open_savers(self, location: Location, wait_for: WaitFor, patience: float, connections: Any) -> WorkerSavers:
        """`connections` are the ledger's, if that is in the same database."""

    def explain(self, error: Any) -> DatabaseError:
        """Our own error in place of the driver's."""

    def is_outage(self, error: BaseException) -> bool:
        """Whether a run that has raised this error of the driver's was refused, and has not failed."""


def support_for(store: Store) -> SaverSupport:
    return cast(SaverSupport, import_module(f"{store.package}.savers"))


def _store_of(value: object) -> Store | None:
    """Of a saver or an error. It goes by the names of classes, because not every store's packages are installed."""
    bases = value.__class__.__mro__
    names = {name for base in bases for name in (base.__module__, f"{base.__module__}.{base.__name__}")}
    return next((store for store in STORES if not names.isdisjoint((*store.savers, store.driver))), None)


def _support_of(saver: Any) -> SaverSupport:
    if store := _store_of(saver):
        return support_for(store)
    known = ", ".join(name.rpartition(".")[2] for store in STORES for name in store.savers)
    raise TypeError(f"expected a graph that was compiled with one of these savers: {known}")


def require_saver(graph: Any) -> None:
    _support_of(getattr(graph, "checkpointer", None))


def is_sync_only(saver: Any) -> bool:
    return _store_of(saver) is not None and not hasattr(saver, "loop")


def keeps_state_whole(saver: Any) -> bool:
    return (store := _store_of(saver)) is not None and store.keeps_state_whole


def reader_of(saver: Any, wait_for: WaitFor) -> Reader:
    return _support_of(saver).reader_of(saver, wait_for)


def removal_of(saver: Any, wait_for: WaitFor) -> Restoring:
    return _support_of(saver).removal_of(saver, wait_for)


def require_tables(saver: Any, wait_for: WaitFor, sources: Sequence[Identity]) -> None:
    """`sources` are the tables that a ledger belongs to, which differ only in their addresses."""
    if sources and not _support_of(saver).has_tables(saver, wait_for, sources[0]):
        raise WrongDatabase(
            f"this ledger belongs to the checkpoint tables in {sources[0].place}, and the graph's saver has others; "
            "give the DSN and the schema of this agent's own ledger or, if the data was moved, run `sweeper adopt`"
        )


def database_error(error: BaseException) -> DatabaseError | None:
    """Our own error in place of one that a saver's connection has raised."""
    if store := _store_of(error):
        return support_for(store).explain(error)
    return error if isinstance(error, DatabaseError) else None


def is_outage(error: BaseException) -> bool:
    return (store := _store_of(error)) is not None and support_for(store).is_outage(error)
