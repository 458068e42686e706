"""The embeddings of memories. The ledger keeps them, so no index, copy or other process has to embed again."""

import json
from collections.abc import Iterable, Sequence
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from stores.ledger import Ledger

Matrix = NDArray[np.float32]


class Embedder(Protocol):
    @property
    def name(self) -> str: ...

    def embed(self, texts: Sequence[str]) -> Matrix | None:
        """A unit vector for each text, or None while no embeddings can be had."""


class Vectors:
    """The vectors of one space, which is one embedding model at one size."""

    def __init__(self, ledger: Ledger, model: str, size: int) -> None:
        self._ledger, self.size = ledger, size
        self.space = f"{model}/{size}"

    def add(self, ids: list[int], vectors: Matrix) -> None:
        with self._ledger.transaction():
            for number, vector in zip(ids, vectors.astype(np.float16), strict=True):
                self._ledger.write(
                    "INSERT OR IGNORE INTO vectors VALUES (?, ?, ?)", self.space, number, vector.tobytes()
                )

    def newest(self) -> int:
        return int(self._ledger.value("SELECT max(memory) FROM vectors WHERE space = ?", self.space) or 0)

    def nth(self, count: int) -> int | None:
        """The last memory among the first `count` vectors, or None if there are fewer."""
        sql = "SELECT memory FROM vectors WHERE space = ? ORDER BY memory LIMIT 1 OFFSET ?"
        found: int | None = self._ledger.value(sql, self.space, count - 1) if count else 0
        return found

    def after(self, memory: int, limit: int = -1) -> tuple[list[int], Matrix]:
        return self._select("memory > ? ORDER BY memory LIMIT ?", memory, limit)

    def of(self, ids: Iterable[int]) -> tuple[list[int], Matrix]:
        return self._select("memory IN (SELECT value FROM json_each(?))", json.dumps(list(ids)))

    def _select(self, where: str, *values: Any) -> tuple[list[int], Matrix]:
        rows = self._ledger.rows(f"SELECT memory, vector FROM vectors WHERE space = ? AND {where}", self.space, *values)
        packed = np.frombuffer(b"".join(row[1] for row in rows), np.float16)
        return [row[0] for row in rows], packed.reshape(-1, self.size).astype(np.float32)
