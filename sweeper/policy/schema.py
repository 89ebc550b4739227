"""The configuration file's sections. docs/configuration.md describes every key."""

from collections.abc import Iterator
from datetime import timedelta
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, PrivateAttr, TypeAdapter, WrapValidator

from sweeper.base.model import ALL_NODES, PolicySet
from sweeper.base.plain import digest
from sweeper.base.signing import SHORTEST_SECRET, TOO_SHORT
from sweeper.language import ENGLISH, LANGUAGES, Language, language_of
from sweeper.policy import templates
from sweeper.policy.calendars import WallTime, WorkingTime
from sweeper.policy.database import DatabaseSection, ServerSection
from sweeper.policy.events import Tell
from sweeper.policy.fields import (
    Address,
    Day,
    DayRange,
    Fault,
    FieldPath,
    Hidden,
    HolidayCode,
    HourRange,
    HttpUrl,
    LongSecret,
    Names,
    OneOrMany,
    PositiveSpan,
    PublicUrl,
    Reference,
    Secret,
    Section,
    Span,
    Word,
    Zone,
    given_keys,
)
from sweeper.policy.people import People, Person
from sweeper.policy.rules import Policy, PolicyIndex
from sweeper.questions.facts import channel_of
from sweeper.sources import ServerAccess
from sweeper.sources.stores import lacks_key


class Scan(Section):
    """How often, and how gently, the agent's tables are searched."""

    every: PositiveSpan = Field(default="30s", validate_default=True)
    statement_timeout: PositiveSpan = Field(default="30s", validate_default=True)
    max_share: float = Field(default=0.1, gt=0, le=1)
    """The share of time that scans may keep one database connection busy."""
    max_bytes: int = Field(default=1 << 20, ge=1, le=1 << 28)
    """A larger payload or state value is flagged and not loaded."""


class ApiKey(Section):
    """A bearer token for the routes under /api/."""

    secret: LongSecret
    may: Annotated[list[Literal["read", "decide", "operate"]], Field(min_length=1), OneOrMany]


class Http(Section):
    """Where the page and the metrics are served."""

    listen: Address = "127.0.0.1:9464"
    token: Secret | None = None
    """Opens the pages and their JSON. They need it off loopback, and whenever there is a `public_url`."""
    public_url: PublicUrl | None = None
    """The address at which people reach this server. Notices link to it."""
    link_secret: Annotated[list[LongSecret], OneOrMany] = Field(default=[])
    """Signs personal links. Of several, the first signs and all verify."""
    user_header: Word | None = None
    """The header in which a sign-in proxy names the user. It is believed only beside `token`."""
    operators: Names = Field(default=[])
    """The signed-in people or groups who see every wait, by id or address. Anybody else sees only their own."""
    keys: dict[Word, ApiKey] = Field(default={})

    def _faults(self, context: dict[str, Any]) -> Iterator[Fault]:
        others = [self.token, *self.link_secret, *(key.secret for key in self.keys.values())]
        for name in (name for name, key in self.keys.items() if others.count(key.secret) > 1):
            yield ("keys", name, "secret"), "another key, the token or a link_secret is the same; give each its own"
        if self.link_secret and not self.public_url:
            yield ("link_secret",), "a link needs an address; add `public_url: https://...`"
        if self.user_header and not self.token:
            yield ("user_header",), "anybody could send this header; add a `token` for the proxy to send too"
        if self.operators and not self.user_header:
            yield ("operators",), "without a sign-in nobody can be told apart; add `user_header`"
        if self.user_header and self.token and len(self.token.get_secret_value()) < SHORTEST_SECRET:
            yield ("token",), f"with `user_header`, whoever guesses it can decide as anybody; {TOO_SHORT}"

    @property
    def address(self) -> tuple[str, int]:
        host, _, port = self.listen.rpartition(":")
        return host.strip("[]") or "0.0.0.0", int(port)


_OF_A_RUN = ("durability", "context", "configurable", "recursion_limit")
_ONLY_WITH = {"import": ("call", "store", "hook", *_OF_A_RUN), "url": ("secret",), "served": ("secret", *_OF_A_RUN)}
_CANNOT_PROVE = (
    "without the guard, the server's API cannot prove that a node took its answer, and one that skipped its question "
    'would go on as if approved; guard the graph "{}" and give it a `secret`, or {}'
)


