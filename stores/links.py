"""The addresses that the agent has been given."""

import hashlib
import re
from collections.abc import Iterable

from stores.ledger import Ledger
from stores.memories import PERSON

LEADS = "links worth a visit"
MOST_LEADS = 60
RECENT_CHANGES = 5000


class Links:
    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger

    def add(self, urls: Iterable[str], source: str) -> None:
        ledger = self._ledger
        cycle, source = ledger.cycle, ledger.secrets.mask(source)
        with ledger.transaction():
            for url in urls:
                ledger.write("INSERT OR IGNORE INTO links VALUES (NULL, ?, ?, ?)", url, cycle, source)

    def knows(self, url: str) -> bool:
        return bool(self._ledger.value("SELECT 1 FROM links WHERE url = ?", url))

    def recommend(self, urls: Iterable[str]) -> None:
        """Put these, best first, ahead of the other addresses that are worth a visit."""
        self._ledger.set(LEADS, list(dict.fromkeys([*urls, *self._ledger.get(LEADS, [])]))[:MOST_LEADS])

    def visited(self, *urls: str) -> None:
        self._ledger.set(LEADS, [url for url in self._ledger.get(LEADS, []) if url not in urls])

    def newest(self, count: int) -> list[str]:
        """The addresses that are worth a visit, and that the agent has not tried."""
        tried = "SELECT 1 FROM trail WHERE target = ? LIMIT 1"
        return [url for url in self._ledger.get(LEADS, []) if not self._ledger.value(tried, url)][:count]

    def persons_mentions(self, spellings: Iterable[str], count: int) -> list[str]:
        """The person's memories, chat included, that have the words of one of these addresses in a row."""
        phrases = " OR ".join('"{}"'.format(" ".join(re.findall(r"[^\W_]+", spelling))) for spelling in spellings)
        rows = self._ledger.rows(
            "SELECT memories.text FROM memory_words CROSS JOIN memories ON memories.id = memory_words.rowid"
            " WHERE memory_words MATCH ? AND source = ? AND NOT untrusted AND forgotten IS NULL LIMIT ?",
            phrases,
            PERSON,
            count,
        )
        return [text for (text,) in rows]

    def lately_written(self, content: bytes) -> bool:
        """Whether the agent wrote this content under any name, as a file can have several, or be moved."""
        sql = "SELECT 1 FROM (SELECT after, by FROM changes ORDER BY id DESC LIMIT ?) WHERE after = ? AND by = 'agent'"
        return bool(self._ledger.value(sql, RECENT_CHANGES, hashlib.sha256(content).hexdigest()))
