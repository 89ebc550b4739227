"""From queued notices to the messages that carry them: one each, or digests, cut to what a service takes."""

import re
import uuid
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from sweeper.base.notice import Notice
from sweeper.base.plain import one_line
from sweeper.language import speaking, tr

LINE_LENGTH = 300  # in a digest, not counting links
# What ends a link. Chinese puts no space after one, so its punctuation counts too.
_END = r"""\s<>()\[\]|"`*\\\u2018-\u201d\u3001-\u303f\uff01-\uff65"""
LINK = re.compile(rf"(https?://[^{_END}]*[^{_END}.,;:!?])")
LINKS_KEPT = 3


@dataclass(frozen=True)
class Message:
    """What one request carries: a notice, or a digest of several."""

    id: str
    action: str
    title: str
    data: Mapping[str, Any]
    notices: Sequence[Notice]

    @property
    def at(self) -> datetime:
        """A repeat that has taken the place of a queued one is newer than its row."""
        return max(self.notices[0].queued_at, self.notices[0].due)

    @property
    def to(self) -> str | None:
        to: str | None = self.data["to"]
        return to

    @property
    def finished(self) -> frozenset[str]:
        """The recipients who have their copy from an earlier attempt."""
        return self.notices[0].finished or frozenset()


def message_of(notices: Sequence[Notice]) -> Message:
    """The notices are for one receiver and one person. A digest's text has a line for each."""
    first = notices[0]
    whom = f"{first.data['to']}{first.person or ''}"
    message_id = f"msg_{uuid.uuid5(uuid.UUID(first.batch), whom).hex}" if first.batch else first.id
    if len(notices) == 1:
        return Message(message_id, first.action, first.title, first.data, notices)
    with speaking(language := first.data.get("language")):
        title = tr("{count} notices about waiting approvals", count=len(notices))
    lines = [f"{title}:", *(f"- {_line(notice.data['text'])}" for notice in notices)]
    members = [{"type": f"sweeper.{notice.action}", "data": notice.data} for notice in notices]
    data = {"to": first.data["to"], "text": "\n".join(lines), "count": len(notices), "notices": members}
    return Message(message_id, "digest", title, {**data, "person": first.person, "language": language}, notices)


def _line(text: str) -> str:
    line = one_line(text.replace("\n", " | "), 2 * len(text) + 10)
    return shorten(line, lambda part: len(LINK.sub("", part)) <= LINE_LENGTH)


def in_messages(notices: Sequence[Notice], fits: Callable[[Message], bool]) -> Iterator[Message]:
    """A digest that is too long for its service is split between two of its lines."""
    groups: dict[object, list[Notice]] = defaultdict(list)
    for notice in notices:
        # Notices that have reached different recipients so far cannot travel together.
        alike = notice.batch, notice.data["to"], notice.person, notice.finished
        groups[alike if notice.batch else notice.id].append(notice)
    for group in groups.values():
        rest = group
        while rest:
            count = max(1, _most_that_fit(rest, fits))
            yield message_of(rest[:count])
            rest = rest[count:]


def _most_that_fit(notices: Sequence[Notice], fits: Callable[[Message], bool]) -> int:
    return bisect_left(range(1, len(notices) + 1), True, key=lambda count: not fits(message_of(notices[:count])))


def shorten(text: str, fits: Callable[[str], bool]) -> str:
    """As much of the start as fits, then "…", then the last links that the cut would have lost. No link is split."""
    if fits(text):
        return text
    links = list(LINK.finditer(text))
    kept = links[-LINKS_KEPT:]

    def cut(length: int) -> str:
        length = next((link.start() for link in links if link.start() < length <= link.end()), length)
        return " ".join([text[:length], "…", *(link[0] for link in kept if link.start() >= length)]).strip()

    while kept and not fits(cut(0)):
        kept.pop(0)
    return cut(max(0, bisect_left(range(len(text)), True, key=lambda length: not fits(cut(length))) - 1))


def main_link(text: str) -> str | None:
    """The last link that has a line to itself, as in the default texts. If there is none, the first link."""
    alone = re.findall(r"^https?://[!-~]+$", text, re.MULTILINE)
    return next(iter([*alone[-1:], *LINK.findall(text)]), None)
