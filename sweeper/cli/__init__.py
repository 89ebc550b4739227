"""The command line. Each command imports what it needs when it runs, so that `--help` and `check` are quick."""

import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from sweeper import __version__
from sweeper.cli.help import GroupedCommands
from sweeper.errors import ConfigError, SweeperError

if TYPE_CHECKING:
    from sweeper.cli.output import Form
    from sweeper.policy.schema import Config

app = typer.Typer(
    cls=GroupedCommands,
    help="Timeouts, reminders and backlog metrics for LangGraph threads that wait for a person.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,  # they print local variables, DSNs among them
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)

File = Annotated[
    Path | None,
    typer.Option("-c", "--config", metavar="FILE", help="The configuration [default: $SWEEPER_CONFIG, sweeper.yaml]."),
]
AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON array.")]
AsCsv = Annotated[bool, typer.Option("--csv", help="Print CSV that is safe in a spreadsheet.")]
Moment = Annotated[str | None, typer.Option(metavar="TIME|DURATION", help="An ISO time, or how long ago, such as 24h.")]
SchemaName = Annotated[str | None, typer.Option("--schema", help="With --dsn: where LangGraph's tables are.")]
ThreadId = Annotated[str, typer.Argument(metavar="THREAD")]
InterruptId = Annotated[str | None, typer.Option(metavar="ID", help="Which question, if several are open.")]
Reason = Annotated[str, typer.Option(help="For the audit.")]
OnlyThread = Annotated[str | None, typer.Option("--thread", help="Only this thread.")]
PolicyName = Annotated[str | None, typer.Argument(metavar="[POLICY]", help="All of them if left out.")]


def config_path(file: Path | None) -> Path:
    return file or Path(os.environ.get("SWEEPER_CONFIG") or "sweeper.yaml")


def _config(file: Path | None) -> "Config":
    from sweeper.policy.loading import load

    config, warnings = load(config_path(file))
    for warning in warnings:
        print(f"warning: {warning}", file=sys.stderr)
    return config


def _version(asked: bool) -> None:
    if asked:
        print(f"sweeper {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    file: File = None,
    version: Annotated[bool, typer.Option("--version", callback=_version, help="Print the version.")] = False,
) -> None:
    if file:
        os.environ["SWEEPER_CONFIG"] = str(file)


@app.command()
def demo(
    once: Annotated[bool, typer.Option("--once", help="Exit when the story ends.")] = False,
    listen: Annotated[str | None, typer.Option(metavar="HOST:PORT", help="By default 127.0.0.1:9464, if free.")] = None,
) -> None:
    """Watch the daemon at work on a throwaway Postgres."""
    from sweeper.demo.story import tell

    tell(once, listen)


@app.command("list")
def list_(
    file: File = None,
    dsn: Annotated[str | None, typer.Option(help="Read this database; no configuration is needed.")] = None,
    schema: SchemaName = None,
    as_json: AsJson = False,
    kind: Annotated[str | None, typer.Option("--type", help="Only this type; a glob will do.")] = None,
    state: Annotated[str | None, typer.Option(help="Only waiting, paused, unreadable, stuck or expired.")] = None,
    thread: Annotated[str | None, typer.Option(help="Only this thread; a glob will do.")] = None,
    node: Annotated[str | None, typer.Option(help="Only this node; a glob will do.")] = None,
    policy: Annotated[str | None, typer.Option(help="Only what this policy governs.")] = None,
    assignee: Annotated[str | None, typer.Option(help="Only this assignee; a glob will do.")] = None,
    older_than: Annotated[str | None, typer.Option(metavar="DURATION", help="Only older waits.")] = None,
) -> None:
    """Show what is waiting. With --dsn, it needs no configuration."""
    from sweeper.cli import listing

    if dsn == "":
        raise ConfigError("--dsn is empty; is the variable set?")
    if not (dsn or config_path(file).exists() or file):
        raise ConfigError("name the database with --dsn, or a configuration with -c")
    config = listing.with_database(_config(file) if file or not dsn else None, dsn, schema)
    listing.show(config, listing.Filters(kind, state, thread, node, policy, assignee, older_than), as_json)


