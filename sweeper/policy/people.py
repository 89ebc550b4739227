"""The `people` section, and what is known of each person."""

import re
from collections.abc import Iterator
from datetime import date
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field, RootModel, StringConstraints

from sweeper.policy.fields import Day, Fault, PositiveSpan, Reference, Section

LONGEST_ID = 254  # characters, as for a mail address
MOST_MEMBERS = 1000  # of a group, with those of the groups in it
Text = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=LONGEST_ID)]


def folded(name: str) -> str:
    """How ids and addresses are compared. The Kelvin sign is not made the ASCII letter that it resembles."""
    name = name.strip()
    return (
        name.lower()
        if name.isascii()
        else "".join(c if c.lower().isascii() != c.isascii() else c.lower() for c in name)
    )


class People(Section):
    """Where to find people's addresses, managers and absences."""

    file: str | None = Field(default=None, min_length=1)
    """A YAML file with an entry for each person. It reloads like the configuration."""
    source: Reference | None = Field(default=None, alias="import")
    """A function from an id to the fields of such an entry, or to None."""
    authorize: Reference | None = None
    """authorize(person, wait, choice, inputs) gives True, or a sentence that says why they may not decide so."""
    timeout: PositiveSpan = Field(default="5s", validate_default=True)
    """How long one call of either function may take."""

    def _faults(self, context: dict[str, Any]) -> Iterator[Fault]:
        if (self.file and self.source) or not (self.file or self.source or self.authorize):
            yield (), "people needs exactly one of `file: people.yaml` or `import: module:function`"


class Absence(Section):
    """Some days on which a person is away. The first and the last are included."""

    first: Day = Field(alias="from")
    until: Day
    delegate: Text | None = None

    def _faults(self, context: dict[str, Any]) -> Iterator[Fault]:
        if self.until < self.first:
            yield ("until",), "the last day comes before the first"


def _as_list(value: Any) -> Any:
    return [value] if isinstance(value, dict) else value or []


class Person(Section):
    """One entry of the file, or what the function returns."""

    name: Text | None = None
    email: Text | None = None
    slack: Text | None = None
    phone: Annotated[Text, AfterValidator(lambda text: re.sub(r"\(0\)|[\s().-]", "", text))] | None = None
    language: Text | None = None
    """Of their notices and pages: en or zh."""
    members: Annotated[list[Text], Field(max_length=MOST_MEMBERS)] | None = None
    """With this, the entry is a group."""
    manager: Text | None = None
    left: bool = False
    """They can decide nothing, and their waits go to their manager."""
    away: Annotated[list[Absence], BeforeValidator(_as_list)] = Field(default=[])

    def _faults(self, context: dict[str, Any]) -> Iterator[Fault]:
        if "members" in self.model_fields_set and self.members is None:
            yield ("members",), "list the group's people, or write `members: []` if it has none"
        if self.members is not None and (self.away or self.left):
            yield ("members",), "a group cannot be away or leave; change its members instead"

    def absence_on(self, day: date) -> Absence | None:
        """Of several that overlap, one that names a delegate is preferred."""
        current = (absence for absence in self.away if absence.first <= day <= absence.until)
        return min(current, key=lambda absence: absence.delegate is None, default=None)


class PeopleFile(RootModel[dict[str, Annotated[Person, BeforeValidator(lambda entry: entry or {})]]]):
    """The people, by id."""
