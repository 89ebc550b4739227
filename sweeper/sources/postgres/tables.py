"""The rows of threads, from LangGraph's tables in Postgres."""

import json
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from sweeper.base.model import Cause, Opaque, Place
from sweeper.base.statements import named_sql
from sweeper.sources.reading import Aftermath, Asked, Cell, Row, SqlReader, Wanted, parse_time
from sweeper.sources.rows import DECODED, NEWEST_FORMAT, SENDS, Head, ThreadRows, Write

SQL = named_sql(__package__, "queries.sql")


class Tables(SqlReader):
    """The `Reader` over those tables."""

    def _rows(self, thread_ids: Sequence[str], wanted: Wanted) -> Iterable[Row]:
        params = {"limit": self._limit, **wanted._asdict()}
        if len(thread_ids) == 1:
            return self._query(SQL["read_thread"], {**params, "thread": thread_ids[0]})
        return self._query(SQL["read_threads"], {**params, "threads": thread_ids})

    def _arrange(self, thread_id: str, rows: Sequence[Row]) -> ThreadRows:
        thread = ThreadRows(thread_id)
        triggers = []
        for _, kind, namespace, checkpoint_id, task_id, path, name, type_, data, age, document in rows:
            if kind == "write":
                value = self._decode(type_, data) if name in DECODED else None
                thread.add(Place(namespace, checkpoint_id, task_id), path, name, Write(age, value))
            elif kind in ("head", "javascript head"):
                head = Head(checkpoint_id, parse_time(name), int(type_) <= NEWEST_FORMAT, age=age)
                thread.add_head(namespace, head, json.loads(document))
                thread.is_javascript |= kind != "head"
            elif kind == "trigger":
                triggers.append((namespace, name, self._decode(type_, data)))
            else:
                thread.fingerprint, thread.is_writable = name, type_ == "true"
                thread.metadata = {**json.loads(document or "{}"), **thread.metadata}
        for namespace, name, value in triggers:
            thread.heads[namespace].triggers[name] = value
        return thread

    def _values(self, cells: Sequence[Cell]) -> Iterable[tuple[Cell, Row]]:
        params = _columns(("threads", "namespaces", "checkpoints", "channels"), cells)
        rows = self._query(SQL["read_state"], {**params, "limit": self._limit})
        return ((cells[n - 1], self._value(*row)) for n, *row in rows)

    def _value(self, *row: Any) -> Row:
        is_delta, too_long, inline, kind, data, update_kind, update_data = row
        if update_kind:
            return (self._updated_value(update_kind, update_data),)
        if is_delta:
            return (Opaque(),)
        if too_long:
            return (Opaque(Cause.OVERSIZED),)
        if kind:
            return (self._decode(kind, data),)
        return () if inline is None else (json.loads(inline),)

    def is_encrypted(self, thread_id: str) -> bool:
        return any(found for (found,) in self._query(SQL["is_encrypted"], {"thread": thread_id}))

    def _aftermaths(self, asked: Asked) -> Iterable[Aftermath]:
        return (Aftermath(*row) for row in self._at_places("read_evidence", asked))

    def _past_rows(self, asked: Asked) -> Iterable[Row]:
        return self._at_places("read_past", asked)

    def _past_parts(self, place: Place, *row: Any) -> tuple[Head, Mapping[str, Any], str, Any]:
        ts, document, path, kind, data, *sends = row
        head = Head(place.checkpoint_id, parse_time(ts), triggers={SENDS: self._decode(*sends)})
        return head, json.loads(document), path, self._decode(kind, data)

    def _at_places(self, query: str, asked: Asked) -> Iterable[Row]:
        places = [(key.thread_id, *place) for key, place in asked]
        params = _columns(("threads", "namespaces", "checkpoints", "tasks"), places)
        return self._query(SQL[query], {**params, "limit": self._limit})


def _columns(names: Sequence[str], rows: Sequence[Sequence[str]]) -> dict[str, list[str]]:
    return {name: [row[index] for row in rows] for index, name in enumerate(names)}
