"""Vitals are control signals between 0 and 1. They carry the names of hormones and emotions, but are not feelings."""

from dataclasses import dataclass
from typing import Literal

from settings import Settings

Vitals = dict[str, float]
Happening = Literal["progress", "nothing new", "failure", "unusable", "rest", "goal done", "up", "down"]

HORMONES = ("dopamine", "cortisol", "serotonin")
BASELINE: Vitals = {
    "dopamine": 0.5, "cortisol": 0.2, "serotonin": 0.5,
    "joy": 0.3, "frustration": 0.1, "interest": 0.5, "confusion": 0.1,
    "stressed_cycles": 0,
}  # fmt: skip
RETURN_RATE = 0.1
NUDGES: dict[Happening, Vitals] = {
    "progress": {"dopamine": 0.03, "cortisol": -0.02, "interest": 0.02, "frustration": -0.05, "confusion": -0.05},
    "nothing new": {"dopamine": -0.08, "interest": -0.06, "frustration": 0.08},
    "failure": {"dopamine": -0.05, "cortisol": 0.15, "serotonin": -0.05, "frustration": 0.12, "confusion": 0.1},
    "unusable": {"cortisol": 0.1, "confusion": 0.25},
    "rest": {"serotonin": 0.1, "cortisol": -0.1, "frustration": -0.1},
    "goal done": {"dopamine": 0.15, "serotonin": 0.1, "joy": 0.3},
    "up": {"dopamine": 0.15, "serotonin": 0.1, "joy": 0.35},
    "down": {"cortisol": 0.3, "joy": -0.2, "frustration": 0.15, "confusion": 0.2},
}


@dataclass(frozen=True)
class Effects:
    """All that the vitals do."""

    restless: bool = False
    """Low dopamine, unless joy is high: curiosity makes suggestions although there is a goal."""
    suggestions: int = 2
    """High interest adds one, and low interest takes one away."""
    wary: bool = False
    """High cortisol: the judge sees every write."""
    impatience: int = 0
    """High frustration: a replan comes this many cycles sooner."""
    lost: bool = False
    """High confusion: recall reaches as wide as after an error."""
    pause_ms: int = 0
    """Cortisol well above serotonin: a wait between cycles."""


def effects(vitals: Vitals, settings: Settings) -> Effects:
    if not settings.vitals:
        return Effects()
    return Effects(
        restless=vitals["dopamine"] < 0.4 and vitals["joy"] < 0.5,
        suggestions=2 + (vitals["interest"] > 0.6) - (vitals["interest"] < 0.3),
        wary=vitals["cortisol"] > 0.65,
        impatience=2 * (vitals["frustration"] > 0.6),
        lost=vitals["confusion"] > 0.3,
        pause_ms=round(2000 * max(0, vitals["cortisol"] - vitals["serotonin"] - 0.4)),
    )


def moved(vitals: Vitals, happening: Happening, settings: Settings) -> Vitals:
    if not settings.vitals:
        return vitals
    return vitals | {name: round(min(1, max(0, vitals[name] + by)), 3) for name, by in NUDGES[happening].items()}


def after_cycle(vitals: Vitals, happening: Happening, settings: Settings) -> Vitals:
    """Drift towards the baseline, respond to what happened, and reset under sustained stress."""
    drifted = {name: round(value + RETURN_RATE * (BASELINE[name] - value), 3) for name, value in vitals.items()}
    new = moved(drifted, happening, settings)
    stressed = vitals["stressed_cycles"] + 1 if new["cortisol"] >= settings.hormone_reset_cortisol else 0
    if stressed >= settings.hormone_reset_cycles:
        return new | {name: new[name] / 2 for name in HORMONES} | {"stressed_cycles": 0}
    return new | {"stressed_cycles": stressed}
