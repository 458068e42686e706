"""The addresses that the agent has been given."""

from stores.ledger import Ledger


class Links:
    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger

    def newest(self, count: int) -> list[str]:
        return [url for (url,) in self._ledger.rows("SELECT url FROM links ORDER BY id DESC LIMIT ?", count)]
