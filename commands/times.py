"""Lengths of time and moments, as a person writes them."""

import re
from contextlib import suppress
from datetime import datetime

from stores.ledger import Ledger
from stores.looking import first_cycle_after
from stores.problem import Problem

SECONDS_IN = {"s": 1, "m": 60, "h": 3600, "d": 86_400}
AMOUNT = r"(\d+(?:\.\d+)?)\s*(s(?:ec(?:ond)?s?)?|m(?:in(?:ute)?s?)?|h(?:ours?|rs?)?|d(?:ays?)?)\s*"


def parse_duration(text: str) -> float:
    text = text.strip().lower()
    seconds = sum(float(number) * SECONDS_IN[unit[0]] for number, unit in re.findall(AMOUNT, text))
    if not seconds or not re.fullmatch(f"(?:{AMOUNT})+", text):
        raise Problem(f"{text!r} is not a length of time.", "Write it like 90s, 45m, 8h or 1h30m.")
    return seconds


def first_cycle(ledger: Ledger, since: str) -> int:
    """The cycle that `--since` means: a cycle's number, a length of time before now, or a local date and time."""
    if since.isdecimal() and len(since) < 18:
        return int(since)
    with suppress(Problem):
        return first_cycle_after(ledger, ledger.now() - parse_duration(since))
    with suppress(ValueError, OverflowError, OSError):
        return first_cycle_after(ledger, datetime.fromisoformat(since).timestamp())
    raise Problem(f"--since {since} cannot be read.", "Give a cycle, a length such as 8h, or 2027-01-31T22:00.")


def moment(seconds: float) -> str:
    return f"{datetime.fromtimestamp(seconds):%Y-%m-%d %H:%M:%S}"
