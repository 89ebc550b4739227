"""YAML to plain values, with the line of every key and the environment filled in."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import yaml
from ruamel.yaml import YAML
from ruamel.yaml.error import MarkedYAMLError, YAMLError
from ruamel.yaml.nodes import Node

MAX_DEPTH = 40

Location = tuple[str | int, ...]
_VARIABLE = re.compile(r"\$(\$)(?=\{)|\$\{(\w+)(?::-([^}]*))?\}|(\$\{)")
_CORE = "tag:yaml.org,2002:"


class Mistake(NamedTuple):
    """Something that is wrong in the file, and where it is."""

    line: int
    location: Location
    message: str


class Size(NamedTuple):
    """The most that a file may have."""

    bytes: int
    values: int  # with aliases expanded


CONFIGURATION, PEOPLE = Size(1 << 20, 100_000), Size(8 << 20, 500_000)


class _TextLoader(getattr(yaml, "CBaseLoader", yaml.BaseLoader)):  # type: ignore[misc]
    """libyaml, which is many times quicker than our usual parser. A number stays the text that it is written as."""


for _kind, _pattern in {"null": "~|null|Null|NULL|", "bool": "true|True|TRUE|false|False|FALSE", "merge": "<<"}.items():
    _TextLoader.add_implicit_resolver(_CORE + _kind, re.compile(f"(?:{_pattern})$"), None)


class _TooLarge(Exception):
    """The file holds more values than we are willing to read."""


@dataclass
class Document:
    """The file's values, with the line of each and the problems found so far."""

    environment: Mapping[str, str]
    size: Size = CONFIGURATION
    value: Any = None
    lines: dict[Location, int] = field(default_factory=dict)
    with_variables: dict[Location, str] = field(default_factory=dict)  # the texts that name one, as they are written
    problems: list[Mistake] = field(default_factory=list)
    _yaml: YAML = field(default_factory=lambda: YAML(typ="safe", pure=True))
    _count: int = 0

    def read(self, content: bytes) -> bool:
        """False if there is no value to go on with."""
        try:
            if len(content) > self.size.bytes:
                raise _TooLarge(f"the file is over the limit of {self.size.bytes >> 20} MiB")
            is_quick = _is_read_by_libyaml(content, self.size.values) and self.size is PEOPLE
            root = yaml.compose(content, _TextLoader) if is_quick else self._yaml.compose(content)
            self.value = None if root is None else self._build(root, ())
        except (MarkedYAMLError, yaml.MarkedYAMLError) as error:
            self.problems.append(_syntax_problem(error))
        except YAMLError:
            self.report((), "this is not UTF-8 text, or it holds a control character; save it as UTF-8")
        except (_TooLarge, RecursionError) as error:
            self.report((), str(error) if isinstance(error, _TooLarge) else "it is nested too deeply")
        else:
            return True
        return False

    def report(self, location: Location, message: str) -> None:
        known = (location[:size] for size in range(len(location), 0, -1))
        line = next((self.lines[path] for path in known if path in self.lines), 1)
        self.problems.append(Mistake(line, location, message))

    def as_written(self, value: Any, location: Location) -> Any:
        """The value at that place, with its variables not filled in. They may hold secrets."""
        if isinstance(value, dict):
            return {key: self.as_written(item, (*location, key)) for key, item in value.items()}
        if isinstance(value, list):
            return [self.as_written(item, (*location, index)) for index, item in enumerate(value)]
        return self.with_variables.get(location, value)

    def _count_one(self, location: Location) -> None:
        self._count += 1
        if self._count > self.size.values or len(location) > MAX_DEPTH:
            raise _TooLarge(f"with its aliases it is over the limit of {self.size.values} values or {MAX_DEPTH} levels")

    def _build(self, node: Any, location: Location) -> Any:
        self._count_one(location)
        self.lines.setdefault(location, node.start_mark.line + 1)
        if not str(node.tag).startswith(_CORE) or "python" in str(node.tag):
            self.report(location, "YAML tags are not supported; write ${NAME} for a variable")
            return None
        if node.id == "sequence":
            return [self._build(item, (*location, index)) for index, item in enumerate(node.value)]
        if node.id == "mapping":
            result = {}
            for key, (line, value) in self._entries(node, location).items():
                self.lines[(*location, key)] = line
                result[key] = self._build(value, (*location, key))
            return result
        return self._scalar(node, location)

    def _entries(self, node: Any, location: Location) -> dict[str, tuple[int, Node]]:
        own: dict[str, tuple[int, Node]] = {}
        merged: dict[str, tuple[int, Node]] = {}
        for key, value in node.value:
            self._count_one(location)
            line = key.start_mark.line + 1
            if key.tag == _CORE + "merge":
                for source in value.value if value.id == "sequence" else [value]:
                    if source.id == "mapping":
                        merged = self._entries(source, location) | merged
                    else:
                        self.problems.append(Mistake(line, location, "<< merges mappings only"))
            elif not isinstance(key.value, str):
                self.problems.append(Mistake(line, location, 'a template needs quotes: "{{ ... }}"'))
            elif key.value in own:
                message = f"duplicate key, first given on line {own[key.value][0]}; remove one"
                self.problems.append(Mistake(line, (*location, key.value), message))
            else:
                own[key.value] = line, value
        return merged | own

    def _scalar(self, node: Any, location: Location) -> Any:
        kind, text = str(node.tag).removeprefix(_CORE), str(node.value)
        if kind in ("null", "bool"):
            return None if kind == "null" else text.lower() in ("true", "yes", "on")
        if (
            kind in ("int", "float") and not re.match(r"0\d|\+\d{8}", text) and self.size is not PEOPLE
        ):  # an id, a phone
            try:
                return self._yaml.constructor.construct_object(node)
            except (ValueError, KeyError):
                return text
        in_answer = "answer" in location[4:5] or "update" in location[4:5]
        if in_answer and node.style is None and text.lower() in ("yes", "no", "on", "off", "none"):
            message = f'{text} is ambiguous: as a string it is true to `if`; write true or false, or "{text}" in quotes'
            self.report(location, message)
        self.with_variables |= {location: text} if "${" in text else {}
        return _VARIABLE.sub(lambda match: self._variable(match, location), text)

    def _variable(self, match: re.Match[str], location: Location) -> str:
        escaped, name, default, broken = match.groups()
        if escaped:
            return "$"
        if broken:
            self.report(location, "write a variable as ${NAME} or ${NAME:-default}, and a literal ${ as $${")
            return ""
        value = self.environment.get(name)
        if value is None and default is None:
            self.report(location, f"the variable {name} is not set; set it, or write ${{{name}:-default}}")
        return value or default or ""


