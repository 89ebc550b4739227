"""The routes. Those of this file are all GET, and change nothing."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

from prometheus_client import CollectorRegistry, generate_latest
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import JSONResponse, PlainTextResponse, Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from sweeper import reporting
from sweeper.errors import ConfigError, DatabaseError, NotReady
from sweeper.ledger import Ledger
from sweeper.ledger.reports import Selection
from sweeper.plain import jsonable
from sweeper.web.backlog_view import BacklogView, thread_story
from sweeper.web.deciding import deciding_routes
from sweeper.web.rendering import HEADERS, NO_POLICY, page
from sweeper.web.requests import denial

PAGE_SIZE = 50
TROUBLES_SHOWN = 5


class _BadQuery(Exception):
    """A request has a parameter that cannot be used."""


def _given(request: Request, name: str) -> str | None:
    value = request.query_params.get(name) or None
    if value and "\x00" in value:
        raise _BadQuery(f"{name} holds a NUL character")
    return value


def _selection(request: Request) -> Selection:
    number, policy = _given(request, "page") or "1", _given(request, "policy")
    if not (number.isascii() and number.isdigit() and len(number) < 8 and int(number)):
        raise _BadQuery("page must be a whole number from 1 to 9999999")
    return Selection(
        policy="" if policy == NO_POLICY else policy,
        type=_given(request, "type"),
        thread=_given(request, "thread"),
        search=(_given(request, "q") or "").strip() or None,
        only=_given(request, "only"),
        by_age=_given(request, "sort") == "age",
        limit=PAGE_SIZE,
        offset=(int(number) - 1) * PAGE_SIZE,
    )


def _page(view: BacklogView, template: str, details: Callable[[], dict[str, Any]], **values: Any) -> Response:
    """While the database is away, the totals of the last snapshot are shown with a warning."""
    values |= {"summary": None, "details": None, "error": None, "has_sign_in": bool(view.config.http.user_header)}
    try:
        values["summary"] = view.summary()
        values["details"] = details()
        values["summary"] = view.summary(afresh=template == "backlog.html")
    except DatabaseError as error:
        values["error"] = str(error)
    return page(template, values, 200 if values["summary"] else 503)


def _report(view: BacklogView, request: Request) -> tuple[Ledger, reporting.Request]:
    if view.ledger is None:
        raise NotReady("a dry run keeps no record")
    since, until, by = (_given(request, name) for name in ("since", "until", "by"))
    try:
        return view.ledger, reporting.Request.of(since, until, by, view.ledger.now())
    except ConfigError as error:
        raise _BadQuery(str(error)) from None


def _report_page(view: BacklogView, request: Request) -> Response:
    def details() -> dict[str, Any]:
        ledger, wanted = _report(view, request)
        step, bars = reporting.over_time(ledger, wanted.period)
        rows, notes = reporting.rows(ledger, wanted), reporting.notes(ledger, wanted.period)
        return {**wanted._asdict(), "rows": rows, "notes": notes, "step": step, "bars": bars}

    filters = {name: request.query_params.get(name, "") for name in ("since", "until", "by")}
    try:
        return _page(view, "report.html", details, filters=filters)
    except _BadQuery as error:
        nothing = {"summary": None, "details": None, "has_sign_in": bool(view.config.http.user_header)}
        return page("report.html", {**nothing, "filters": filters, "error": str(error)}, 400)


def _backlog_page(view: BacklogView, request: Request) -> Response:
    """Unless it is told otherwise or is searching, the list has what the first tile counts."""
    selection = _selection(request)
    selection = replace(selection, only=selection.only or (None if selection.search or selection.thread else "open"))
    filters = {name: request.query_params.get(name, "") for name in ("policy", "type", "only", "sort", "q", "thread")}

    def details() -> dict[str, Any]:
        troubles = view.listing(Selection(only="attention", limit=TROUBLES_SHOWN))
        return {**view.listing(selection), "troubles": troubles, "retrying": view.retries()}

    return _page(view, "backlog.html", details, selection=selection, filters=filters)


def application(view: BacklogView, registry: CollectorRegistry) -> Starlette:
    def private(path: str, respond: Callable[[Request], Response]) -> Route:
        def endpoint(request: Request) -> Response:
            try:
                response = denial(request, view.config.http) or respond(request)
            except (_BadQuery, DatabaseError) as error:
                response = JSONResponse({"error": str(error)}, 400 if isinstance(error, _BadQuery) else 503)
            response.headers.update(HEADERS)
            return response

        return Route(path, endpoint)

    def data(path: str, read: Callable[[Request], object]) -> Route:
        return private(path, lambda request: JSONResponse(jsonable(read(request))))

    def thread(request: Request) -> dict[str, Any]:
        return thread_story(view, _given(request, "id") or "")

    # These three are async so that they need no thread: slow pages cannot crowd them out.
    async def metrics(request: Request) -> Response:
        return Response(generate_latest(registry), media_type="text/plain; version=0.0.4; charset=utf-8")

    async def health(request: Request) -> Response:
        return PlainTextResponse("ok\n") if view.is_alive() else PlainTextResponse("a loop is wedged\n", 503)

    async def readiness(request: Request) -> Response:
        return PlainTextResponse("ok\n") if view.is_ready() else PlainTextResponse("no recent good scan\n", 503)

    return Starlette(
        routes=[
            Route("/metrics", metrics),
            Route("/healthz", health),
            Route("/readyz", readiness),
            private("/", partial(_backlog_page, view)),
            private("/report", partial(_report_page, view)),
            private("/thread", lambda request: _page(view, "thread.html", lambda: thread(request))),
            data("/api/backlog", lambda _: {**view.summary(), "alarms": view.alarms(), "retrying": view.retries()}),
            data("/api/waits", lambda request: view.waits(_selection(request))),
            data("/api/thread", thread),
            data("/api/report", lambda request: reporting.rows(*_report(view, request))),
            *deciding_routes(view.config.http, view.context),
            Mount("/static", StaticFiles(packages=[(__package__, "static")])),
        ]
    )
