"""Full-text search: which memories hold a word, and how telling that is."""

import json
import math
import re
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from stores.ledger import Ledger

Ids = NDArray[np.int64]

MOST_HOLDERS = 2000
"""Only this many of a word's newest holders are read, so a common word costs no more in an old home."""
SMALLEST_HOME = 50
"""How often a word occurs says little in fewer memories than this, so a smaller home counts as this large."""
IRREGULAR = """begin began begun, break broke broken, bring brought, build built, buy bought, catch caught,
    child children, choose chose chosen, come came, draw drew drawn, drive drove driven, eat ate eaten, feel felt,
    find found, fly flew flown, forget forgot forgotten, get got gotten, give gave given, go went gone, grow grew grown,
    hear heard, hold held, keep kept, know knew known, lose lost, make made, meet met, pay paid, run ran, say said,
    see saw seen, sell sold, send sent, speak spoke spoken, spend spent, take took taken, teach taught, tell told,
    think thought, throw threw thrown, win won, write wrote written"""
FORMS = {word: group.split() for group in IRREGULAR.split(",") for word in group.split()}
"""The forms of a word that the stemmer does not bring together."""


@dataclass(frozen=True)
class Term:
    word: str
    holders: Ids
    """The memories that hold the word in any of its forms, oldest first."""
    share: float
    """The share of all memories that do."""
    rarity: float
    """Inverse document frequency, from about 1 for a word that occurs once down to 0."""

    @property
    def cut_short(self) -> bool:
        return len(self.holders) == MOST_HOLDERS

    def held_by(self, ids: Ids, texts: list[str]) -> NDArray[np.bool_]:
        """Which of these memories hold the word. Their texts, in lower case, speak for those too old to be listed."""
        if not len(self.holders):
            return np.zeros(len(ids), bool)
        held: NDArray[np.bool_] = self.holders.take(self.holders.searchsorted(ids), mode="clip") == ids
        if self.cut_short:
            stem = re.sub(r"(?<=\w{3})(ing|ed|s)$", "", self.word)
            form = re.compile(rf"\b{re.escape(stem)}(e?s|e?d|ing|e)?\b")
            for at in np.flatnonzero(ids < self.holders[0]).tolist():
                held[at] = stem in texts[at] and bool(form.search(texts[at]))
        return held


def _any_form(word: str) -> str:
    # Quoted and without punctuation, no word can be taken for query syntax.
    phrases = (" ".join(re.findall(r"[^\W_]+", form)) for form in FORMS.get(word, [word]))
    return "({})".format(" OR ".join(f'"{phrase}"' for phrase in phrases))


class WordIndex:
    """It reads lists of holders, not BM25 scores, which SQLite would work out for every memory that matches."""

    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger

    def term(self, word: str, newest: int) -> Term:
        holders = self.holding_all([word])
        span = newest - int(holders[0]) + 1 if len(holders) == MOST_HOLDERS else newest
        size = max(newest, SMALLEST_HOME)
        count = len(holders) * newest / max(span, len(holders), 1)
        return Term(word, holders, count / size, max(0.01, math.log((size + 1) / (count + 0.5)) / math.log(size)))

    def holding_all(self, words: list[str]) -> Ids:
        listed = self._ledger.value(
            """SELECT json_group_array(rowid) FROM
               (SELECT rowid FROM memory_words WHERE memory_words MATCH ? ORDER BY rowid DESC LIMIT ?)""",
            " AND ".join(map(_any_form, words)),
            MOST_HOLDERS,
        )
        return np.sort(np.array(json.loads(listed), np.int64))

    def best(self, terms: list[Term], weights: list[float]) -> Ids:
        """The memories that hold any of these words, by the weight of those that they hold, and then newest first."""
        lists, weights = [term.holders for term in terms], list(weights)
        if not lists:
            return np.zeros(0, np.int64)
        common = [at for at, term in enumerate(terms) if term.cut_short]
        if 1 < len(common) <= 4:  # words that are common one by one may, together, single out an old memory
            together = self.holding_all([terms[at].word for at in common])
            for at in common:
                lists[at] = np.concatenate([together[together < lists[at][0]], lists[at]])
        ids, places = np.unique(np.concatenate(lists), return_inverse=True)
        scores = np.bincount(places, np.repeat(weights, [len(holders) for holders in lists]))
        return ids[np.argsort(scores, kind="stable")[::-1]]
