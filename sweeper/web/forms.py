"""The form on which people decide. A page is one form, so that no button loses what was typed elsewhere on it.

wait, choice, comment, input.NAME   The fields of a personal link, which a script can post too.
was.NAME                            A digest of the value that the page offered, which tells whether it was changed.
PART:FIELD                          In a list, each request has those fields under a part of its own.
PART:tick                           The request is ticked. The value is the part of its group.
GROUP:choice, GROUP:comment         A button for the ticked requests of that group, and a comment on them all.
GROUP:all                           Ticks the whole group, in a browser that runs no script.
"""

import json
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from urllib.parse import parse_qsl

from starlette.exceptions import HTTPException
from starlette.requests import Request

from sweeper.approvals.answering import Submission
from sweeper.approvals.question import Question
from sweeper.base.model import Key
from sweeper.base.plain import digest, storable
from sweeper.policy.inputs import with_plain_newlines
from sweeper.web.requests import read_body

MOST_BYTES = 8 * 2**20  # a form sends back all the arguments that can be edited on its page
MOST_FIELDS = 20_000


@dataclass(frozen=True)
class Draft:
    """What somebody has filled in for one request, or for a group of them."""

    key: Key | None = None
    digest: str | None = None  # of the question as it was shown
    choice: str | None = None  # if its button was pressed
    comment: str = ""
    typed: Mapping[str, str] = field(default_factory=dict)  # without what they have left as it was
    ticked_in: str | None = None
    ticks_all: bool = False

    def reply(self, pressed: "Draft") -> Submission:
        comments = dict.fromkeys(filter(None, [pressed.comment, self.comment]))
        return Submission(pressed.choice or "", "\n".join(comments), self.typed, digest=self.digest)


Form = dict[str, Draft]  # by part


def replies_in(form: Form) -> dict[Key, Submission]:
    """Those that the pressed button is for."""
    found: dict[Key, Submission] = {}
    for part, pressed in ((part, draft) for part, draft in form.items() if draft.choice is not None):
        meant = [pressed] if pressed.key else [draft for draft in form.values() if draft.ticked_in == part]
        found |= {draft.key: draft.reply(pressed) for draft in meant if draft.key}
    return found


def wait_field(question: Question) -> str:
    return json.dumps([*question.key, question.digest])


def mark_of(offered: str) -> str:
    return digest(with_plain_newlines(offered))


async def read_form(request: Request) -> Form:
    """Raises `HTTPException`, also for a form that could be read in two ways."""
    body = await read_body(request, MOST_BYTES)
    if request.headers.get("content-type", "").partition(";")[0].strip().lower() != "application/x-www-form-urlencoded":
        raise HTTPException(415, "send the form as application/x-www-form-urlencoded")
    try:
        pairs = parse_qsl(body.decode(), keep_blank_values=True, errors="strict", max_num_fields=MOST_FIELDS)
        request.state.posted = pairs  # for a page that cannot show the form again
        parts = defaultdict[str, dict[str, str]](dict)
        for name, value in pairs:
            part, colon, rest = name.partition(":")
            parts[part if (is_part := colon and part.isalnum()) else ""][rest if is_part else name] = value
        form = {part: _draft(fields) for part, fields in parts.items()}
    except (ValueError, RecursionError):
        raise HTTPException(400, "the form cannot be read") from None
    if sum(map(len, parts.values())) < len(pairs) or sum(draft.choice is not None for draft in form.values()) > 1:
        raise HTTPException(400, "the form gives a field twice")
    return form


def _draft(fields: Mapping[str, str]) -> Draft:
    inputs = {name.removeprefix("input."): value for name, value in fields.items() if name.startswith("input.")}
    typed = {name: value for name, value in inputs.items() if fields.get(f"was.{name}") != mark_of(value)}
    key, shown = _wait(fields["wait"]) if "wait" in fields else (None, None)
    return Draft(
        key, shown, fields.get("choice"), fields.get("comment", ""), typed, fields.get("tick"), "all" in fields
    )


def _wait(text: str) -> tuple[Key, str]:
    match json.loads(text):
        case [str(thread_id), str(interrupt_id), int(ordinal), str(shown)] if storable(thread_id) == thread_id:
            return Key(thread_id, interrupt_id, ordinal), shown
    raise ValueError
