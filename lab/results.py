"""The folder of a comparison: each trial's run, transcript and home, and the reports."""

import json
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout
from pydantic import TypeAdapter

from lab.attempting import Attempt
from lab.metrics import Run
from lab.trials import Trial
from stores import disk
from stores.home import Home
from stores.problem import Problem

RUN = TypeAdapter(Run)


@dataclass(frozen=True)
class Results:
    root: Path

    @property
    def page(self) -> Path:
        return self.root / "report.html"

    def folder(self, trial: Trial) -> Path:
        return self.root / "trials" / trial.key

    @contextmanager
    def lock(self) -> Iterator[None]:
        self.root.mkdir(parents=True, exist_ok=True)
        try:
            held = FileLock(self.root / ".lock").acquire(timeout=0)
        except Timeout:
            raise Problem(f"Another comparison is using {self.root}.", "Give this one another --out.") from None
        with held:
            yield

    def load(self, trial: Trial) -> Run | None:
        """None if the trial has yet to run, or what it left is damaged."""
        try:
            return RUN.validate_json((self.folder(trial) / "run.json").read_bytes())
        except (FileNotFoundError, ValueError):
            return None

    def save(self, trial: Trial, attempt: Attempt, home: Home | None = None) -> None:
        """Takes the home away from where it is. run.json comes last, because it marks the trial as done."""
        folder = self.folder(trial)
        shutil.rmtree(folder, ignore_errors=True)
        title = f"{trial.arm.name} · {trial.scenario.name} · seed {trial.seed}\n\n"
        disk.replace(folder / "transcript.txt", (title + attempt.transcript).encode(errors="replace"))
        if home and home.exists():
            shutil.move(home.root, folder / "home")
        if attempt.run:
            disk.replace(folder / "run.json", RUN.dump_json(attempt.run, warnings=False))  # SQLite gives 1 for true
        else:
            disk.replace(folder / "error.txt", attempt.error.encode(errors="replace"))

    def publish(self, summary: dict[str, Any], page: str) -> None:
        disk.replace(self.root / "results.json", json.dumps(summary, indent=1).encode())
        disk.replace(self.page, page.encode(errors="replace"))
