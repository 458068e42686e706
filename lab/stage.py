"""The throwaway folders of a replay: a new home, and a copy of each folder that the run had open."""

import os
import re
import shutil
from collections.abc import Iterable
from itertools import islice
from pathlib import Path
from typing import Any

from stores import disk
from stores.changes import net
from stores.forking import copy_files
from stores.home import Home
from stores.key_files import is_key_file
from stores.ledger import Ledger
from stores.past import Files, end_of
from stores.snapshots import Snapshots
from stores.tree import walk
from stores.versions import UNKEPT

MOST_ENTRIES = 20_000
LARGEST_COPIED = 1_000_000


class Stage:
    def __init__(self, original: Home, ledger: Ledger, folder: Path) -> None:
        self.folder, self._snapshots = folder, Snapshots(original, ledger)
        self._copies: dict[str, str] = {}
        self._home_was = str(original.root)
        self.home = Home(self._place_for(self._home_was))
        self.home.root.mkdir()
        copy_files(Files(original, ledger, end_of(ledger, 0)), original, self.home)
        self.home.create()

    def _place_for(self, original: str) -> Path:
        """A name of the same length if there is room for one, so that a prompt is cut in the same places."""
        place = Path(f"{self.folder}/{len(os.listdir(self.folder))}-".ljust(len(original), "x"))
        return place if len(place.name) < 250 else place.with_name(place.name[:250])

    def open(self, home: str, folders: Iterable[str], cycle: int) -> None:
        """Get ready for a run whose home lay at `home`, and which began with this cycle."""
        self._home_was = home
        for folder in sorted(os.path.realpath(folder.removesuffix(":ro").removesuffix(":rw")) for folder in folders):
            if self.inward(folder) == folder:
                self._copies[folder] = str(self._place_for(folder))
                self._copy(Path(folder), Path(self._copies[folder]), cycle)

    def _copy(self, folder: Path, copy: Path, cycle: int) -> None:
        """What the agent can list there, less its own changes from this cycle on. Results come from the record."""
        copy.mkdir()
        for entry in islice(walk([folder]), MOST_ENTRIES):
            path = copy / entry.path.relative_to(folder)
            if entry.folder:
                path.mkdir()
            elif entry.path.is_file() and not is_key_file(str(entry.real)) and os.access(entry.path, os.R_OK):
                with entry.path.open("rb") as source, path.open("wb") as target:
                    target.write(source.read(LARGEST_COPIED))
                    target.truncate(entry.path.stat().st_size)
                shutil.copystat(entry.path, path)
        for change in reversed(net(self._snapshots.changes(cycle, by=("agent", "undo")))):
            if not Path(change.path).is_relative_to(folder) or ".." in Path(change.path).parts:
                continue
            path = copy / Path(change.path).relative_to(folder)
            if path.is_dir() and not (change.folder and change.before):
                shutil.rmtree(path)
            elif not path.is_dir():
                path.unlink(missing_ok=True)
            if change.before and not change.folder and not change.before.startswith(UNKEPT):
                disk.replace(path, self._snapshots.content(change.before))
                os.utime(path, (0, 0))

    def inward(self, value: Any) -> Any:
        """A JSON value of the record, with the paths of the copies."""
        return _moved(value, {self._home_was: str(self.home.root), **self._copies})

    def outward(self, value: Any) -> Any:
        """A JSON value of the replay, with the paths that the run had."""
        return _moved(value, {str(self.home.root): self._home_was, **{new: old for old, new in self._copies.items()}})


def _moved(value: Any, places: dict[str, str]) -> Any:
    if isinstance(value, str):
        pattern = "|".join(map(re.escape, sorted(places, key=len, reverse=True)))
        return re.sub(rf"(?:{pattern})(?![\w-])", lambda match: places[match[0]], value)
    if isinstance(value, dict):
        return {key: _moved(item, places) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_moved(item, places) for item in value]
    return value
