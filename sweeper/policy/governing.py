"""Which policy governs a wait, what must be read for it, and whom it names as assignee and requester."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from datetime import datetime
from typing import Any, NamedTuple

from sweeper.base.model import Opaque, Thread, Wait
from sweeper.base.plain import one_line, storable
from sweeper.policy.durations import spell
from sweeper.policy.matching import matches
from sweeper.policy.people import LONGEST_ID
from sweeper.policy.rules import Policy
from sweeper.policy.schema import Config
from sweeper.policy.templates import RenderError, render
from sweeper.questions.facts import MISSING, BadValue, Facts, channel_of, present


def facts_of(config: Config, thread: Thread, wait: Wait) -> Facts:
    return Facts(wait, thread.metadata, config.type_field.removeprefix("payload."))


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


def shown_fields(policy: Policy, facts: Facts) -> dict[str, Any]:
    values = ((path, facts.get(path)) for path in policy.show)
    return {path: storable(present(v), 1000) for path, v in values if v is not MISSING and not isinstance(v, Opaque)}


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
    """The ids of a wait's assignee and requester."""

    assignee: str | None = None
    requester: str | None = None
    problem: str | None = None
    is_requester_unknown: bool = False  # so anybody might be the requester


def parties_of(policy: Policy, names: Mapping[str, Any], reassigned_to: str | None = None) -> Parties:
    """A requester that is null or empty means that no person asked."""
    assignee, problem = None, None
    try:
        assignee = reassigned_to or _id("assignee", policy.assignee, names)
        if policy.assignee and not assignee:
            raise BadValue("the `assignee` is null or empty")
    except BadValue as error:
        problem = str(error)
    try:
        return Parties(assignee, _id("requester", policy.requester, names), problem)
    except BadValue as error:
        return Parties(assignee, None, f"{error}, so only `sweeper answer` or the agent can answer this wait", True)


def is_id(text: str) -> bool:
    return bool(text) and one_line(text, LONGEST_ID) == text


def _id(key: str, template: str | None, names: Mapping[str, Any]) -> str | None:
    try:
        value = render(template, names)
    except RenderError as error:
        raise BadValue(f"the `{key}` is not known, because {error}") from None
    if value is None or not (text := str(value).strip()):
        return None
    if type(value) not in (str, int) or not is_id(text):
        raise BadValue(f"the `{key}` is not one id of at most {LONGEST_ID} characters")
    return text
