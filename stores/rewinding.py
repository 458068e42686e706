"""Takes a copy of a ledger back to an earlier moment."""

import json
import sqlite3
from contextlib import closing
from pathlib import Path

from stores.concepts import Concepts
from stores.ledger import Ledger
from stores.past import Moment
from stores.schema import FLEETING, FOLLOWED, key_of
from stores.secrets import Secrets

INHERITED = "inherited changes"
"""The last change that another home made. What it did outside itself is not this home's to undo."""


def rewind(path: Path, moment: Moment) -> None:
    _regrow_concepts(path, moment)
    # A plain connection, as these writes are not to enter the history.
    with closing(sqlite3.connect(path)) as db:
        with db:
            for table in FOLLOWED:
                _rewind_table(db, table, moment)
            db.execute("DELETE FROM events WHERE id > ?", (moment.event,))
            db.execute("DELETE FROM history WHERE id > ?", (moment.history,))
            for table in ("trail", "links"):
                db.execute(f"DELETE FROM {table} WHERE cycle > ?", (moment.cycle,))
            db.execute("DELETE FROM vectors WHERE memory NOT IN (SELECT id FROM memories)")
            detach(db)
        db.execute("VACUUM")


def detach(db: sqlite3.Connection) -> None:
    """Drop what ties a ledger to the folder that it came from."""
    db.execute(f"DELETE FROM meta WHERE {FLEETING}")
    db.execute("INSERT OR REPLACE INTO meta SELECT ?, coalesce(max(id), 0) FROM changes", (INHERITED,))
    db.execute("INSERT INTO memory_words (memory_words) VALUES ('rebuild')")
    db.execute("DELETE FROM files")
    db.execute(
        """INSERT INTO files SELECT path, '', after, after_mode FROM changes
           WHERE id IN (SELECT max(id) FROM changes GROUP BY path) AND after IS NOT NULL AND path NOT LIKE '/%'"""
    )
    db.execute(
        """DELETE FROM blobs WHERE hash NOT IN
           (SELECT before FROM changes WHERE before IS NOT NULL UNION SELECT after FROM changes WHERE after IS NOT NULL)
        """
    )


def _rewind_table(db: sqlite3.Connection, table: str, moment: Moment) -> None:
    columns, key, bounds = FOLLOWED[table], key_of(table), (table, moment.history)
    later = {row for (row,) in db.execute("SELECT row FROM history WHERE name = ? AND id > ?", bounds)}
    earlier = db.execute("SELECT row, new, max(id) FROM history WHERE name = ? AND id <= ? GROUP BY row", bounds)
    kept = {row: json.loads(new) for row, new, _ in earlier if row in later}
    db.executemany(f"DELETE FROM {table} WHERE {key} = ?", [(row,) for row in later - kept.keys()])
    # Newest first: of two memories with one text, the second is forgotten or gone before the first returns.
    for row in sorted(kept, reverse=True) if columns else ():
        assignments = ", ".join(f"{column} = ?" for column in columns)
        db.execute(f"UPDATE {table} SET {assignments} WHERE {key} = ?", (*kept[row], row))


def _regrow_concepts(path: Path, moment: Moment) -> None:
    """Weights keep no history, but each change to them is an event. The events that this adds go with the rest."""
    with closing(Ledger(path, Secrets())) as ledger, ledger.transaction():
        if not ledger.after(moment.event, "concepts", limit=1):
            return
        concepts = Concepts(ledger)
        ledger.write("DELETE FROM neurons")
        ledger.write("DELETE FROM synapses")
        sql = "SELECT data FROM events WHERE kind = 'concepts' AND id <= ? ORDER BY id"
        for data in (json.loads(text) for (text,) in ledger.rows(sql, moment.event)):
            if data.get("decay"):
                concepts.decay()
            else:
                concepts.link(data["words"], data["change"])
