"""Scores a pool of memories against a query. docs/recall.md explains each signal."""

import re
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from stores.memories import Memory
from stores.word_index import Term
from stores.words import keywords

Scores = NDArray[np.float64]

WEIGHTS = {
    "meaning": 0.3,
    "meaning nearby": 0.65,
    "answers": 0.25,
    "words": 0.75,
    "words so far": 1.5,
    "words nearby": 1.6,
    "words in the passage": 1.3,
    "subject": 2.5,
    "length": 0.15,
    "asks": -0.6,
    "dated": 0.6,
    "dated, if asked when": 1.6,
    "recency": 0.6,
    "concepts": 4.0,
}
NEARBY, PASSAGE, FADING = 2, 10, 0.9
APART_SECONDS = 3600
RECENT_SECONDS = 7 * 86_400
MEANING_OF_ALL_WORDS = 3.0
"""What stands in for the meaning of a memory that has no vector, if it holds every word of the query."""
TELLING_SHARE, RARE_SHARE = 0.1, 0.04
EVERYDAY = re.compile(r"[a-z]{1,2}|workspace|artifacts|txt|(file|folder|read|write|list|make|use|find|get)s?")
"""An agent uses these whatever its topic, which a young home's counts cannot show yet."""

SUBJECT = re.compile(r"([^:.,!?]{1,40}):\s")
ASKS_WHEN = re.compile(r"\W*(when|since when|how long|(on |in )?(what|which) (time|date|day|month|year))\b", re.I)
WORD = re.compile(r"\w+")
PERIODS = "week weekend month year monday tuesday wednesday thursday friday saturday sunday"
DATES = frozenset(
    f"""yesterday today tonight tomorrow ago last next recently {PERIODS} {PERIODS.replace(" ", "s ")}s january february
    march april june july august september october november december""".split()
) | {str(year) for year in range(1900, 2100)}


@dataclass(frozen=True)
class Hit:
    memory: Memory
    score: float
    """Orders the hits of one search."""
    relevant: bool
    """Whether it is close enough to be worth showing unasked."""


@dataclass(frozen=True)
class Query:
    text: str
    terms: list[Term]
    weights: list[float]
    """Of each term: its rarity, raised or lowered by the concept graph."""
    linked: list[tuple[Term, float]]
    """The words that the concept graph adds, with their weights."""


@dataclass(frozen=True)
class Likeness:
    """The cosine of a memory and the query, on two scales that hold for any embedder."""

    standing: float
    """In standard deviations above the home's usual memory."""
    closeness: float
    """From 0 for an unrelated text to 1 for the same text."""


class Timeline:
    """The pool in order of time, with blanks where memories are missing or far apart."""

    def __init__(self, pool: list[Memory]) -> None:
        steps = np.diff([memory.id for memory in pool]).clip(max=PASSAGE + 1)
        steps[np.diff([memory.time for memory in pool]) > APART_SECONDS] = PASSAGE + 1
        self._places = PASSAGE + np.concatenate([[0], steps.cumsum()]).astype(int)

    def best(self, values: Scores, first: int, last: int, fading: float = 1) -> Scores:
        """For each memory, the highest value from `first` to `last` places after it. Blanks count as 0."""
        line = np.zeros((*values.shape[:-1], self._places[-1] + PASSAGE + 1))
        line[..., self._places] = values
        shifted = [line[..., self._places + step] * fading ** abs(step) for step in range(first, last + 1)]
        return np.asarray(np.max(shifted, axis=0))


