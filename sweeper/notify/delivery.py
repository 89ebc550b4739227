"""What every kind of receiver can do, and how one attempt to deliver a message ends."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from datetime import timedelta

from sweeper.base.outbound import retry_after
from sweeper.notify.messages import Message
from sweeper.policy.people import Person

TIMEOUT = 20.0  # seconds for which a receiver may think. Standard Webhooks advises 15 to 30.
REST = timedelta(minutes=1)  # for a receiver that asks us to slow down, and does not say for how long
LONGEST_REST = timedelta(hours=6)


@dataclass(frozen=True)
class Failure:
    """Why a receiver did not take a message, and whether to try again."""

    detail: str  # never the URL, which is often the secret, nor the receiver's own words, which may quote it
    is_final: bool = False
    rest: timedelta | None = None  # for so long, nothing more is sent to this receiver


@dataclass(frozen=True)
class Delivery:
    """One attempt. A message for several recipients may have been taken for some, and have failed for others."""

    is_taken: bool
    failure: Failure | None = None
    recipients: str | None = None  # for the audit: who got it, where that says more than the receiver's name
    finished: frozenset[str] = frozenset()  # the recipients that a later attempt must leave out
    misses_addressee: bool = False  # only copies were taken, so nobody who is addressed has been told
    given_up: str | None = None  # who has refused it for good, while others are still to be tried

    @classmethod
    def of(cls, failure: Failure | None, recipients: str | None = None) -> "Delivery":
        return cls(failure is None, failure, recipients)


class Destination:
    """Where a receiver's messages go."""

    description = ""
    per_minute: float | None = None  # how many messages its service takes
    has_incidents = False  # what it is told about a wait stays open until it is told that the wait has ended
    is_personal = False  # the configuration says that each message reaches only the person that it names

    can_be_personal = True  # it writes to single people, or hands the person's name to a program

    def address_of(self, person_id: str, person: Person) -> str:
        """The `to` of a notice for this person."""
        return person.email or person_id

    def lacks_address(self, to: str) -> bool:
        """Whether it writes to single people, but cannot write to this one."""
        return False

    def is_private(self, to: str) -> bool:
        """Whether a message for `to` reaches nobody else."""
        return self.is_personal

    def fits(self, message: Message) -> bool:
        """Whether the message can be sent without being cut."""
        return True

    def check(self) -> None:
        """Raises `Unreachable` if it is plain, with nothing sent, that no message could leave this process."""

    def send(self, message: Message) -> Delivery:
        raise NotImplementedError


def http_failure(status: int, headers: Mapping[str, str], final: Collection[int] = (410,)) -> Failure:
    """By default as Standard Webhooks has it: a 404 or a 401 may be a deploy, and only 410 is for good."""
    advice = "; it redirects, so configure the address that it leads to" if 300 <= status < 400 else ""
    asked = timedelta(seconds=min(retry_after(headers) or 0, LONGEST_REST.total_seconds()))
    rest = asked or (REST if status == 429 else None)
    return Failure(f"the receiver answered {status}{advice}", status in final, rest)
