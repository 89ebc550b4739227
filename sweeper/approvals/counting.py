"""Which approvals count towards a policy's `needs`, by the people of this moment, and whom `distinct` rules out."""

import json
from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property
from typing import Any

from sweeper.approvals.question import Question
from sweeper.base.errors import NotEntitled
from sweeper.decisions.admission import since
from sweeper.language import tr
from sweeper.ledger.records import Approval
from sweeper.people.roles import Right


class Tally:
    """Of one undecided wait. Any method may raise `LookupFailed`."""

    def __init__(self, question: Question, looked_up_after: float) -> None:
        self._question, self._roles = question, question.roles(looked_up_after)

    @cached_property
    def standing(self) -> list[Approval]:
        """The approvals so far that still count, with their values decrypted."""
        unseal = self._question.context.source.unseal
        texts = ((a, unseal(a.values) if a.is_sealed else a.values) for a in self.stored)
        return [replace(approval, values=text, is_sealed=False) for approval, text in texts if text is not None]

    @cached_property
    def stored(self) -> list[Approval]:
        """The same, as the wait's row has them."""
        return list(filter(self._counts, self._question.row.approvals if self._question.row else ()))

    @cached_property
    def _principals(self) -> set[str]:
        row, subject = self._question.row, self._question.subject
        return (
            {right.principal for right in self._roles.responsible(row, subject.policy if subject else None)}
            if row
            else set()
        )

    def _counts(self, approval: Approval) -> bool:
        roles, right, row = self._roles, _right(approval), self._question.row
        is_gone = approval.is_listed and roles.directory.is_configured and roles.entry(approval.person) is None
        is_barred = any(roles.involves(right, other) for other in (row.requester if row else None, *self._earlier))
        is_theirs = approval.by_operator or any(roles.is_same(approval.principal, name) for name in self._principals)
        return is_theirs and not (is_gone or is_barred or roles.has_left(approval.person))

    @cached_property
    def _earlier(self) -> list[str | None]:
        """Under `distinct`, all who have approved the thread's other questions. None is somebody who gave no name."""
        question = self._question
        if not (question.subject and question.subject.policy.distinct):
            return []
        record = question.assessment.record
        answers = (d for d in record.decisions if not (d.by_timeout or d.means == "reject" or d.place.is_breakpoint))
        of_this_run = (decision for decision in answers if not since(decision, question.context.source).new_input)
        names = [name for d in of_this_run for name in (d.actor, *d.approvers, *d.principals)]
        others = (approval for row in record.waits if row.key != question.key for approval in row.approvals)
        return names + [name for approval in others for name in (approval.person, approval.principal)]

    def bar_to(self, right: Right) -> str | None:
        """Why this person may reject the request, but not approve it."""
        if any(self._roles.involves(right, other) for other in self._earlier):
            return tr(
                "nobody may approve this request who has approved an earlier step of it, or stands in for one who has"
            )
        if None in self._earlier:
            return tr("it is not known who approved an earlier step of this request, so an operator has to decide it")
        return None

    def require_no_bar(self, right: Right, is_operator: bool) -> None:
        """An operator can find out who gave an answer that has no name."""
        is_known = any(self._roles.involves(right, other) for other in self._earlier)
        if (bar := self.bar_to(right)) and (is_known or not is_operator):
            raise NotEntitled(bar)

    def is_own(self, approval: Approval, right: Right) -> bool:
        """A stand-in and the person for whom they stand in count once."""
        return any(self._roles.involves(right, other) for other in (approval.person, approval.principal))

    def agreeing(self, new: Approval) -> list[Approval]:
        """The approvals of different people that add up with this one, which is the last of them."""
        found = [new]
        for approval in reversed(self.standing):
            is_same = (approval.choice, approval.values) == (new.choice, new.values)
            if is_same and not any(self.is_own(other, _right(approval)) for other in found):
                found.insert(0, approval)
        return found

    def differing(self, new: Approval) -> list[Approval]:
        """Other people's approvals with another choice or other values."""
        others = (approval for approval in self.standing if not self.is_own(approval, _right(new)))
        return [approval for approval in others if (approval.choice, approval.values) != (new.choice, new.values)]


def _right(approval: Approval) -> Right:
    return Right(approval.person, approval.principal)


def described(approvals: Iterable[Approval]) -> list[dict[str, Any]]:
    """For a page or the API."""
    return [
        {
            "person": a.person,
            "on_behalf_of": _right(a).on_behalf_of,
            "choice": a.choice,
            "input": json.loads(a.values),
            "at": a.at,
        }
        for a in approvals
    ]