@app.command()
def init(dsn: Annotated[str, typer.Option(help="The agent's database.")], schema: SchemaName = None) -> None:
    """Print a starter configuration for the types that are waiting."""
    from sweeper.cli.starter import starter

    print(starter(dsn, schema))


@app.command()
def check(file: File = None) -> None:
    """Validate the configuration, offline."""
    from sweeper.policy.regions import region_advice

    for advice in region_advice(config := _config(file)):
        print(f"warning: {config_path(file)}: {advice}", file=sys.stderr)
    count = len(config.policies)
    print(f"{config_path(file)} is valid: {count} {'policy' if count == 1 else 'policies'}")


@app.command()
def doctor(
    file: File = None,
    send: Annotated[str | None, typer.Option(metavar="RECEIVER", help="Only send a test notice to this one.")] = None,
) -> None:
    """Check the database, grants, graphs and receivers."""
    from sweeper.cli.doctor import examine

    raise typer.Exit(examine(_config(file), send))


@app.command()
def plan(
    file: File = None,
    until: Annotated[str | None, typer.Option(metavar="TIME|+DURATION", help="Such as +2d or an ISO time.")] = None,
    as_json: AsJson = False,
) -> None:
    """Show what would happen if nobody answered. Changes nothing."""
    from sweeper.cli.planning import show_plan

    show_plan(_config(file), until, as_json)


@app.command()
def run(
    file: File = None,
    once: Annotated[bool, typer.Option("--once", help="Scan, carry out all that is due, and exit.")] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Log what would be done, and write nothing.")] = False,
    quiet: Annotated[bool, typer.Option("--quiet", help="Log only warnings and errors, as for cron.")] = False,
) -> None:
    """Run the daemon."""
    from sweeper.cli.running import start

    raise typer.Exit(start(config_path(file), once, dry_run, quiet))


@app.command()
def explain(thread: ThreadId, file: File = None) -> None:
    """Show a thread's policy, clock, past and future."""
    from sweeper.cli.planning import show_thread

    show_thread(_config(file), thread)


@app.command()
def answer(
    thread: ThreadId,
    choice: Annotated[str | None, typer.Option(metavar="NAME", help="One of the policy's choices.")] = None,
    value: Annotated[str | None, typer.Option(metavar="JSON", help="What interrupt() returns.")] = None,
    inputs: Annotated[list[str] | None, typer.Option("--input", metavar="NAME=VALUE", help="For --choice.")] = None,
    comment: Annotated[str, typer.Option(help="For the audit, and for the choice's answer.")] = "",
    interrupt: InterruptId = None,
    file: File = None,
) -> None:
    """Answer a question, as $SWEEPER_ACTOR. It waits until the node has taken the answer."""
    from sweeper.cli import answering

    reply = answering.reply_of(choice, value, comment, inputs or [])
    answering.give_answer(_config(file), thread, interrupt, reply)


@app.command()
def extend(
    thread: ThreadId,
    span: Annotated[str, typer.Option("--by", metavar="DURATION", help="Such as 4h or 2d.")],
    reason: Reason,
    interrupt: InterruptId = None,
    file: File = None,
) -> None:
    """Give one wait more time before it times out. Reminders go on."""
    from sweeper.cli import answering

    answering.extend(_config(file), thread, interrupt, span, reason)


@app.command()
def reassign(
    thread: ThreadId,
    to: Annotated[str, typer.Option(metavar="ID", help="The new assignee.")],
    reason: Reason,
    interrupt: InterruptId = None,
    file: File = None,
) -> None:
    """Give one wait to somebody else, and tell them. The clock runs on."""
    from sweeper.cli import answering

    answering.reassign(_config(file), thread, interrupt, to, reason)


@app.command()
def hold(
    thread: ThreadId,
    span: Annotated[str, typer.Option("--for", metavar="DURATION", help="Such as 4h or 2d.")],
    reason: Reason,
    file: File = None,
) -> None:
    """Stop one thread's reminders and timeouts for a while."""
    from sweeper.cli import operating

    operating.hold(_config(file), thread, span, reason)


