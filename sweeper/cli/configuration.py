"""Finding and loading the configuration for a command, and `sweeper check`."""

import os
import sys
from pathlib import Path
from typing import Annotated

from typer import Option

from sweeper.cli import FILE_HELP, File
from sweeper.config.doubts import region_advice
from sweeper.config.loading import load
from sweeper.policy.schema import Config


def config_path(file: Path | str | None) -> Path:
    return Path(file or os.environ.get("SWEEPER_CONFIG") or "sweeper.yaml")


def load_config(file: Path | str | None) -> Config:
    config, warnings = load(config_path(file))
    for warning in warnings:
        print(f"warning: {warning}", file=sys.stderr)
    return config


_LOADING = Option(
    "-c", "--config", metavar="FILE", help=FILE_HELP, parser=load_config, default_factory=str, show_default=False
)
Loaded = Annotated[Config, _LOADING]


def check(file: File = None) -> None:
    for advice in region_advice(config := load_config(file)):
        print(f"warning: {config_path(file)}: {advice}", file=sys.stderr)
    if any(receiver.personal for receiver in config.receivers.values()):
        from sweeper.base.outbound import Outbound
        from sweeper.notify.destinations import open_destinations  # only a destination knows whom it reaches

        open_destinations(config, Outbound())
    if "retention" not in (store := config.database.store).keys:
        print(f"note: {store.name} has no retention, and no use for `sweeper index`", file=sys.stderr)
    count = len(config.policies)
    print(f"{config_path(file)} is valid: {count} {'policy' if count == 1 else 'policies'}")