class Graph(Section):
    """A graph that timeouts can resume: by import, over HTTP, or on the `server`."""

    source: Reference | None = Field(default=None, alias="import")
    """A builder, a compiled graph, or a factory or context manager that gives one."""
    url: HttpUrl | None = None
    """Resume by a signed POST instead."""
    served: str | None = Field(default=None, min_length=1)
    """Resume on the `server` instead. This is the graph's id in langgraph.json."""
    secret: Secret | None = None
    interrupt_before: Names = Field(default=[])
    """The breakpoints that the agent compiles the builder with."""
    interrupt_after: Names = Field(default=[])
    version_of: str | None = None
    """Another of the graphs, which is the same agent. If both fit a thread, the first that its policy lists is used."""
    guard: bool = True
    """With false, the sweeper runs threads without a guard, so a person and the sweeper may both answer."""
    repeatable: Annotated[bool | list[str], BeforeValidator(lambda v: [v] if isinstance(v, str) else v)] = False
    """The nodes that may be started again after they have begun and not finished, or true for all."""
    timeout: PositiveSpan | None = None
    """For this graph, in place of `resume.timeout`."""
    recursion_limit: int | None = Field(default=None, ge=1)
    call: Literal["invoke", "ainvoke"] | None = None
    """How the agent runs it. By default `invoke` if it is compiled with a sync saver, and `ainvoke` otherwise."""
    durability: Literal["sync", "async"] = "sync"
    context: dict[str, Any] | None = None
    context_from: dict[str, FieldPath] = Field(default={})
    """Context for each thread, such as {tenant: state.tenant}."""
    configurable: dict[str, Any] = Field(default={})
    store: Reference | None = None
    hook: Reference | None = None
    """hook(thread_id, metadata) gives the `context` and the config of one run. It may also take `state`."""

    def _faults(self, context: dict[str, Any]) -> Iterator[Fault]:
        if [self.source, self.url, self.served].count(None) != 2:
            yield (), "a graph needs exactly one of `import: module:name`, `url: https://...` or `served: ID`"
            return
        if self.url and not self.secret:
            yield (), "a graph with a url needs a `secret`, or anybody could answer its questions"
        if self.served and self.guard and not self.secret:
            yield (), "add the `secret` that its guard() has. Or write `guard: false`, with which it can only expire"
        elif self.served and self.secret and not self.guard:
            yield ("guard",), "a `secret` is for a graph that has a guard; remove one of the two"
        elif self.served and self.secret and len(self.secret.get_secret_value()) < SHORTEST_SECRET:
            yield ("secret",), f"whoever guesses it can decide as anybody; {TOO_SHORT}"
        for key in sorted(self.model_fields_set - {*_ONLY_WITH[self.runner]}):
            if kinds := " or ".join(f"`{kind}`" for kind, keys in _ONLY_WITH.items() if key in keys):
                yield (key,), f"{key} is only for a graph with {kinds}"

    @property
    def runner(self) -> str:
        """Its key in `runners.choice.RUNNERS`."""
        return "import" if self.source else "url" if self.url else "served"


class Receiver(Section):
    """Somewhere to send notices."""

    url: Hidden | None = None
    """Any Apprise URL."""
    webhook: HttpUrl | None = None
    secret: Secret | None = None
    digest: Span | None = None
    """Collect notices for this long, and send them as one message."""
    per_minute: Annotated[float, Field(ge=1, le=60_000)] | None = None
    """Send at most this many messages a minute, evenly spaced. By default, what the service is known to take."""
    personal: bool = False
    """Each notice reaches only the person that it names, so it may hold that person's link."""
    language: Language = ENGLISH
    """Of its default texts, unless the person whom a notice is for has one of their own."""

    def _faults(self, context: dict[str, Any]) -> Iterator[Fault]:
        if (self.url is None) == (self.webhook is None):
            yield (), "a receiver needs exactly one of `url` (an Apprise URL) or `webhook`"
        if self.url is not None and "://" not in self.url.get_secret_value():
            yield ("url",), "not an Apprise URL, such as slack://... or mailtos://..."
        if self.url and self.secret:
            yield ("secret",), "only a `webhook` is signed; change `url` to `webhook`, or remove it"


