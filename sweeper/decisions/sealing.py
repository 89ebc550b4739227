"""What a person sees and types stays encrypted in the ledger, if the agent encrypts its checkpoints. No I/O.

An order and an audit row then hold it in `sealed`, as JSON that has been through the agent's own serializer.
"""

import json
from collections.abc import Callable
from dataclasses import replace

from sweeper.base.errors import Refused
from sweeper.base.model import Cause, Entry, Order

Seal = Callable[[str], str | None]  # either way. It gives None if the agent does not encrypt, or the key is missing.
TYPED = "input."  # what the names of typed values begin with, among an audit row's fields


def sealed_order(order: Order, seal: Seal) -> Order:
    """It keeps its answer, which `pack_order` leaves out."""
    return replace(order, sealed=seal(json.dumps(order.answer)))


def unsealed_order(order: Order, unseal: Seal) -> Order:
    """Raises `Refused`."""
    if order.sealed is None:
        return order
    if (text := unseal(order.sealed)) is None:
        raise Refused(Cause.UNREADABLE, "the answer is encrypted")
    return replace(order, answer=json.loads(text))


def sealed_entry(entry: Entry, seal: Seal) -> Entry:
    fields = entry.fields or {}
    typed = {name: value for name, value in fields.items() if name.startswith(TYPED)}
    if (sealed := seal(json.dumps([entry.answer, typed, entry.comment, entry.shown]))) is None:
        return entry
    listed = {name: value for name, value in fields.items() if name not in typed}
    return replace(entry, answer=None, fields=listed, comment=None, shown=None, sealed=sealed)


def unsealed_entry(entry: Entry, unseal: Seal) -> Entry:
    """It stays sealed without the key."""
    if entry.sealed is None or (text := unseal(entry.sealed)) is None:
        return entry
    answer, typed, comment, shown = json.loads(text)
    fields = {**(entry.fields or {}), **typed}
    return replace(entry, answer=answer, fields=fields, comment=comment, shown=shown, sealed=None)
