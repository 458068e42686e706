"""Finds the memories that bear on a question."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from stores.bundle import Stores
from stores.index import Index
from stores.memories import Memory
from stores.vectors import Embedder, Matrix, Vectors
from stores.words import keywords

CANDIDATES = 50
EMBED_BATCH = 64


@dataclass(frozen=True)
class Hit:
    memory: Memory
    score: float
    """Orders the hits of one search."""
    relevant: bool
    """Whether it is close enough to be worth showing unasked."""


class Recall:
    """With `warn`, which only the holder of the home's lock may pass, it uses Chroma. Others scan the vectors."""

    def __init__(self, stores: Stores, embedder: Embedder, warn: Callable[[str], None] | None = None) -> None:
        self._stores, self._embedder, self._warn = stores, embedder, warn
        self._vectors: Vectors | None = None
        self._index: Index | None = None

    def _embed(self, texts: list[str]) -> Matrix | None:
        vectors = self._embedder.embed(texts)
        if vectors is not None and (self._vectors is None or self._vectors.size != vectors.shape[1]):
            self.close()
            self._vectors = Vectors(self._stores.ledger, self._embedder.name, vectors.shape[1])
            self._index = Index(self._stores.home.index, self._vectors, self._warn) if self._warn else None
        return vectors

    def catch_up(self, batches: int = 1_000_000) -> None:
        """Embed the memories that have no vector yet, and pass them on to Chroma."""
        if self._vectors is None:
            self._embed(["size"])
        for _ in range(batches):
            if (space := self._vectors) is None:
                return
            pending = self._stores.memories.after(space.newest(), EMBED_BATCH)
            if not pending or (vectors := self._embed([memory.text for memory in pending])) is None:
                break
            if space is self._vectors:
                space.add([memory.id for memory in pending], vectors)
        if self._index:
            self._index.advance()

    def finish(self) -> None:
        """Wait until Chroma holds every vector."""
        if self._index:
            self._index.advance(finish=True)

    def close(self) -> None:
        if self._index:
            self._index.close()

    def search(self, query: str, count: int) -> list[Hit]:
        """The best memories, best first."""
        if not self._stores.memories.newest_id():
            return []
        words = self._stores.memories.matching(keywords(query), CANDIDATES + count)
        closeness = self._closeness(query, CANDIDATES + count, list(words))
        best_words = max(words.values(), default=1.0) or 1.0
        scores = {
            number: closeness.get(number, 0) + 0.4 * words.get(number, 0) / best_words
            for number in {*words, *closeness}
        }
        memories = self._stores.memories.get(sorted(scores, key=lambda number: (-scores[number], -number)))[:count]
        return [Hit(memory, scores[memory.id], closeness.get(memory.id, 1) > 0.45) for memory in memories]

    def _closeness(self, query: str, count: int, also: list[int]) -> dict[int, float]:
        if (vector := self._embed([query])) is None or self._vectors is None:
            return {}
        near = self._index.nearest(vector[0], count) if self._index else []
        ids, tail = self._vectors.after(self._index.covers if self._index else 0)
        near += [ids[at] for at in np.argsort(-tail @ vector[0])[:count]]
        ids, vectors = self._vectors.of({*near, *also})
        return dict(zip(ids, (vectors @ vector[0]).tolist(), strict=True))
