"""Search by meaning: the embedder, the ledger's vectors and Chroma, kept in step."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from stores.bundle import Stores
from stores.index import Index
from stores.ledger import Ledger
from stores.ranking import Likeness
from stores.vectors import Embedder, Matrix, Scan, Vectors

EMBED_BATCH = 64
CACHED_QUERIES = 16
MOST_FROM_CHROMA = 5000
SAMPLE = 64
USUAL_SPREAD, ITS_WEIGHT = 0.1, 4
"""The standard deviation of cosines that is assumed in a young home, and how many memories that is worth."""
STRANGERS = (
    "The tide left seaweed along the harbour wall.",
    "Seven is a prime number.",
    "She tuned the cello before the rehearsal.",
    "Granite weathers more slowly than limestone.",
)
"""Embedders differ in the cosine that they give unrelated texts. These measure it."""


@dataclass(frozen=True)
class Space:
    """All that belongs to one embedder."""

    vectors: Vectors
    scan: Scan
    index: Index | None
    stranger: Matrix


class Meanings:
    def __init__(self, stores: Stores, embedder: Embedder, warn: Callable[[str], None] | None) -> None:
        self._stores, self._embedder, self._warn = stores, embedder, warn
        self._space: Space | None = None
        self._queries: dict[str, Matrix] = {}
        # A connection of its own never sees what the running node may yet roll back.
        self._committed = Ledger(stores.ledger.path, stores.ledger.secrets)

    def _open(self) -> Space | None:
        if self._space is None and (strangers := self._embedder.embed(STRANGERS)) is not None:
            vectors = Vectors.of_embedder(self._stores.ledger, self._embedder, strangers.shape[1])
            if vectors:
                committed = Vectors(self._committed, vectors.space, vectors.size)
                index = Index(self._stores.home.index, committed, self._warn) if self._warn else None
                self._space = Space(vectors, Scan(vectors, committed), index, strangers.mean(axis=0))
        return self._space

    def _leave(self) -> None:
        if self._space and self._space.index:
            self._space.index.close()
        self._space, self._queries = None, {}

    def _embed(self, space: Space, texts: list[str]) -> Matrix | None:
        vectors = self._embedder.embed(texts)
        if vectors is not None and vectors.shape[1] != space.vectors.size:
            self._leave()  # the server has changed its model, and the next call starts on the new one
            return None
        return vectors

    def catch_up(self, batches: int) -> None:
        if (space := self._open()) is None:
            return
        for _ in range(batches):
            pending = self._stores.memories.after(space.vectors.newest(), EMBED_BATCH)
            if not pending or (vectors := self._embed(space, [memory.text for memory in pending])) is None:
                break
            space.vectors.add([memory.id for memory in pending], vectors)
        self.advance()

    def advance(self, *, finish: bool = False) -> None:
        if self._space and self._space.index:
            self._space.index.advance(finish=finish)

    def close(self) -> None:
        self._leave()
        self._committed.close()

    def vector(self, query: str) -> Matrix | None:
        if (vector := self._queries.pop(query, None)) is None:
            if (space := self._open()) is None or (vectors := self._embed(space, [query])) is None:
                return None
            vector = vectors[0]
        self._queries[query] = vector
        if len(self._queries) > CACHED_QUERIES:
            del self._queries[next(iter(self._queries))]
        return vector

    def nearest(self, vector: Matrix, count: int) -> Iterator[list[int]]:
        """Ever longer lists of the nearest memories, for as long as the caller finds too many of them forgotten."""
        assert self._space
        space = self._space
        while True:
            indexed = space.index.nearest(vector, count) if space.index and count <= MOST_FROM_CHROMA else []
            scanned = space.scan.ranked(vector, space.index.covers if space.index and indexed else 0)[:count]
            ids, vectors = space.vectors.of({*indexed, *scanned})
            yield [ids[at] for at in np.argsort(-(vectors @ vector))[:count]]
            if len(ids) < count:
                return
            count *= 4

    def likeness(self, vector: Matrix, ids: list[int]) -> dict[int, Likeness]:
        """Of those of the memories that have a vector."""
        assert self._space
        vectors = self._space.vectors
        usual = vectors.sample(vectors.newest(), SAMPLE)[1] @ vector
        floor = min(0.99, float(self._space.stranger @ vector))
        mean = (usual.sum() + ITS_WEIGHT * floor) / (len(usual) + ITS_WEIGHT)
        spread = np.sqrt((np.square(usual - mean).sum() + ITS_WEIGHT * USUAL_SPREAD**2) / (len(usual) + ITS_WEIGHT))
        ids, found = vectors.of(ids)
        cosines = found @ vector
        standing, closeness = (cosines - mean) / spread, (cosines - floor) / (1 - floor)
        return dict(zip(ids, map(Likeness, standing.tolist(), closeness.tolist()), strict=True))
