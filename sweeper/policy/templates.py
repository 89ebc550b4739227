"""Jinja templates over a wait's facts, sandboxed. A missing field is an error, never an empty string."""

import difflib
import re
from collections.abc import Callable, Collection, Iterator, Mapping
from functools import lru_cache
from typing import Any

from jinja2 import StrictUndefined, TemplateSyntaxError, Undefined, UndefinedError, meta, nodes

from sweeper.base.model import Opaque
from sweeper.base.plain import jsonable, one_line, storable
from sweeper.policy.budget import BudgetedEnvironment, OverBudget, budget, made
from sweeper.questions.facts import NESTED_NAMES, SIMPLE_NAMES, JsonText
from sweeper.questions.shapes import NOT_RUN, tool_reply

NAMES = (*SIMPLE_NAMES, *NESTED_NAMES, "since", "age", "deadline", "policy", "interrupt_id")
CHOICE_NAMES = (*NAMES, "comment", "input", "person", "approvers")  # what the answer of a person's choice may name
EVENT_NAMES = (*NAMES, "actor", "choice", "ending")
_WHOLE = re.compile(r"\s*\{\{-?((?:(?!\{\{|\}\}).)*?)-?\}\}\s*", re.S)


class RenderError(Exception):
    """The text names the template and never a value."""


class TooCostly(RenderError):
    """The template has gone past its budget of work or size."""


class _Environment(BudgetedEnvironment):
    """Jinja's sandbox, in which a dot reads a key of the payload."""

    def getattr(self, obj: Any, attribute: str) -> Any:
        """Keys come before methods, so that `payload.items` is the field, or is missing."""
        return self.getitem(obj, attribute)

    def getitem(self, obj: Any, argument: Any) -> Any:
        if isinstance(obj, JsonText) and isinstance(argument, str) and argument in ("get", *obj.fields):
            obj = obj.fields
        if isinstance(obj, Mapping) and argument != "get":
            value = obj.get(argument, Opaque())
        else:
            value = super().getitem(obj, argument)
        return self.undefined(name=str(argument)) if isinstance(value, Opaque) else value


def _tool_messages(calls: list[dict[str, Any]], content: str = NOT_RUN) -> Any:
    """A reply to each pending tool call, without which a model refuses the history.

    A question that names no call may still be asked inside one. A reply with no id stands for such calls.
    """
    return [tool_reply(call, content) for call in calls or [{"id": None, "name": None}]]


_ENVIRONMENT = _Environment({"tool_messages": _tool_messages}, undefined=StrictUndefined)
# For an id, in which a null must not become the word "None".
_FOR_IDS = _ENVIRONMENT.overlay(finalize=lambda value: StrictUndefined() if value is None else value)


