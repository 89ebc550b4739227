"""A policy and its steps, with what must hold between their keys."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import timedelta
from functools import cached_property
from itertools import chain
from typing import Annotated, Any, Literal
from unicodedata import normalize

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    TypeAdapter,
    ValidationInfo,
    ValidatorFunctionWrapHandler,
    WrapValidator,
    model_validator,
)

from sweeper.base.model import FINAL_ACTIONS, Meaning
from sweeper.policy import templates
from sweeper.policy.durations import SHARE, parse_duration
from sweeper.policy.events import Tell
from sweeper.policy.fields import (
    AsRole,
    CalendarName,
    ChoiceAnswer,
    Condition,
    Fault,
    FieldPath,
    GraphName,
    Names,
    OneOrMany,
    PositiveSpan,
    ReceiverName,
    Section,
    Span,
    Template,
    Templated,
    Word,
)
from sweeper.policy.inputs import KindOrAsk
from sweeper.policy.matching import GLOB, allows
from sweeper.questions.facts import BREAKPOINT

MEANINGS: dict[str, Meaning] = {"approve": "approve", "edit": "approve", "reject": "reject"}  # of choices, by name
PRESETS = ("langchain", "agent_inbox")
DAYS_ARE_AMBIGUOUS = (
    "under a calendar a day may mean 24 working hours or one working day; write hours, such as 8h for a day of eight"
)
_ONLY_MARK = ". With `close: false` it only marks the wait, and a late answer without the guard still runs"
_NO_ANSWER = (
    "reject needs exactly one of `answer: VALUE` (what your node reads as a no, such as `answer: false`) or `preset: "
    'timeout` ({"type": ..., "ok": false, "timeout": true}); there is no default, because `if interrupt(...):` reads '
    "any dict as yes"
)
_OUT_OF_ORDER = "this step is due before the one above it; `after` counts from the wait's start, so put them in order"
_NO_MEANING = "add `means: approve`, `means: reject` or `means: other` to this choice, so that `never_run` guards a no"
_ONLY_FOR = {
    "every": ("remind", "escalate"),
    "times": ("remind", "escalate"),
    "answer": ("reject", "approve"),
    "preset": ("reject",),
    "never_run": ("reject", "approve"),
    "otherwise": ("reject", "approve"),
    "update": FINAL_ACTIONS,
    "min_notice": FINAL_ACTIONS,
    "close": ("expire",),
}
MOST_TYPES = 2000  # the index remembers no more types than this, because an agent may make up any number
_NEVER_RUN = (
    "add `never_run: [NODE]` {where}, with the nodes or tools that only a yes may reach; it stops the run if your "
    "graph reads this no as a yes. `never_run: []` does without that, as a resume route of your own has to"
)
_NO_RECEIVER = (
    "no notice of this policy has a receiver, so the wait would end with nobody told; add `notify: RECEIVER` to a "
    "step above, or `min_notice: none` to this one"
)
_ONE_CALL = re.compile(r"(^payload|\btool_calls|\baction_?[rR]equests|\breview_?[cC]onfigs)\.(-?\d+|any)(\.|$)")


def _span_or_none(value: Any, validate: ValidatorFunctionWrapHandler) -> Any:
    """Pydantic would report a fault once for each form."""
    return value if value in (None, "none") else parse_duration(value)


class Step(Section):
    """One thing to do, some time after a wait began."""

    after: Span
    """How long after the wait began, in the calendar's working time if the policy has one."""
    action: Literal["remind", "escalate", "reject", "approve", "expire"]
    notify: Annotated[list[ReceiverName], OneOrMany] = Field(default=[])
    """Receivers. A reminder or escalation with none goes to the log."""
    to: Annotated[list[Annotated[Template, AsRole]], OneOrMany] = Field(default=[])
    """Whom to address, such as "{{ state.initiator }}". With an `assignee`: also assignee, manager and requester."""
    title: Template | None = None
    message: Template | None = None
    every: PositiveSpan | None = None
    """Repeat the notice."""
    times: int | None = Field(default=None, ge=1)
    """How often in all. Without it the notice repeats until the wait ends."""
    answer: Templated = None
    """What interrupt() returns: any JSON value but null."""
    preset: Literal["timeout", "langchain", "agent_inbox"] | None = None
    update: dict[str, Templated] | None = None
    """State to write with the answer, or when closing."""
    never_run: Names = Field(default=[])
    """Nodes and tools, at any depth, that this step's run must not start."""
    otherwise: Literal["close"] | None = None
    """If the answer cannot be given, end the run without running a node."""
    min_notice: Annotated[Span | Literal["none"] | None, WrapValidator(_span_or_none)] = None
    """No sooner than this after a receiver accepted a notice. By default 0s, if the policy has notices."""
    close: bool = True
    """With false, an expiry only marks the wait, and leaves the question open in LangGraph."""

    @property
    def closes(self) -> bool:
        return self.action == "expire" and self.close

    @property
    def needs_graph(self) -> bool:
        """Of a final step. One that only marks the wait does not."""
        return self.action != "expire" or self.close

    @property
    def is_final(self) -> bool:
        return self.action in FINAL_ACTIONS

    def as_close(self) -> "Step":
        """The step that `otherwise: close` takes. An approval's update and wording would claim what did not happen."""
        dropped = ("answer", "preset", "otherwise", *(("update", "title", "message") * (self.action == "approve")))
        return self.model_copy(update={**dict.fromkeys(dropped), "action": "expire", "close": True, "never_run": []})

    def _faults(self, context: dict[str, Any]) -> Iterator[Fault]:
        for key, actions in _ONLY_FOR.items():
            if key in self.model_fields_set and self.action not in actions:
                yield (key,), f"{key} is only for {' and '.join(actions)}, not for {self.action}"
        if self.times and self.times > 1 and not self.every:
            yield ("times",), "times needs `every`, which says how far apart they are"
        if self.action == "reject" and (self.answer is None) == (self.preset is None):
            yield (), _NO_ANSWER
        if self.action == "approve" and self.answer is None:
            yield (), "approve needs `answer: VALUE`, which your node reads as a yes"
        if self.action == "expire" and self.update and not self.close:
            yield ("update",), "an expiry writes state only when it ends the run; remove `close: false`"