def rank(query: Query, pool: list[Memory], likeness: dict[int, Likeness], count: int) -> list[Hit]:
    """The best of a pool, which comes oldest first."""
    ids, texts = np.array([memory.id for memory in pool]), [memory.text.lower() for memory in pool]
    held = np.array([term.held_by(ids, texts) for term in query.terms], float).reshape(-1, len(pool))
    weights = np.array(query.weights) * [len(term.holders) > 0 for term in query.terms]
    shares = weights / max(weights.sum(), 1e-9)
    covered = shares @ held
    meaning = MEANING_OF_ALL_WORDS * covered
    for at, memory in enumerate(pool):
        if memory.id in likeness:
            meaning[at] = likeness[memory.id].standing
    times = np.array([memory.time for memory in pool])
    linked = sum((weight * term.held_by(ids, texts) for term, weight in query.linked), np.zeros(len(pool)))
    own = _form(query, texts) | {
        "meaning": meaning,
        "words": weights @ held,
        "recency": 1 / (1 + (times.max() - times) / RECENT_SECONDS),
        "concepts": linked.clip(max=1),
    }
    timeline = Timeline(pool)
    around = {
        "meaning nearby": timeline.best(meaning, -NEARBY, NEARBY),
        "answers": timeline.best(meaning * ["?" in text for text in texts], -1, -1),
        "words so far": shares @ timeline.best(held, -NEARBY, 0),
        "words nearby": shares @ timeline.best(held, -NEARBY, NEARBY),
        "words in the passage": shares @ timeline.best(held, -PASSAGE, PASSAGE, FADING),
    }
    scores = _weigh(own | around)

    def relevant(at: int) -> bool:
        return _is_relevant(query, pool[at], held[:, at], likeness.get(pool[at].id))

    # Neighbours and dates must never displace a direct hit: first place goes by a memory's own words and meaning.
    isolated = dict.fromkeys(around, covered) | {"meaning nearby": meaning}
    alone = _weigh(own | isolated | dict.fromkeys(("answers", "dated", "dated, if asked when"), 0 * covered))
    if relevant(first := int(np.lexsort((ids, alone))[-1])):
        scores[first] = scores.max() + 0.01
    return [Hit(pool[at], float(scores[at]), relevant(at)) for at in np.lexsort((-ids, -scores))[:count]]


def _weigh(signals: dict[str, Scores]) -> Scores:
    return np.asarray(sum(weight * signals[name] for name, weight in WEIGHTS.items()))


def _form(query: Query, texts: list[str]) -> dict[str, Scores]:
    """What the shape of each text says: whom or what it is about, and whether it tells anything."""
    words = {term.word for term in query.terms}
    labels = [match[1] if (match := SUBJECT.match(text)) else "" for text in texts]
    named = {label: len(words.intersection(own := keywords(label))) / max(1, len(own)) for label in set(labels)}
    dated = np.array([not DATES.isdisjoint(WORD.findall(text, 0, 500)) for text in texts], float)
    return {
        "subject": np.array([named[label] for label in labels]),
        "length": np.log(np.clip([len(text) for text in texts], 20, 300) / 100),
        "asks": np.array([text.endswith("?") for text in texts], float),
        "dated": dated,
        "dated, if asked when": dated * bool(ASKS_WHEN.match(query.text)),
    }


def _is_relevant(query: Query, memory: Memory, held: Scores, likeness: Likeness | None) -> bool:
    """Whether a memory bears on the query by itself. The more words they share, the less their meanings must agree."""
    shared = [term for term, has in zip(query.terms, held, strict=True) if has]
    if shared and len(shared) == len(query.terms) and (len(shared) > 1 or shared[0].share <= TELLING_SHARE):
        return True
    telling = [term for term in shared if term.share <= TELLING_SHARE and not EVERYDAY.fullmatch(term.word)]
    shorter, longer = sorted(max(1, len(words)) for words in (query.terms, keywords(memory.text)))
    by_words = bool(telling) and len(shared) / shorter >= (0.5 if len(telling) == 1 else 0.3)
    if likeness is None:
        rare = any(term.share <= RARE_SHARE and len(term.word) > 4 for term in telling)
        return by_words or (rare and len(shared) / longer >= 0.15)
    return likeness.closeness >= (0.15 if by_words else 0.3 if telling else 0.45)
