"""The concept graph: words (neurons) that occur together are linked (synapses), more strongly when things go well."""

import json

from stores.ledger import Ledger

FIRST_WEIGHT = 0.1
DECAY = 0.95
FAINTEST = 0.02
CAPS = {"neurons": 2000, "synapses": 20_000}


class Concepts:
    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger

    def link(self, words: list[str], change: float) -> None:
        """Strengthen these words and the links between them or, with a negative change, weaken them."""
        words = list(dict.fromkeys(self._ledger.secrets.mask(words)))
        if not words:
            return
        self._ledger.note("concepts", words=words, change=change)
        first, listed = max(0, FIRST_WEIGHT + change), json.dumps(words)
        adjust = "ON CONFLICT DO UPDATE SET weight = max(0, min(1, weight + ?))"
        self._ledger.write(
            f"INSERT INTO neurons SELECT value, ? FROM json_each(?) WHERE TRUE {adjust}", first, listed, change
        )
        pairs = "SELECT a.value, b.value, ? FROM json_each(?) a, json_each(?) b WHERE a.key != b.key"
        self._ledger.write(f"INSERT INTO synapses {pairs} {adjust}", first, listed, listed, change)

    def decay(self) -> None:
        """Let everything fade a little, and prune the faintest, which bounds the graph's size."""
        self._ledger.note("concepts", decay=True)
        for table, cap in CAPS.items():
            self._ledger.write(f"UPDATE {table} SET weight = weight * ?", DECAY)
            cut = self._ledger.value(f"SELECT weight FROM {table} ORDER BY weight DESC LIMIT 1 OFFSET ?", cap)
            self._ledger.write(f"DELETE FROM {table} WHERE weight <= ?", max(FAINTEST, cut or 0))

    def related(self, words: list[str], count: int) -> list[str]:
        """The other words that are linked most strongly to these."""
        return list(self.links(words, count))

    def links(self, words: list[str], count: int) -> dict[str, float]:
        """The related words, each with the summed weight of its links. Only links that have paid off count."""
        rows = self._ledger.rows(
            """WITH given AS (SELECT value FROM json_each(?))
               SELECT other, sum(weight) FROM synapses WHERE word IN given AND other NOT IN given AND weight > ?
               GROUP BY other ORDER BY sum(weight) DESC, other LIMIT ?""",
            json.dumps(words),
            FIRST_WEIGHT,
            count,
        )
        return dict(rows)

    def weights(self, words: list[str]) -> dict[str, float]:
        sql = "SELECT word, weight FROM neurons WHERE word IN (SELECT value FROM json_each(?))"
        return dict(self._ledger.rows(sql, json.dumps(words)))

    def counts(self) -> dict[str, int]:
        return {table: self._ledger.value(f"SELECT count(*) FROM {table}") for table in CAPS}
