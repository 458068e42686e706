"""Compressed, content-addressed copies of every file that the agent changes, from before and after."""

import hashlib
import zlib
from dataclasses import dataclass
from pathlib import Path

from stores import disk
from stores.home import Home
from stores.ledger import Ledger


@dataclass(frozen=True)
class Change:
    """A file going from one content to another. None stands for no file."""

    path: str
    """Relative to the home if it lies inside, so that a home can be moved."""
    before: str | None
    after: str | None


def _content(path: Path) -> bytes | None:
    return path.read_bytes() if path.is_file() else None


def _hash(data: bytes | None) -> str | None:
    return None if data is None else hashlib.sha256(data).hexdigest()


class Snapshots:
    def __init__(self, home: Home, ledger: Ledger) -> None:
        self._home, self._ledger = home, ledger

    def keep(self, data: bytes | None) -> str | None:
        key = _hash(data)
        if data is not None and not self._ledger.value("SELECT 1 FROM blobs WHERE hash = ?", key):
            self._ledger.write("INSERT OR IGNORE INTO blobs VALUES (?, ?)", key, zlib.compress(data))
        return key

    def content(self, key: str) -> bytes:
        return zlib.decompress(self._ledger.value("SELECT data FROM blobs WHERE hash = ?", key))

    def plan(self, path: Path, after: bytes | None) -> Change:
        """Keep both sides of a change that has not been made yet."""
        return Change(self._home.name_of(path), self.keep(_content(path)), self.keep(after))

    def apply(self, change: Change, goal: int | None) -> bool:
        """Make a change, unless it is made already. False if the file is in neither state, and so is left alone."""
        path = self._home.root / change.path
        found = _hash(_content(path))
        if found != change.after:
            if found != change.before or path.resolve() != path:
                return False
            if change.after is None:
                path.unlink()
            else:
                disk.replace(path, self.content(change.after))
        values = self._ledger.cycle, goal, change.path, change.before, change.after
        self._ledger.write("INSERT INTO changes (cycle, goal, path, before, after) VALUES (?, ?, ?, ?, ?)", *values)
        return True

    def changed_for(self, goal: int) -> list[str]:
        """The files that were written or deleted on the way to a goal."""
        sql = "SELECT path FROM changes WHERE goal = ? GROUP BY path ORDER BY min(id)"
        return [path for (path,) in self._ledger.rows(sql, goal)]

    def ever_changed(self, path: Path) -> bool:
        return bool(self._ledger.value("SELECT 1 FROM changes WHERE path = ? LIMIT 1", self._home.name_of(path)))
