"""The command line. Only the module of the command that runs is imported, so that `--help` and `check` are quick."""

import os
import sys
from pathlib import Path
from pkgutil import resolve_name
from typing import Annotated, Any

import typer
from typer.core import TyperCommand, TyperGroup

from sweeper import __version__
from sweeper.base.errors import ConfigError, SweeperError

FILE_HELP = "The configuration [default: $SWEEPER_CONFIG, sweeper.yaml]."
File = Annotated[Path | None, typer.Option("-c", "--config", metavar="FILE", help=FILE_HELP)]
ThreadId = Annotated[str, typer.Argument(metavar="THREAD")]
WaitId = Annotated[str | None, typer.Option("--wait", "--interrupt", metavar="ID", help="A wait or interrupt id.")]
Reason = Annotated[str, typer.Option(help="For the audit.")]

# Each command with its function and its summary, under the headings of `--help`.
GROUPS = {
    "Get started": {
        "demo": ("running:demo", "Watch the daemon at work on a throwaway Postgres."),
        "list": ("listing:show", "Show what is waiting. With --dsn, it needs no configuration."),
        "init": ("starter:init", "Print a starter configuration for the types that are waiting."),
        "check": ("configuration:check", "Validate the configuration, offline."),
        "doctor": ("doctor:examine", "Check the database, grants, graphs and receivers."),
        "plan": ("planning:plan", "Show what would happen if nobody answered. Changes nothing."),
        "run": ("running:run", "Run the daemon."),
    },
    "Deal with one thread": {
        "explain": ("planning:explain", "Show a thread's policy, clock, past and future."),
        "answer": ("answer:give_answer", "Answer a question as $SWEEPER_ACTOR, and wait until the node has it."),
        "extend": ("answer:extend", "Give one wait more time before it times out. Reminders go on."),
        "reassign": ("answer:reassign", "Give one wait to somebody else, and tell them. The clock runs on."),
        "hold": ("operating:hold", "Stop one thread's reminders and timeouts for a while."),
        "release": ("releasing:release", "End a thread's hold or, if it has none, clear its alarms."),
        "retry": ("operating:retry", "Run a thread's failed answer or timeout again."),
    },
    "Stop and start timeouts": {
        "pause": ("operating:pause", "Stop all timeouts, or those of one policy. Notices go on."),
        "unpause": ("operating:unpause", "Start timeouts again, after a pause or a halt."),
    },
    "Look back": {
        "report": ("records:report", "Show whether the waits of a period met their targets."),
        "audit": ("records:audit", "Show who did what, oldest first."),
    },
    "Look after the databases": {
        "migrate": ("operating:migrate", "Create the ledger, or bring it to this release's format."),
        "close": ("closing:close", "Clear an old backlog: end the runs of waiting threads, and run no node."),
        "forget": ("removing:forget", "Erase what the sweeper has stored of ended threads. Anonymous counts stay."),
        "prune": ("removing:prune", "Move old, finished threads to the trash, as `retention` says."),
        "index": ("operating:index", "Build the optional index that makes scans cheap."),
        "adopt": ("operating:adopt", "Accept the agent's database after a move or a restore."),
    },
}
COMMANDS = {name: entry for group in GROUPS.values() for name, entry in group.items()}
_PLAIN: dict[str, Any] = {"add_completion": False, "rich_markup_mode": None}


class _Commands(TyperGroup):
    """It holds only the names of the commands, from which Typer suggests one for a misspelt name."""

    def __init__(self, **settings: Any) -> None:
        settings["commands"] = {name: TyperCommand(name) for name in COMMANDS}
        super().__init__(**settings)

    def get_command(self, ctx: Any, cmd_name: str) -> Any:
        if cmd_name not in COMMANDS:
            return None
        (function, summary), single = COMMANDS[cmd_name], typer.Typer(**_PLAIN)
        single.command(cmd_name, help=summary)(resolve_name(f"{__name__}.{function}"))
        return typer.main.get_command(single)

    def format_commands(self, ctx: Any, formatter: Any) -> None:
        for title, group in GROUPS.items():
            with formatter.section(title):
                formatter.write_dl([(name.ljust(8), summary) for name, (_, summary) in group.items()])


app = typer.Typer(
    cls=_Commands,
    help="Timeouts, reminders and backlog metrics for LangGraph threads that wait for a person.",
    no_args_is_help=True,
    pretty_exceptions_enable=False,  # they print local variables, DSNs among them
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
    **_PLAIN,
)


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


def main() -> None:
    try:
        app(prog_name="sweeper")
    except SweeperError as error:
        print(error, file=sys.stderr)
        sys.exit(2 if isinstance(error, ConfigError) else 1)
