"""An embedder for tests, and a home's recall opened with it."""

import zlib
from contextlib import closing, contextmanager

import numpy as np

from settings import Settings
from stores.bundle import Stores
from stores.recall import Recall
from stores.words import keywords

SYNONYMS = {"automobile": "car", "physician": "doctor", "hound": "dog"}


class WordEmbedder:
    """A text is the sum of a random vector for each word. Synonyms share theirs, which full-text search cannot know."""

    def __init__(self, name="words", size=96, seed=0):
        self.name, self.size, self.seed = name, size, seed
        self.up, self.seen = True, []

    def word(self, word):
        seed = zlib.crc32(SYNONYMS.get(word, word).encode())
        return np.random.default_rng([seed, self.seed]).normal(size=self.size)

    def embed(self, texts):
        if not self.up:
            return None
        self.seen += texts
        vectors = np.array([sum(map(self.word, keywords(text) or [""])) for text in texts], np.float32)
        return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


@contextmanager
def opened(home, embedder=None, warnings=None, **options):
    """Given a list for warnings, it uses Chroma as a run does."""
    warn = None if warnings is None else warnings.append
    with (
        Stores(home, Settings(), **options) as stores,
        closing(Recall(stores, embedder or WordEmbedder(), warn)) as recall,
    ):
        yield stores, recall


def add(stores, *texts):
    with stores.ledger.transaction():
        return [stores.memories.add("episode", text) for text in texts]


def filler(count, start=0):
    return [f"Entry e{number} about t{number % 37} and u{number % 101}" for number in range(start, start + count)]


def found(recall, query, count=10):
    return [hit.memory.text for hit in recall.search(query, count)]
