"""Try writes on a copy of the state before they are stored.

LangGraph stores a write first and applies it later. If a reducer or the state's schema then raises, every later
load of the thread raises too.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from copy import deepcopy
from typing import Any

from langgraph.channels import BaseChannel, LastValue, UntrackedValue
from langgraph.errors import InvalidUpdateError
from pydantic import ValidationError

from sweeper.base.errors import Refused, describe
from sweeper.base.model import Cause, Order
from sweeper.graph.internals import MISSING, Loop, Structure
from sweeper.sources.rows import TRIGGERS

Writes = Sequence[tuple[str, Any]]


def state_updates(structure: Structure, orders: Iterable[Order], stored: Writes, again: bool) -> list[tuple[str, Any]]:
    """The orders' `update`s as writes. `stored` are the callers' writes that the step already has."""
    updates: list[tuple[str, Any]] = []
    for name, value in (item for order in orders for item in (order.update or {}).items()):
        if (channel := structure.channels.get(name)) is None:
            raise Refused(Cause.BAD_ANSWER, f'update: the graph\'s state has no "{name}"')
        earlier = [given for key, given in (*stored, *updates) if key == name]
        if isinstance(channel, LastValue) and earlier:  # which takes one value in each step
            if earlier != [value]:
                raise Refused(Cause.BAD_ANSWER, f'update: "{name}" already has another value in this step')
        elif not (again and any(key == name for key, _ in stored)):
            updates.append((name, value))
    return updates


def check_updates(structure: Structure, values: Any, updates: Writes) -> None:
    """Raises `Refused` if the state cannot take one of them."""
    state = values if isinstance(values, Mapping) else {}
    for name in dict(updates):
        own = [write for write in updates if write[0] == name]
        try:
            _try(structure, lambda key: state.get(key, MISSING), own, validate=True)
        except Exception as error:
            detail = f'update: the graph\'s state cannot take this value for "{name}" ({describe(error)})'
            raise Refused(Cause.BAD_ANSWER, detail) from error


def check_task_writes(loop: Loop, task_id: str) -> None:
    """Raises what LangGraph would raise once the writes of this task, which has just ended, were stored."""
    writes = loop.writes(task_id)
    single = {name for name, _ in writes if isinstance(loop.structure.channels.get(name), LastValue)}
    for other in loop.task_ids if single else ():
        if other != task_id and (clash := single.intersection(name for name, _ in loop.writes(other))):
            raise InvalidUpdateError(f'two nodes of one step wrote "{min(clash)}", which has no reducer')
    # The schema is applied to a node's input. An inner graph that ends here has no further node, but the thread does.
    validate = not loop.is_nested or any(name.startswith(TRIGGERS) for name, _ in writes)
    _try(loop.structure, loop.value, writes, validate)


def check_storable(loop: Loop, task_id: str) -> None:
    """Raises what the saver would raise for the writes of this task."""
    for name, value in loop.writes(task_id):
        is_stored = not name.startswith(TRIGGERS) and not isinstance(loop.structure.channels.get(name), UntrackedValue)
        if loop.saver and is_stored:
            loop.saver.serde.dumps_typed(value)


def _try(structure: Structure, read: Callable[[str], Any], writes: Writes, validate: bool) -> None:
    grouped: dict[str, list[Any]] = defaultdict(list)
    for name, value in writes:
        if not name.startswith(TRIGGERS) and _is_langgraphs(structure.channels.get(name)):
            grouped[name].append(value)
    after = {name: _reduced(structure.channels[name], read(name), values) for name, values in grouped.items()}
    schemas = {tuple(node.channels): node.mapper for node in structure.nodes.values() if validate and node.mapper}
    for names, mapper in schemas.items():
        state = {name: after[name] if name in after else read(name) for name in names}
        _validate(mapper, {name: value for name, value in state.items() if value is not MISSING}, after.keys())


def _is_langgraphs(channel: Any) -> bool:
    """A channel of the user's own class cannot be rebuilt from its value."""
    return isinstance(channel, BaseChannel) and type(channel).__module__.startswith("langgraph.")


def _reduced(spec: BaseChannel[Any, Any, Any], current: Any, values: list[Any]) -> Any:
    if isinstance(spec, LastValue):
        return values[-1]
    try:  # a reducer may change its arguments in place
        current, values = MISSING if current is MISSING else deepcopy(current), deepcopy(values)
    except Exception:  # such as a connection in an untracked channel, which is never stored
        return MISSING
    channel = spec.from_checkpoint(current)
    channel.update(values)
    return channel.get() if channel.is_available() else MISSING


def _validate(mapper: Callable[[Any], Any], state: dict[str, Any], written: Collection[str]) -> None:
    """A node's schema may need fields that are only set later, so only faults in the written ones count."""
    try:
        mapper(state)
    except ValidationError as error:
        if any(fault["loc"] and fault["loc"][0] in written for fault in error.errors()):
            raise
    except TypeError:  # a dataclass that lacks such a field
        pass
