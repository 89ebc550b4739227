"""Load the configuration, or say all that is wrong with it: file, line, key and the way out."""

import json
import os
import re
import types
import typing
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import yaml
from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from sweeper.base.errors import ConfigError
from sweeper.base.plain import digest, one_line
from sweeper.config.document import PEOPLE, Document, Location, Mistake
from sweeper.config.doubts import doubts, doubts_about_people
from sweeper.policy.fields import Faults, suggest
from sweeper.policy.people import PeopleFile, Person, folded
from sweeper.policy.rules import Policy
from sweeper.policy.schema import Config

_OPTIONAL = {name for name, field in Config.model_fields.items() if not field.is_required()} - {"version", "type_field"}
_EXPECTED = {
    "dict_type": "expected `key: value` pairs here",
    "model_type": "expected `key: value` pairs here",
    "list_type": "expected a list here; begin each item with `- `",
    "string_type": "expected text here",
}


class Loaded(NamedTuple):
    """A valid configuration, and what is doubtful in it."""

    config: Config
    warnings: list[str]


def load(path: Path, environment: Mapping[str, str] | None = None, *, offline: bool = False) -> Loaded:
    """Raises `ConfigError`. `offline` puts stand-ins for what only a deployment has: addresses and secrets."""
    environment = os.environ if environment is None else environment
    advice = "name the configuration with -c, or write one with `sweeper init`"
    document = Document(environment)
    config = (
        _validate(document, path.absolute().parent, offline)
        if document.read(_content(path, document, advice))
        else None
    )
    if config is None or document.problems:
        raise ConfigError("\n".join(_lines(path, document.problems)))
    for location, message in doubts(config):
        document.report(location, message)
    warnings = _lines(path, document.problems)
    if config.people_file:
        listed, more = _load_people(config.people_file, environment)
        return Loaded(config.with_people(listed), warnings + more)
    return Loaded(config, warnings)


def _content(path: Path, document: Document, advice: str) -> bytes:
    try:
        with path.open("rb") as file:
            return file.read(document.size.bytes + 1)
    except OSError as error:
        raise ConfigError(f"{path}: {error.strerror}; {advice}") from None


def _load_people(path: Path, environment: Mapping[str, str]) -> tuple[dict[str, Person], list[str]]:
    document, listed = Document(environment, PEOPLE), {}
    if document.read(_content(path, document, "people.file is looked for beside the configuration")):
        try:
            listed = PeopleFile.model_validate({} if document.value is None else document.value).root
            _check_people(document, listed)
        except ValidationError as invalid:
            _report(document, invalid, dict[str, Person])
    if document.problems:
        raise ConfigError("\n".join(_lines(path, document.problems)))
    for location, message in doubts_about_people(listed):
        document.report(location, message)
    return listed, _lines(path, document.problems)


def _check_people(document: Document, listed: Mapping[str, Person]) -> None:
    if document.value is None:
        document.report((), "the file is empty, which would end every absence; write `{}` if it is to list nobody")
    first: dict[str, str] = {}
    for name in (name for name in listed if first.setdefault(folded(name), name) != name):
        document.report((name,), f'this is the same id as "{first[folded(name)]}", whatever its case; remove one')


def _validate(document: Document, folder: Path, offline: bool) -> Config | None:
    if not isinstance(document.value, dict):
        document.report((), "expected the keys `database:` and `policies:`; `sweeper init` writes a start")
        return None
    raw = {
        key: value
        for key, value in document.value.items()
        if not key.startswith("x-") and not (value is None and key in _OPTIONAL)  # x- keys hold anchors
    }
    names = {key: list(_mapping(raw.get(key))) for key in ("graphs", "receivers", "calendars")}
    if offline:
        raw |= _stand_ins(raw)
        document.problems[:] = [p for p in document.problems if p.location[:1] in (("policies",), ("safety",))]
    approve = str(_mapping(raw.get("safety")).get("allow_approve")).lower() in ("true", "yes", "on", "1")
    _check_names(document, raw.get("policies"))
    try:
        config = Config.model_validate(raw, context={**names, "allow_approve": approve})
    except ValidationError as invalid:
        _report(document, invalid, Config)
        return None
    return config.as_loaded(folder, {p.name: _version_and_text(document, n, p) for n, p in enumerate(config.policies)})


