"""Reads a ledger cycle by cycle for a replay, and repeats its writes in another home."""

import json
import os
import stat
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from stores.bundle import Stores
from stores.changes import Change
from stores.ledger import Event, Ledger
from stores.memories import Memory
from stores.messages import Messages
from stores.past import LAST, end_of, is_content
from stores.schema import FOLLOWED, key_of
from stores.versions import Versions


@dataclass(frozen=True)
class Write:
    """A row as one write left it."""

    id: int
    event: int
    """The last event before it."""
    node: str | None
    """None if no node of a cycle made it: it came from the person, or from the runner."""
    table: str
    row: dict[str, Any]
    first: bool
    """Whether this write added the row."""


class Tape:
    def __init__(self, ledger: Ledger) -> None:
        self.ledger, self.messages = ledger, Messages(ledger)
        self._seen: set[tuple[str, int]] = set()
        self._columns = {
            table: [column[1] for column in ledger.rows(f"PRAGMA table_info({table})")] for table in FOLLOWED
        }

    def events(self, cycle: int) -> list[Event]:
        """Those of the cycle's nodes."""
        last = end_of(self.ledger, cycle).event
        return [event for event in self.ledger.of_cycle(cycle) if event.node and event.id <= last]

    def last_before(self, event: Event, kind: str) -> Event | None:
        number = self.ledger.value("SELECT max(id) FROM events WHERE kind = ? AND id < ?", kind, event.id)
        return self.ledger.event(number) if number else None

    def writes(self, cycle: int) -> list[Write]:
        """From the end of the cycle before. Ask for each cycle once, in order."""
        start = end_of(self.ledger, cycle - 1).history if cycle > 1 else 0
        end = end_of(self.ledger, cycle).history if cycle <= self.ledger.cycle else LAST
        found = []
        sql = "SELECT id, event, node, name, row, new FROM history WHERE id > ? AND id <= ? ORDER BY id"
        for number, event, node, table, key, new in self.ledger.rows(sql, start, end):
            if table in FOLLOWED:
                names = [column.strip('"') for column in FOLLOWED[table]]
                for values in self.ledger.rows(f"SELECT * FROM {table} WHERE {key_of(table)} = ?", key):
                    row = dict(zip([*self._columns[table], *names], [*values, *json.loads(new)], strict=True))
                    outside = node is None or node.startswith("converse:")
                    first = not names or (table, key) not in self._seen
                    self._seen.update([(table, key)] * bool(names))
                    found.append(Write(number, event, None if outside else node, table, row, first))
        return found

    def repeat(self, write: Write, stores: Stores, moved: Callable[[Any], Any], within: Path) -> None:
        """Make a write in other stores. `moved` translates paths, and no file is written that is not `within`."""
        ledger, table, row = stores.ledger, write.table, moved(write.row)
        if table == "changes":
            self._repeat_change(row, stores, within)
        elif table == "meta":
            ledger.write("INSERT OR REPLACE INTO meta VALUES (?, ?)", row["key"], row["value"])
        elif table == "messages":
            return
        elif write.first:
            values = row | {"id": None}
            ledger.write(f"INSERT OR IGNORE INTO {table} VALUES ({', '.join('?' * len(row))})", *values.values())
        else:
            columns = FOLLOWED[table]
            # Another strategy may have given a memory another id.
            key, living = ("key", "AND forgotten IS NULL") if table == "memories" else ("id", "")
            sql = f"UPDATE {table} SET {', '.join(f'{column} = ?' for column in columns)} WHERE {key} = ? {living}"
            ledger.write(sql, *(row[column.strip('"')] for column in columns), row[key])

    def _repeat_change(self, row: dict[str, Any], stores: Stores, within: Path) -> None:
        name, home = os.fsdecode(row["path"]), stores.home
        path, kept = home.root / name, Versions(home, self.ledger)
        linked = stat.S_ISLNK(row["after_mode"] or 0) and not any(map(path.is_relative_to, home.work_folders))
        if not (is_content(name) or (os.path.isabs(name) and path.is_relative_to(within))) or linked:
            return
        if row["after"] and not kept.has(row["after"]):
            return
        after = stores.snapshots.keep(kept.content(row["after"]) if row["after"] else None)
        now = Versions(home, stores.ledger).look(name)[1]
        change = Change(name, now.key, after, now.mode, row["after_mode"])
        if stores.snapshots.apply(change, row["goal"], row["by"]) and row["mtime"] and after:
            os.utime(path, (row["mtime"], row["mtime"]), follow_symlinks=False)

    def repeat_links(self, cycle: int, stores: Stores) -> None:
        for url, source in self.ledger.rows("SELECT url, source FROM links WHERE cycle = ? ORDER BY id", cycle):
            stores.links.add([url], source)

    def memory(self, number: int, stores: Stores, moved: Callable[[Any], Any]) -> Memory | None:
        """A recorded memory, as other stores hold it."""
        [(key, kind, text)] = self.ledger.rows("SELECT key, kind, text FROM memories WHERE id = ?", number)
        same = stores.ledger.value("SELECT id FROM memories WHERE key = ? AND forgotten IS NULL", key)
        if same is None:  # its key is made from its text, in which a path may have moved
            sql = "SELECT max(id) FROM memories WHERE kind = ? AND text = ? AND forgotten IS NULL"
            same = stores.ledger.value(sql, kind, moved(text))
        return stores.memories.get([same])[0] if same else None
