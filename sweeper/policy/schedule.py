"""Which steps of a policy are due on a wait, and when. No I/O and no clock: `now` is an argument."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from itertools import islice
from typing import NamedTuple

from sweeper.base.notice import Sent
from sweeper.policy.calendars import WallTime
from sweeper.policy.rules import Policy, Step

ENDLESS_SHOWN = 10  # repeats of a reminder that never ends
MOST_SHOWN = 1000


@dataclass(frozen=True, slots=True)
class History:
    """What a wait's schedule depends on, besides its policy."""

    since: datetime
    governed_since: datetime  # when its policy last changed, or became its policy
    deadline: datetime | None = None  # from `deadline_from`
    sent: Mapping[str, Sent] = field(default_factory=dict)
    notified_at: datetime | None = None  # when its first notice was delivered
    released_at: datetime | None = None  # when its expiry was lifted
    hold_until: datetime | None = None  # of a hold that was given while it was open
    earlier_hold_until: datetime | None = None  # of a hold that was given on its thread before it was asked
    extended_to: datetime | None = None


class Due(NamedTuple):
    """A step, and when it is due on one wait."""

    step: Step
    at: datetime


@dataclass(frozen=True, slots=True)
class Plan:
    """Works out when each of a policy's steps is due on one wait."""

    policy: Policy
    history: History
    time: WallTime = field(default_factory=WallTime)
    grace: timedelta = timedelta()

    @property
    def overdue_at(self) -> datetime | None:
        """When the first step is scheduled, whatever delays it."""
        times = [self._scheduled(step) for step in self.policy.steps[:1] + self.policy.steps[-1:]]
        return min(times, default=None)

    @property
    def target_at(self) -> datetime | None:
        """When a person should have answered. No hold, extension or grace moves it."""
        if self.policy.target:
            return self.time.add(self.history.since, self.policy.target)
        return self._scheduled(self.policy.final) if self.policy.final else None

    @property
    def awaits_notice(self) -> bool:
        """Whether the final step cannot run until a notice has been delivered."""
        return self.policy.min_notice is not None and self.history.notified_at is None

    def final(self) -> Due | None:
        """The final step, at the earliest time that it may run."""
        step, history = self.policy.final, self.history
        if step is None:
            return None
        times = [self._held(self._scheduled(step))]
        if grace := min(self.grace, step.after):
            times.append(history.governed_since + grace)
        if history.extended_to:
            times.append(history.extended_to)
        if history.earlier_hold_until and history.earlier_hold_until > history.since:
            whole_time = max(self.time.between(history.since, self._scheduled(step)), timedelta())
            times.append(self.time.add(history.earlier_hold_until, whole_time))
        if history.released_at:
            times.append(self.time.add(history.released_at, step.after))
        if self.policy.min_notice and history.notified_at:
            times.append(self.time.add(history.notified_at, self.policy.min_notice))
        return Due(step, max(times))

    def next_notice(self) -> Due | None:
        upcoming = (next(self._unsent(name, step), None) for name, step in self._notice_steps())
        return min(filter(None, upcoming), key=lambda due: due.at, default=None)

    def due_notice(self, now: datetime) -> tuple[Due | None, Mapping[str, Sent]]:
        """The notice to send now, and the history once it is sent.

        After downtime only the last overdue step is sent, once; the others count as passed. One that goes only to
        the log does not take the place of a notice that the final step waits for.
        """
        latest, sent = None, dict(self.history.sent)
        for name, step in self._notice_steps():
            due = next(self._unsent(name, step), None)
            if due and due.at <= now:
                last = max(0, self._occurrences(step, now) - 1)
                if step.notify or not (latest and latest.step.notify and self.awaits_notice):
                    latest = Due(step, max(due.at, self._occurrence(step, last)))
                sent[name] = Sent(max(sent[name].count + 1 if name in sent else 1, last + 1), now)
        return latest, sent

    def schedule(self, now: datetime) -> list[Due]:
        """The steps still to come, in order, if nobody answers."""
        final = self.final()
        steps: list[Due] = []
        for name, step in self._notice_steps():
            limit = MOST_SHOWN if final or step.times else ENDLESS_SHOWN
            for due in islice(self._unsent(name, step), limit):
                if final and due.at > max(final.at, now):
                    break
                steps.append(due)
        return sorted([*steps, *filter(None, [final])], key=lambda due: due.at)

    def _notice_steps(self) -> Iterator[tuple[str, Step]]:
        """Named by action and rank, and not by time or text, so that an edit resends nothing."""
        for index, step in enumerate(self.policy.steps):
            if not step.is_final:
                rank = sum(other.action == step.action for other in self.policy.steps[:index])
                yield f"{step.action}:{rank}", step

    def _unsent(self, name: str, step: Step) -> Iterator[Due]:
        sent = self.history.sent
        count = sent[name].count if name in sent else 0
        index = min(count, 1)
        if earlier := [item.at for key, item in sent.items() if key.startswith(step.action)]:
            index = max(index, self._occurrences(step, max(earlier)))
        limit = (step.times or float("inf")) if step.every else 1
        while max(count, index) < limit:
            yield Due(step, self._held(self._occurrence(step, index)))
            count, index = count + 1, index + 1

    def _occurrence(self, step: Step, index: int) -> datetime:
        return self.time.add(self.history.since, step.after + index * (step.every or timedelta()))

    def _occurrences(self, step: Step, until: datetime) -> int:
        """How many times the step is scheduled up to and including a moment."""
        elapsed = self.time.between(self.history.since, until)
        if until < self.history.since or elapsed < step.after:
            return 0
        count = (elapsed - step.after) // step.every + 1 if step.every else 1
        return min(count, step.times or count)

    def _scheduled(self, step: Step) -> datetime:
        return self.history.deadline if step.is_final and self.history.deadline else self._occurrence(step, 0)

    def _held(self, moment: datetime) -> datetime:
        return max(moment, self.history.hold_until or moment)
