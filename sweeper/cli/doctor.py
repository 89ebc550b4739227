"""`sweeper doctor`: try all that `check` cannot, and change nothing."""

import time
from collections.abc import Callable, Iterator
from contextlib import closing, suppress

from sweeper.checkpoints.inspection import has_index
from sweeper.cli.coverage import Coverage
from sweeper.cli.output import cell
from sweeper.engine import check_receivers
from sweeper.engine.context import open_ledger, open_source
from sweeper.engine.preview import Preview
from sweeper.errors import ConfigError, DatabaseError, SweeperError
from sweeper.ledger.migrate import check_privileges
from sweeper.ledger.reports import Backlog
from sweeper.notify.services import service_name
from sweeper.policy.durations import spell
from sweeper.policy.schema import Config
from sweeper.resume.pool import Pool

Findings = Iterator[tuple[str, str]]
SAMPLE = 5000  # threads
INDEX_PAYS = 0.005  # the share of time that searching takes, from which the index is worth having


def examine(config: Config) -> int:
    """The exit code: 2 if the configuration is at fault, 1 if anything else is."""
    code = 0
    checks: dict[str, Callable[[Config], Findings]] = {
        "database": _database,
        "ledger": _ledger,
        "policies": _policies,
        "graphs": _graphs,
        "receivers": _receivers,
    }
    for topic, check in checks.items():
        try:
            for level, text in check(config):
                print(f"{level:<5} {topic:<10} {text}", flush=True)
        except SweeperError as error:
            print(f"{'FAIL':<5} {topic:<10} {error}", flush=True)
            code = max(code, 2 if isinstance(error, ConfigError) else 1)
    return code


def _database(config: Config) -> Findings:
    with closing(open_source(config)) as source:
        found = source.inspect()
        yield "ok", f"LangGraph's tables are in schema {found.schema!r}, and can be read"
        if found.warning:
            yield "warn", found.warning
        if has_index(source.finder.schema):
            yield "ok", "the optional index is there"
        else:
            started = time.monotonic()
            for _ in source.finder.asking():
                if time.monotonic() > started + 5:
                    break
            share = source.finder.busy / config.scan.every.total_seconds()
            if share > INDEX_PAYS and source.finder.busy > 0.1:
                yield (
                    "warn",
                    f"a search takes {source.finder.busy:.1f} s or more; `sweeper index` would make it cheap",
                )
            else:
                yield ("ok", f"a search takes {source.finder.busy * 1000:.0f} ms, so the optional index would not pay")
        in_process = {name for name, graph in config.graphs.items() if graph.source}
        if not found.writable and any(p.final and config.graph_of(p) in in_process for p in config.policies):
            raise DatabaseError(
                "the role cannot write LangGraph's tables, so it cannot resume a thread; GRANT INSERT, UPDATE ON "
                "checkpoints, checkpoint_writes, checkpoint_blobs TO it"
            )


def _ledger(config: Config) -> Findings:
    with closing(open_ledger(config, read_only=True)) as ledger:
        version, name = ledger.version(), config.database.ledger_schema
        check_privileges(ledger.schema, version)
        status = ledger.threads.status() if version else None
    yield ("ok", f"schema {name!r} has format {version}" if version else f"`sweeper run` will create schema {name!r}")
    if status and status.scanned_at:
        level = "warn" if Backlog(status).is_stale(status.now) else "ok"
        yield level, f"the last good scan was {spell(status.now - status.scanned_at)} ago"
    for policy in config.by_name:
        if status and (stopped := status.stopped(policy)):
            why = status.policies[policy].halted if stopped == "halted" else "by an operator"
            yield "warn", f"policy {policy} is {stopped} ({why}); `sweeper unpause` starts it again"
    if status and status.guard_seen_at:
        yield "ok", f"a guard last used this ledger at about {cell(status.guard_seen_at)}"
    else:
        level = "warn" if any(policy.final for policy in config.policies) else "note"
        yield level, "no guard has used this ledger, so a person and a timeout can both answer one question"


def _policies(config: Config) -> Findings:
    for policy in config.policies:
        step = policy.final
        if step and step.action == "reject" and (step.preset == "timeout" or step.answer) and not step.never_run:
            yield (
                "warn",
                (
                    f"policy {policy.name} rejects with an answer that `if interrupt(...):` would read as a yes; "
                    "name the node that must not follow under never_run"
                ),
            )
    coverage, sampled = Coverage(config), 0
    with suppress(DatabaseError), closing(Preview(config)) as preview:  # the checks above have said so
        status = preview.open()
        for batch in preview.batches():
            for assessment in preview.assess(status, batch):
                coverage.add(assessment)
            if (sampled := sampled + len(batch)) >= SAMPLE:
                break
    yield from (("warn", warning) for warning in coverage.warnings())


def _graphs(config: Config) -> Findings:
    with closing(Pool(config)) as pool:
        builders = pool.builders
    for name, graph in config.graphs.items():
        yield "ok", f"{name} is resumed over HTTP; its URL was not called" if graph.url else f"{name} loads"
        if name in builders:
            stops = ", ".join([*graph.interrupt_before, *config.breakpoints, *graph.interrupt_after]) or "none"
            yield (
                "note",
                f"{name} is a builder, so it lacks any breakpoints that the agent compiles it with, and a timeout "
                f"would run through them; list them as interrupt_before and interrupt_after (now: {stops})",
            )


def _receivers(config: Config) -> Findings:
    check_receivers(config)
    for name, receiver in config.receivers.items():
        if receiver.url:
            yield ("ok", f"{name}: settings for {service_name(receiver.url.get_secret_value())}; nothing was sent")
        else:
            yield (("ok", f"{name}: a signed webhook") if receiver.secret else ("warn", f"{name}: an unsigned webhook"))