_Hours = Annotated[list[HourRange], Field(min_length=1), OneOrMany]
_HoursByDay = Annotated[dict[DayRange, _Hours], Field(min_length=1)]


def _in_its_form(given: Any, validate: object) -> Any:
    """Pydantic would report a fault once for each form."""
    return TypeAdapter(_HoursByDay if isinstance(given, dict) else _Hours).validate_python(given)


class Calendar(Section):
    """The working hours in which a policy counts time."""

    timezone: Zone
    hours: Annotated[_Hours | _HoursByDay, WrapValidator(_in_its_form)] = Field(
        default=["00:00-24:00"], validate_default=True
    )
    """The same for every working day, or by day, as in {mon-fri: "09:00-17:00", sat: "09:00-12:00"}."""
    days: Annotated[list[DayRange], Field(min_length=1), OneOrMany] = Field(default=["mon-fri"], validate_default=True)
    holidays: HolidayCode | None = None
    """A country (CN) or a region (DE-BY)."""
    days_on: Annotated[list[Day], OneOrMany] = Field(default=[])
    days_off: Annotated[list[Day], OneOrMany] = Field(default=[])

    def _faults(self, context: dict[str, Any]) -> Iterator[Fault]:
        if both := set(self.days_on) & set(self.days_off):
            yield ("days_off",), f"{min(both)} is in days_on too; remove one"
        if isinstance(self.hours, dict) and "days" in self.model_fields_set:
            yield ("days",), "`hours` names the working days already; remove this"
        if isinstance(self.hours, dict) and len(named := [d for days in self.hours for d in days]) > len(set(named)):
            yield ("hours",), "a day is named twice; give each its hours once"

    @cached_property
    def time(self) -> WorkingTime:
        given = self.hours if isinstance(self.hours, dict) else dict.fromkeys(self.days, self.hours)
        by_weekday = {day: hours for days, hours in given.items() for day in days}
        on, off = frozenset(self.days_on), frozenset(self.days_off)
        return WorkingTime(self.timezone, by_weekday, self.holidays, on, off)


class Safety(Section):
    """Limits on final steps, in case a policy is wrong."""

    grace: Span = Field(default="1h", validate_default=True)
    """How long a new or changed policy waits before its first final step."""
    max_timeouts_per_minute: int = Field(default=60, ge=1)
    halt_after_failures: int = Field(default=3, ge=1)
    max_chain: int = Field(default=3, ge=1)
    allow_approve: bool = False


class Resume(Section):
    """How final steps are run."""

    timeout: PositiveSpan = Field(default="10m", validate_default=True)
    """A run is killed if one of its steps takes longer."""
    import_timeout: PositiveSpan = Field(default="30s", validate_default=True)
    workers: int = Field(default=4, ge=1, le=64)
    max_attempts: int = Field(default=5, ge=1)
    max_growth_mib: int = Field(default=256, ge=1)
    """A worker is replaced once its memory has grown by this much since its first run."""
    tracebacks: bool = False
    """Log the message and traceback of what a graph raises. They may quote payloads and secrets."""


class Audit(Section):
    """How long the audit is kept."""

    retention: PositiveSpan | None = None
    """By default the audit is kept for ever."""


class Retention(Section):
    """Which old threads are removed from LangGraph's tables."""

    threads: Literal["timed_out", "finished"]
    """All that have finished, or only those that a final step ended."""
    after: PositiveSpan
    """How long a thread must have been idle."""
    trash: PositiveSpan = Field(default="7d", validate_default=True)
    """How long its rows can be restored. It must be longer than any run of the agent."""


