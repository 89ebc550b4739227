"""From the audience of a notice to a notice for each person, and their personal links."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime
from typing import Any

from sweeper.base.errors import Unresolved
from sweeper.base.notice import TRANSLATIONS, Addressed, Audience, Notice, Staffing, new_id
from sweeper.base.plain import digest, one_line
from sweeper.language import language_of, speaking, tr
from sweeper.ledger.records import WaitRow
from sweeper.notify.delivery import Destination
from sweeper.people.links import personal_link, thread_link
from sweeper.people.roles import Right, Roles, Team
from sweeper.policy.people import Person
from sweeper.policy.schema import Config


class Addressing:
    """Works out the people of one notice. Whatever goes wrong, somebody gets it."""

    def __init__(self, notice: Notice, audience: Audience, roles: Roles, destination: Destination) -> None:
        self._notice, self._audience, self._roles, self._destination = notice, audience, roles, destination
        self._notices: dict[str, Notice] = {}  # by person
        self._escalated: dict[str, str | None] = {}
        self._problems: list[str] = []
        self._missed: list[str] = []  # those in whose place the receiver's usual recipients are told

    def result(self, row: WaitRow | None) -> Addressed:
        """`row` is None if the wait has gone."""
        audience, staffing = self._audience, None
        for role, names in self._meant():
            try:
                self._add_team(role, names, team := self._team(role, names))
                if (
                    role == "assignee"
                    and row
                    and row.assignees == names
                    and not (row.staffing and row.staffing.present)
                ):
                    staffing = Staffing(team.present)
            except Unresolved as error:
                self._miss(f"the manager of {names[0]}" if role == "manager" else ", ".join(names), str(error))
        notices = [notice for person, notice in self._notices.items() if person not in audience.but]
        if self._notice.action == "remind" and row:  # whoever has approved need not be reminded, if others are left
            notices = [n for n in notices if n.person not in {given.person for given in row.approvals}] or notices
        if self._missed:
            notices.append(self._copy(in_place_of=", ".join(dict.fromkeys(filter(None, self._missed)))))
        problem = one_line("; ".join(dict.fromkeys(self._problems)), 800) or None
        return Addressed(notices, self._escalated, problem, staffing)

    def _meant(self) -> Iterator[tuple[str, tuple[str, ...]]]:
        """If somebody is not known, the wait's own row says why, unless there is simply no requester."""
        audience = self._audience
        for role in audience.roles:
            names = tuple(filter(None, [audience.requester])) if role == "requester" else audience.assignees
            if not names and (role != "requester" or len(audience.roles) + len(audience.named) == 1):
                self._missed.append("")
            if role == "manager":
                yield from ((role, (name,)) for name in names)
            elif names:
                yield role, names
        if None in audience.named:
            self._missed.append("")
        yield from (("named", (name,)) for name in audience.named if name)

    def _team(self, role: str, names: tuple[str, ...]) -> Team:
        roles = self._roles
        if role == "assignee":
            return roles.assigned(names, self._audience.requester)
        return roles.team(map(roles.manager_of, names) if role == "manager" else names)

    def _add_team(self, role: str, names: tuple[str, ...], team: Team) -> None:
        """Raises `LookupFailed`. A group's members who are away leave nobody untold while others are there."""
        for person_id, why in team.missed.items():
            if person_id in names or not team.present:
                self._miss(f"the manager of {names[0]}" if role == "manager" else person_id, why)
        if team.vacancy:  # which the wait's own row shows, if it is the assignees'
            self._miss(", ".join(names), None if role == "assignee" else team.vacancy)
        for right in sorted(team.rights, key=lambda right: right.on_behalf_of is None):
            if not right.is_away:
                self._add(role, right, names[0])

    def _miss(self, whom: str, why: str | None) -> None:
        self._missed.append(whom)
        self._problems += [f"{why}, so the notice went to the receiver's usual recipients"] if why else []

    def _add(self, role: str, right: Right, meant: str) -> None:
        roles, notice, person_id = self._roles, self._notice, right.person
        entry = roles.entry(person_id)
        to = self._destination.address_of(person_id, entry or Person())
        should_decide = notice.asks_for_an_answer and (role == "assignee" or notice.action == "escalate")
        should_decide = should_decide and role != "requester" and not person_id.startswith("#")
        may_decide = should_decide and not roles.involves(right, self._audience.requester)
        if should_decide and not may_decide and role != "named":
            self._problems.append(f"{right.principal} or their stand-in is the requester, and may not decide")
        if self._destination.lacks_address(to):
            self._problems.append(f"no address of {person_id} is known, so the receiver's usual recipients were told")
        elif entry is None and roles.directory.is_configured and role != "named" and "@" not in person_id:
            self._problems.append(f"`people` does not know {person_id}, so that id was used as the address")
        if may_decide and notice.action == "escalate":
            self._escalated[person_id] = meant if role == "named" else self._escalated.get(person_id)
        if may_decide or person_id not in self._notices:
            language = language_of(entry.language if entry else None)
            own = self._copy(to=to, person=person_id, on_behalf_of=right.on_behalf_of, language=language)
            self._notices[person_id] = replace(own, may_decide=may_decide, is_listed=bool(entry))

    def _copy(self, **data: Any) -> Notice:
        notice = self._notice
        series = notice.series and digest(notice.series, data.get("person"))
        return replace(notice, id=new_id(), audience=None, series=series, data={**notice.data, **data})


def as_sent(notice: Notice, config: Config, destination: Destination, now: datetime) -> Notice:
    """In its reader's language, and with its link. That may be a personal one, so it must not be stored or logged."""
    http, policy, receiver = config.http, config.by_name.get(notice.policy), config.receivers.get(notice.receiver)
    data, link = dict(notice.data), None
    language = data.get("language") or (receiver.language if receiver else "en")
    title, text = data.pop(TRANSLATIONS, {}).get(language, (notice.title, data["text"]))
    is_wanted = notice.may_decide and notice.asks_for_an_answer and policy and policy.choices and http.link_secret
    with speaking(language):
        lines = [tr("For {whom}", whom=whom), text] if (whom := data.pop("in_place_of", None)) else [text]
        lines += [tr("You stand in for {whom}.", whom=whom)] if (whom := data.get("on_behalf_of")) else []
        if is_wanted and notice.person and destination.is_private(data["to"] or ""):
            link = personal_link(http, notice.key, notice.person, now, notice.is_listed)
            lines += [tr("Answer here (the link is yours alone, so do not forward it): {link}", link=link)]
        elif http.public_url:
            lines += [tr("Details: {link}", link=thread_link(http, notice.thread_id))]
    data |= {"text": "\n".join(lines), "language": language, "person": notice.person, "answer_url": link}
    return replace(notice, title=title, data=data)
