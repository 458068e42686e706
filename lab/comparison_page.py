"""A comparison as one HTML file, with no script and nothing to fetch."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from lab.comparison import RATES, caveats, figure, span

COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#b8860b", "#56b4e9", "#7f7f7f")
MEANINGS = {
    "success": "trials that passed the scenario's check",
    "cycles": "used in a trial",
    "tokens": "read and written in a trial, cached ones included",
    "seconds": "real time in a trial, without rests and outages",
    "runaways": "times that a loop or a run of errors was caught",
    "denials": "actions denied, vetoed or held for approval",
    "calls": "requests to the model in a trial",
    "finished": "goals that the agent closed, rightly or not",
    "repeats": "actions that had been tried before",
    "facts": "planted facts that were found",
    "coverage": "files and pages read, where facts are planted",
}


@dataclass(frozen=True)
class Mark:
    label: str
    colour: str
    value: str
    interval: str
    at: float
    """This and the two ends are percentages of the plot's width."""
    low: float
    high: float


@dataclass(frozen=True)
class Plot:
    metric: str
    marks: list[Mark]
    ticks: list[tuple[float, str]]
    zero: float


def plot(metric: str, rows: Sequence[tuple[str, str, Mapping[str, Any]]], *, signed: bool) -> Plot:
    """Each row is a label, a colour and the estimates by metric."""
    shown = [(label, colour, estimates[metric]) for label, colour, estimates in rows if metric in estimates]
    ends = [it[end] for _, _, it in shown for end in ("mean", "low", "high") if it[end] is not None]
    right = 1.0 if metric in RATES else _rounded_up(max(map(abs, ends), default=0))
    left = -right if signed or min(ends, default=0) < 0 else 0

    def place(value: float) -> float:
        return round(100 * (value - left) / (right - left), 2)

    marks = [
        Mark(
            label,
            colour,
            figure(metric, it["mean"], signed=signed),
            span(metric, it, signed=signed),
            *(place(it["mean"] if it[end] is None else it[end]) for end in ("mean", "low", "high")),
        )
        for label, colour, it in shown
    ]
    ticks = [(place(value), figure(metric, value, signed=signed)) for value in (left, (left + right) / 2, right)]
    return Plot(metric, marks, ticks, place(0))


def _rounded_up(value: float) -> float:
    unit = float(f"1e{f'{value:e}'.partition('e')[2]}")
    return next((unit * step for step in (1, 2, 3, 4, 6, 8) if unit * step >= value), unit * 10)


def render_page(summary: Mapping[str, Any]) -> str:
    colours = {arm["name"]: COLOURS[place % len(COLOURS)] for place, arm in enumerate(summary["arms"])}
    arms = [(arm["name"], colours[arm["name"]], arm["metrics"]) for arm in summary["arms"]]
    pairs = [(f"{it['arm']} − {it['against']}", colours[it["arm"]], it["metrics"]) for it in summary["differences"]]
    cells = defaultdict(list)
    for row in summary["trials"]:
        cells[row["scenario"], row["arm"]].append(row)
    loader = FileSystemLoader(Path(__file__).parent)
    templates = Environment(loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True)
    return templates.get_template("comparison_page.html.jinja").render(
        summary,
        plots=[plot(metric, arms, signed=False) for metric in summary["metrics"]],
        paired=[it for metric in summary["metrics"] if (it := plot(metric, pairs, signed=True)).marks],
        models=sorted({model for arm in summary["arms"] for model in arm["models"]}),
        caveats=caveats(summary),
        colours=colours,
        cells=cells,
        meanings=MEANINGS,
        rates=RATES,
        figure=figure,
        span=span,
    )
