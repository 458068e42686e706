"""Where a cycle stands, rebuilt from its steps in the ledger. It needs no checkpoint."""

import json
from dataclasses import dataclass
from typing import Any

from stores.ledger import Ledger

BY_HAND = "person"
"""A change that the person makes at a stop is a step of the node `person:N`."""


@dataclass(frozen=True)
class Position:
    cycle: int
    state: dict[str, Any]
    steps: list[str]
    next: str

    @property
    def ran(self) -> list[str]:
        """The graph's own nodes among the steps."""
        return [name for name in self.steps if not name.startswith(f"{BY_HAND}:")]


def position(ledger: Ledger, cycle: int | None = None) -> Position | None:
    """The position after a cycle's last step. By default, that of the half-done cycle, if there is one."""
    cycle = ledger.cycle + 1 if cycle is None else cycle
    # The + keeps SQLite from choosing the index by kind, which would read the whole history.
    rows = ledger.rows("SELECT node, data FROM events WHERE cycle = ? AND +kind = 'step' ORDER BY id", cycle)
    if not rows:
        return None
    steps = [json.loads(data) for _, data in rows]
    state = {key: value for step in steps for key, value in step["update"].items()}
    return Position(cycle, state, [node for node, _ in rows], steps[-1]["next"])