class Config(Section):
    """langgraph-sla-sweeper's configuration."""

    version: Literal[1, "1"] = 1
    database: DatabaseSection = Field(default_factory=DatabaseSection)
    server: ServerSection | None = None
    type_field: str = Field(default="type", min_length=1)
    """Where in a payload its type is."""
    scan: Scan = Field(default_factory=Scan)
    http: Http = Field(default_factory=Http)
    graphs: dict[str, Graph] = Field(default={})
    receivers: dict[str, Receiver] = Field(default={})
    calendars: dict[str, Calendar] = Field(default={})
    people: People | None = None
    safety: Safety = Field(default_factory=Safety)
    resume: Resume = Field(default_factory=Resume)
    audit: Audit = Field(default_factory=Audit)
    retention: Retention | None = None
    tell: Annotated[list[Tell], BeforeValidator(lambda v: [v] if isinstance(v, dict) else v)] = Field(default=[])
    """Events about every wait."""
    policies: list[Policy]

    _folder: Path = PrivateAttr(default_factory=Path)
    _listed: dict[str, Person] = PrivateAttr(default_factory=dict)
    _texts: dict[str, tuple[str, str]] = PrivateAttr(default_factory=dict)  # policy -> its version and its text

    def _faults(self, context: dict[str, Any]) -> Iterator[Fault]:
        for name, graph in self.graphs.items():
            others = [other for other, spec in self.graphs.items() if other != name and not spec.version_of]
            if graph.version_of and graph.version_of not in others:
                known = ", ".join(others) or "there is none"
                yield ("graphs", name, "version_of"), f"name another graph, which is no version itself ({known})"
            if graph.served and not self.server:
                yield ("graphs", name, "served"), "name its server, as in `server: {url: https://...}`"
            elif self.server and not graph.served:
                yield ("graphs", name), "the server must run its own threads; name the graph with `served: ID`"
        if not (self.database.dsn or self.server):
            yield (
                ("database",),
                "name the agent's database with `database: {dsn: ...}`, or its server with `server: {url: ...}`",
            )
        elif self.retention and self.server:
            yield ("retention",), "a server would go on listing the threads; remove this, and use the server's TTL"
        elif self.retention and (why := lacks_key(self.database.store, "retention")):
            yield ("retention",), f"this {why}; remove it"
        for index, policy in enumerate(self.policies):
            yield from ((("policies", index, *where), why) for where, why in self._unguarded_faults(policy))

    def _unguarded_faults(self, policy: Policy) -> Iterator[Fault]:
        """What a server cannot do for a graph that has no guard."""
        graphs = (self.graphs[name] for name in self.graphs_of(policy) if name in self.graphs)
        final, last = policy.final, ("steps", len(policy.steps) - 1)
        for graph in (graph for graph in graphs if graph.served and not graph.guard):
            if policy.choices:
                yield ("choices",), _CANNOT_PROVE.format(graph.served, "remove the choices")
            if final and final.action != "expire":
                yield (*last, "action"), _CANNOT_PROVE.format(graph.served, "write `action: expire`")
            elif final and final.closes and self.database.dsn:
                yield last, "Aegra does not learn that a thread was closed; guard the graph, or add `close: false`"
            elif final and final.closes and final.update:
                yield (*last, "update"), "without the guard, the server closes a thread with no values; remove this"

    @property
    def server_access(self) -> ServerAccess:
        assert self.server
        secrets = {g.served: g.secret.get_secret_value() for g in self.graphs.values() if g.served and g.secret}
        return ServerAccess(self.server.url.get_secret_value(), self.server.all_headers, secrets)

    @property
    def folder(self) -> Path:
        """Where imports are looked up first."""
        return self._folder

    @property
    def ledger_folder(self) -> Path:
        return self.folder / Path(self.database.ledger_dir).expanduser()

    @property
    def known_types(self) -> list[str]:
        return [kind for policy in self.policies for kind in policy.types]

    @property
    def approving(self) -> list[str]:
        return [policy.name for policy in self.policies if policy.final and policy.final.action == "approve"]

    @property
    def people_file(self) -> Path | None:
        return self.folder / self.people.file if self.people and self.people.file else None

    @property
    def listed_people(self) -> dict[str, Person]:
        """The entries of that file."""
        return self._listed

    @cached_property
    def by_name(self) -> dict[str, Policy]:
        return {policy.name: policy for policy in self.policies}

    @cached_property
    def breakpoints(self) -> tuple[str, ...]:
        return tuple(sorted({node for policy in self.policies for node in policy.breakpoints}))

    @cached_property
    def policy_index(self) -> PolicyIndex:
        return PolicyIndex(self.policies)

    @cached_property
    def reads_state(self) -> bool:
        return any(self.channels(policy, bool(policy.breakpoints)) for policy in self.policies)

    @cached_property
    def reads_metadata(self) -> bool:
        return any(path.startswith("metadata") for policy in self.policies for path in self._paths[policy.name])

    @cached_property
    def _paths(self) -> dict[str, frozenset[str]]:
        """For each policy, the facts that it names, and those that its graphs take their context from."""
        of_events = templates.paths([tell.templates for tell in self.tell], templates.EVENT_NAMES)
        found = {policy.name: policy.paths | of_events for policy in self.policies}
        for policy in (policy for policy in self.policies if policy.final or policy.choices):
            found[policy.name] |= {
                p for name in self.graphs_of(policy) for p in self.graphs[name].context_from.values()
            }
        return found

    def channels(self, policy: Policy, at_breakpoint: bool) -> set[str]:
        """The state that must be read for a policy."""
        paths = (path for path in self._paths[policy.name] if at_breakpoint or path.startswith("state."))
        return set(filter(None, map(channel_of, paths)))

    def with_sections(self, **sections: Any) -> "Config":
        """A copy with some sections replaced. `model_copy` would keep what was worked out from the old ones."""
        values: dict[str, Any] = {name: sections.get(name, getattr(self, name)) for name in Config.model_fields}
        return Config.model_construct(**values).as_loaded(self.folder, self._texts).with_people(self._listed)

    def as_loaded(self, folder: Path, texts: dict[str, tuple[str, str]]) -> Self:
        self._folder, self._texts = folder, texts
        return self

    def with_people(self, listed: dict[str, Person]) -> Self:
        self._listed = listed
        return self

    def graphs_of(self, policy: Policy | None) -> list[str]:
        return list(dict.fromkeys((policy and policy.graph) or (self.graphs if len(self.graphs) == 1 else ())))

    def agent_of(self, graph: str) -> str:
        return self.graphs[graph].version_of or graph

    def step_limit(self, graph: str | None) -> timedelta:
        return (self.graphs[graph].timeout if graph in self.graphs else None) or self.resume.timeout

    def repeatable(self, graph: str | None) -> tuple[str, ...]:
        given = self.graphs[graph].repeatable if graph in self.graphs else False
        return (ALL_NODES,) * given if isinstance(given, bool) else tuple(given)

    def time_of(self, policy: Policy) -> WallTime:
        return self.calendars[policy.calendar].time if policy.calendar else WallTime()

    @cached_property
    def languages(self) -> tuple[Language, ...]:
        """Those besides English in which a notice may be wanted."""
        wanted = {language_of(person.language) for person in self.listed_people.values()}
        wanted |= {receiver.language for receiver in self.receivers.values()}
        is_open = self.people and self.people.source
        return tuple(language for language in LANGUAGES if language != ENGLISH and (is_open or language in wanted))

    @cached_property
    def shown_fields(self) -> list[str]:
        return list(dict.fromkeys(path for policy in self.policies for path in policy.show))

    def tells(self, policy: str | None) -> list[Tell]:
        return [*self.tell, *(self.by_name[policy].tell if policy in self.by_name else ())]

    @cached_property
    def versions(self) -> dict[str, str]:
        return {name: self._texts[name][0] for name in self.by_name}

    @cached_property
    def policy_set(self) -> PolicySet:
        counting = tuple(policy.name for policy in self.policies if policy.needs_approvers)
        return PolicySet(self.versions, self.timings, dict(self._texts.values()), counting, self.stamp)

    @cached_property
    def timings(self) -> dict[str, str]:
        """For each policy, a digest of what decides when and how it ends a wait. A change starts grace."""
        wording = {"notify", "to", "title", "message"}
        return {
            policy.name: digest(
                self.type_field,
                policy.match,
                policy.deadline_from,
                given_keys(self.calendars[policy.calendar]) if policy.calendar else None,
                {k: v for k, v in given_keys(policy.final).items() if k not in wording} if policy.final else None,
                *policy.never_run,
            )
            for policy in self.policies
        }

    @cached_property
    def stamp(self) -> str:
        """A digest of all that a wait's row in the ledger is worked out from."""
        policies = list(self.versions.items()), [given_keys(tell) for tell in self.tell]
        reading = self.scan.max_bytes, self.database.serde
        contexts = {name: (graph.context_from, graph.guard) for name, graph in self.graphs.items()}
        return digest(self.timings, policies, given_keys(self.safety), reading, contexts)