class Choice(Section):
    """One way in which a person may answer."""

    answer: ChoiceAnswer
    """What interrupt() returns. Its templates may also name `comment`, `person`, `approvers` and `input.NAME`."""
    means: Literal["approve", "reject", "other"] | None = None
    """Only the choices named approve, edit and reject can do without it."""
    never_run: Names = Field(default=[])
    """Nodes and tools that this choice's run must not start. By default, for a rejection, those of its policy."""
    ask: dict[Word, KindOrAsk] = Field(default={})
    """The values that the person has to give, each with its kind, or with its `kind`, `min` and `max`."""
    label: str | None = Field(default=None, min_length=1, max_length=100)
    """The button's text. By default the choice's name."""

    def _faults(self, context: dict[str, Any]) -> Iterator[Fault]:
        if self.answer is None:
            yield ("answer",), "LangGraph takes null for no answer; give any other value"
        if unasked := templates.inputs_named(self.answer) - self.ask.keys():
            yield ("answer",), f"it names input.{min(unasked)}; add `ask: {{{min(unasked)}: text}}`"


def _preset_or_own(value: Any, validate: ValidatorFunctionWrapHandler, info: ValidationInfo) -> Any:
    """Pydantic would report a fault once for each of the two forms."""
    if isinstance(value, dict):
        return _OWN_CHOICES.validate_python(value, context=info.context)
    if value not in (None, *PRESETS):
        raise ValueError(f"write {' or '.join(PRESETS)}, or choices of your own such as `approve: {{answer: true}}`")
    return validate(value)


_OWN_CHOICES = TypeAdapter(dict[Word, Choice], config={"defer_build": True})


