"""Look people up, in the people file or with the user's function."""

import asyncio
import inspect
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from string import ascii_lowercase, ascii_uppercase
from typing import Any

from pydantic import ValidationError

from sweeper.base.errors import ConfigError, LookupFailed, describe
from sweeper.base.importing import resolve
from sweeper.base.plain import jsonable, one_line
from sweeper.policy.people import Person
from sweeper.policy.schema import Config

MOST_CALLS = 16  # at once. Python cannot end a call that hangs, so this bounds the threads that such calls keep.
FAILURE_SECONDS = 30.0  # after which a lookup that has failed is made again, whoever asks
MOST_REMEMBERED = 50_000
# Not `str.lower`, which turns some other letters into ASCII ones, and so could make two addresses one.
_LOWER = str.maketrans(ascii_uppercase, ascii_lowercase)


def lowered(address: str) -> str:
    return address.translate(_LOWER)


class Directory:
    """Making one imports the function, and raises `ConfigError` if that fails."""

    def __init__(self, config: Config) -> None:
        self._listed, self.is_configured = config.listed_people, config.people is not None
        # A payload may name somebody by their address. If it has passed to a successor, it is theirs.
        by_leaving = sorted(self._listed.items(), key=lambda item: not item[1].left)
        self._by_address = {lowered(p.email or name): p for name, p in by_leaving if "@" in (p.email or name)}
        self._function: Callable[[str], Any] | None = None
        if config.people and config.people.source:
            self._function, self._timeout = resolve(config.people.source, config.folder), config.people.timeout
            if not callable(self._function):
                raise ConfigError(f"people.import: {config.people.source} is not a function")
        self._calls = threading.Semaphore(MOST_CALLS)
        self._recent: dict[str, tuple[float, Person | str | None]] = {}  # a text says why the lookup failed

    def find(self, person_id: str, since: float | None) -> Person | None:
        """What the function has said after `since`, a monotonic time, is not asked again. With None, nothing is asked.

        Raises `LookupFailed`.
        """
        if self._function is None:
            return self._listed.get(person_id) or self._by_address.get(lowered(person_id))
        known = self._recent.get(person_id)
        if since is None:
            known = known or (0, "has not been made yet")
        elif known is None or known[0] < (
            max(since, time.monotonic() - FAILURE_SECONDS) if isinstance(known[1], str) else since
        ):
            found = self._ask(self._function, person_id)
            if len(self._recent) >= MOST_REMEMBERED:
                self._recent.clear()
            known = self._recent[person_id] = time.monotonic(), found
        if isinstance(known[1], str):
            raise LookupFailed(f"the lookup of {person_id} {known[1]}")
        return known[1]

    def ids_with(self, address: str) -> list[str]:
        """As far as that is known without a lookup."""
        known = [*self._listed.items(), *((name, found) for name, (_, found) in self._recent.copy().items())]
        return [name for name, p in known if isinstance(p, Person) and lowered(p.email or "") == lowered(address)]

    def _ask(self, function: Callable[[str], Any], person_id: str) -> Person | str | None:
        seconds, call = self._timeout.total_seconds(), Future[Any]()
        if not self._calls.acquire(timeout=seconds):
            return f"was not made, because {MOST_CALLS} earlier ones are still hanging"
        # Not in an executor, whose threads would keep the process from ending.
        threading.Thread(target=self._call, args=(function, person_id, call), name="people", daemon=True).start()
        if not wait([call], seconds).done:
            return "took longer than people.timeout"
        if error := call.exception():
            return f"raised {describe(error)}"
        try:
            return None if call.result() is None else Person.model_validate(call.result())
        except ValidationError as invalid:
            where = one_line(".".join(map(str, invalid.errors()[0]["loc"])), 60)
            return f"gave something other than a person's fields{f': see `{where}`' if where else ''}"

    def _call(self, function: Callable[[str], Any], person_id: str, call: Future[Any]) -> None:
        try:
            found = function(person_id)
            call.set_result(jsonable(asyncio.run(found) if inspect.iscoroutine(found) else found))
        except BaseException as error:
            call.set_exception(error)
        finally:
            self._calls.release()
