"""What holds for all replicas: policies' versions, the scan, pauses, holds, retention, and whose ledger this is."""

from collections.abc import Collection, Sequence
from datetime import datetime, timedelta
from typing import Any, Literal, NamedTuple

from sweeper.base.model import Identity, Key, PolicySet
from sweeper.ledger.parsing import dump
from sweeper.ledger.records import RESTORED, SQL, Statements
from sweeper.postgres import Rows

PRUNE_BATCH = 5000
Command = Literal["pause", "unpause", "hold", "end_hold", "retry", "release"]


class Controls(Statements):
    """The statements of controls.sql."""

    def introduce(self, policies: PolicySet, overrules: bool) -> None:
        approvers = dump([policies.need_approvers, policies.stamp])
        self._run(
            SQL["introduce_policies"], {"texts": dump(policies.texts), "approvers": approvers, "overrules": overrules}
        )

    def register(self, policies: PolicySet) -> None:
        """These are the ones in force."""
        self.introduce(policies, overrules=True)
        self._run(SQL["register_policies"], {"versions": dump(policies.versions), "timings": dump(policies.timings)})

    def policy_text(self, version: str) -> str | None:
        return next((text for (text,) in self._run(SQL["policy_text"], {"version": version})), None)

    def claim_scan(
        self, replica: str, lease: timedelta, force: bool = False, progress: list[int] | None = None
    ) -> datetime | None:
        """Become or stay the replica that scans, and get the time; None if another one is."""
        rows = self._run(SQL["claim_scan"], {"replica": replica, "lease": lease, "force": force, "progress": progress})
        return rows[0][0] if rows else None

    def finish_scan(
        self, replica: str, rest: timedelta, lease: timedelta, complete_at: datetime | None, nodes: Collection[str]
    ) -> None:
        params = {"replica": replica, "rest": rest, "lease": lease, "complete_at": complete_at}
        self._run(SQL["finish_scan"], {**params, "nodes": list(nodes)})

    def resign_scan(self, replica: str) -> None:
        self._run(SQL["resign_scan"], {"replica": replica})

    def retry_now(self) -> None:
        """Cut short every back-off, and read the unreadable again: a start may have brought the cure."""
        if threads := [row[0] for row in self._in_bulk(SQL["troubled"])]:
            self._in_bulk(SQL["retry_now"], {"threads": threads})

    def notify_again(self) -> None:
        if threads := [row[0] for row in self._in_bulk(SQL["unheard"])]:
            self._in_bulk(SQL["notify_again"], {"threads": threads})

    def hold(self, thread_id: str, span: timedelta, reason: str, actor: str, covers: Collection[Key]) -> datetime:
        """`covers` are the waits that are open now."""
        given = {"span": timedelta(seconds=span.total_seconds()), "covers": [key.in_thread for key in covers]}
        until: datetime = self.command("hold", actor, thread=thread_id, detail=reason, **given)[0][0]
        return until

    def note(
        self, action: str, actor: str, outcome: str = "done", detail: str | None = None, thread_id: str | None = None
    ) -> None:
        """An audit row about the ledger itself, or about a whole thread."""
        about = {"thread": thread_id, "policy": None, "action": action, "outcome": outcome}
        self._run(SQL["note"], {**about, "actor": actor, "detail": detail})

    def prune(self, retention: timedelta | None) -> None:
        while self._in_bulk(SQL["prune"], {"retention": retention, "limit": PRUNE_BATCH})[0][0] == PRUNE_BATCH:
            pass

    def command(self, name: Command, actor: str, **given: Any) -> Rows:
        """An operator's command, with its audit row. `given` names the `thread` or the `policy`."""
        action = "release" if name == "end_hold" else name
        params = {"thread": None, "policy": None, "detail": None, "outcome": "done", **given}
        return self._run(SQL[name], {**params, "threads": [params["thread"]], "action": action, "actor": actor})


class KnownSource(NamedTuple):
    """The agent's tables as they were once found, and the ledger's own tables at that time."""

    identity: Identity
    ledger: str


class Pairing(Statements):
    """The statements of pairing.sql."""

    def own_identity(self) -> Identity:
        return self._run.identify("status")

    def sources(self) -> list[KnownSource]:
        return [KnownSource(Identity(*row[:-1]), row[-1]) for row in self._run(SQL["read_sources"])]

    def note_source(self, source: Identity, ledger: Identity) -> None:
        self._run(SQL["note_source"], {**source._asdict(), "ledger": ledger.tables})

    def note_restore(self, approving: Sequence[str]) -> None:
        self._in_bulk(SQL["note_restore"], {"restored": RESTORED})
        self.restart_grace(approving)

    def restart_grace(self, approving: Sequence[str]) -> None:
        why = "it approves by timeout, and the database is now a copy, in which a request that has ended may be open"
        self._run(SQL["restart_grace"], {"approving": list(approving), "why": why})

    def note_configuration(self, stamp: str) -> timedelta:
        """Gives how long another configuration has been in use beside this one."""
        now, since = self._run(SQL["note_configuration"], {"stamp": stamp})[0]
        shared_for: timedelta = now - (since or now)
        return shared_for
