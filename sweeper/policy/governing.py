"""Which policy governs a wait, what must be read for it, and whom it names as assignee and requester."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from datetime import datetime
from typing import Any, NamedTuple

from sweeper.base.model import Opaque, Thread, Wait
from sweeper.base.plain import jsonable, one_line, storable
from sweeper.policy.durations import spell
from sweeper.policy.matching import matches
from sweeper.policy.people import LONGEST_ID
from sweeper.policy.rules import Policy
from sweeper.policy.schema import Config
from sweeper.policy.templates import RenderError, render
from sweeper.questions.facts import MISSING, BadValue, Facts, channel_of, present
from sweeper.questions.shapes import described_calls

MOST_ASSIGNEES = 100


def facts_of(config: Config, thread: Thread, wait: Wait) -> Facts:
    return Facts(
        wait, Opaque() if thread.lacks_metadata else thread.metadata, config.type_field.removeprefix("payload.")
    )


def candidates(config: Config, facts: Facts, *, of_any_type: bool = False) -> Iterator[Policy]:
    """A breakpoint is only for the policies that name it: a catch-all's reject would release it."""
    if facts.type is not None:
        policies = config.policies if of_any_type else config.policy_index.for_type(facts.type)
        yield from (policy for policy in policies if policy.breakpoints or not facts.is_breakpoint)


def holds(policy: Policy, conditions: Mapping[str, Any], facts: Facts) -> bool:
    """A policy that approves one tool must not approve the batch that it came in."""
    return matches(conditions, facts, every=policy.final is not None and policy.final.action == "approve")


def governing(config: Config, facts: Facts) -> Policy | None:
    """The first policy that matches. Raises `BadValue` rather than pass over one that might."""
    for policy in candidates(config, facts):
        try:
            if holds(policy, policy.match, facts):
                return policy
        except BadValue as error:
            raise BadValue(f"policy {policy.name}: {error}") from None
    return None


def state_needed(config: Config, thread: Thread, wait: Wait) -> set[str]:
    """The channels named by the policies that the wait may still turn out to match."""
    needed: set[str] = set()
    for policy in candidates(config, facts := facts_of(config, thread, wait)):
        wanted = config.channels(policy, facts.is_breakpoint)
        stateless = {path: value for path, value in policy.match.items() if channel_of(path) not in wanted}
        with suppress(BadValue):
            if not holds(policy, stateless, facts):
                continue
        needed |= wanted
        if len(stateless) == len(policy.match):
            break
    return needed


def _shown_values(policy: Policy, facts: Facts) -> dict[str, Any]:
    values = ((path, facts.get(path)) for path in policy.show)
    return {path: present(value) for path, value in values if value is not MISSING and not isinstance(value, Opaque)}


def shown_fields(policy: Policy, facts: Facts) -> dict[str, Any]:
    """For notices, lists and the audit."""
    return {path: storable(value, 1000) for path, value in _shown_values(policy, facts).items()}


def shown_to_approver(policy: Policy, facts: Facts) -> dict[str, Any]:
    """Uncut. A preset adds the tool calls, since nobody can approve or edit what they cannot see."""
    calls = described_calls(facts.wait.payload) if isinstance(policy.choices, str) else []
    shown: dict[str, Any] = jsonable(_shown_values(policy, facts) | ({"tool_calls": calls} if calls else {}))
    return shown


def template_names(
    policy: Policy, facts: Facts, since: datetime, deadline: datetime | None, now: datetime
) -> dict[str, Any]:
    return {
        **facts.names,
        "interrupt_id": facts.wait.interrupt_id,
        "policy": policy.name,
        "since": since.isoformat(timespec="seconds"),
        "deadline": deadline.isoformat(timespec="seconds") if deadline else None,
        "age": spell(now - since),
    }


class Parties(NamedTuple):
    """The ids of a wait's assignees and of its requester."""

    assignees: tuple[str, ...] = ()
    requester: str | None = None
    problem: str | None = None
    is_requester_unknown: bool = False  # so anybody might be the requester


def parties_of(policy: Policy, names: Mapping[str, Any], reassigned_to: tuple[str, ...] = ()) -> Parties:
    """A requester that is null or empty means that no person asked."""
    assignees, problem = reassigned_to, None
    try:
        assignees = assignees or _ids("assignee", policy.assignee, names)
        if policy.assignee and not assignees:
            raise BadValue("the `assignee` is null or empty")
    except BadValue as error:
        problem = str(error)
    try:
        return Parties(assignees, _id("requester", _filled("requester", policy.requester, names)), problem)
    except BadValue as error:
        return Parties(assignees, None, f"{error}, so only an operator can answer this wait through the sweeper", True)


def is_id(text: str) -> bool:
    return bool(text) and one_line(text, LONGEST_ID) == text


def _filled(key: str, template: Any, names: Mapping[str, Any]) -> Any:
    try:
        return render(template, names, is_id=True)
    except RenderError as error:
        raise BadValue(f"the `{key}` is not known, because {error}") from None


def _ids(key: str, templates: list[str], names: Mapping[str, Any]) -> tuple[str, ...]:
    """Each template may give a list."""
    items = [
        item for value in _filled(key, templates, names) for item in (value if isinstance(value, list) else [value])
    ]
    if len(items) > MOST_ASSIGNEES:
        raise BadValue(f"the `{key}` has more than {MOST_ASSIGNEES} ids; make them a group")
    return tuple(dict.fromkeys(filter(None, (_id(key, item) for item in items))))


def _id(key: str, value: Any) -> str | None:
    if value is None or not (text := str(value).strip()):
        return None
    if type(value) not in (str, int) or not is_id(text):
        raise BadValue(f"the `{key}` is not one id of at most {LONGEST_ID} characters")
    return text
