"""The pages on which people decide: that of a personal link, and "Mine". Only a POST changes anything."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from sweeper.approvals.access import Visitor, may_decide
from sweeper.approvals.answering import LONGEST_COMMENT, answer, answer_together
from sweeper.approvals.own import SHOWN, OwnWaits
from sweeper.approvals.question import PATIENCE, Question, Stage, StageReport, await_outcome, outcome_of, read
from sweeper.base import errors
from sweeper.base.errors import BadInput, Busy, DatabaseError, LookupFailed, NotEntitled, NotOpen, SweeperError
from sweeper.base.logs import log
from sweeper.base.model import Key
from sweeper.decisions.sealing import unsealed_entry
from sweeper.engine.context import Context
from sweeper.ledger.records import Decision
from sweeper.notify.compose import FATES
from sweeper.people.links import read_link
from sweeper.policy.schema import Http
from sweeper.web.backlog_view import BacklogView
from sweeper.web.limits import Lanes
from sweeper.web.rendering import HEADERS, page
from sweeper.web.requests import Form, denial, read_form, require_own_site, signed_in_user, wait_field

OUTCOME_SECONDS = 3.0  # for which a POST waits to see the agent take the answer
LIST_SECONDS = 3.0  # for which it then waits for the rest of "Mine"
_NOTHING_POSTED: dict[str, Any] = {"results": [], "typed": {}, "error": None}
_REFUSALS = (BadInput, NotEntitled, NotOpen, Busy, errors.Unconfirmed)
_STATUS = dict(zip(_REFUSALS, (400, 403, 409, 503, 503), strict=True))
_LOOK_AGAIN = "reload this page in a minute to see how it stands"
_UNAVAILABLE = f"the sweeper cannot check this at the moment; {_LOOK_AGAIN}"
_SHARED = {"wait_field": wait_field, "outcome_of": outcome_of, "fates": FATES, "longest_comment": LONGEST_COMMENT}

Handler = Callable[[Context, Request, Form | None], Awaitable[Response]]
Answers = dict[Key, Decision | SweeperError]


def deciding_routes(view: BacklogView, lanes: Lanes) -> list[Route]:
    """A page that is only looked at is read in a lane, as other pages are. A form is never kept waiting for those."""

    def route(path: str, handle: Handler, *, is_link: bool) -> Route:
        async def endpoint(request: Request) -> Response:
            http = view.config.http
            try:
                response = (http.user_header and denial(request, http)) or await respond(request, http)
            except HTTPException as error:
                response = _message(error.detail, error.status_code)
            except _REFUSALS as error:
                response = _message(_said(error), _STATUS[type(error)])
            except Exception as error:  # its text is for operators, and the server's own log line would have the link
                log.error("a page failed", error=errors.describe(error))
                response = _message(
                    _UNAVAILABLE, 503 if isinstance(error, DatabaseError | LookupFailed | TimeoutError) else 500
                )
            response.headers.update(HEADERS)
            return response

        async def respond(request: Request, http: Http) -> Response:
            if not (is_link or http.user_header):
                raise HTTPException(404, "this page needs a sign-in; set http.user_header")
            if view.engine is None:
                raise HTTPException(503, "this is a dry run, in which nothing can be decided")
            if is_link:
                read_link(http, request.path_params["token"])  # so that a stranger's body is not even read
            if is_post := request.method == "POST":
                require_own_site(request, http, is_signed_in=not is_link)
            return await handle(view.engine, request, await read_form(request) if is_post else None)

        return Route(path, endpoint, methods=["GET", "POST"])

    async def link(context: Context, request: Request, form: Form | None) -> Response:
        if form:
            return await run_in_threadpool(_by_link, context, request, form)
        return await lanes.links.run(request, partial(_by_link, context.for_pages, request, None))

    async def mine(context: Context, request: Request, form: Form | None) -> Response:
        user = str(signed_in_user(request, context.config.http))
        values, status = await run_in_threadpool(_decide, context, user, form) if form else (_NOTHING_POSTED, 200)
        values = {**_SHARED, **values, "user": user}
        try:  # nothing may keep a confirmation back for long
            async with asyncio.timeout(LIST_SECONDS if form else None):
                return await lanes.pages.run(request, partial(_mine, view, context.for_pages, values, status))
        except (DatabaseError, LookupFailed, TimeoutError):
            if not values["results"]:
                raise
            without = {"own": None, "is_operator": False, "error": f"the list cannot be shown; {_LOOK_AGAIN}"}
            return page("mine.html", {**values, **without}, status)

    return [route("/answer/{token:path}", link, is_link=True), route("/mine", mine, is_link=False)]


def _said(refusal: SweeperError) -> str:
    return f"{refusal}; {_LOOK_AGAIN}" if isinstance(refusal, errors.Unconfirmed) else str(refusal)


def _message(text: str, status: int) -> Response:
    return page("answer.html", {**_SHARED, "error": text, "question": None, "outcome": None}, status)


def _by_link(context: Context, request: Request, form: Form | None) -> Response:
    http = context.config.http
    link = read_link(http, request.path_params["token"])
    visitor = Visitor("link", link.person, signed_in_user(request, http), link.was_listed)
    (question,) = read(context, [link.key])
    visitor.require_valid_link(question.roles(time.monotonic()))
    if question.now > link.expires_at:
        raise HTTPException(410, "this link has expired; use the one in a newer reminder, or ask an operator")
    error: SweeperError | None = None
    if form:
        if form.waits.keys() - {link.key}:
            raise NotEntitled("this link is for another request")
        try:
            digest = form.waits.get(link.key) or _as_notified(question)
            decision = answer(question, visitor, replace(form.reply, digest=digest))
            outcome = await_outcome(context, decision, OUTCOME_SECONDS)
            if outcome.stage is not Stage.OPEN:  # nothing from here on may turn the confirmation into an error
                return _link_page(context, link.person, None, outcome)
        except (BadInput, NotOpen, Busy) as refusal:
            error = refusal
        (question,) = read(context, [link.key])
    if question.is_undecided:
        may_decide(visitor, question, time.monotonic())
    said = error and (str(error) if question.is_undecided else "This was decided already. Nothing was changed.")
    refused: Any = {"reply": form.reply, "error": said, "status": _STATUS[type(error)]} if form and error else {}
    still_open = question if question.is_undecided else None
    return _link_page(context, link.person, still_open, outcome_of(question), **refused)


def _as_notified(question: Question) -> str:
    """The digest for a form that does not say what it was shown. It is good only if no notice showed anything else."""
    entries, row = question.context.ledger.reports.audit(thread_id=question.key.thread_id), question.row
    told = (e.fields for e in entries if e.outcome == "sent" and (e.interrupt_id, e.ordinal) == question.key[1:])
    return question.digest if row and all(fields == row.fields for fields in told) else "changed"


def _link_page(
    context: Context, person: str, question: Question | None, outcome: StageReport, status: int = 200, **refused: Any
) -> Response:
    """Once a wait has ended, its fields and the comment are only for whoever decided it."""
    given = None
    if (decision := outcome.decision) and decision.actor == person:
        with suppress(DatabaseError):
            entries = context.ledger.reports.audit(thread_id=decision.thread_id)
            given = [None, *(e for e in entries if e.via and decision.key[1:] == (e.interrupt_id, e.ordinal))][-1]
            if given and outcome.stage in (Stage.UNDER_WAY, Stage.FAILED):
                given = unsealed_entry(given, context.source.unseal)
    values = {"question": question, "outcome": outcome, "person": person, "given": given, "reply": None, "error": None}
    return page("answer.html", {**_SHARED, **values, **refused}, status)


def _mine(view: BacklogView, context: Context, values: dict[str, Any], status: int) -> Response:
    viewer = view.viewer_for(values["user"])
    own = OwnWaits(context, viewer, to_decide=True, may_look_up=not values["results"])
    return page("mine.html", {**values, "own": own, "is_operator": viewer.is_operator}, status)


def _decide(context: Context, user: str, form: Form) -> tuple[dict[str, Any], int]:
    """What the page says of a form, and its status."""
    answers = _answer_each(context, Visitor("page", user=user), form)
    refusals = {key: given for key, given in answers.items() if isinstance(given, SweeperError)}
    results, give_up_at = [], time.monotonic() + OUTCOME_SECONDS
    for key, given in answers.items():
        if isinstance(given, Decision):
            stage, text, _ = await_outcome(context, given, give_up_at - time.monotonic())
        else:
            stage, text = Stage.OPEN, _said(given)
        results.append({"thread_id": key.thread_id, "is_good": stage in (Stage.TAKEN, Stage.UNDER_WAY), "text": text})
    error = "Select at least one request." if not form.waits else None
    status = 400 if error else min((_STATUS[type(refusals[k])] if k in refusals else 200 for k in answers), default=200)
    typed = {key: form.reply for key in refusals if len(answers) == 1}
    return {"results": results, "typed": typed, "error": error}, status


def _answer_each(context: Context, visitor: Visitor, form: Form) -> Answers:
    """Each is a decision of its own, so one that is refused does not stop the others, or hide that they were made."""
    if len(form.waits) > SHOWN:
        raise BadInput(f"at most {SHOWN} requests can be decided at once")
    answers: Answers = {}
    give_up_at = time.monotonic() + PATIENCE.total_seconds()
    for thread_id in dict.fromkeys(key.thread_id for key in form.waits):
        digests = {key: digest for key, digest in form.waits.items() if key.thread_id == thread_id}
        try:
            answers |= answer_together(read(context, [*digests])[0], digests, visitor, form.reply, give_up_at)
        except _REFUSALS as refusal:
            answers |= dict.fromkeys(digests, refusal)
        except (LookupFailed, DatabaseError) as failure:
            log.error("a page failed", error=str(failure))
            unknown = Busy("this cannot be checked at the moment, so nothing was decided; try again")
            answers |= dict.fromkeys(digests, unknown)
    return answers
