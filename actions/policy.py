"""The rules on what the agent may touch. No model has a say in them."""

import os
from collections.abc import Iterable
from pathlib import Path

from actions.base import Action, Touch
from settings import Settings
from stores.disk import DRAFT_SUFFIX
from stores.home import Home
from stores.problem import Problem

LONGEST_PATH = 1024


class Policy:
    def __init__(self, home: Home, settings: Settings, code: Iterable[Path] = ()) -> None:
        """`code` is the files of the person's that mindloop runs: strategies, nodes and actions."""
        self._home, self._settings, self._code = home, settings, tuple(code)
        self.base = home.root
        """Where relative paths start."""

    @property
    def roots(self) -> tuple[Path, ...]:
        """The folders that the agent works in."""
        return tuple(folder for folder in self._home.work_folders if not folder.is_symlink())

    def resolve(self, path: str) -> Path:
        """Where a path really leads, after every link and `..`."""
        if "\0" in path or len(path) > LONGEST_PATH:
            raise Problem("That is not a usable path.", "Give one like workspace/notes.md.")
        try:
            resolved = (self.base / path).resolve()
        except (OSError, RuntimeError):
            resolved = None
        # Past a loop of links, resolving stops early and leaves the rest of the path unchecked.
        if resolved is None or Path(os.path.realpath(resolved)) != resolved:
            raise Problem(f"{path} is a link that leads nowhere.", "Use another file.")
        return resolved

    def is_link(self, path: str) -> bool:
        return (self.base / path).is_symlink()

    def name(self, path: Path) -> str:
        """A path as the model should write it."""
        return self._home.name_of(path)

    def readable(self, path: Path) -> bool:
        """Whether a resolved path may be read."""
        if not path.is_relative_to(self._home.root):
            return False
        # Lower case, because macOS opens CONFIG.TOML as config.toml.
        parts = [part.casefold() for part in path.relative_to(self._home.root).parts]
        if parts and parts[0] in (self._home.state.name, self._home.config.name):
            return False
        if any(part.startswith(".env") or part.endswith((".env", DRAFT_SUFFIX)) for part in parts):
            return False
        return path not in (Path(os.path.realpath(self._home.config)), Path(os.path.realpath(self._home.dotenv)))

    def writable(self, path: Path) -> bool:
        return self.readable(path) and any(folder in path.parents for folder in self._home.work_folders)

    def refusal(self, action: Action) -> str | None:
        """Why an action may not run, and what to do instead. None if it may."""
        try:
            return next(filter(None, map(self._refusal, action.touches())), None)
        except Problem as problem:
            return str(problem)

    def _refusal(self, touch: Touch) -> str | None:
        path = self.resolve(touch.target)
        if not path.is_relative_to(self._home.root):
            return f"{touch.target} leads outside your home. Use a path in workspace/ or artifacts/."
        if not self.readable(path):
            return f"{touch.target} is private. Use the files in workspace/ and artifacts/."
        if touch.how != "read" and not self.writable(path):
            example = "notes.md" if path.is_dir() else path.name
            return f"You may change only files in workspace/ and artifacts/. Use a path like workspace/{example}."
        return None
