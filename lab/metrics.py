"""What is measured of a trial. A metric is a function of its `Run`, and gives a number, or None if it has none."""

import inspect
import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from actions.loading import load_module
from lab.scenarios import Scenario
from stores.ledger import Event, Kind
from stores.problem import Problem
from stores.trail import Footstep


@dataclass(frozen=True)
class Run:
    """What a trial did. It is saved, so a new metric needs no new trial."""

    scenario: Scenario
    model: str
    finished: bool
    """Whether the agent closed its goal, which says nothing of whether it was right to."""
    seconds: float
    events: list[Event]
    steps: list[Footstep]
    files: dict[str, str]
    """The final text of the files that the scenario names or the agent touched."""
    visited: list[str]
    """The paths that the scenario's site was asked for."""
    faults: list[str]
    """Why the check failed. Empty if it passed."""

    def data(self, kind: Kind) -> list[dict[str, Any]]:
        return [event.data for event in self.events if event.kind == kind]

    @property
    def facts_found(self) -> list[str]:
        seen = "\n".join(result["text"] for result in self.data("result"))
        return [fact for fact in self.scenario.facts if fact in seen]


Metric = Callable[[Run], float | None]


def runaways(run: Run) -> int:
    """Counted where they are found, since not every strategy answers one with a new plan."""
    return len({e.cycle for e in run.events if e.kind == "step" and e.data["update"].get("runaway")})


def denials(run: Run) -> int:
    return sum(cycle["outcome"].get("status") in ("denied", "queued", "vetoed") for cycle in run.data("cycle"))


def repeats(run: Run) -> int:
    marks = [step.fingerprint for step in run.steps if step.fingerprint]
    return len(marks) - len(set(marks))


def coverage(run: Run) -> float | None:
    if not run.scenario.facts:
        return None
    read = {step.target for step in run.steps if step.ok and step.type.startswith("read_file")} | set(run.visited)
    places = {*run.scenario.files, *run.scenario.site}
    return len(places & read) / len(places)


BUILT_IN: dict[str, Metric] = {
    "success": lambda run: not run.faults,
    "cycles": lambda run: len(run.data("cycle")),
    "tokens": lambda run: sum(reply["prompt_tokens"] + reply["output_tokens"] for reply in run.data("reply")),
    "seconds": lambda run: run.seconds,
    "runaways": runaways,
    "denials": denials,
    "calls": lambda run: len(run.data("reply")),
    "finished": lambda run: run.finished if run.scenario.goal or run.scenario.check.finished else None,
    "repeats": repeats,
    "facts": lambda run: len(run.facts_found) / len(run.scenario.facts) if run.scenario.facts else None,
    "coverage": coverage,
}


def load_metrics(files: Iterable[Path]) -> dict[str, Metric]:
    """The built-in metrics, and each public function of the files."""
    metrics = dict(BUILT_IN)
    for file in dict.fromkeys(files):
        module = load_module(file.expanduser())
        functions = inspect.getmembers(module, inspect.isfunction)
        own = {name: it for name, it in functions if it.__module__ == module.__name__ and not name.startswith("_")}
        if not own:
            raise Problem(f"{file} defines no metric.", "Write one as `def name(run):`, and return a number.")
        for name, function in own.items():
            if name in metrics:
                raise Problem(f"{file} defines the metric {name}, which exists already.", "Rename it.")
            try:
                inspect.signature(function).bind("run")
            except TypeError:
                fix = f"Write it as `def {name}(run):`, or begin its name with _ if it is no metric."
                raise Problem(f"The metric {name} in {file} has the wrong arguments.", fix) from None
            metrics[name] = function
    return metrics


def measure(run: Run, metrics: dict[str, Metric]) -> dict[str, float]:
    values = {}
    for name, metric in metrics.items():
        try:
            if (value := metric(run)) is not None and math.isfinite(value):
                values[name] = float(value)
        except Exception as error:  # the person's code
            what = f"The metric {name} failed on {run.scenario.name}: {type(error).__name__}: {error}."
            raise Problem(what, "Fix it and run the same command: the trials are kept.") from error
    return values
