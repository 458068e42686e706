"""LangGraph's checkpoints, kept to a bounded number. The ledger can stand in for any that are lost."""

import sqlite3
from pathlib import Path

from langgraph.checkpoint.sqlite import SqliteSaver


class Checkpoints(SqliteSaver):
    def __init__(self, path: Path) -> None:
        try:
            connection = _connect(path)
        except sqlite3.OperationalError:
            raise
        except sqlite3.DatabaseError:
            for file in path.parent.glob(f"{path.name}*"):
                file.unlink()
            connection = _connect(path)
        super().__init__(connection)

    def thin(self, keep: int) -> None:
        """Drop all but the newest checkpoints. Their ids sort by time."""
        with self.cursor() as cursor:
            cursor.execute("SELECT checkpoint_id FROM checkpoints ORDER BY 1 DESC LIMIT 1 OFFSET ?", (keep,))
            if newest_dropped := cursor.fetchone():
                for table in ("checkpoints", "writes"):
                    cursor.execute(f"DELETE FROM {table} WHERE checkpoint_id <= ?", newest_dropped)


def _connect(path: Path) -> sqlite3.Connection:
    connection = sqlite3.connect(path, timeout=60, check_same_thread=False)
    try:
        connection.executescript("PRAGMA journal_mode=WAL; PRAGMA synchronous=NORMAL;")
        if connection.execute("PRAGMA quick_check(1)").fetchone() != ("ok",):
            raise sqlite3.DatabaseError("the checkpoints are damaged")
    except sqlite3.DatabaseError:
        connection.close()
        raise
    return connection
