"""95% intervals. Seeds of one scenario tend to agree, so a scenario counts as one observation however many it has."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import NormalDist, fmean, stdev

import numpy as np

Z = NormalDist().inv_cdf(0.975)
FEWEST_TO_TELL = 6
"""Five tosses of a fair coin agree more often than one time in twenty."""
ByScenario = Mapping[str, Sequence[float]]


@dataclass(frozen=True)
class Estimate:
    mean: float
    low: float | None
    high: float | None
    n: int
    """The independent observations behind it."""

    @property
    def excludes_zero(self) -> bool:
        return self.low is not None and self.high is not None and not self.low <= 0 <= self.high


def observations(values: ByScenario) -> list[float]:
    """Each scenario's mean. With one scenario the seeds are the sample, and the result is about that one alone."""
    groups = [group for group in values.values() if group]
    return list(groups[0]) if len(groups) == 1 else [fmean(group) for group in groups]


def rate(shares: Sequence[float]) -> Estimate:
    """Wilson's interval. A share varies no more than a yes or no with its mean does, so it errs on the wide side."""
    n, p = len(shares), fmean(shares)
    centre, half = p + Z**2 / (2 * n), Z * math.sqrt(p * (1 - p) / n + Z**2 / (4 * n**2))
    scale = 1 + Z**2 / n
    return Estimate(p, max(0, min(p, (centre - half) / scale)), min(1, max(p, (centre + half) / scale)), n)


def rate_difference(differences: Sequence[float]) -> Estimate:
    """Bonett and Price's interval for paired rates, which keeps its width when all pairs agree."""
    n, mean = len(differences), fmean(differences)
    wins, losses = ((1 + sum(max(0, sign * value) for value in differences)) / (n + 2) for sign in (1, -1))
    centre, half = wins - losses, Z * math.sqrt((wins + losses - (wins - losses) ** 2) / (n + 2))
    within = [mean, centre - half, centre + half] + [0] * (sum(map(bool, differences)) < FEWEST_TO_TELL)
    return Estimate(mean, max(-1, min(within)), min(1, max(within)), n)


def average(values: Sequence[float]) -> Estimate:
    """Student's interval. Values that do not vary give none, since one of no width would claim certainty."""
    n, mean = len(values), fmean(values)
    if n < 2 or (spread := stdev(values)) <= 1e-9 * abs(mean):
        return Estimate(mean, None, None, n)
    half = student(n - 1) * spread / math.sqrt(n)
    return Estimate(mean, mean - half, mean + half, n)


def student(freedom: int) -> float:
    """The 97.5% point of Student's t. With t = √freedom · tan θ, the density of θ is cos θ to the `freedom` - 1."""
    edges = np.linspace(0, math.pi / 2, 20_001)
    mass = np.cumsum(np.cos((edges[1:] + edges[:-1]) / 2) ** (freedom - 1))
    return math.sqrt(freedom) * math.tan(np.interp(0.95 * mass[-1], mass, edges[1:]))
