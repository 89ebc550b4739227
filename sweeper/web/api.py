"""The routes with which a user's own app answers, extends and reassigns, and the description of the whole API."""

import json
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from importlib.resources import files
from typing import Annotated, Any, ClassVar

import yaml
from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from sweeper.approvals import amending
from sweeper.approvals.access import Visitor
from sweeper.approvals.answering import LONGEST_COMMENT, Submission, answer
from sweeper.approvals.question import Question, await_outcome, choose, read
from sweeper.base.errors import BadInput, NotEntitled, NotReady
from sweeper.base.model import Key
from sweeper.base.plain import jsonable, one_line, storable
from sweeper.engine.context import Context
from sweeper.policy.fields import OneOrMany, PositiveSpan
from sweeper.policy.governing import MOST_ASSIGNEES, is_id
from sweeper.policy.inputs import JsonValue
from sweeper.web import deciding
from sweeper.web.backlog_view import BacklogView
from sweeper.web.rendering import HEADERS, status_and_text
from sweeper.web.requests import key_of, read_body

MOST_BYTES = 256 * 1024


def _checked(holds: Callable[[str], object], fault: str) -> AfterValidator:
    def check(text: str) -> str:
        with suppress(ValueError):
            if holds(text):
                return text
        raise ValueError(fault)

    return AfterValidator(check)


Text = Annotated[str, _checked(lambda text: storable(text, len(text)) == text, "it holds a NUL character")]
Id = Annotated[str, _checked(is_id, "it is not the id of a person")]
WaitId = Annotated[Text, _checked(lambda text: Key.of("", text).interrupt_id, "it is not the `wait_id` of a wait")]


class _Body(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, use_attribute_docstrings=True, defer_build=True)
    right: ClassVar[str] = "operate"

    thread_id: Text

    def carry_out(self, context: Context, key_name: str) -> object:
        raise NotImplementedError


class Answer(_Body):
    """One person's answer. The caller vouches for who they are."""

    right = "decide"

    wait_id: WaitId
    person: Id
    """An id or a mail address. The rules on who may decide apply."""
    choice: Text
    input: dict[Text, Any] | None = None
    """The values that the choice asks for, by name."""
    comment: Annotated[Text, Field(max_length=LONGEST_COMMENT)] | None = None
    digest: Text | None = None
    """The wait's, as the person saw it. Without it, an answer is refused if the question has ever changed."""

    def carry_out(self, context: Context, key_name: str) -> object:
        typed = {name: JsonValue.of(value) for name, value in (self.input or {}).items()}
        (question,) = read(context, [Key.of(self.thread_id, self.wait_id)])
        reply = Submission(self.choice, self.comment or "", typed, digest=self.digest)
        outcome = await_outcome(context, answer(question, Visitor("api", self.person), reply), deciding.OUTCOME_SECONDS)
        return {"status": outcome.stage, "text": outcome.dated_text}


class _Amendment(_Body):
    wait_id: WaitId | None = None
    """It can be left out if the thread has one open wait."""
    reason: Text = Field(min_length=1, max_length=1000)
    person: Id | None = None
    """For the audit. By default the key's name."""

    def about(self, context: Context, key_name: str) -> tuple[Question, str, str]:
        return choose(context, self.thread_id, self.wait_id), one_line(self.reason, 1000), self.person or key_name


class Extension(_Amendment):
    """As `sweeper extend`."""

    by: PositiveSpan
    """Such as 4h or 2d."""

    def carry_out(self, context: Context, key_name: str) -> object:
        question, reason, actor = self.about(context, key_name)
        return {"deadline": amending.extend(question, self.by, reason, actor)}


class Reassignment(_Amendment):
    """As `sweeper reassign`."""

    to: Annotated[list[Id], Field(min_length=1, max_length=MOST_ASSIGNEES), OneOrMany]

    def carry_out(self, context: Context, key_name: str) -> object:
        question, reason, actor = self.about(context, key_name)
        amending.reassign(question, assignees := tuple(dict.fromkeys(self.to)), reason, actor)
        return {"assignees": assignees}


BODIES: dict[str, type[_Body]] = {"/api/answer": Answer, "/api/extend": Extension, "/api/reassign": Reassignment}


def failure(error: Exception) -> Response:
    status, text = status_and_text(error)
    field = {"field": error.field} if isinstance(error, BadInput) and error.field else {}
    return JSONResponse({"error": text, **field}, status, {"www-authenticate": "Bearer"} if status == 401 else None)


def changing_routes(view: BacklogView) -> list[Route]:
    """Only a key opens them. A browser adds none by itself, so no other site can make it post here."""

    def route(path: str, kind: type[_Body]) -> Route:
        async def endpoint(request: Request) -> Response:
            try:
                if (name := key_of(request, view.config.http)) is None:
                    raise HTTPException(401, f"send a key of http.keys that may `{kind.right}`, as a bearer token")
                if kind.right not in view.config.http.keys[name].may:
                    raise NotEntitled(f"this key may not `{kind.right}`")
                if view.engine is None:
                    raise NotReady("this is a dry run, in which nothing can be changed")
                body = _parsed(kind, await read_body(request, MOST_BYTES))
                response: Response = JSONResponse(jsonable(await run_in_threadpool(body.carry_out, view.engine, name)))
                view.engine.wake.set()
            except Exception as error:
                response = failure(error)
            response.headers.update(HEADERS)
            return response

        return Route(path, endpoint, methods=["POST"])

    return [route(path, kind) for path, kind in BODIES.items()]


def _parsed(kind: type[_Body], body: bytes) -> _Body:
    try:
        return kind.model_validate_json(body)
    except ValidationError as invalid:
        first = invalid.errors()[0]
        field, fault = one_line(".".join(map(str, first["loc"]))), first["msg"].removeprefix("Value error, ")
        raise BadInput(f"{field or 'the body'}: {fault[0].lower()}{fault[1:]}", field) from None


@cache
def description() -> dict[str, Any]:
    written = yaml.safe_load(files(__package__).joinpath("openapi.yaml").read_text("utf-8"))
    written["components"]["schemas"] |= {kind.__name__: kind.model_json_schema() for kind in BODIES.values()}
    return {key: json.loads(json.dumps(value)) for key, value in written.items() if not key.startswith("x-")}
