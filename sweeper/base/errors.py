"""Errors whose messages are fit to show: they hold no secret and no payload."""

import traceback
from dataclasses import dataclass
from datetime import datetime


class SweeperError(Exception):
    """A failure at run time, with its cause and the way out."""


class ConfigError(SweeperError):
    """The configuration or the command line is wrong."""


class UnsupportedVersion(ConfigError, ImportError):
    """The installed LangGraph is not one that we are tested with, or does not behave as those do."""


class DatabaseError(SweeperError):
    """A database cannot be used as it stands."""


class NotReady(DatabaseError):
    """A database or its tables are not there, which waiting may cure."""


class TablesMissing(NotReady):
    """The database was reached, and lacks a table or a function."""


class ReadOnly(NotReady):
    """A run could not store what its nodes do, so none may start."""

    def __init__(self) -> None:
        super().__init__("LangGraph's tables cannot be written: the database is read-only, or the role lacks the grant")


class BadData(DatabaseError):
    """A database refused a value, so the fault is one thread's."""


class WrongDatabase(DatabaseError):
    """The ledger belongs to another database than the one that is configured."""


class LimitReached(DatabaseError):
    """Every connection that this process may have is in use."""


class Unreachable(SweeperError):
    """A request was not answered, or could not be made."""


class BadInput(SweeperError):
    """What a person has chosen or typed cannot be made into an answer. Nothing was decided."""

    def __init__(self, message: str, field: str | None = None) -> None:
        super().__init__(message)
        self.field = field  # as the API and the forms name it


class NotEntitled(SweeperError):
    """This person may not decide this wait."""


class NotOpen(SweeperError):
    """The wait has been decided, has changed, or is in a state in which it cannot be answered."""


class Unresolved(SweeperError):
    """It cannot be worked out who is meant, such as who stands in for somebody."""


class LookupFailed(Unresolved):
    """A function that `people` names has failed, so nothing is known of the person for now."""


class Refused(SweeperError):
    """A final step failed a check, before anything ran. `advice` takes the place of the cause's usual advice."""

    def __init__(self, cause: str, detail: str, advice: str | None = None) -> None:
        super().__init__(detail)
        self.cause, self.advice = cause, advice


class Busy(SweeperError):
    """A final step cannot run now, and will be tried again. With a `cause`, its wait needs attention meanwhile."""

    def __init__(self, detail: str, cause: str | None = None) -> None:
        super().__init__(detail)
        self.cause = cause


class Moved(Busy):
    """Somebody else has written to the thread since it was read."""

    def __init__(self) -> None:
        super().__init__("the thread moved on")


class Unconfirmed(SweeperError):
    """The ledger went away while a decision was being written, so it may or may not have been recorded."""


class NotTaken(SweeperError):
    """A run went past a question without reading its answer, or without asking it again."""


class Changed(NotTaken):
    """A node has asked with another payload than the one that waits, and was stopped there."""


class BadOutput(SweeperError):
    """A node has returned a value that would leave its thread unable to load."""

    def __init__(self, node: str, cause: Exception) -> None:
        super().__init__(f'{type(cause).__name__}, because the thread cannot take or store what "{node}" returned')
        self.__cause__ = cause


class NotBuilt(SweeperError):
    """A factory raised when it was called with one thread's values."""


@dataclass(eq=False)
class AlreadyDecided(Exception):  # not a SweeperError: it is an answer to the caller, and no failure of ours
    """An answer came too late. No node has run.

    Attributes:
        thread_id: the thread.
        interrupt_id: the question that was decided.
        actor: who decided: "sweeper", or a person's `metadata["actor"]`, or None.
        action: "reject", "approve", "expire", "answer" or "input".
        decided_at: when.
        open_ids: the questions that can still be answered, by id.
    """

    message: str
    thread_id: str = ""
    interrupt_id: str = ""
    actor: str | None = None
    action: str = ""
    decided_at: datetime | None = None
    open_ids: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        super().__init__(self.message)


class GuardUnavailable(SweeperError):
    """The guard could not make sure that an answer is the only one. No node has run; try again.

    Attributes:
        open_ids: where it matters, the questions that can still be answered, by id.
    """

    def __init__(self, message: str, open_ids: tuple[str, ...] = ()) -> None:
        super().__init__(message)
        self.open_ids = open_ids


class UnknownQuestion(GuardUnavailable):
    """No question that is open could take the answer, so no node has read it. Trying again does not cure this."""


class NeedsApprovers(GuardUnavailable):
    """The question's policy has `needs` or `distinct`, so answers have to go to `POST /api/answer` instead."""


class StillWaiting(GuardUnavailable):
    """New input was refused, because `on_input` is "refuse" and the questions in `open_ids` are open."""


def describe(error: BaseException) -> str:
    """Say what was raised and where. The text of a foreign exception may quote a payload, so it stays out."""
    if isinstance(error, SweeperError):
        return str(error)
    frames = traceback.extract_tb(error.__traceback__)
    own = [frame for frame in frames if "site-packages" not in frame.filename] or frames
    where = f" at {own[-1].filename}:{own[-1].lineno}" if own else ""
    return f"{type(error).__name__}{where}"
