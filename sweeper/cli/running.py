"""`sweeper run` and `sweeper demo`."""

import gc
import logging
import signal
from collections.abc import Callable
from contextlib import closing, suppress
from typing import Annotated

from typer import Exit, Option

from sweeper.base import logs
from sweeper.base.errors import ConfigError, SweeperError
from sweeper.cli import File
from sweeper.cli.configuration import config_path
from sweeper.config.loading import load
from sweeper.engine.engine import Engine
from sweeper.engine.metrics import Metrics
from sweeper.engine.preview import DryRun
from sweeper.engine.scan import Stopped


def _on_stop(action: Callable[[], None]) -> None:
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: action())


def _leave() -> None:
    raise SystemExit(0)


def demo(
    once: Annotated[bool, Option("--once", help="Exit when the story ends.")] = False,
    listen: Annotated[str | None, Option(metavar="HOST:PORT", help="By default 127.0.0.1:9464, if free.")] = None,
) -> None:
    from sweeper.demo.story import tell

    tell(once, listen)


def run(
    file: File = None,
    once: Annotated[bool, Option("--once", help="Scan, carry out all that is due, and exit.")] = False,
    dry_run: Annotated[bool, Option("--dry-run", help="Log what would be done, and write nothing.")] = False,
    quiet: Annotated[bool, Option("--quiet", help="Log only warnings and errors, as for cron.")] = False,
) -> None:
    _on_stop(_leave)  # nothing is in flight yet
    signal.signal(signal.SIGHUP, signal.SIG_DFL if once else signal.SIG_IGN)
    config, warnings = load(path := config_path(file))
    logs.configure(logging.WARNING if quiet else logging.INFO)
    for warning in warnings:
        logs.log.warning(warning)
    gc.set_threshold(50_000)  # at Python's 700, an eighth of a large scan goes to looking for cycles that are not there
    try:
        if not once:
            from sweeper.daemon import Daemon

            daemon = Daemon(path, config, dry_run=dry_run)
            _on_stop(daemon.stop)
            signal.signal(signal.SIGHUP, lambda *_: daemon.reload())
            daemon.run()
        elif dry_run:
            with closing(DryRun(config)) as dry:
                dry.scan()
            logs.log.info("dry run over", waits=len(dry.rows))
        else:
            with closing(Engine(config, Metrics(config))) as engine, suppress(Stopped):
                _on_stop(engine.context.stopping.set)
                raise Exit(0 if engine.run_once() else 1)
    except SweeperError as error:
        logs.log.error("cannot run", error=str(error))
        raise Exit(2 if isinstance(error, ConfigError) else 1) from None
