"""Look people up, in the people file or with the user's function, and ask the user's `authorize`."""

import asyncio
import inspect
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Mapping
from concurrent.futures import Future, wait
from typing import Any

from pydantic import ValidationError

from sweeper.base.errors import ConfigError, LookupFailed, NotEntitled, describe
from sweeper.base.importing import resolve
from sweeper.base.plain import jsonable, one_line
from sweeper.language import tr
from sweeper.policy.people import Person, folded
from sweeper.policy.schema import Config

MOST_CALLS = 16  # at once. Python cannot end a call that hangs, so this bounds the threads that such calls keep.
FAILURE_SECONDS = 30.0  # after which a lookup that has failed is made again, whoever asks
MOST_REMEMBERED = 50_000


class Directory:
    """Making one imports the functions, and raises `ConfigError` if that fails."""

    def __init__(self, config: Config) -> None:
        people = config.people
        self._listed, self.is_configured = config.listed_people, bool(people and (people.file or people.source))
        # A payload may name somebody by their address. If it has passed to a successor, it is theirs.
        holders = defaultdict[str, list[str]](list)
        for name, person in self._listed.items():
            holders[folded(person.email or "")].append(name)
        staying = {key: [n for n in names if not self._listed[n].left] or names[-1:] for key, names in holders.items()}
        self._ids = {address: names[0] for address, names in staying.items() if address and len(names) == 1}
        self._ids |= {folded(name): name for name in self._listed}
        self._function = _imported("import", people.source if people else None, config)
        self._authorize = _imported("authorize", people.authorize if people else None, config)
        self._timeout = people.timeout.total_seconds() if people else 0
        self._calls = threading.Semaphore(MOST_CALLS)
        self._recent: dict[str, tuple[float, Person | str | None]] = {}  # a text says why the lookup failed

    def find(self, person_id: str, since: float | None) -> Person | None:
        """What the function has said after `since`, a monotonic time, is not asked again. With None, nothing is asked.

        Raises `LookupFailed`.
        """
        if self._function is None:
            return self._listed.get(self.id_of(person_id))
        known = self._recent.get(person_id)
        if since is None:
            known = known or (0, "has not been made yet")
        elif known is None or known[0] < (
            max(since, time.monotonic() - FAILURE_SECONDS) if isinstance(known[1], str) else since
        ):
            found = self._look_up(self._function, person_id)
            if found is None and person_id != folded(person_id):
                found = self._look_up(self._function, folded(person_id))
            if len(self._recent) >= MOST_REMEMBERED:
                self._recent.clear()
            known = self._recent[person_id] = time.monotonic(), found
        if isinstance(known[1], str):
            raise LookupFailed(f"the lookup of {person_id} {known[1]}")
        return known[1]

    def id_of(self, name: str) -> str:
        """The same for each spelling of one person. An address that several share names none of them."""
        return self._ids.get(folded(name), folded(name))

    def is_entry_of(self, name: str, entry: Person) -> bool:
        """In the people file."""
        return self._listed.get(self.id_of(name)) is entry

    def ids_with(self, address: str) -> list[str]:
        """As far as that is known without a lookup."""
        known = [*self._listed.items(), *((name, found) for name, (_, found) in self._recent.copy().items())]
        wanted = folded(address)
        return [name for name, p in known if isinstance(p, Person) and wanted in (folded(name), folded(p.email or ""))]

    def require_authorized(self, person: str, wait: Mapping[str, Any], choice: str | None, inputs: Any) -> None:
        """Raises `NotEntitled` with the user's own sentence, or `LookupFailed`. Only `True` is a yes."""
        if self._authorize is None:
            return
        try:
            verdict = self._call(self._authorize, person, _Wait(jsonable(wait)), choice, jsonable(inputs))
        except LookupFailed as failure:
            raise LookupFailed(f"people.authorize {failure}") from None
        if not isinstance(verdict, bool | str):
            raise LookupFailed("people.authorize gave neither True nor a sentence")
        if verdict is not True:
            raise NotEntitled(one_line(verdict or tr("you are not authorized to decide this"), 1000))

    def _look_up(self, function: Callable[..., Any], person_id: str) -> Person | str | None:
        try:
            return None if (found := self._call(function, person_id)) is None else Person.model_validate(found)
        except LookupFailed as failure:
            return str(failure)
        except ValidationError as invalid:
            where = one_line(".".join(map(str, invalid.errors()[0]["loc"])), 60)
            return f"gave something other than a person's fields{f': see `{where}`' if where else ''}"

    def _call(self, function: Callable[..., Any], *arguments: Any) -> Any:
        """Raises `LookupFailed`, with the end of a sentence."""

        def work() -> None:
            try:
                found = function(*arguments)
                call.set_result(jsonable(asyncio.run(found) if inspect.iscoroutine(found) else found))
            except BaseException as error:
                call.set_exception(error)
            finally:
                self._calls.release()

        call = Future[Any]()
        if not self._calls.acquire(timeout=self._timeout):
            raise LookupFailed(f"was not made, because {MOST_CALLS} earlier ones are still hanging")
        # Not in an executor, whose threads would keep the process from ending.
        threading.Thread(target=work, name="people", daemon=True).start()
        if not wait([call], self._timeout).done:
            raise LookupFailed("took longer than people.timeout")
        if error := call.exception():
            raise LookupFailed(f"raised {describe(error)}")
        return call.result()


class _Wait(dict[str, Any]):
    """What `authorize` gets. Its keys are also attributes."""

    def __init__(self, values: Mapping[str, Any]) -> None:
        super().__init__(values)
        vars(self).update(values)


def _imported(key: str, reference: str | None, config: Config) -> Callable[..., Any] | None:
    function: Callable[..., Any] | None = resolve(reference, config.folder) if reference else None
    if reference and not callable(function):
        raise ConfigError(f"people.{key}: {reference} is not a function")
    return function
