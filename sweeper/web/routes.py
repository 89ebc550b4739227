"""The routes. Those of this file are all GET, and change nothing.

But for the probes and the metrics, each gets a view that holds only what its reader may see.
"""

from collections.abc import Callable
from contextlib import suppress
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

from sweeper.approvals.access import Viewer
from sweeper.approvals.own import OwnWaits
from sweeper.base.errors import ConfigError, DatabaseError, LookupFailed, NotEntitled
from sweeper.base.model import State
from sweeper.base.plain import jsonable
from sweeper.language import speaking
from sweeper.ledger.reports import Selection
from sweeper.web.api import changing_routes, description, failure
from sweeper.web.backlog_view import BacklogView, FirstScan, thread_story
from sweeper.web.deciding import deciding_routes, language_of, listing_for, mine_page
from sweeper.web.limits import Lanes
from sweeper.web.queries import given, selection_of
from sweeper.web.rendering import HEADERS, page
from sweeper.web.report_view import report_data, report_details
from sweeper.web.requests import denial, key_of, signed_in_user

TROUBLES_SHOWN = 5
_FILTERS = ("policy", "type", "assignee", "actor", "field", "value", "only", "outcome", "sort", "q", "thread")
_PERIOD = ("since", "until", "first", "last")
Details = Callable[[BacklogView, Request], dict[str, Any]]


def _page(template: str, details: Details, view: BacklogView, request: Request) -> Response:
    """While the database is away, the totals of the last snapshot are shown with a warning."""
    values: dict[str, Any] = {"summary": None, "brakes": None, "details": None, "error": None, "note": None}
    values["is_first_scan"] = False
    status = 200
    try:
        values["summary"] = view.summary()
        values["brakes"] = None if view.viewer else view.brakes()
        values["details"] = details(view, request)
        values["summary"] = view.summary(afresh=template == "backlog.html")
    except (ConfigError, NotEntitled) as error:
        values["note"], status = str(error), _status(error)
    except DatabaseError as error:
        values["is_first_scan"] = isinstance(error, FirstScan)
        values["error"], status = str(error), 200 if values["summary"] else 503
    asked = {name: request.query_params.get(name, "") for name in (*_FILTERS, *_PERIOD, "by")}
    values |= {"filters": asked, "config": view.config, "reload_fault": not view.viewer and view.reload_fault}
    return page(template, values, status)


def _signed_in(view: BacklogView, request: Request) -> Viewer | None:
    http = view.config.http
    user = signed_in_user(request, http) if http.user_header and http.user_header in request.headers else None
    return view.viewer or (view.viewer_for(user) if user else None)


def _backlog(view: BacklogView, request: Request) -> dict[str, Any]:
    """Unless it is told otherwise or is searching, the list has what the first tile counts."""
    selection = selection_of(request, view.now())
    selection = replace(selection, only=selection.only or (None if selection.search or selection.thread else "open"))
    troubles, listing = view.listing(Selection(only="attention", limit=TROUBLES_SHOWN)), view.listing(selection)
    viewer, own = _signed_in(view, request), set()
    if viewer and view.context:
        rows = OwnWaits(view.context, viewer, to_decide=True, may_look_up=False).rows
        with_choices = {policy.name for policy in view.config.policies if policy.choices}
        own = {
            (row.thread_id, row.key.wait_id)
            for row in rows
            if row.state is State.WAITING and row.policy in with_choices
        }
    return {**listing, "troubles": troubles, "retrying": view.retries(), "to_decide": own, "limit": selection.limit}


def _ended(view: BacklogView, request: Request) -> dict[str, Any]:
    selection = selection_of(request, view.now())
    return {**view.ended(selection), "selection": selection}


def _thread(view: BacklogView, request: Request) -> dict[str, Any]:
    return thread_story(view, given(request, "id") or "")


def _thread_page(view: BacklogView, request: Request) -> Response:
    """Whoever may decide here can do so. Somebody who is no operator gets a page in plain words."""
    viewer, thread_id, listing = _signed_in(view, request), given(request, "id") or "", None
    with suppress(DatabaseError):
        listing = listing_for(view.context, viewer, thread_id)[0] if viewer and view.context else None
    if view.viewer:
        with (
            speaking(request.headers.get("accept-language")),
            speaking(language_of(view.viewer.directory, view.viewer.user)),
        ):
            if listing and listing.keys and view.context:
                return mine_page(view.context, view.viewer, thread_id)
            return page("requests.html", {**_thread(view, request), "user": view.viewer.user})
    return _page("thread.html", lambda *_: {**_thread(view, request), "listing": listing}, view, request)


def _status(error: Exception) -> int:
    return 400 if isinstance(error, ConfigError) else 403 if isinstance(error, NotEntitled) else 503


def _waits(view: BacklogView, request: Request) -> dict[str, Any]:
    selection = replace(selection_of(request, view.now()), assignee=None)
    view = view.assigned_to(name.strip()) if (name := given(request, "assignee")) else view
    return view.waits(selection) | {"incomplete": view.is_incomplete}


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
            lane = (
                lanes.searches if "report" in path or "ended" in path or request.query_params.get("q") else lanes.pages
            )
            key = key_of(request, view.config.http) if path.startswith("/api/") else None
            try:
                denied = None if key else denial(request, view.config.http)
                response = denied or await lane.run(request, partial(narrowed, request, key))
            except (ConfigError, NotEntitled, LookupFailed, DatabaseError) as error:
                said = "people cannot be looked up at the moment" if isinstance(error, LookupFailed) else str(error)
                is_api = path.startswith("/api/")
                response = (
                    JSONResponse({"error": said}, _status(error))
                    if is_api
                    else page("link.html", {"error": said}, _status(error))
                )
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
            private("/", partial(_page, "backlog.html", _backlog)),
            private("/ended", partial(_page, "ended.html", _ended)),
            private("/report", partial(_page, "report.html", report_details)),
            private("/thread", _thread_page),
            data(
                "/api/backlog", lambda seen, _: {**seen.summary(), "alarms": seen.alarms(), "retrying": seen.retries()}
            ),
            data("/api/waits", _waits),
            data("/api/thread", _thread),
            data("/api/ended", lambda seen, request: seen.ended(selection_of(request, seen.now()))),
            private("/api/report", report_data),
            data("/api/openapi.json", lambda *_: description()),
            *changing_routes(view),
            *deciding_routes(view, lanes),
            static("page.css", "text/css"),
            static("page.js", "text/javascript"),
        ],
        exception_handlers={HTTPException: _no_route},
    )
