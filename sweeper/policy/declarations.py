"""What a policy has to say, because its safety rests on it and the sweeper cannot find it out."""

import re
from collections.abc import Iterator
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from sweeper.policy.rules import Policy
    from sweeper.policy.schema import Config

Fault = tuple[tuple[str | int, ...], str]

_NEVER_RUN = (
    "add `never_run: [NODE]` {where}, with the nodes or tools that only a yes may reach; it stops the run if your "
    "graph reads this no as a yes. `never_run: []` does without that, as a resume route of your own has to"
)
_NO_RECEIVER = (
    "no notice of this policy has a receiver, so the wait would end with nobody told; add `notify: RECEIVER` to a "
    "step above, or `min_notice: none` to this one"
)
_ONE_CALL = re.compile(r"(^payload|\btool_calls|\baction_requests|\breview_configs)\.(-?\d+|any)(\.|$)")


def undeclared(policy: "Policy") -> Iterator[Fault]:
    final, last = policy.final, ("steps", len(policy.steps) - 1)
    has_names = "never_run" in policy.model_fields_set
    if final and final.action == "reject":
        has_names |= "never_run" in final.model_fields_set
        if not (has_names or final.preset == "langchain"):
            yield last, _NEVER_RUN.format(where="to this step")
    for name, choice in policy.own_choices.items():
        if policy.meaning_of(name)[0] == "reject" and not (has_names or "never_run" in choice.model_fields_set):
            yield ("choices", name), _NEVER_RUN.format(where="to this choice or to its policy")
    if policy.choices == "agent_inbox" and not has_names:
        yield ("choices",), _NEVER_RUN.format(where="to this policy")
    if policy.min_notice is not None and not any(step.notify for step in policy.steps[:-1]):
        yield last, _NO_RECEIVER
    for path in filter(_ONE_CALL.search, policy.match if final and final.action == "approve" else ()):
        every = _ONE_CALL.sub(r"\1.*\3", path)
        yield ("match", path), f"an approval releases every call of a batch, so each must match; write {every}"


def unclear_versions(config: "Config") -> Iterator[Fault]:
    for name, graph in config.graphs.items():
        others = [other for other, spec in config.graphs.items() if other != name and not spec.version_of]
        if graph.version_of and graph.version_of not in others:
            known = ", ".join(others) or "there is none"
            yield ("graphs", name, "version_of"), f"name another graph, which has no version_of of its own ({known})"
