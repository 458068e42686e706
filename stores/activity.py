"""Lets another process see why a run is doing nothing. The run writes only when it starts to wait."""

from dataclasses import dataclass

from stores.ledger import Ledger

KEY = "wait"
GRACE_SECONDS = 2


@dataclass(frozen=True)
class Wait:
    reason: str
    until: float | None


def announce_wait(ledger: Ledger, reason: str, seconds: float | None) -> None:
    until = None if seconds is None else ledger.now() + seconds
    ledger.set(KEY, {"reason": reason, "until": until, "after": _newest_work(ledger)})
    ledger.commit()


def current_wait(ledger: Ledger) -> Wait | None:
    """The last wait, unless its time is up or the run has done something since."""
    wait = ledger.get(KEY)
    if not wait or wait["after"] != _newest_work(ledger):
        return None
    over = wait["until"] is not None and ledger.now() > wait["until"] + GRACE_SECONDS
    return None if over else Wait(wait["reason"], wait["until"])


def _newest_work(ledger: Ledger) -> int:
    sql = "SELECT max(id) FROM events WHERE kind = ?"
    return max(ledger.value(sql, kind) or 0 for kind in ("step", "reply", "run"))