@app.command()
def release(
    thread: ThreadId,
    decision: Annotated[
        bool, typer.Option("--decision", help="Give up a decision, so that another is allowed.")
    ] = False,
    file: File = None,
) -> None:
    """End a thread's hold or, if it has none, clear its alarms. Its decisions stand."""
    from sweeper.cli import operating

    (operating.release_decisions if decision else operating.release)(_config(file), thread)


@app.command()
def retry(thread: ThreadId, file: File = None) -> None:
    """Run a thread's failed answer or timeout again."""
    from sweeper.cli import operating

    operating.retry(_config(file), thread)


@app.command()
def pause(policy: PolicyName = None, file: File = None) -> None:
    """Stop all timeouts, or those of one policy. Notices go on."""
    from sweeper.cli import operating

    operating.pause(_config(file), policy)


@app.command()
def unpause(policy: PolicyName = None, file: File = None) -> None:
    """Start timeouts again, after a pause or a halt."""
    from sweeper.cli import operating

    operating.unpause(_config(file), policy)


def _form(as_json: bool, as_csv: bool) -> "Form":
    if as_json and as_csv:
        raise ConfigError("choose one of --json and --csv")
    return "json" if as_json else "csv" if as_csv else "table"


@app.command()
def audit(
    file: File = None,
    since: Moment = None,
    until: Moment = None,
    thread: OnlyThread = None,
    policy: Annotated[str | None, typer.Option(help="Only this policy.")] = None,
    as_json: AsJson = False,
    as_csv: AsCsv = False,
) -> None:
    """Show who did what, oldest first."""
    from sweeper.cli.auditing import show_audit

    show_audit(_config(file), since, until, thread, policy, _form(as_json, as_csv))


@app.command()
def report(
    file: File = None,
    since: Moment = None,
    until: Moment = None,
    by: Annotated[str, typer.Option(metavar="KEYS", help="Any of policy, type and assignee, with commas.")] = "policy",
    as_json: AsJson = False,
    as_csv: AsCsv = False,
) -> None:
    """Show whether the waits of a period met their targets. By default it is the last 30 days."""
    from sweeper.cli.reporting import show_report

    show_report(_config(file), since, until, by, _form(as_json, as_csv))


@app.command()
def forget(
    threads: Annotated[list[str], typer.Argument(metavar="THREAD...")],
    checkpoints: Annotated[
        bool, typer.Option("--checkpoints", help="Delete them from LangGraph's tables too.")
    ] = False,
    file: File = None,
) -> None:
    """Erase what the sweeper has stored of ended threads. Anonymous counts stay."""
    from sweeper.cli import removing

    raise typer.Exit(removing.forget(_config(file), threads, checkpoints))


@app.command()
def prune(
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only say how much would go.")] = False,
    restore: Annotated[str | None, typer.Option(metavar="THREAD", help="Only take this one out of the trash.")] = None,
    file: File = None,
) -> None:
    """Move old, finished threads to the trash, as `retention` says."""
    from sweeper.cli import removing

    if restore is None:
        raise typer.Exit(removing.prune(_config(file), dry_run))
    if dry_run:
        raise ConfigError("choose one of --dry-run and --restore")
    removing.restore(_config(file), restore)


@app.command()
def migrate(file: File = None) -> None:
    """Create the ledger, or bring it to this release's format."""
    from sweeper.cli import operating

    operating.migrate(_config(file))


@app.command()
def adopt(file: File = None) -> None:
    """Accept the agent's database after a move or a restore."""
    from sweeper.cli import operating

    operating.adopt(_config(file))


@app.command()
def index(file: File = None) -> None:
    """Build the optional index that makes scans cheap."""
    from sweeper.cli import operating

    operating.index(_config(file))


def main() -> None:
    try:
        app(prog_name="sweeper")
    except SweeperError as error:
        print(error, file=sys.stderr)
        sys.exit(2 if isinstance(error, ConfigError) else 1)