def _strings(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _strings(item)


def paths(value: Any, known: Collection[str] = NAMES) -> set[str]:
    """The facts that the templates in a value name: a name, or `state.CHANNEL`. Raises on a broken one."""
    found: set[str] = set()
    for text in _strings(value):
        try:
            _compile(text)
            tree = _ENVIRONMENT.parse(text)
        except TemplateSyntaxError as error:
            raise ValueError(f"broken template: {error.message}") from None
        names = meta.find_undeclared_variables(tree)
        for name in sorted(names - set(known)):
            close = difflib.get_close_matches(name, known, 1)
            hint = f'did you mean "{close[0]}"?' if close else f"a payload's field is payload.{name}"
            raise ValueError(f'the template names "{name}", which is unknown; {hint}')
        channels = list(_fields_of("state", tree))
        if len(channels) < sum(node.name == "state" for node in tree.find_all(nodes.Name)):
            raise ValueError("name the field, as in state.initiator: only the fields that are named are read")
        _refuse_if_always_too_costly(text)
        found |= (names - {"state"}) | {f"state.{channel}" for channel in channels}
    return found


@lru_cache(maxsize=4096)
def _refuse_if_always_too_costly(text: str) -> None:
    try:
        render(text, {})
    except RenderError as error:
        if isinstance(error, TooCostly):
            raise ValueError(f"{error}, before it has read any field") from None


def inputs_named(value: Any) -> set[str]:
    """The fields of `input` that the templates in a value name."""
    return {name for text in _strings(value) for name in _fields_of("input", _ENVIRONMENT.parse(text))}


def _fields_of(root: str, tree: nodes.Template) -> Iterator[str]:
    for node in tree.find_all((nodes.Getattr, nodes.Getitem)):
        match node:
            case nodes.Getattr(node=nodes.Name(name=name), attr=field) if name == root and field != "get":
                yield field
            case nodes.Getitem(node=nodes.Name(name=name), arg=nodes.Const(value=field)) if name == root:
                yield str(field)


def named_values(value: Any, names: Mapping[str, Any]) -> dict[str, Any]:
    """As little of `names` as the templates in a value need, in a form that the ledger can store."""
    kept: dict[str, Any] = {}
    for path in sorted((path for text in _strings(value) for path in _paths_in(text)), key=len, reverse=True):
        source, target = names, kept
        for depth, part in enumerate(path, start=1):
            if isinstance(item := source.get(part, Opaque()), Opaque):
                break
            inner = item.fields if isinstance(item, JsonText) else item
            if depth == len(path) or not isinstance(inner, Mapping):
                target[part] = storable(item)
                break
            source, target = inner, target.setdefault(part, {})
    return kept


@lru_cache(maxsize=4096)
def _paths_in(text: str) -> tuple[tuple[str, ...], ...]:
    def path(node: nodes.Node) -> tuple[str, ...] | None:
        match node:
            case nodes.Name(name=name):
                return (name,)
            case (
                nodes.Call(node=nodes.Getattr(node=inner, attr="get"), args=[nodes.Const(value=key), *_])
                | nodes.Getattr(node=inner, attr=key)
                | nodes.Getitem(node=inner, arg=nodes.Const(value=key))
            ):
                return (*start, str(key)) if (start := path(inner)) else None
        return None

    def found(node: nodes.Node) -> list[tuple[str, ...]]:
        return [own] if (own := path(node)) else [item for child in node.iter_child_nodes() for item in found(child)]

    return tuple(found(_ENVIRONMENT.parse(text)))


@lru_cache(maxsize=4096)
def _compile(text: str, is_id: bool = False) -> Callable[..., Any]:
    if whole := _WHOLE.fullmatch(text):
        return _ENVIRONMENT.compile_expression(whole[1], undefined_to_none=False)
    return (_FOR_IDS if is_id else _ENVIRONMENT).from_string(text).render


def render(value: Any, names: Mapping[str, Any], *, is_id: bool = False) -> Any:
    """Fill in every string of a JSON value. One that is a whole `{{ expression }}` keeps its type."""
    if isinstance(value, dict):
        return {key: render(item, names, is_id=is_id) for key, item in value.items()}
    if isinstance(value, list):
        return [render(item, names, is_id=is_id) for item in value]
    if not isinstance(value, str) or "{" not in value:
        return value
    try:
        readable = {name: item for name, item in names.items() if not isinstance(item, Opaque)}
        template = _compile(value, is_id)
        with budget():
            return jsonable(made(_defined(template(readable))))
    except OverBudget as error:
        raise TooCostly(f"the template {one_line(value.strip(), 80)} {error}") from None
    except UndefinedError:
        raise RenderError(f"{value.strip()} names a field that this wait lacks") from None
    except Exception as error:  # an expression can raise anything
        raise RenderError(f"{value.strip()} raised {type(error).__name__}") from None


def _defined(value: Any) -> Any:
    if isinstance(value, Undefined | Opaque):
        raise UndefinedError
    if isinstance(value, Mapping):
        return {key: _defined(item) for key, item in value.items()}
    if isinstance(value, list | tuple | Iterator):
        return [_defined(item) for item in value]
    return value
