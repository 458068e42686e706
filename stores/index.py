"""Chroma, as an index over the vectors in the ledger. It fills in the background, and can always be rebuilt."""

import pickle
import re
import shutil
import subprocess
import sys
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any

from stores.vectors import Matrix, Vectors
from stores.words import digest

BATCH = 32
LARGEST_BATCH = 2000
BROKEN = (EOFError, OSError, pickle.UnpicklingError)


class Index:
    """Only the holder of the home's lock may make one."""

    def __init__(self, folder: Path, vectors: Vectors, warn: Callable[[str], None]) -> None:
        self._folder, self._vectors, self._warn = folder, vectors, warn
        self._thread = ThreadPoolExecutor(1, thread_name_prefix="chroma")
        self._failures = 0
        self._start()

    def _start(self) -> None:
        space = self._vectors.space
        name = f"{re.sub(r'[^A-Za-z0-9]+', '-', space).strip('-')[:80]}-{digest(space)[:6]}"
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", "stores.chroma_worker", self._folder, name],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
        self.covers = 0
        """Every vector up to this memory is in Chroma."""
        self._opening = True
        self._job: Future[int] | None = self._thread.submit(self._open, self._vectors.after(0, 1)[1])

    def _call(self, *request: Any) -> Any:
        assert self._process.stdin and self._process.stdout
        pickle.dump(request, self._process.stdin)
        self._process.stdin.flush()
        return pickle.load(self._process.stdout)

    def _open(self, probe: Matrix) -> int:
        count = int(self._call("count"))
        if count and (not len(probe) or not self._call("nearest", probe[0], 1)):  # damage shows only in use
            raise EOFError
        return count

    def _add(self, ids: list[int], vectors: Matrix) -> int:
        self._call("add", ids, vectors)
        return ids[-1]

    def advance(self, *, finish: bool = False) -> None:
        """Hand Chroma its next batch, if it is free and one is ready. With `finish`, wait until it has them all."""
        while self._failures < 2 and (self._job is None or finish or self._job.done()):
            try:
                self._collect()
            except BROKEN:
                self._rebuild()
                continue
            ids, vectors = self._vectors.after(self.covers, LARGEST_BATCH)
            if len(ids) < (1 if finish else BATCH):
                return
            self._job, self._opening = self._thread.submit(self._add, ids, vectors), False

    def _collect(self) -> None:
        if self._job is not None:
            answer, self._job = self._job.result(), None
            # Vectors go in in order, so on opening their number says how far Chroma has come.
            covers = self._vectors.nth(answer) if self._opening else answer
            if covers is None:
                raise EOFError  # it holds vectors that this ledger does not
            self.covers = covers

    def nearest(self, vector: Matrix, count: int) -> list[int]:
        try:
            return self._thread.submit(self._call, "nearest", vector, count).result() if self.covers else []
        except BROKEN:
            self._rebuild()
            return []

    def _rebuild(self) -> None:
        self._stop()
        self._failures += 1
        self.covers = 0
        if self._failures > 1:
            self._warn("Chroma failed again, so this run searches the ledger's vectors directly.")
            return
        self._warn("The Chroma index was damaged. It has been set aside, and is being rebuilt from the ledger.")
        aside = self._folder.with_name(f"{self._folder.name}.damaged")
        shutil.rmtree(aside, ignore_errors=True)
        with suppress(FileNotFoundError):
            self._folder.rename(aside)
        self._start()

    def _stop(self) -> None:
        assert self._process.stdin
        with suppress(OSError):
            self._process.stdin.close()

    def close(self) -> None:
        """The worker finishes its write and ends by itself. Nobody waits for that."""
        self._thread.submit(self._stop)
        self._thread.shutdown(wait=False)
