"""How a run shows itself while it happens, and how it tells the time."""

import time

from stores.activity import announce_wait
from stores.ledger import Event, Ledger


class Watcher:
    """Override what you want to see."""

    def phase(self, cycle: int, node: str) -> None:
        """A node starts."""

    def text(self, piece: str) -> None:
        """The model wrote a little more. This is called from another thread."""

    def event(self, event: Event) -> None:
        """The ledger recorded something."""

    def notice(self, text: str) -> None:
        """Something that the person should know."""

    def waiting(self, reason: str, seconds: float | None) -> None:
        """Nothing will happen for a while."""


class Announcing(Watcher):
    """Passes everything on, and tells the ledger of each wait, so that `status` can see it."""

    def __init__(self, watcher: Watcher, ledger: Ledger) -> None:
        self._watcher, self._ledger = watcher, ledger

    def phase(self, cycle: int, node: str) -> None:
        self._watcher.phase(cycle, node)

    def text(self, piece: str) -> None:
        self._watcher.text(piece)

    def event(self, event: Event) -> None:
        self._watcher.event(event)

    def notice(self, text: str) -> None:
        self._watcher.notice(text)

    def waiting(self, reason: str, seconds: float | None) -> None:
        announce_wait(self._ledger, reason, seconds)
        self._watcher.waiting(reason, seconds)


class Clock:
    def now(self) -> float:
        return time.time()

    def sleep(self, seconds: float) -> None:
        time.sleep(seconds)