def _version_and_text(document: Document, index: int, policy: Policy) -> tuple[str, str]:
    """The version changes with the value of a variable too, although the text does not show that value."""
    own, calendars = document.value["policies"][index], document.value.get("calendars")
    written: dict[str, Any] = {"policies": [document.as_written(own, ("policies", index))]}
    filled = [own]
    if name := policy.calendar:
        written["calendars"] = {name: document.as_written(calendars[name], ("calendars", name))}
        filled.append(calendars[name])
    text = yaml.dump(written, Dumper=getattr(yaml, "CSafeDumper", yaml.SafeDumper), sort_keys=False, allow_unicode=True)
    return digest(json.dumps([written, filled], sort_keys=True)), text


def _report(document: Document, invalid: ValidationError, root: Any) -> None:
    reported = {problem.location for problem in document.problems}
    for error in invalid.errors(include_url=False):
        for location, message in _explain(error, root):
            if location not in reported:
                document.report(location, message)


def _mapping(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def _stand_ins(raw: dict[str, Any]) -> dict[str, Any]:
    address = {"url": "http://offline.invalid", "secret": "offline" * 5}

    def of_graph(graph: Any) -> Any:
        if "url" in _mapping(graph):
            return graph | address
        return graph | {"secret": address["secret"]} if "secret" in _mapping(graph) else graph

    return {
        "database": {} if raw.get("server") else {"dsn": "host=offline.invalid"},
        "server": {"url": address["url"]} if raw.get("server") else None,
        "http": {},
        "people": None,
        "receivers": {name: {"webhook": address["url"]} for name in _mapping(raw.get("receivers"))},
        "graphs": {name: of_graph(graph) for name, graph in _mapping(raw.get("graphs")).items()},
    }


def _check_names(document: Document, policies: Any) -> None:
    names = [_mapping(policy).get("name") for policy in policies] if isinstance(policies, list) else []
    for index, name in enumerate(names):
        if name is not None and name in names[:index]:
            document.report(("policies", index, "name"), f'another policy is named "{name}"; rename one')


def _explain(error: ErrorDetails, root: Any) -> Iterator[tuple[Location, str]]:
    location = tuple(part for part in error["loc"] if part != "[key]")
    cause = error.get("ctx", {}).get("error")
    if isinstance(cause, Faults):
        yield from (((*location, *path), message) for path, message in cause.faults)
    elif cause:
        yield location, str(cause)
    elif error["type"] == "extra_forbidden":
        key = str(location[-1])
        if re.search(r"[^\S ]|[：\u200b\ufeff]|:\S", key):
            yield location, "unknown key; use plain spaces and plain colons, with a space after each colon"
        else:
            yield location, f"unknown key; {suggest(key, _keys_at(root, location[:-1]))}"
    elif error["type"] == "missing":
        yield location, "this key is required; add it"
    elif error["type"] == "literal_error":
        choices = dict.fromkeys(re.findall(r"\w+", error["ctx"]["expected"].replace(" or ", " ")))
        yield location, f'"{error["input"]}" is not known here; {suggest(str(error["input"]), choices)}'
    else:
        yield location, _EXPECTED.get(error["type"], error["msg"][0].lower() + error["msg"][1:])


def _keys_at(kind: Any, location: Location) -> list[str]:
    for part in location:
        if isinstance(kind, type) and issubclass(kind, BaseModel):
            kind = kind.model_fields[str(part)].annotation
        else:
            kind = typing.get_args(kind)[-1]
        if typing.get_origin(kind) is typing.Annotated:
            kind = typing.get_args(kind)[0]
        if typing.get_origin(kind) in (typing.Union, types.UnionType):  # its last form is the one that has keys
            kind = [form for form in typing.get_args(kind) if form is not types.NoneType][-1]
    return [field.alias or name for name, field in kind.model_fields.items()]


def _lines(path: Path, problems: list[Mistake]) -> list[str]:
    lines = []
    for line, location, message in sorted(problems, key=lambda problem: problem.line):
        key = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in location)[1:]
        lines.append(one_line(f"{path}:{line}: {key}{': ' if key else ''}{message}", 1000))
    return list(dict.fromkeys(lines))
