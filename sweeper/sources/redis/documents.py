"""Where the savers keep checkpoints and writes, and how to ask for those of some threads.

PREFIX:THREAD:NAMESPACE:ID   A checkpoint, with the whole state. A shallow saver keeps one, at PREFIX:THREAD:NAMESPACE.
PREFIX_latest:THREAD:NAMESPACE   The key of the newest one. A shallow saver has no such pointer.
WRITE_PREFIX:THREAD:NAMESPACE:ID:TASK:NUMBER   A write. Each prefix also names the search index over its keys.
"""

import json
import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from itertools import chain
from typing import Any, NamedTuple

from sweeper.base.errors import DatabaseError, NotReady
from sweeper.base.model import Place
from sweeper.sources.redis.client import Client
from sweeper.sources.rows import time_in

EMPTY = "__empty__"  # the root's namespace. The async shallow saver leaves it empty.
NOT_ROOT = f"-@checkpoint_ns:{{{EMPTY}}}"
PLACE = ("thread_id", "checkpoint_ns", "checkpoint_id")
KEPT = "sweeper_kept"  # in the metadata of a run's first checkpoint, if the caller's values were stored with it
_MOST_TAGS = 500  # in one search


class Listed(NamedTuple):
    """A checkpoint, as the index knows it."""

    thread_id: str
    namespace: str
    id: str
    key: str
    source: str | None = None
    parent: str | None = None


class Written(NamedTuple):
    """A write. `blob` is in base64, and is None if it was not asked for or is too large."""

    thread_id: str
    place: Place
    path: str
    channel: str
    kind: str
    blob: str | None


def namespace_of(row: Mapping[str, str]) -> str:
    return "" if (name := row.get("checkpoint_ns") or "") == EMPTY else name


def value_path(channel: str) -> str:
    return f"$.checkpoint.channel_values[{json.dumps(channel, ensure_ascii=False)}]"


def metadata_in(stored: Any) -> dict[str, Any]:
    """The sync shallow saver stores an object, and the others its JSON text."""
    return dict(json.loads(stored) if isinstance(stored, str) else stored)


def any_of(field: str, tags: Iterable[str]) -> str:
    escaped = (re.sub(r"[^0-9A-Za-z_\x80-\U0010ffff]", r"\\\g<0>", tag) for tag in tags)
    return f"@{field}:{{{'|'.join(escaped)}}}"


def _tag_of(thread_id: str) -> str | None:
    """The index splits an id at its commas, trims the parts and ignores their case. Any one part finds the thread."""
    parts = (part.strip(" ") for part in thread_id.split(","))
    return next((part for part in parts if part and part.isprintable() and len(part) < 200), None)


