"""Logs go to stderr: JSON, or readable lines on a terminal."""

import logging
import sys
import time
from collections import Counter
from typing import Any

import structlog

from sweeper.base.errors import describe
from sweeper.base.plain import many_lines, one_line

MOST_REPEATS = 10  # of one error in a minute

log: structlog.stdlib.BoundLogger = structlog.get_logger()
in_hand: dict[str, str | None] = {}  # added to every line. A worker notes its one run here.


def _printable(logger: Any, method: str, event: Any) -> Any:
    """Thread ids and shown fields are other people's text, and a terminal obeys control characters."""
    safe = {key: one_line(value, 2000) if isinstance(value, str) else value for key, value in event.items()}
    return safe | ({"exception": many_lines(event["exception"])} if "exception" in event else {})


def _without_tracebacks(logger: Any, method: str, event: Any) -> Any:
    """A library's traceback may quote a payload or a URL."""
    if (info := event.pop("exc_info", None)) and isinstance(info, tuple):
        event["error"] = describe(info[1])
    return event


class _Repeats(logging.Filter):
    """Lets the same error through only so often in a minute, and then says how many were left out."""

    def __init__(self) -> None:
        super().__init__()
        self._minute, self._counts = 0, Counter[str]()

    def filter(self, record: logging.LogRecord) -> bool:
        if (minute := int(time.monotonic() // 60)) != self._minute:
            self._minute, counts, self._counts = minute, self._counts, Counter()
            if left_out := sum(max(0, count - MOST_REPEATS) for count in counts.values()):
                log.warning("repeated errors were left out of the log", count=left_out)
        if record.levelno < logging.ERROR:
            return True
        event = record.msg
        parts = [event.get(key) for key in ("event", "thread_id", "error")] if isinstance(event, dict) else None
        same = str(parts) if parts else str(event)[:40]
        self._counts[same] += 1
        return self._counts[same] <= MOST_REPEATS


def configure(level: int = logging.INFO) -> None:
    shared: list[Any] = [
        structlog.processors.add_log_level,
        structlog.processors.TimeStamper("iso"),
        _without_tracebacks,
        lambda logger, method, event: in_hand | event,
    ]
    render: list[Any] = [structlog.processors.JSONRenderer(default=str)]
    if sys.stderr.isatty():
        render = [_printable, structlog.dev.ConsoleRenderer(pad_event_to=12, sort_keys=False)]
    structlog.configure(
        processors=[*shared, structlog.stdlib.ProcessorFormatter.wrap_for_formatter],
        logger_factory=lambda *_: logging.getLogger("sweeper"),
        wrapper_class=structlog.make_filtering_bound_logger(level),
    )
    handler = logging.StreamHandler(sys.stderr)
    handler.addFilter(_Repeats())
    handler.setFormatter(
        structlog.stdlib.ProcessorFormatter(
            foreign_pre_chain=shared, processors=[structlog.stdlib.ProcessorFormatter.remove_processors_meta, *render]
        )
    )
    # Libraries stay at ERROR: httpx logs URLs, which are secrets, and the rest repeat what we report.
    logging.basicConfig(level=logging.ERROR, handlers=[handler], force=True)
    logging.getLogger("sweeper").setLevel(level)


def is_quiet() -> bool:
    return logging.getLogger("sweeper").level > logging.INFO
