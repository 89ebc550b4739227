"""The list of commands in `--help`, in groups."""

from typing import Any

from typer.core import TyperGroup

GROUPS = {
    "Get started": ("demo", "list", "init", "check", "doctor", "plan", "run"),
    "Deal with one thread": ("explain", "answer", "extend", "reassign", "hold", "release", "retry"),
    "Stop and start timeouts": ("pause", "unpause"),
    "Look back": ("report", "audit"),
    "Look after the databases": ("migrate", "forget", "prune", "index", "adopt"),
}


class GroupedCommands(TyperGroup):
    """Typer groups commands only when it formats with Rich, which `--help` does without, so as to be quick."""

    def format_commands(self, ctx: Any, formatter: Any) -> None:
        for title, names in GROUPS.items():
            with formatter.section(title):
                formatter.write_dl([(name.ljust(8), self.commands[name].get_short_help_str(200)) for name in names])
