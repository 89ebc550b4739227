"""Which policy governs a wait, what must be read for it, and the order that its final step gives."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from datetime import datetime
from typing import Any

from sweeper.errors import Refused
from sweeper.model import Attention, FinalAction, Opaque, Order, Thread, Wait
from sweeper.plain import storable
from sweeper.policy.answers import check_answer, preset_answer
from sweeper.policy.durations import spell
from sweeper.policy.facts import MISSING, BadValue, Facts, channel_of
from sweeper.policy.matching import matches
from sweeper.policy.rules import Policy
from sweeper.policy.schema import Config
from sweeper.policy.templates import RenderError, render


def facts_of(config: Config, thread: Thread, wait: Wait) -> Facts:
    return Facts(wait, thread.metadata, config.type_field.removeprefix("payload."))


def candidates(config: Config, facts: Facts) -> Iterator[Policy]:
    """A breakpoint is only for the policies that name it: a catch-all's reject would release it."""
    if facts.type is not None:
        yield from (policy for policy in config.policies if policy.breakpoints or not facts.is_breakpoint)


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
    facts = facts_of(config, thread, wait)
    needed: set[str] = set()
    for policy in candidates(config, facts):
        wanted = policy.channels(facts.is_breakpoint)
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
    return {path: storable(v, 1000) for path, v in values if v is not MISSING and not isinstance(v, Opaque)}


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


def order_for(config: Config, policy: Policy, facts: Facts, names: Mapping[str, Any]) -> Order:
    """Raises `Refused` if the answer cannot be made, or does not fit the question."""
    step, wait = policy.final, facts.wait
    assert step is not None
    action: FinalAction = step.action  # type: ignore[assignment]
    try:
        answer = preset_answer(step.preset, wait, facts.type) if step.preset else render(step.answer, names)
        update = render(step.update, names)
    except RenderError as error:
        raise Refused(Attention.BAD_ANSWER, str(error)) from None
    if action != "expire":
        check_answer(action, answer, wait)
    name = config.graph_of(policy)
    graph = config.graphs[name] if name else None
    return Order(
        *wait.key,
        action=action,
        policy=policy.name,
        graph=name,
        answer=answer,
        update=update,
        never_run=tuple(step.never_run),
        interrupt_before=(*(graph.interrupt_before if graph else ()), *config.breakpoints),
        interrupt_after=tuple(graph.interrupt_after if graph else ()),
        close=step.close,
        max_attempts=config.resume.max_attempts,
    )
