"""How a run shows itself while it happens, and how it tells the time."""

import time

from stores.ledger import Event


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


class Clock:
    def now(self) -> float:
        return time.time()

    def sleep(self, seconds: float) -> None:
        time.sleep(seconds)
