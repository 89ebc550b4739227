"""The orders that a policy's final step gives for one wait: one for each graph that the policy lists."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from sweeper.base.errors import Refused
from sweeper.base.model import Cause, FinalAction, Opaque, Order
from sweeper.base.plain import jsonable
from sweeper.policy.rules import Policy, Step
from sweeper.policy.schema import Config
from sweeper.policy.templates import RenderError, render
from sweeper.questions.answers import check_answer, preset_answer
from sweeper.questions.facts import MISSING, Facts
from sweeper.questions.shapes import NOT_RUN, is_tool_reply, tool_names


def orders_for(config: Config, policy: Policy, facts: Facts, names: Mapping[str, Any]) -> tuple[Order, ...]:
    """Raises `Refused` if the answer cannot be made, or does not fit the question."""
    assert policy.final
    return on_each_graph(config, policy, facts, _order(config, policy, policy.final, facts, names))


def fallback_orders(
    config: Config, policy: Policy, facts: Facts, names: Mapping[str, Any], reason: str
) -> tuple[Order, ...]:
    """What `otherwise: close` orders. Nothing about the wait can make these impossible."""
    assert policy.final
    step = policy.final.as_close()
    try:
        order = _order(config, policy, step, facts, names)
    except Refused:
        order = _order(config, policy, step.model_copy(update={"update": None}), facts, names)
    order = replace(order, otherwise=reason, tool_replies=order.tool_replies or {"messages": NOT_RUN})
    return on_each_graph(config, policy, facts, order)


def _order(config: Config, policy: Policy, step: Step, facts: Facts, names: Mapping[str, Any]) -> Order:
    wait = facts.wait
    action: FinalAction = step.action  # type: ignore[assignment]
    try:
        answer = preset_answer(step.preset, wait, facts.type) if step.preset else render(step.answer, names)
        update, tool_replies = _split_tool_replies(render(step.update, names))
    except RenderError as error:
        raise Refused(Cause.BAD_ANSWER, str(error)) from None
    if step.closes and "messages" not in (update or {}):
        tool_replies = {"messages": NOT_RUN, **(tool_replies or {})}
    if action != "expire":
        check_answer(action, answer, wait)
    return Order(
        *wait.key,
        means=action,
        policy=policy.name,
        answer=answer,
        update=update,
        never_run=policy.forbidden_after_reject if action == "reject" else tuple(step.never_run),
        interrupt_before=config.breakpoints,
        shown=policy.shown_of_payload if action == "approve" else (),
        tools=tool_names(wait.payload) if action == "approve" else (),
        close=step.closes,
        max_attempts=config.resume.max_attempts,
        tool_replies=tool_replies if step.closes else None,
    )


def _split_tool_replies(update: dict[str, Any] | None) -> tuple[dict[str, Any] | None, dict[str, str] | None]:
    """The update without tool replies that lack an id, and the text of the replies under each state key.

    A question often does not say which calls wait, so closing takes their ids from the thread's messages.
    """
    kept, texts = {}, {}
    for name, value in (update or {}).items():
        if isinstance(value, list) and (replies := [item for item in value if is_tool_reply(item)]):
            texts[name] = replies[0].get("content", NOT_RUN)
            if not (value := [item for item in value if not is_tool_reply(item) or item["tool_call_id"]]):
                continue
        kept[name] = value
    return kept or None, texts or None


def on_each_graph(config: Config, policy: Policy | None, facts: Facts, order: Order) -> tuple[Order, ...]:
    """A graph is left out if the wait lacks a field of its `context_from`. Closing goes ahead without the field."""
    orders, lacking = [], []
    for name in config.graphs_of(policy):
        graph = config.graphs[name]
        values = {key: facts.get(path) for key, path in graph.context_from.items()} if order.needs_graph else {}
        known = {key: value for key, value in values.items() if value is not MISSING and not isinstance(value, Opaque)}
        if order.action != "expire" and (missing := values.keys() - known.keys()):
            lacking.append(f"graphs.{name}.context_from names {graph.context_from[min(missing)]}")
            continue
        before, after = (*graph.interrupt_before, *config.breakpoints), tuple(graph.interrupt_after)
        context = jsonable(known) or None
        order = replace(order, repeatable=config.repeatable(name), agent=graph.source and config.agent_of(name))
        orders.append(replace(order, graph=name, context=context, interrupt_before=before, interrupt_after=after))
    if lacking and not orders:
        raise Refused(Cause.BAD_VALUE, f"{lacking[0]}, which this wait lacks or which cannot be read")
    return tuple(orders) or (order,)