class Policy(Section):
    """The steps for the waits that match."""

    name: Annotated[str, AfterValidator(lambda name: normalize("NFC", name))] = Field(min_length=1, max_length=100)
    match: dict[FieldPath, Condition]
    """All keys must hold. The first policy that matches a wait governs it."""
    graph: Annotated[list[GraphName], OneOrMany] = Field(default=[])
    """Of several, the one that fits the thread is used. May be left out when there is one graph."""
    calendar: CalendarName | None = None
    deadline_from: FieldPath | None = None
    """A field whose time replaces that of the final step."""
    show: Annotated[list[FieldPath], OneOrMany] = Field(default=[])
    """The fields that notices, the page and the audit may show."""
    link: Template | None = None
    """Where an approver can answer; it ends the default texts."""
    help: Template | None = None
    """Advice for whoever decides, such as whom to ask."""
    assignee: Annotated[list[Template], OneOrMany] = Field(default=[])
    """The people or groups who should answer, such as finance or "{{ payload.approver }}"."""
    needs: int | None = Field(default=None, ge=1, le=20)
    """How many different people must approve. One rejection decides."""
    distinct: bool = False
    """Nobody may approve who has approved an earlier question since the thread's last new input."""
    requester: Template | None = None
    """The id of the person who asked, who may never decide."""
    target: PositiveSpan | None = None
    """The time within which a person should answer. By default the time of the final step."""
    choices: Annotated[
        Literal["langchain", "agent_inbox"] | dict[str, Choice] | None, WrapValidator(_preset_or_own)
    ] = None
    """What a person may answer from a link, the page or the command line: a preset, or choices by name."""
    never_run: Names = Field(default=[])
    """Nodes and tools that no rejection may start, whether it is a timeout's or a person's."""
    identify_by: Annotated[list[FieldPath], OneOrMany] | None = None
    """The fields that tell this question from any other that its node asks. By default the whole payload."""
    steps: list[Step] = Field(default=[])
    tell: Annotated[list[Tell], BeforeValidator(lambda v: [v] if isinstance(v, dict) else v)] = Field(default=[])

    @model_validator(mode="before")
    @classmethod
    def _with_shares_of_target(cls, given: Any) -> Any:
        """`after: 50%` lets policies with different targets share their steps."""
        with suppress(ValueError, TypeError, LookupError, AttributeError):  # the keys' own checks say what is wrong
            target = parse_duration(given["target"]).total_seconds()

            def timed(key: str, value: Any) -> Any:
                share = key in ("after", "every", "min_notice") and SHARE.fullmatch(str(value).strip())
                return f"{target * float(share[1]) / 100:.3f}s" if share else value

            return given | {"steps": [{key: timed(key, v) for key, v in step.items()} for step in given["steps"]]}
        return given

    @property
    def needs_approvers(self) -> bool:
        """The guard knows no people, so it takes no answer to such a policy's waits."""
        return self.needs is not None or self.distinct

    @cached_property
    def shown_of_payload(self) -> tuple[str, ...]:
        """The shown fields that a node could change when it runs again. The state is stored, so it cannot change."""
        return tuple(filter(_is_of_payload, self.show))

    @cached_property
    def own_choices(self) -> dict[str, Choice]:
        return self.choices if isinstance(self.choices, dict) else {}

    @cached_property
    def forbidden_after_reject(self) -> tuple[str, ...]:
        of_step = self.final.never_run if self.final and self.final.action == "reject" else []
        return tuple(dict.fromkeys([*self.never_run, *of_step]))

    @cached_property
    def forbidden_names(self) -> list[str]:
        """All that it names under `never_run`."""
        lists = [self.never_run, *(s.never_run for s in self.steps), *(c.never_run for c in self.own_choices.values())]
        return [name for names in lists for name in names]

    def meaning_of(self, name: str) -> tuple[Meaning, tuple[str, ...]]:
        """What a choice means, and what its run must not start."""
        choice = self.own_choices.get(name)
        means = (choice and choice.means) or MEANINGS.get(name, "other")
        if choice and "never_run" in choice.model_fields_set:
            return means, tuple(choice.never_run)
        return means, self.forbidden_after_reject if means == "reject" else ()

    @cached_property
    def final(self) -> Step | None:
        return self.steps[-1] if self.steps and self.steps[-1].is_final else None

    @cached_property
    def min_notice(self) -> timedelta | None:
        """How long after an accepted notice the final step may run, or None if it need not wait for one."""
        given = self.final.min_notice if self.final and len(self.steps) > 1 else "none"
        return None if isinstance(given, str) else given or timedelta()

    @cached_property
    def types(self) -> list[str]:
        """The types that it names in full."""
        named = _values(self.match.get("type"))
        return [kind for kind in named if isinstance(kind, str) and not GLOB.search(kind)]

    @cached_property
    def breakpoints(self) -> tuple[str, ...]:
        """The nodes whose static breakpoints it governs."""
        return tuple(map(str, _values(self.match.get("node")))) if BREAKPOINT in self.types else ()

    @cached_property
    def paths(self) -> frozenset[str]:
        """Every fact that it names."""
        texts: list[Any] = [
            [self.link, self.help, self.assignee, self.requester],
            [tell.templates for tell in self.tell],
        ]
        texts += [[step.to, step.title, step.message, step.answer, step.update] for step in self.steps]
        texts += [[c.answer, [[a.min, a.max] for a in c.ask.values()]] for c in self.own_choices.values()]
        own = {*self.match, *self.show, *filter(None, [self.deadline_from])}
        return frozenset(own | templates.paths(texts, (*templates.CHOICE_NAMES, *templates.EVENT_NAMES)))

    def _faults(self, context: dict[str, Any]) -> Iterator[Fault]:
        return chain(self._step_faults(), self._other_faults(context), undeclared(self))

    def _step_faults(self) -> Iterator[Fault]:
        for index, step in enumerate(self.steps):
            before = self.steps[index - 1] if index else None
            if before and before.is_final:
                yield ("steps", index), f"no step can follow {before.action}, which is final; move it up"
            elif before and step.after < before.after:
                yield ("steps", index, "after"), _OUT_OF_ORDER
            for key in ("after", "every", "min_notice"):
                if self.calendar and getattr(getattr(step, key), "in_days", False):
                    yield ("steps", index, key), DAYS_ARE_AMBIGUOUS
            if self.assignee and "requester" in step.to and not self.requester:
                yield ("steps", index, "to"), 'the policy does not say who that is; add `requester: "{{ ... }}"`'
            if step.min_notice not in (None, "none") and not before:
                yield ("steps", index, "min_notice"), "min_notice needs a remind or escalate step before it"

    @property
    def escalations(self) -> list[Step]:
        return [step for step in self.steps if step.action == "escalate"]

    def _other_faults(self, context: dict[str, Any]) -> Iterator[Fault]:
        where: tuple[str | int, ...] = ("steps", len(self.steps) - 1, "action")
        action = self.final.action if self.final else None
        if BREAKPOINT in self.types:
            nodes = _values(self.match.get("node"))
            if not nodes or any(not isinstance(node, str) or GLOB.search(node) for node in nodes):
                yield (("match",), "a breakpoint policy must name the node that would run next: add `node: NAME`")
            if action in ("reject", "approve"):
                yield where, f"resuming a breakpoint runs its node, so it cannot take {action}; use expire"
        if action == "approve" and not context.get("allow_approve"):
            yield where, "approving by timeout needs `safety: {allow_approve: true}`"
        if not all(map(_is_of_payload, self.identify_by or ())):
            yield ("identify_by",), "only the question's own fields can tell it from another, such as payload.invoice"
        if self.deadline_from and not self.final:
            yield ("deadline_from",), "deadline_from moves the final step, and there is none; add one"
        if self.calendar and self.target and self.target.in_days:
            yield ("target",), DAYS_ARE_AMBIGUOUS
        if self.needs_approvers and not (self.assignee and self.choices):
            key = "distinct" if self.distinct else "needs"
            yield (key,), "only answers through the sweeper can be counted, so add `assignee` and `choices`"
        if self.choices and BREAKPOINT in self.types:
            yield ("choices",), "a breakpoint asks no question, so it cannot be answered; use interrupt() instead"
        for name, choice in self.own_choices.items():
            if not choice.means and name not in MEANINGS:
                yield ("choices", name), _NO_MEANING
            elif choice.means and choice.means != MEANINGS.get(name, choice.means):
                yield ("choices", name, "means"), f"a choice named {name} means {MEANINGS[name]}; give it another name"
        graphs = context.get("graphs", ())
        if not self.graph and len(graphs) != 1:
            way_out = f"add `graph:` with one of {', '.join(graphs)}" if graphs else "add one under `graphs:`"
            if self.final and self.final.needs_graph:
                yield where, f"{action} needs to know the graph; {way_out}{_ONLY_MARK * self.final.closes}"
            elif self.choices:
                yield ("choices",), f"a person's answer needs to know the graph; {way_out}"


def _is_of_payload(path: str) -> bool:
    return path.partition(".")[0] in ("payload", "tool_calls", "tool", "type")


def _values(condition: Any) -> list[Any]:
    return condition if isinstance(condition, list) else [] if condition is None else [condition]


class PolicyIndex:
    """Which policies can match a type, so that a wait is not tried against hundreds. It fills as types are met."""

    def __init__(self, policies: Sequence[Policy]) -> None:
        self._policies = policies
        self._known: dict[str, list[Policy]] = {}

    def for_type(self, kind: str) -> list[Policy]:
        """In the order of the file."""
        if (found := self._known.get(kind)) is None:
            found = [policy for policy in self._policies if allows(policy.match.get("type", "*"), kind)]
            if len(self._known) < MOST_TYPES and len(kind) < 200:
                self._known[kind] = found
        return found


def undeclared(policy: Policy) -> Iterator[Fault]:
    """What a policy has to say, because its safety rests on it and the sweeper cannot find it out."""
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
