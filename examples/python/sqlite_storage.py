"""Two processes share one circuit through an SQLite file. Each fails once, and together they meet the rule."""

import sqlite3
import subprocess
import sys
import tempfile
from contextlib import closing
from pathlib import Path

from libbreaker import Registry


class SqliteStorage:
    def __init__(self, path: str, name: str) -> None:
        self.path, self.name = path, name
        self.query("CREATE TABLE IF NOT EXISTS failures (name TEXT, at INTEGER)")

    def query(self, sql: str, *values: object) -> list[int]:
        # A connection for each query is safe in any thread and after a fork.
        with closing(sqlite3.connect(self.path)) as connection, connection:
            return [row[0] for row in connection.execute(sql, values)]

    def fail(self, at: int) -> None:
        self.query("INSERT INTO failures VALUES (?, ?)", self.name, at)

    def clear(self) -> None:
        self.query("DELETE FROM failures WHERE name = ?", self.name)

    def all_since(self, at: int) -> list[int]:
        return self.query("SELECT at FROM failures WHERE name = ? AND at >= ?", self.name, at)

    def last_failure_time(self) -> int | None:
        return self.query("SELECT max(at) FROM failures WHERE name = ?", self.name)[0]


def send_mail() -> None:
    raise ConnectionError("the mail server is down")


if len(sys.argv) > 1:
    registry = Registry(storage_for=lambda name: SqliteStorage(sys.argv[1], name))
    mail = registry.get("mail", failure_count=2, window="2min", open_for="1h")
    print(mail.try_execute(send_mail).status, mail.state)
else:
    with tempfile.TemporaryDirectory() as folder:
        for _ in range(3):
            subprocess.run([sys.executable, __file__, Path(folder, "breakers.db")], check=True)
