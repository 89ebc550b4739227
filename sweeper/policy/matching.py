"""Whether a wait meets a policy's `match`.

There are three answers. A value of the wrong kind is neither a yes nor a no: were it a no, a payment of
"50,000" would fall through to the policy for small ones.
"""

import difflib
import operator
import re
from collections.abc import Iterable, Mapping
from decimal import Decimal
from fnmatch import fnmatchcase
from typing import Any
from unicodedata import normalize

from sweeper.base.model import Opaque
from sweeper.questions.facts import MISSING, BadValue, Facts, Items

COMPARISONS = {"gt": operator.gt, "gte": operator.ge, "lt": operator.lt, "lte": operator.le}
OPERATORS = (*COMPARISONS, "not", "exists")
GLOB = re.compile(r"[*?\[]")
Maybe = bool | None

_NUMERAL = re.compile(r"[+-]?\d+(\.\d+)?([eE][+-]?\d{1,3})?", re.ASCII)
_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2}\.\d{3}")  # fifty, or in much of the world fifty thousand


def as_number(value: Any) -> Decimal | None:
    if isinstance(value, str):
        value = value.strip()
        return Decimal(value) if _NUMERAL.fullmatch(value) and not _THOUSANDS.fullmatch(value) else None
    if isinstance(value, bool) or not isinstance(value, int | float | Decimal):
        return None
    number = Decimal(str(value))
    return number if number.is_finite() else None


def check_condition(condition: Any) -> Any:
    if isinstance(condition, list):
        if not condition or any(isinstance(item, list | dict) for item in condition):
            raise ValueError("a list here means any of its values, so it needs one or more plain values")
    elif isinstance(condition, dict):
        if not condition:
            raise ValueError(f"give one or more of {', '.join(OPERATORS)}")
        for name, operand in condition.items():
            _check_operand(name, operand)
    return condition


def _check_operand(name: str, operand: Any) -> None:
    if name not in OPERATORS:
        close = difflib.get_close_matches(name, OPERATORS, 1)
        hint = f'did you mean "{close[0]}"?' if close else "write a nested field as payload.a.b"
        raise ValueError(f'"{name}" is not one of the operators {", ".join(OPERATORS)}; {hint}')
    if name in COMPARISONS and as_number(operand) is None:
        raise ValueError(f'{name} needs a number with no separators, such as 50000, not "{operand}"')
    if name == "exists" and not isinstance(operand, bool):
        raise ValueError("exists needs true or false")
    if name == "not":
        check_condition(operand)


def matches(conditions: Mapping[str, Any], facts: Facts, *, every: bool = False) -> bool:
    """Raises `BadValue` if no key rules the wait out and one cannot be judged.

    A list, such as a batch's tools, meets a condition if any item does, or with `every` if all do.
    """
    verdicts = {path: _holds(condition, facts.get(path), every) for path, condition in conditions.items()}
    if False in verdicts.values():
        return False
    for path, verdict in verdicts.items():
        if verdict is None:
            raise BadValue(f"{path} cannot be read as the kind of value that the policy compares it with")
    return True


def allows(condition: Any, text: str) -> bool:
    """False only if this value alone rules a match out."""
    return _holds(condition, text, every=False) is not False


def _holds(condition: Any, value: Any, every: bool) -> Maybe:
    if isinstance(value, Opaque):
        return None
    if isinstance(value, Items):
        each = [_holds(condition, item, every) for item in value]
        return _all(each) if value.needs_every and each else _any(each)
    if isinstance(condition, dict):
        return _all(_applies(name, operand, value) for name, operand in condition.items())
    wanted = condition if isinstance(condition, list) else [condition]
    items = value if isinstance(value, list) else [value]
    verdicts = [_any(_equals(one, item) for one in wanted) for item in items]
    return _all(verdicts) if every and verdicts else _any(verdicts)


def _applies(name: str, operand: Any, value: Any) -> Maybe:
    if name == "exists":
        return bool(operand == (value is not MISSING and value is not None))
    if name == "not":
        verdict = _holds(operand, value, every=False)
        return None if verdict is None else not verdict
    if value is MISSING:
        return False
    number, bound = as_number(value), as_number(operand)
    return None if number is None or bound is None else bool(COMPARISONS[name](number, bound))


def _equals(wanted: Any, value: Any) -> Maybe:
    if wanted is None or value is None or value is MISSING:
        return wanted is None and (value is None or value is MISSING)
    if isinstance(wanted, bool):
        text = str(value).strip().lower()
        return text == str(wanted).lower() if text in ("true", "false") else None
    if isinstance(wanted, str):
        if isinstance(value, bool) or not isinstance(value, str | int | float | Decimal):
            return True if wanted == "*" else None
        text, pattern = normalize("NFC", str(value)), normalize("NFC", wanted)  # é is stored in two ways
        return text == pattern or fnmatchcase(text, pattern)
    number = as_number(value)
    return None if number is None else number == as_number(wanted)


def _any(verdicts: Iterable[Maybe]) -> Maybe:
    seen = set(verdicts)
    return True if True in seen else None if None in seen else False


def _all(verdicts: Iterable[Maybe]) -> Maybe:
    seen = set(verdicts)
    return False if False in seen else None if None in seen else True


def covers(earlier: Mapping[str, Any], later: Mapping[str, Any]) -> bool:
    """Whether every wait that meets `later` surely meets `earlier` too."""
    return all(
        _implies(later[path], condition) if path in later else path == "type" and condition == "*"
        for path, condition in earlier.items()
    )


def _implies(narrow: Any, wide: Any) -> bool:
    if narrow == wide or wide == "*":
        return True
    if not isinstance(narrow, dict):
        values = narrow if isinstance(narrow, list) else [narrow]
        has_glob = any(isinstance(value, str) and GLOB.search(value) for value in values)
        return not (has_glob and isinstance(wide, dict)) and all(_holds(wide, v, False) for v in values)
    return isinstance(wide, dict) and all(
        name in COMPARISONS
        and any(
            own[:2] == name[:2] and (_applies(name, operand, bound) or (own, bound) == (name, operand))
            for own, bound in narrow.items()
        )
        for name, operand in wide.items()
    )