@dataclass(frozen=True)
class Documents:
    """Nothing here writes, or renews a key's time to live."""

    client: Client
    prefix: str
    write_prefix: str

    def key(self, thread_id: str, namespace: str, checkpoint_id: str) -> str:
        return f"{self.prefix}:{thread_id}:{namespace or EMPTY}:{checkpoint_id}"

    def is_shallow(self, checkpoint: Listed) -> bool:
        return checkpoint.key != self.key(*checkpoint[:3])

    def heads(self, wanted: Sequence[tuple[str, str]]) -> list[Listed | None]:
        """The checkpoint that the saver would load, for each thread and namespace."""
        pointers = [f"{self.prefix}_latest:{thread_id}:{namespace or EMPTY}" for thread_id, namespace in wanted]
        keys = dict(zip(wanted, self.client.run([("MGET", *pointers)])[0] if wanted else (), strict=True))
        found = {name: Listed(*name, key.rpartition(":")[2], key) for name, key in keys.items() if key}
        if shallow := {name: f"{self.prefix}:{name[0]}:{name[1]}" for name in wanted if name not in found}:
            (ids,) = self.client.run([("JSON.MGET", *shallow.values(), "$.checkpoint_id")])
            for (name, key), stored in zip(shallow.items(), ids, strict=True):
                for checkpoint_id in json.loads(stored or "[]"):
                    found[name] = Listed(*name, str(checkpoint_id), key)
        return [found.get(name) for name in wanted]

    def fields(self, wanted: Sequence[tuple[str, Sequence[str]]]) -> list[str | None]:
        """For each key and paths, the text that `parsed` reads, or None if there is no such document."""
        return self.client.run([("JSON.GET", key, "$.checkpoint_id", *paths) for key, paths in wanted])

    def channels(self, keys: Sequence[str]) -> list[list[str]]:
        """The names of each checkpoint's filled channels. Only the path's old form allows for a key that has gone."""
        replies = self.client.run([("JSON.OBJKEYS", key, ".checkpoint.channel_values") for key in keys])
        return [names or [] for names in replies]

    def lifetime(self, heads: Sequence[Listed]) -> timedelta | None:
        """The shortest time to live that any of these was stored with. It is None if they are all kept for good."""
        now, left = datetime.now(UTC), self.client.run([("PTTL", head.key) for head in heads])
        spans = (now - time_in(h.id) + timedelta(milliseconds=ms) for h, ms in zip(heads, left, strict=True) if ms > 0)
        return min(spans, default=None)

    def is_writable(self) -> bool:
        """It changes a key only if that exists, and no saver makes this one."""
        try:
            self.client.run([("JSON.SET", f"{self.prefix}:", "$", "null", "XX")])
        except DatabaseError as error:
            if isinstance(error, NotReady):
                raise
            return False
        return True

    def checkpoints(self, thread_ids: Collection[str], condition: str = "") -> list[Listed]:
        """Oldest first."""
        rows = self._of(thread_ids, self.prefix, condition, (*PLACE, "__key", "source", "parent_checkpoint_id"))
        found = (
            Listed(r["thread_id"], namespace_of(r), r["checkpoint_id"], r["__key"], r.get("source"), _parent(r))
            for r in rows
        )
        return sorted(found, key=lambda one: one.id)

    def writes(self, thread_ids: Collection[str], condition: str, limit: int | None) -> list[Written]:
        """With a limit, each comes with its value unless that has more bytes. Redis cuts a larger one short."""
        fields, longest = (*PLACE, "task_id", "$.task_path", "channel", "type"), ((limit or 0) + 2) // 3 * 4
        # A document that has expired stays in the index for a while. It has no fields, for which APPLY would raise.
        cut = ("FILTER", "exists(@blob)", "APPLY", f"substr(@blob, 0, {min(longest + 1, 2**31 - 1)})", "AS", "blob")
        more, steps = (("$.blob",), cut) if limit else ((), ())
        return [
            Written(
                row["thread_id"],
                Place(namespace_of(row), row["checkpoint_id"], row.get("task_id", "")),
                row.get("task_path") or "",
                row.get("channel", ""),
                row.get("type", ""),
                blob if limit and len(blob := row.get("blob") or "") <= longest else None,
            )
            for row in self._of(thread_ids, self.write_prefix, condition, (*fields, *more), *steps)
        ]

    def _of(
        self, thread_ids: Collection[str], index: str, condition: str, fields: Sequence[str], *steps: str
    ) -> Iterator[dict[str, str]]:
        """A thread whose id makes no tag costs a look at all documents."""
        tags = {thread_id: _tag_of(thread_id) for thread_id in thread_ids}
        names = list(tags)
        for part in (set(names[start : start + _MOST_TAGS]) for start in range(0, len(names), _MOST_TAGS)):
            own = {tags[name] or "" for name in part}
            query = f"{any_of('thread_id', own) if all(own) else ''} {f'({condition})' if condition else ''}"
            for row in chain.from_iterable(self.client.select(index, query.strip() or "*", fields, *steps)):
                if row.get("thread_id") in part and "checkpoint_id" in row:
                    yield row


def _parent(row: Mapping[str, str]) -> str | None:
    return row.get("parent_checkpoint_id") or None


def parsed(reply: str) -> dict[str, Any]:
    """By path, without those that the document lacks."""
    return {path: found[0] for path, found in json.loads(reply).items() if found}
