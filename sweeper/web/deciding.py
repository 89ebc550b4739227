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
from sweeper.approvals.answering import LONGEST_COMMENT, answer, answer_together, last_answer_of
from sweeper.approvals.counting import Tally, described
from sweeper.approvals.own import SHOWN, OwnWaits
from sweeper.approvals.question import PATIENCE, Question, Stage, StageReport, await_outcome, outcome_of, read
from sweeper.base.errors import BadInput, Busy, DatabaseError, LookupFailed, NotEntitled, NotOpen, SweeperError
from sweeper.base.model import Key
from sweeper.engine.context import Context
from sweeper.notify.compose import FATES
from sweeper.people.links import read_link
from sweeper.policy.schema import Http
from sweeper.web.backlog_view import BacklogView
from sweeper.web.limits import Lanes
from sweeper.web.rendering import HEADERS, page, status_and_text
from sweeper.web.requests import Form, denial, read_form, require_own_site, signed_in_user, wait_field

OUTCOME_SECONDS = 3.0  # for which a POST waits to see the agent take the answer
LIST_SECONDS = 3.0  # for which it then waits for the rest of "Mine"
_NOTHING_POSTED: dict[str, Any] = {"results": [], "typed": {}, "error": None}
_LOOK_AGAIN = "reload this page in a minute to see how it stands"


def _standing(question: Question, visitor: Visitor) -> dict[str, Any]:
    """What a page says of the people who decide one question."""
    tally = Tally(question, now := time.monotonic() - 5)
    right = may_decide(visitor, question, now)
    return {"right": right, "approvals": described(tally.standing), "bar": tally.bar_to(right)}


_SHARED = {
    "wait_field": wait_field,
    "outcome_of": outcome_of,
    "standing": _standing,
    "fates": FATES,
    "longest_comment": LONGEST_COMMENT,
}

Handler = Callable[[Context, Request, Form | None], Awaitable[Response]]
Answers = dict[Key, StageReport | SweeperError]


def deciding_routes(view: BacklogView, lanes: Lanes) -> list[Route]:
    """A page that is only looked at is read in a lane, as other pages are. A form is never kept waiting for those."""

    def route(path: str, handle: Handler, *, is_link: bool) -> Route:
        async def endpoint(request: Request) -> Response:
            http = view.config.http
            try:
                response = (http.user_header and denial(request, http)) or await respond(request, http)
            except Exception as error:  # the server's own log line would have the link
                response = _message(*status_and_text(error))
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
        values = {**_SHARED, **values, "user": user, "visitor": Visitor("page", user=user)}
        try:  # nothing may keep a confirmation back for long
            async with asyncio.timeout(LIST_SECONDS if form else None):
                return await lanes.pages.run(request, partial(_mine, view, context.for_pages, values, status))
        except (DatabaseError, LookupFailed, TimeoutError):
            if not values["results"]:
                raise
            without = {"own": None, "is_operator": False, "error": f"the list cannot be shown; {_LOOK_AGAIN}"}
            return page("mine.html", {**values, **without}, status)

    return [route("/answer/{token:path}", link, is_link=True), route("/mine", mine, is_link=False)]


def _message(status: int, text: str) -> Response:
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
            given = answer(question, visitor, replace(form.reply, digest=form.waits.get(link.key)))
            outcome = await_outcome(context, given, OUTCOME_SECONDS)
            if outcome.stage is not Stage.OPEN:  # nothing from here on may turn the confirmation into an error
                return _link_page(context, visitor, None, outcome)
        except (BadInput, NotEntitled, NotOpen, Busy) as refusal:
            error = refusal
        (question,) = read(context, [link.key])
    if question.is_undecided:
        may_decide(visitor, question, time.monotonic())
    said = error and (str(error) if question.is_undecided else "This was decided already. Nothing was changed.")
    refused: Any = {"reply": form.reply, "error": said, "status": status_and_text(error)[0]} if form and error else {}
    still_open = question if question.is_undecided else None
    return _link_page(context, visitor, still_open, outcome_of(question), **refused)


def _link_page(
    context: Context,
    visitor: Visitor,
    question: Question | None,
    outcome: StageReport,
    status: int = 200,
    **refused: Any,
) -> Response:
    """Once a wait has ended, its fields and the comment are only for whoever decided it."""
    given, person = None, str(visitor.person)
    if (decision := outcome.decision) and person in (decision.actor, *decision.approvers):
        with suppress(DatabaseError):
            given = last_answer_of(context, decision.key, person, outcome.stage in (Stage.UNDER_WAY, Stage.FAILED))
    values = {
        "question": question,
        "outcome": outcome,
        "person": person,
        "visitor": visitor,
        "given": given,
        "reply": None,
        "error": None,
    }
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
        if isinstance(given, StageReport):
            stage, text, _ = await_outcome(context, given, give_up_at - time.monotonic())
        else:
            stage, text = Stage.OPEN, status_and_text(given)[1]
        results.append(
            {
                "thread_id": key.thread_id,
                "is_good": stage in (Stage.TAKEN, Stage.UNDER_WAY, Stage.COUNTED),
                "text": text,
            }
        )
    error = "Select at least one request." if not form.waits else None
    status = (
        400 if error else min((status_and_text(refusals[k])[0] if k in refusals else 200 for k in answers), default=200)
    )
    typed = {key: form.reply for key in refusals if len(answers) == 1}
    return {"results": results, "typed": typed, "error": error}, status


def _answer_each(context: Context, visitor: Visitor, form: Form) -> Answers:
    """Each is a decision of its own, so one that is refused does not stop the others, or hide that they were made."""
    if len(form.waits) > SHOWN:
        raise BadInput(f"at most {SHOWN} requests can be decided at once")
    answers: Answers = {}
    give_up_at = time.monotonic() + PATIENCE.total_seconds()
    for thread_id in dict.fromkeys(key.thread_id for key in form.waits):
        replies = {key: replace(form.reply, digest=d) for key, d in form.waits.items() if key.thread_id == thread_id}
        try:
            answers |= answer_together(read(context, [*replies])[0], replies, visitor, give_up_at)
        except DatabaseError as failure:
            answers |= dict.fromkeys(replies, failure)
    return answers
