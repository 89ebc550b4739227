"""The rows of threads, from the savers' documents.

Redis has no snapshots. So checkpoints are read before writes: a run that goes on meanwhile then makes a question look
answered, which it is, and its next question shows at the next read.
"""

import base64
import json
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

from xxhash import xxh3_128_hexdigest

from sweeper.base.model import Cause, Opaque, Place
from sweeper.sources.decoding import Decoder
from sweeper.sources.reading import MALFORMED, Aftermath, Asked, Cell, Row, RowReader, Wanted, parse_time
from sweeper.sources.redis.documents import (
    KEPT,
    NOT_ROOT,
    Documents,
    Listed,
    Written,
    any_of,
    metadata_in,
    parsed,
    value_path,
)
from sweeper.sources.rows import (
    DECODED,
    INTERRUPT,
    MARK,
    NEWEST_FORMAT,
    NOT_OUTPUT,
    NULL_TASK,
    RESUME,
    TRIGGERS,
    Head,
    ThreadRows,
    Write,
    time_in,
)
from sweeper.sources.unordered import give_ages

_METADATA, _ID = "$.metadata", "$.checkpoint_id"
_OUTLINE = (_METADATA, "$.checkpoint.ts", "$.checkpoint.v")
_QUESTIONS_AND_ANSWERS = "@idx:[-inf -3]"
_INPUT_TASK = "~__pregel_pull, __start__"


