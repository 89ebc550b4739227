"""An entry of `tell`, which sends a notice when something has happened to a wait."""

from typing import Annotated

from pydantic import Field

from sweeper.base.notice import Event
from sweeper.policy.fields import AsRole, EventTemplate, OneOrMany, ReceiverName, Section


class Tell(Section):
    """Which events go to which receivers."""

    when: Annotated[list[Event], Field(min_length=1), OneOrMany]
    notify: Annotated[list[ReceiverName], Field(min_length=1), OneOrMany]
    to: Annotated[list[Annotated[EventTemplate, AsRole]], OneOrMany] = Field(default=[])
    """Whom to address, as in a step."""
    title: EventTemplate | None = None
    message: EventTemplate | None = None

    @property
    def templates(self) -> list[object]:
        return [self.to, self.title, self.message]