def _is_read_by_libyaml(content: bytes, most: int) -> bool:
    """Our usual parser knows YAML 1.2, and takes half a minute for a dense megabyte. libyaml counts at once."""
    count = depth = 0
    try:
        for event in yaml.parse(content, _TextLoader):
            count += isinstance(event, yaml.NodeEvent)
            depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
            if count > most or depth > 2 * MAX_DEPTH:
                raise _TooLarge(f"the file is over the limit of {most} values or {MAX_DEPTH} levels")
    except yaml.YAMLError:  # the usual parser then says what is wrong, if anything is
        return False
    return True


def _syntax_problem(error: Any) -> Mistake:
    """The parser's own message is left out where it would quote the file, which may hold a secret."""
    mark = error.problem_mark or error.context_mark
    problem = str(error.problem or "")
    if "'\\t'" in problem:
        message = "a tab is not allowed here; indent with spaces"
    elif "another document" in problem:
        message = "the file holds a second document; remove the `---`"
    else:
        begun = error.context_mark and mark and error.context_mark.line != mark.line
        context = f" ({error.context}, begun on line {error.context_mark.line + 1})" if begun else ""
        message = (
            f"not valid YAML: {problem}{context}; check the indentation, put a plain space after each colon, "
            "and quote values that hold { } or a colon"
        )
    return Mistake(mark.line + 1 if mark else 1, (), message)
