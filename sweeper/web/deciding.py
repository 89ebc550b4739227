"""The pages on which people decide: that of a personal link, and "Mine". Only a POST changes anything."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from sweeper.approvals.access import Viewer, Visitor
from sweeper.approvals.answering import Submission, answer, answer_together, last_answer_of
from sweeper.approvals.own import REUSE_SECONDS, SHOWN, OwnWaits
from sweeper.approvals.question import PATIENCE, Question, Stage, StageReport, await_outcome, outcome_of, read
from sweeper.base.errors import BadInput, Busy, DatabaseError, LookupFailed, NotEntitled, NotOpen, SweeperError
from sweeper.base.model import Key
from sweeper.engine.context import Context
from sweeper.language import speaking, tr
from sweeper.people.directory import Directory
from sweeper.people.links import read_link
from sweeper.policy.schema import Http
from sweeper.web.backlog_view import BacklogView
from sweeper.web.cards import Listing, answered, card, part_of
from sweeper.web.forms import Draft, Form, read_form, replies_in
from sweeper.web.limits import Lanes
from sweeper.web.rendering import HEADERS, page, said_to_approver, status_and_text
from sweeper.web.requests import denial, require_own_site, signed_in_user

OUTCOME_SECONDS = 3.0  # for which a POST waits to see the agent take the answer
LIST_SECONDS = 3.0  # for which it then waits for the rest of "Mine"

Handler = Callable[[Context, Request, Form | None], Awaitable[Response]]


@dataclass
class _Posted:
    """What has become of a form of "Mine"."""

    form: Form = field(default_factory=dict)
    done: list[dict[str, Any]] = field(default_factory=list)
    refused: dict[Key, Exception] = field(default_factory=dict)
    error: str | None = None
    status: int = 200


def deciding_routes(view: BacklogView, lanes: Lanes) -> list[Route]:
    """A page that is only looked at is read in a lane, as other pages are. A form is never kept waiting for those."""

    def route(path: str, handle: Handler, *, is_link: bool) -> Route:
        async def endpoint(request: Request) -> Response:
            http = view.config.http
            with speaking(request.headers.get("accept-language")):
                try:
                    response = (http.user_header and denial(request, http)) or await respond(request, http)
                except Exception as error:  # the server's own log line would have the link
                    status = status_and_text(error)[0]
                    again = getattr(request.state, "posted", None) if status >= 500 else None
                    response = page("link.html", {"error": said_to_approver(error), "again": again}, status)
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
        if form is not None:
            return await run_in_threadpool(_by_link, context, request, form.get("", Draft()))
        return await lanes.links.run(request, partial(_by_link, context.for_pages, request, None))

    async def mine(context: Context, request: Request, form: Form | None) -> Response:
        user, only = str(signed_in_user(request, context.config.http)), request.query_params.get("id")
        posted = await run_in_threadpool(_decide, context, user, form) if form is not None else _Posted()
        try:  # nothing may keep a confirmation back for long
            async with asyncio.timeout(LIST_SECONDS if posted.done else None):
                return await lanes.pages.run(
                    request, lambda: mine_page(context.for_pages, view.viewer_for(user), only, posted)
                )
        except (DatabaseError, LookupFailed, TimeoutError):
            if not (posted.done or posted.refused):
                raise
            posted.error = tr("the list cannot be shown at the moment")
            kept = [pair for pair in request.state.posted if not pair[0].endswith("choice")]
            return _mine(user, only, posted, Listing(), own=None, is_operator=False, again=[*kept, ("none:all", "")])

    return [route("/answer/{token:path}", link, is_link=True), route("/mine", mine, is_link=False)]


def language_of(directory: Directory, person: str) -> str | None:
    with suppress(LookupFailed):
        if entry := directory.find(person, time.monotonic() - REUSE_SECONDS):
            return entry.language
    return None


def _by_link(context: Context, request: Request, draft: Draft | None) -> Response:
    http = context.config.http
    link = read_link(http, request.path_params["token"])
    visitor = Visitor("link", link.person, signed_in_user(request, http), link.was_listed)
    with speaking(language_of(context.directory, link.person)):
        (question,) = read(context, [link.key])
        visitor.require_valid_link(question.roles(time.monotonic()))
        if question.now > link.expires_at:
            raise HTTPException(410, tr("this link has expired; use the one in a newer reminder, or ask an operator"))
        error: SweeperError | None = None
        if draft:
            if draft.key not in (None, link.key):
                raise NotEntitled(tr("this link is for another request"))
            try:
                outcome = await_outcome(context, answer(question, visitor, draft.reply(draft)), OUTCOME_SECONDS)
                if outcome.stage is not Stage.OPEN:  # nothing from here on may turn the confirmation into an error
                    return _outcome_page(question, link.person, outcome)
            except (BadInput, NotEntitled, NotOpen, Busy) as refusal:
                error = refusal
            (question,) = read(context, [link.key])
        status = status_and_text(error)[0] if error else 200
        if not question.is_undecided:
            said = tr("This was decided already. Nothing was changed.") if error else None
            return _outcome_page(question, link.person, outcome_of(question), said, status)
        if question.subject is None:
            raise NotEntitled(tr("this request cannot be decided here"))
        values = {"card": card(question, visitor, draft or Draft(), error), "name": question.subject.name}
        return page("link.html", {**values, "person": link.person, "error": None}, status)


def _outcome_page(
    question: Question, person: str, outcome: StageReport, error: str | None = None, status: int = 200
) -> Response:
    """Once a wait has ended, its fields and the comment are only for whoever decided it."""
    context, key, name = question.context, question.key, question.row and question.row.type
    with suppress(DatabaseError):
        name = name or next((e.type for e in context.ledger.endings.of([key.thread_id]) if e.key == key), None)
    values = {"outcome": outcome, "given": _given(context, key, person, outcome), "key": key, "name": name}
    response = page("link.html", {**values, "person": person, "error": error}, status)
    response.headers.update({"refresh": "3"} if outcome.stage is Stage.UNDER_WAY else {})
    return response


def _given(context: Context, key: Key, person: str, outcome: StageReport) -> dict[str, Any] | None:
    decision, is_open = outcome.decision, outcome.stage in (Stage.COUNTED, Stage.UNDER_WAY, Stage.FAILED)
    with suppress(DatabaseError):
        if outcome.stage is Stage.COUNTED or (decision and person in (decision.actor, *decision.approvers)):
            return answered(entry) if (entry := last_answer_of(context, key, person, decrypted=is_open)) else None
    return None


def listing_for(
    context: Context, viewer: Viewer, thread_id: str | None, posted: _Posted | None = None
) -> tuple[Listing, OwnWaits]:
    """What this person may decide, on one thread or on all."""
    posted = posted or _Posted()
    own = OwnWaits(context, viewer, to_decide=True, may_look_up=not posted.done)
    return Listing.of(own.questions(thread_id), Visitor("page", user=viewer.user), posted.form, posted.refused), own


def mine_page(context: Context, viewer: Viewer, thread_id: str | None, posted: _Posted | None = None) -> Response:
    with speaking(language_of(context.directory, viewer.user)):
        listing, own = listing_for(context, viewer, thread_id, posted)
        return _mine(viewer.user, thread_id, posted or _Posted(), listing, own=own, is_operator=viewer.is_operator)


def _mine(user: str, thread_id: str | None, posted: _Posted, listing: Listing, **more: Any) -> Response:
    """A refusal stands at its request. The top of the page leads there, or has the words if the request has gone."""
    refused = [
        {"thread_id": key.thread_id, "part": key in listing.keys and part_of(key), "text": said_to_approver(error)}
        for key, error in posted.refused.items()
    ]
    values = {"user": user, "only": thread_id, "listing": listing, "done": posted.done, "refused": refused}
    return page("mine.html", {**values, "error": posted.error, **more}, posted.status)


def _decide(context: Context, user: str, form: Form) -> _Posted:
    """Each answer is a decision of its own, so one that is refused does not stop the others, or hide them."""
    with speaking(language_of(context.directory, user)):
        posted, replies = _Posted(form), replies_in(form)
        if not replies and not any(draft.ticks_all for draft in form.values()):
            posted.error, posted.status = tr("Nothing was decided, because none of those requests is ticked."), 400
        answers, give_up_at = _answer_each(context, user, replies), time.monotonic() + OUTCOME_SECONDS
        for key, given in answers.items():
            if isinstance(given, SweeperError):
                posted.refused[key] = given
            elif (outcome := await_outcome(context, given, give_up_at - time.monotonic())).stage is Stage.OPEN:
                posted.refused[key] = NotOpen(tr("The agent could not use that answer."))
            else:
                form.pop(part_of(key), None)
                posted.done.append(
                    {"key": key, "outcome": outcome, "given": _given(context, key, str(given.person), outcome)}
                )
        if posted.refused and not posted.done:
            posted.status = min(status_and_text(error)[0] for error in posted.refused.values())
        for part in [
            part for part, draft in form.items() if draft.choice and not (draft.key or posted.refused or posted.error)
        ]:
            del form[part]  # the group's comment has been used
        return posted


def _answer_each(context: Context, user: str, replies: dict[Key, Submission]) -> dict[Key, StageReport | SweeperError]:
    if len(replies) > SHOWN:
        raise BadInput(f"at most {SHOWN} requests can be decided at once")
    answers: dict[Key, StageReport | SweeperError] = {}
    give_up_at = time.monotonic() + PATIENCE.total_seconds()
    for thread_id in dict.fromkeys(key.thread_id for key in replies):
        own = {key: reply for key, reply in replies.items() if key.thread_id == thread_id}
        try:
            answers |= answer_together(read(context, [*own])[0], own, Visitor("page", user=user), give_up_at)
        except DatabaseError as failure:
            answers |= dict.fromkeys(own, failure)
    return answers
