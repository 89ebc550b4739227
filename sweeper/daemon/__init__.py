"""The long-running process: schedules, signals, reloading and the HTTP server around one engine."""

import hashlib
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import Any

from apscheduler.schedulers.background import BackgroundScheduler
from pydantic import TypeAdapter

from sweeper import __version__
from sweeper.base.errors import ConfigError, describe
from sweeper.base.logs import log
from sweeper.config.loading import load
from sweeper.engine.engine import Engine
from sweeper.engine.metrics import Metrics
from sweeper.engine.preview import DryRun
from sweeper.engine.scan import Stopped
from sweeper.policy.fields import Section
from sweeper.policy.schema import Config
from sweeper.web import Server
from sweeper.web.backlog_view import BacklogView

REFRESH_AT_LEAST_EVERY = 15.0  # seconds
REFRESH_REST = 50  # times as long as reading the backlog took
CHECK_EVERY = 15.0  # seconds between checks that the ledger is still there, and still ours alone
COMPLAIN_EVERY = 60.0  # seconds between two lines about the same failure


class Daemon:
    """Making one loads the graphs and raises `ConfigError` if they do not load. It needs no database yet."""

    def __init__(self, path: Path, config: Config, *, dry_run: bool = False) -> None:
        self._path = path
        self.metrics = Metrics(config)
        self._work = work = DryRun(config) if dry_run else Engine(config, self.metrics)
        self.engine = work if isinstance(work, Engine) else None
        self.view = BacklogView(
            config, lambda: self.metrics.backlog, self._is_alive, self.engine.context if self.engine else None
        )
        self._people_file = config.people_file
        self._content = self._candidate = self._read()
        self._scheduler = BackgroundScheduler(timezone=UTC, job_defaults={"coalesce": True, "misfire_grace_time": None})
        self._stopping = threading.Event()
        self._prepared = threading.Event()  # cleared by a reload, which the next scan completes
        self._scanning = threading.Lock()
        self._stopped = self._reload_asked = False
        self._beats = {"scan": time.monotonic(), "dispatch": time.monotonic()}
        self._refreshed_at = self._refresh_took = 0.0
        self._complaints: dict[str, tuple[str, float]] = {}
        self.url = ""

    def stop(self) -> None:
        """Safe in a signal handler, as is `reload`: neither takes a lock."""
        self._stopped = True

    def reload(self) -> None:
        self._reload_asked = True

    def run(self, on_start: Callable[[], None] = lambda: None) -> None:
        """Returns after `stop`, once the work in flight has finished."""
        dispatcher = threading.Thread(target=self._dispatch_loop, name="dispatch", daemon=True)
        try:
            with Server(self.view, self.metrics.registry) as server:
                self.url = server.url
                log.info("started", version=__version__, url=server.url, dry_run=self.engine is None)
                every = self.view.config.scan.every.total_seconds()
                self._every("scan", every, self._scan)
                self._every("start", 1, self._scan_until_prepared)
                self._every("refresh", 0.25, self._refresh)
                self._every("watch", 0.5, self._watch)
                self._every("check", CHECK_EVERY, self._once_prepared(Engine.check_ledger))
                self._every("prune", 3600, self._once_prepared(Engine.prune))
                self._every("retention", min(every, CHECK_EVERY), self._once_prepared(Engine.apply_retention))
                self._scheduler.start()
                dispatcher.start()
                try:
                    on_start()
                    self._follow_scan_interval(every)
                finally:
                    log.info("stopping")
                    self._wind_down(dispatcher)
        finally:
            self._work.close()

    def _follow_scan_interval(self, every: float) -> None:
        """Until stopped. Not in a job: the scheduler holds the lock on its jobs while it waits for them to end."""
        while not self._stopped:
            time.sleep(0.05)
            if every != (every := self.view.config.scan.every.total_seconds()):
                self._every("scan", every, self._scan)

    def _wind_down(self, dispatcher: threading.Thread) -> None:
        self._stopping.set()
        self._work.stop()
        self._scheduler.shutdown(wait=True)
        dispatcher.join()

    def _every(self, name: str, seconds: float, job: Callable[[], None]) -> None:
        at_once = {"next_run_time": datetime.now(UTC)} if name == "start" else {}
        self._scheduler.add_job(
            self._attempt, "interval", (name, job), id=name, seconds=seconds, replace_existing=True, **at_once
        )

    def _attempt(self, name: str, job: Callable[[], None]) -> bool:
        """Whatever fails is tried again at its next turn: the database may be down, or not set up yet."""
        try:
            job()
        except Stopped:
            pass
        except Exception as error:
            text, (last, at) = describe(error), self._complaints.get(name, ("", 0.0))
            if text != last or time.monotonic() > at + COMPLAIN_EVERY:
                self._complaints[name] = text, time.monotonic()
                log.error("waiting to start" if name == "start" else f"{name} failed", error=text)
            return False
        return True

    def _scan_until_prepared(self) -> None:
        if not self._prepared.is_set():
            self._scan()

    def _scan(self) -> None:
        if not self._scanning.acquire(blocking=False):
            return
        try:
            first = not self._prepared.is_set()
            if isinstance(work := self._work, DryRun):
                work.scan(force=first)
                self._prepared.set()
                self.view.rows, self.view.dry_holds = work.rows, work.holds
                self.metrics.show(work.backlog())
            elif first:
                work.prepare()
                self._prepared.set()
                work.context.wake.set()
                work.scan(force=True)
                work.prune()
            else:
                work.scan()
        finally:
            self._beats["scan"] = time.monotonic()
            self._scanning.release()

    def _dispatch_loop(self) -> None:
        engine = self.engine

        def turn() -> None:
            if engine and self._prepared.is_set():
                engine.context.wake.wait(engine.dispatch().seconds)
            else:
                self._stopping.wait(0.05)

        while not self._stopping.is_set():
            if not self._attempt("dispatch", turn):
                self._stopping.wait(1)
            self._beats["dispatch"] = time.monotonic()

    def _refresh(self) -> None:
        """Every replica reads the backlog from the ledger, whichever of them scanned."""
        if self.engine is None or not self._prepared.is_set():
            return
        context, started = self.engine.context, time.monotonic()
        longest = min(context.config.scan.every.total_seconds(), REFRESH_AT_LEAST_EVERY)
        has_figures = self.metrics.backlog is not None and self.metrics.backlog.status.scanned_at is not None
        rest = min(self._refresh_took * REFRESH_REST, longest) if context.changed or not has_figures else longest
        if started >= self._refreshed_at + rest:
            context.changed, self._refreshed_at = False, started
            self.metrics.show(self.engine.backlog())
            self._refresh_took = time.monotonic() - started

    def _once_prepared(self, job: Callable[[Engine], None]) -> Callable[[], None]:
        return lambda: job(self.engine) if self.engine and self._prepared.is_set() else None

    def _is_alive(self) -> bool:
        """A loop that fails is alive. One that has neither ended a turn nor made progress is wedged."""
        scan = self.view.config.scan
        limit = 30 + 3 * max(scan.statement_timeout.total_seconds(), 10)
        worker = self._work.context if isinstance(self._work, Engine) else self._work
        scanned = max(self._beats["scan"], worker.progress_at) + scan.every.total_seconds()
        return time.monotonic() < min(scanned, self._beats["dispatch"]) + limit

    def _read(self) -> tuple[bytes | None, bytes | None]:
        return _digest(self._path), _digest(self._people_file)

    def _watch(self) -> None:
        content, previous = self._read(), self._candidate
        self._candidate = content
        # The same content twice running: half of a file that is being saved may well be valid.
        if not (self._reload_asked or (content != self._content and content == previous)):
            return
        is_asked, self._reload_asked, self._content = self._reload_asked, False, content
        log.info("reloading")
        try:
            config, warnings = load(self._path)
            waiting = self._apply(config, is_asked)
            if self._people_file != config.people_file:
                self._people_file = config.people_file
                self._content = content[0], self._read()[1]
        except ConfigError as error:
            self.metrics.reloaded.set(0)
            self.view.reload_fault = f"The old configuration is still in force, because the file has a mistake: {error}"
            log.error("keeping the old configuration", error=str(error))
            return
        for warning in warnings:
            log.warning(warning)
        self.metrics.reloaded.set(not waiting)
        self.view.reload_fault = f"These changes in the file need a restart: {', '.join(waiting)}" if waiting else None
        if waiting:
            log.error("reloaded in part", detail=self.view.reload_fault)
        else:
            log.info("reloaded")

    def _apply(self, config: Config, is_asked: bool) -> list[str]:
        """Gives the changed keys that keep their old values. Unless it `is_asked`, workers restart only at need."""
        old = self.view.config
        waiting = [f"database.{key}" for key in _changed(config.database, old.database)]
        if config.server != old.server:
            waiting.append("server")
        if config.http.listen != old.http.listen:
            waiting.append("http.listen")
        if bool(config.server) != bool(old.server):
            raise ConfigError("adding or removing `server` needs a restart")
        config = config.with_sections(
            database=old.database, server=old.server, http=config.http.model_copy(update={"listen": old.http.listen})
        )
        self._work.reconfigure(config, keep_workers=not is_asked and {*_changed(config, old)} <= {"http", "people"})
        self.view.dry_config = config
        self.metrics.configure(config)
        with self._scanning:  # or a scan that began under the old one could count as the first of the new
            self._prepared.clear()
        return waiting


def _changed(new: Section, old: Section) -> list[str]:
    """As the file names them. What a section has worked out says nothing about the file, so it is left out."""
    plain, keys = partial(TypeAdapter(Any).dump_python, exclude_unset=True, warnings=False), type(new).model_fields
    return [keys[key].alias or key for key in keys if plain(getattr(new, key)) != plain(getattr(old, key))]


def _digest(path: Path | None) -> bytes | None:
    """Files are compared by content, so that a ConfigMap's swap of symlinks counts and a `touch` does not."""
    with suppress(OSError):
        return hashlib.sha256(path.read_bytes()).digest() if path else None
    return None
