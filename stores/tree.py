"""Walks folders the way a person would list them: nearest first, without dotfiles or what .gitignore names."""

import os
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from pathlib import Path

from pathspec import GitIgnoreSpec

from stores import disk
from stores.problem import Problem

Rules = tuple[tuple[str, GitIgnoreSpec], ...]


@dataclass(frozen=True)
class Entry:
    location: str
    folder: bool
    link: bool = False

    @property
    def path(self) -> Path:
        return Path(self.location)

    @cached_property
    def real(self) -> Path:
        """Where it leads, if it is a link."""
        return Path(os.path.realpath(self.location) if self.link else self.location)


def walk(roots: Iterable[Path], *, depth: int = 50, per_folder: int | None = None) -> Iterator[Entry]:
    """Lazy and breadth first. Links to folders are not followed. `per_folder` bounds the cost of a huge folder."""
    queue: deque[tuple[str, int, Rules]] = deque((str(root), 0, _inherited(root)) for root in roots)
    while queue:
        folder, level, rules = queue.popleft()
        try:
            with os.scandir(folder) as scan:
                found = sorted(islice(scan, per_folder), key=lambda item: item.name)
        except OSError:
            continue
        rules += _rules_of(folder)
        for item in found:
            entry = Entry(item.path, item.is_dir(follow_symlinks=False), item.is_symlink())
            if item.name.startswith(".") or item.name == "__pycache__" or _ignored(entry, rules):
                continue
            yield entry
            if entry.folder and level < depth:
                queue.append((item.path, level + 1, rules))


def _inherited(root: Path) -> Rules:
    """The rules from above `root`, up to the top of its repository, unless they would hide `root` itself."""
    for height, folder in enumerate([root, *root.parents]):
        if os.path.exists(f"{folder}/.git"):
            rules = tuple(rule for above in reversed(root.parents[:height]) for rule in _rules_of(str(above)))
            return () if _ignored(Entry(str(root), True), rules) else rules
    return ()


def _rules_of(folder: str) -> Rules:
    if not os.path.isfile(path := f"{folder}/.gitignore"):
        return ()
    try:
        return ((folder, GitIgnoreSpec.from_lines(disk.read_text(Path(path)).splitlines())),)
    except (OSError, ValueError, Problem):
        return ()


def _ignored(entry: Entry, rules: Rules) -> bool:
    for base, spec in reversed(rules):
        verdict = spec.check_file(entry.location[len(base) + 1 :] + "/" * entry.folder).include
        if verdict is not None:
            return verdict
    return False
