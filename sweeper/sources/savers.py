"""What the guard and the runners need of a saver, whichever store it is for."""

from collections.abc import Callable, Sequence
from importlib import import_module
from typing import Any, Protocol, cast

from sweeper.base.errors import DatabaseError, WrongDatabase
from sweeper.base.model import Identity
from sweeper.sources import Location, Reader, Restoring, Store
from sweeper.sources.reading import RowReader
from sweeper.sources.stores import STORES

WaitFor = Callable[[Any], Any]  # runs a coroutine on an async saver's loop


class SaverSupport(Protocol):
    """A store's module `savers`. Given a saver, it works on that one's connection, which sees what the graph sees."""

    def reader_of(self, saver: Any, wait_for: WaitFor) -> Reader: ...

    def removal_of(self, saver: Any, wait_for: WaitFor) -> Restoring:
        """Only a store from which threads can be removed has it."""

    def mended(self, saver: Any) -> Any:
        """A copy that behaves as the other stores' savers do. Only a store whose savers do not has it."""

    def has_tables(self, saver: Any, wait_for: WaitFor, known: Identity) -> bool: ...

    def for_worker(self, location: Location, patience: float, connections: Any) -> tuple[Callable[[], Any], RowReader]:
        """What `WorkerSavers` needs. `connections` are the ledger's, if that is in the same database."""

    def explain(self, error: Any) -> DatabaseError:
        """Our own error in place of the driver's."""


def support_for(store: Store) -> SaverSupport:
    return cast(SaverSupport, import_module(f"{store.package}.savers"))


def _store_of(value: object) -> Store | None:
    """Of a saver or an error. It goes by the names of classes, because not every store's packages are installed."""
    bases = value.__class__.__mro__
    names = {name for base in bases for name in (base.__module__, f"{base.__module__}.{base.__name__}")}
    return next((store for store in STORES if not names.isdisjoint((*store.savers, store.driver))), None)


def support_of(saver: Any) -> SaverSupport:
    """Raises `TypeError` for a saver of any other store."""
    if store := _store_of(saver):
        return support_for(store)
    known = ", ".join(name.rpartition(".")[2] for store in STORES if store.example for name in store.savers)
    served = "If Agent Server or Aegra supplies the saver, give guard() a `secret`"
    raise TypeError(f"expected a graph that was compiled with one of these savers: {known}. {served}")


def mended(saver: Any) -> Any:
    mend = getattr(support_for(store), "mended", None) if (store := _store_of(saver)) else None
    return mend(saver) if mend else saver


def is_sync_only(saver: Any) -> bool:
    return _store_of(saver) is not None and not hasattr(saver, "loop")


def keeps_state_whole(saver: Any) -> bool:
    return (store := _store_of(saver)) is not None and store.keeps_state_whole


def require_tables(saver: Any, wait_for: WaitFor, sources: Sequence[Identity]) -> None:
    """`sources` are the tables that a ledger belongs to, which differ only in their addresses."""
    if sources and not support_of(saver).has_tables(saver, wait_for, sources[0]):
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
    """A store lists in `OUTAGES` those of its driver's errors after which a run was refused, and has not failed."""
    return (store := _store_of(error)) is not None and isinstance(error, getattr(support_for(store), "OUTAGES", ()))
