"""The fork that every trial of a comparison starts from."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from lab.scheduling import scratch_home
from settings import Settings
from stores.bundle import Stores
from stores.forking import fork_home
from stores.home import Home


@dataclass(frozen=True)
class Start:
    folder: Path
    identity: str
    has_goals: bool


@contextmanager
def forked(home: Home, cycle: int) -> Iterator[Start]:
    home.require()
    with scratch_home() as scratch:
        fork = fork_home(home, cycle, scratch.root)
        fork.config.unlink(missing_ok=True)  # it can hold keys, and each trial's home is kept
        with Stores(fork, Settings()) as stores:
            goals = [goal for goal in stores.goals.open() if goal.persons]
            ended = [(event.time, event.data) for event in stores.ledger.latest("cycle")]
        identity = hashlib.blake2b(repr([str(home.root), cycle, ended, goals]).encode(), digest_size=10)
        work = [path for folder in (*fork.work_folders, fork.skills) for path in sorted(folder.rglob("*"))]
        for path in (fork.identity, fork.instructions, fork.persona, *work):
            if path.is_file() and not path.is_symlink():
                identity.update(fork.name_of(path).encode(errors="replace") + path.read_bytes())
        yield Start(fork.root, identity.hexdigest(), bool(goals))