class RedisReader(RowReader):
    """The `Reader` over those documents."""

    def __init__(
        self, documents: Documents, decoder: Decoder, size_limit: int, is_writable: Callable[[], bool] = lambda: True
    ) -> None:
        super().__init__(decoder, size_limit)
        self.documents, self._is_writable = documents, is_writable

    def is_encrypted(self, thread_id: str) -> bool:
        """The savers take no serializer."""
        return False

    def _rows(self, thread_ids: Sequence[str], wanted: Wanted) -> Iterator[Row]:
        documents, is_writable = self.documents, self._is_writable()
        heads, inputs = self._heads(thread_ids, wanted)
        triggers = [[n for n in own if n.startswith(TRIGGERS)] for own in documents.channels([h.key for h in heads])]
        outlines = [(h.key, [*_OUTLINE, *map(value_path, names)]) for h, names in zip(heads, triggers, strict=True)]
        replies = documents.fields([*outlines, *((first.key, [_METADATA]) for first in inputs)])
        for head, names, reply in zip(heads, triggers, replies, strict=False):
            yield from [(head.thread_id, "head", head.namespace, head.id, reply, names)] if reply else ()
        began = {first.thread_id: reply for first, reply in zip(inputs, replies[len(heads) :], strict=True)}
        roots = {head.thread_id: head.id for head in heads if not head.namespace}
        for thread_id in roots:
            yield thread_id, "thread", "", None, began.get(thread_id, "{}") if wanted.metadata else None, is_writable
        current = f"{any_of('checkpoint_id', {head.id for head in heads})} | ({NOT_ROOT} {_QUESTIONS_AND_ANSWERS})"
        for write in documents.writes(roots, current, self._limit):
            if write.place.namespace or write.place.checkpoint_id >= roots[write.thread_id]:
                kept = write if write.channel in DECODED else write._replace(blob=None)
                yield write.thread_id, "write", *write.place[:2], kept, None

    def _heads(self, thread_ids: Sequence[str], wanted: Wanted) -> tuple[list[Listed], list[Listed]]:
        """The newest checkpoint of each namespace and, if metadata is wanted, the first of each thread's last run."""
        roots = [] if wanted.before_edits else self.documents.heads([(thread_id, "") for thread_id in thread_ids])
        condition = "-@source:{update}" if wanted.before_edits else NOT_ROOT + " | @source:{input}" * wanted.metadata
        listed = self.documents.checkpoints(thread_ids, condition)
        newest = {one[:2]: one for one in listed if one.namespace or wanted.before_edits}
        newest |= {root[:2]: root for root in roots if root}
        inputs = {one.thread_id: one for one in listed if (one.namespace, one.source) == ("", "input")}
        heads = [head for head in newest.values() if (head.thread_id, "") in newest]
        return heads, [first for first in inputs.values() if wanted.metadata and not self.documents.is_shallow(first)]

    def _arrange(self, thread_id: str, rows: Sequence[Row]) -> ThreadRows:
        thread = ThreadRows(thread_id)
        for _, kind, namespace, _, content, more in rows:
            if kind == "head":
                thread.add_head(namespace, *self._head(content, more))
            elif kind == "write":
                value = self._value(content) if content.channel in DECODED else None
                thread.add(content.place, content.path, content.channel, Write(0, value))
            else:
                began = metadata_in(parsed(content or "{}").get(_METADATA, {}))
                thread.metadata = {name: v for name, v in {**began, **thread.metadata}.items() if name != KEPT}
                thread.lacks_metadata, thread.is_writable = content is not None and KEPT not in began, more
        if "" not in thread.heads:  # it has expired or been deleted, or its first checkpoint is yet to be stored
            return ThreadRows(thread_id)
        stored = {repr(row[2:4] + row[5:] if row[1] == "head" else row[4]) for row in rows if row[1] != "thread"}
        thread.fingerprint = xxh3_128_hexdigest("".join(sorted(stored)).encode())
        give_ages(thread)
        return thread

    def _head(self, reply: str, triggers: Sequence[str] = ()) -> tuple[Head, dict[str, Any]]:
        found = parsed(reply)
        values = {name: self._plain(found[value_path(name)]) for name in triggers if value_path(name) in found}
        ts, is_readable = parse_time(found["$.checkpoint.ts"]), found["$.checkpoint.v"] <= NEWEST_FORMAT
        return Head(found[_ID], ts, is_readable, triggers=values), metadata_in(found[_METADATA])

    def _plain(self, stored: Any) -> Any:
        return self._decode("json", json.dumps(stored).encode())

    def _value(self, write: Written) -> Any:
        return self._decode(write.kind, _bytes_of(write))

    def _at(self, places: Sequence[tuple[str, str, str]], paths: Sequence[Sequence[str]]) -> list[str | None]:
        """Fields of checkpoints, each of which is given by its thread, its namespace and its id."""
        documents = self.documents
        keys = [
            head.key if head and head.id == place[2] else documents.key(*place)
            for place, head in zip(places, documents.heads([place[:2] for place in places]), strict=True)
        ]
        replies = documents.fields(list(zip(keys, paths, strict=True)))
        return [r if r and parsed(r).get(_ID) == place[2] else None for r, place in zip(replies, places, strict=True)]

    def _writes_at(self, places: Sequence[tuple[str, str, str]], condition: str = "") -> dict[Row, dict[str, Written]]:
        """By thread and place, and then by channel."""
        found: dict[Row, dict[str, Written]] = defaultdict(dict)
        at = f"{any_of('checkpoint_id', {place[2] for place in places})} {condition}"
        for write in self.documents.writes({place[0] for place in places}, at, self._limit):
            found[write.thread_id, write.place][write.channel] = write
        return found

    def _values(self, cells: Sequence[Cell]) -> Iterator[tuple[Cell, Row]]:
        places = [cell[:3] for cell in cells]
        replies = self._at(places, [[_METADATA, value_path(cell.channel)] for cell in cells])
        updates = self._writes_at(places, any_of("task_id", [NULL_TASK]))
        for cell, reply in zip(cells, replies, strict=True):
            with suppress(*MALFORMED):
                found, path = parsed(reply or ""), value_path(cell.channel)
                if update := updates[cell.thread_id, Place(*cell[1:3], NULL_TASK)].get(cell.channel):
                    yield cell, (self._updated_value(update.kind, _bytes_of(update)),)
                elif cell.channel in metadata_in(found[_METADATA]).get("counters_since_delta_snapshot", ()):
                    yield cell, (Opaque(),)  # only its reducer could rebuild it
                elif path in found and len(json.dumps(found[path], ensure_ascii=False).encode()) > self._limit:
                    yield cell, (Opaque(Cause.OVERSIZED),)
                else:
                    yield cell, (self._plain(found[path]),) if path in found else ()

    def _aftermaths(self, asked: Asked) -> Iterator[Aftermath]:
        documents, by_thread = self.documents, defaultdict[str, list[Listed]](list)
        for one in documents.checkpoints({key.thread_id for key, _ in asked}):
            by_thread[one.thread_id].append(one)
        written = self._writes_at([(key.thread_id, *place[:2]) for key, place in asked])
        for key, place in asked:
            own = written[key.thread_id, place]
            since = (one for one in by_thread[key.thread_id] if one.id > place.checkpoint_id)
            later = [one for one in since if one.namespace in ("", place.namespace)]
            ran, sources = bool(own.keys() - NOT_OUTPUT), {one.source for one in later if not one.namespace}
            children = [one for one in later if (one.namespace, one.parent) == place[:2]]
            if later and documents.is_shallow(later[0]):  # only its writes tell what happened before its checkpoint
                starts = (w for w in documents.writes([key.thread_id], "", None) if w.path == _INPUT_TASK)
                sources |= {"input" for w in starts if not w.place.namespace and w.place[1] > place.checkpoint_id}
                source = "loop" if ran or sources == {"loop"} else "input"
                children = [one._replace(source=source) for one in later if one.namespace == place.namespace]
            steps, ts = sum(child.source == "loop" for child in children), None
            with suppress(*MALFORMED):
                ts = time_in(children[0].id).isoformat()
            is_lost = not (own or later or place.is_breakpoint)  # a read renews the TTL of the checkpoint alone
            kind, answers = (own[RESUME].kind, _bytes_of(own[RESUME])) if RESUME in own else (None, None)
            yield Aftermath(ran, kind, answers, ts, steps, len(children) - steps, sources, self._marks(later), is_lost)

    def _marks(self, checkpoints: Sequence[Listed]) -> set[str]:
        marks = set()
        for reply in self.documents.fields([(one.key, [_METADATA]) for one in checkpoints]):
            with suppress(*MALFORMED):
                marks.add(metadata_in(parsed(reply or "")[_METADATA])[MARK])
        return marks

    def _past_rows(self, asked: Asked) -> Iterable[Row]:
        places = [(key.thread_id, *place[:2]) for key, place in asked]
        replies, written = self._at(places, [_OUTLINE] * len(places)), self._writes_at(places, _QUESTIONS_AND_ANSWERS)
        return [
            (index, reply, written[key.thread_id, place].get(INTERRUPT))
            for index, ((key, place), reply) in enumerate(zip(asked, replies, strict=True))
            if reply
        ]

    def _past_parts(self, place: Place, *row: Any) -> tuple[Head, Mapping[str, Any], str, Any]:
        reply, write = row
        return *self._head(reply), write.path if write else "", write and self._value(write)


def _bytes_of(write: Written) -> bytes | None:
    try:
        return None if write.blob is None else base64.b64decode(write.blob)
    except ValueError:
        return b""  # which no decoder can read
