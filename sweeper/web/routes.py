"""The routes. Those of this file are all GET, and change nothing.

But for the probes and the metrics, each gets a view that holds only what its reader may see.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from importlib.resources import files
from typing import Any

from prometheus_client import CollectorRegistry, generate_latest
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse, PlainTextResponse, Response
from starlette.routing import Route

from sweeper.base.errors import ConfigError, DatabaseError, LookupFailed, NotEntitled, NotReady
from sweeper.base.plain import jsonable
from sweeper.engine import reporting
from sweeper.ledger import Ledger
from sweeper.ledger.reports import Selection
from sweeper.web.api import changing_routes, description, failure
from sweeper.web.backlog_view import BacklogView, thread_story
from sweeper.web.deciding import deciding_routes
from sweeper.web.limits import Lanes
from sweeper.web.rendering import HEADERS, NO_POLICY, page
from sweeper.web.requests import denial, key_of, signed_in_user

PAGE_SIZE = 50
TROUBLES_SHOWN = 5


def _given(request: Request, name: str) -> str | None:
    value = request.query_params.get(name) or None
    if value and "\x00" in value:
        raise ConfigError(f"{name} holds a NUL character")
    return value


def _selection(request: Request) -> Selection:
    number, policy = _given(request, "page") or "1", _given(request, "policy")
    if not (number.isascii() and number.isdigit() and len(number) < 8 and int(number)):
        raise ConfigError("page must be a whole number from 1 to 9999999")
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
    if view.viewer:
        raise NotEntitled("reports count everybody's waits, so they are only for the people in http.operators")
    if view.ledger is None:
        raise NotReady("a dry run keeps no record")
    since, until, by = (_given(request, name) for name in ("since", "until", "by"))
    return view.ledger, reporting.Request.of(since, until, by, view.ledger.now())


def _report_page(view: BacklogView, request: Request) -> Response:
    def details() -> dict[str, Any]:
        ledger, wanted = _report(view, request)
        step, bars = reporting.over_time(ledger, wanted.period)
        rows, notes = reporting.rows(ledger, wanted), reporting.notes(ledger, wanted.period)
        return {**wanted._asdict(), "rows": rows, "notes": notes, "step": step, "bars": bars}

    filters = {name: request.query_params.get(name, "") for name in ("since", "until", "by")}
    try:
        return _page(view, "report.html", details, filters=filters)
    except NotEntitled as error:
        return page("base.html", {"summary": view.summary(), "error": None, "has_sign_in": True, "note": error}, 403)
    except ConfigError as error:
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


def _status(error: Exception) -> int:
    return 400 if isinstance(error, ConfigError) else 403 if isinstance(error, NotEntitled) else 503


def _waits(view: BacklogView, request: Request) -> dict[str, Any]:
    view = view.assigned_to(name.strip()) if (name := _given(request, "assignee")) else view
    return view.waits(_selection(request)) | {"incomplete": view.is_incomplete}


def _thread(view: BacklogView, request: Request) -> dict[str, Any]:
    return thread_story(view, _given(request, "id") or "")


async def _no_route(request: Request, error: Any) -> Response:
    is_api = request.url.path.startswith("/api/")
    return failure(error) if is_api else PlainTextResponse(error.detail, error.status_code, error.headers)


def application(view: BacklogView, registry: CollectorRegistry) -> Starlette:
    lanes = Lanes()

    def private(path: str, respond: Callable[[BacklogView, Request], Response]) -> Route:
        def narrowed(request: Request, key: str | None) -> Response:
            http = view.config.http
            if key and "read" not in http.keys[key].may and "openapi" not in path:
                raise NotEntitled("this key may not `read`")
            if key:
                return respond(view.for_key("decide" in http.keys[key].may), request)
            user = signed_in_user(request, http) if http.user_header and http.user_header in request.headers else None
            return respond(view.seen_by(user), request)

        async def endpoint(request: Request) -> Response:
            lane = lanes.searches if "report" in path or request.query_params.get("q") else lanes.pages
            key = key_of(request, view.config.http) if path.startswith("/api/") else None
            try:
                denied = None if key else denial(request, view.config.http)
                response = denied or await lane.run(request, partial(narrowed, request, key))
            except (ConfigError, NotEntitled, LookupFailed, DatabaseError) as error:
                said = "people cannot be looked up at the moment" if isinstance(error, LookupFailed) else str(error)
                response = JSONResponse({"error": said}, _status(error))
            response.headers.update(HEADERS)
            return response

        return Route(path, endpoint)

    def data(path: str, read: Callable[[BacklogView, Request], object]) -> Route:
        return private(path, lambda seen, request: JSONResponse(jsonable(read(seen, request))))

    def static(name: str, kind: str) -> Route:
        async def endpoint(request: Request) -> Response:
            return denial(request, view.config.http) or Response(content, media_type=kind)

        content = (files(__package__) / "static" / name).read_bytes()
        return Route(f"/static/{name}", endpoint)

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
            private("/", _backlog_page),
            private("/report", _report_page),
            private("/thread", lambda seen, request: _page(seen, "thread.html", partial(_thread, seen, request))),
            data(
                "/api/backlog", lambda seen, _: {**seen.summary(), "alarms": seen.alarms(), "retrying": seen.retries()}
            ),
            data("/api/waits", _waits),
            data("/api/thread", _thread),
            data("/api/report", lambda seen, request: reporting.rows(*_report(seen, request))),
            data("/api/openapi.json", lambda *_: description()),
            *changing_routes(view),
            *deciding_routes(view, lanes),
            static("page.css", "text/css"),
            static("page.js", "text/javascript"),
        ],
        exception_handlers={HTTPException: _no_route},
    )
