"""What tests elsewhere may know of the ledger's tables. A change of format then touches only this folder."""

import zlib


class Tables:
    def __init__(self, sql):
        self._sql = sql

    def content(self, *names):
        """Every row as text, by table. By default, of all tables."""
        names = names or [name for (name,) in self._sql("SELECT tablename FROM pg_tables WHERE schemaname = 'sweeper'")]
        content = {name: str(self._sql(f"SELECT t::text FROM sweeper.{name} t")) for name in names}
        if "trash" in content:
            content["trash"] += str(
                [zlib.decompress(data) for (data,) in self._sql("SELECT content FROM sweeper.trash")]
            )
        return content

    def holding(self, *texts):
        """The tables in which any of these is stored."""
        return {name for name, rows in self.content().items() if any(text in rows for text in texts)}

    def count(self, name):
        return self._sql(f"SELECT count(*) FROM sweeper.{name}")[0][0]

    def count_leased(self):
        return self._sql("SELECT count(leased_by) FROM sweeper.threads")[0][0]

    def count_due(self):
        return self._sql("SELECT count(*) FROM sweeper.threads WHERE due <= now()")[0][0]

    def backlog(self):
        return set(self._sql("SELECT thread_id, interrupt_id, ordinal, state FROM sweeper.waits"))

    def row_versions(self):
        """They change whenever a wait or a thread is written."""
        return self._sql("SELECT xmin::text FROM sweeper.waits UNION ALL SELECT xmin::text FROM sweeper.threads")

    def unfinished(self, but_for_policy):
        waits = "SELECT thread_id, to_json(w) FROM sweeper.waits w WHERE policy <> %s OR next_at IS NOT NULL"
        return self._sql(f"{waits} UNION ALL SELECT thread_id, to_json(n) FROM sweeper.notices n", but_for_policy)

    # States that take long to bring about, and damage

    def halt(self, policy):
        self._sql("UPDATE sweeper.policies SET halted = 'by the test' WHERE name = %s", policy)

    def empty(self, name):
        self._sql(f"DELETE FROM sweeper.{name}")

    def age_waits(self, interval):
        self._sql("UPDATE sweeper.waits SET since = since - %s::interval", interval)

    def damage_wait(self, thread):
        self._sql("UPDATE sweeper.waits SET sent = '[1]', since = '-infinity' WHERE thread_id = %s", thread)

    def flag(self, thread, cause):
        self._sql("UPDATE sweeper.waits SET cause = %s, detail = 'by the test' WHERE thread_id = %s", cause, thread)

    def raise_alarm(self, thread):
        self._sql("UPDATE sweeper.decisions SET alarm = 'double_outcome' WHERE thread_id = %s", thread)

    def unfinish_first_decision(self, thread):
        unfinish = "UPDATE sweeper.decisions SET state = 'running', settled = false"
        self._sql(f"{unfinish} WHERE thread_id = %s AND ordinal = 0", thread)

    def rest_receiver(self, name, until):
        self._sql("INSERT INTO sweeper.receivers VALUES (%s, %s)", name, until)

    def migrate_to_a_later_format(self):
        self._sql("INSERT INTO sweeper.ledger_migrations SELECT max(version) + 1 FROM sweeper.ledger_migrations")

    @staticmethod
    def lock_thread_row(connection, thread):
        """Until the connection's transaction ends."""
        connection.execute("INSERT INTO sweeper.threads (thread_id) VALUES (%s)", [thread])

    @staticmethod
    def lock_ended_waits(connection):
        connection.execute("LOCK sweeper.endings")
