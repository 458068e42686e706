"""Sums trials up: each arm's figures, and its differences from the arm that it is paired with."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, replace
from typing import Any

from lab import intervals
from lab.metrics import Metric, measure
from lab.results import Results
from lab.trials import Trial

RATES = ("success", "finished", "facts", "coverage")
Row = dict[str, Any]


def summarise(
    trials: Sequence[Trial], results: Results, errors: Mapping[str, str], metrics: dict[str, Metric], at: int | None
) -> dict[str, Any]:
    """Plain JSON values. A trial with an error, or one that has not run, is in no figure."""
    rows = [_row(trial, results, errors.get(trial.key, ""), metrics) for trial in trials]
    done = [row for row in rows if row["status"] in ("passed", "failed")]
    names = [name for name in metrics if any(name in row["metrics"] for row in done)]
    arms = {trial.arm.name: trial.arm for trial in trials}.values()
    of = {arm.name: [row for row in done if row["arm"] == arm.name] for arm in arms}
    scenarios = {trial.scenario.name: trial.scenario for trial in trials}.values()
    return {
        "at": at,
        "seeds": len({trial.seed for trial in trials}),
        "scenarios": [{"name": it.name, "kind": it.kind, "cycles": it.cycles, "goal": it.goal} for it in scenarios],
        "metrics": names,
        "arms": [
            {
                "name": arm.name,
                "strategy": arm.strategy,
                "nodes": list(arm.swaps),
                "models": sorted({row["model"] for row in of[arm.name]}),
                "trials": len(of[arm.name]),
                "passed": sum(row["status"] == "passed" for row in of[arm.name]),
                "errors": sum(row["status"] == "error" and row["arm"] == arm.name for row in rows),
                "metrics": _estimates(names, of[arm.name], paired=False),
            }
            for arm in arms
        ],
        "differences": [
            _difference(arm.name, arm.against, pairs, names)
            for arm in arms
            if arm.against and (pairs := _pairs(of[arm.name], of[arm.against]))
        ],
        "trials": rows,
    }


def _row(trial: Trial, results: Results, error: str, metrics: dict[str, Metric]) -> Row:
    run, folder = results.load(trial), results.folder(trial)
    status = ("failed" if run.faults else "passed") if run else "error" if error else "not run"
    return {
        "arm": trial.arm.name,
        "scenario": trial.scenario.name,
        "seed": trial.seed,
        "status": status,
        "why": "; ".join(run.faults) if run else error,
        "model": run.model if run else "",
        "metrics": measure(run, metrics) if run else {},
        "folder": folder.relative_to(results.root).as_posix() if folder.exists() else "",
    }


def _pairs(ours: Iterable[Row], theirs: Iterable[Row]) -> list[Row]:
    """A row of differences for each scenario and seed that both arms have."""
    other = {(row["scenario"], row["seed"]): row["metrics"] for row in theirs}
    return [
        row | {"metrics": {name: value - base[name] for name, value in row["metrics"].items() if name in base}}
        for row in ours
        if (base := other.get((row["scenario"], row["seed"])))
    ]


def _difference(arm: str, against: str, pairs: list[Row], names: list[str]) -> dict[str, Any]:
    metrics = _estimates(names, pairs, paired=True)
    success = intervals.Estimate(**metrics["success"])
    verdict = ("better" if success.mean > 0 else "worse") if success.excludes_zero else "no clear difference"
    return {"arm": arm, "against": against, "pairs": len(pairs), "verdict": verdict, "metrics": metrics}


def _estimates(names: Iterable[str], rows: Sequence[Row], *, paired: bool) -> dict[str, Any]:
    estimates = {}
    for name in names:
        groups = defaultdict(list)
        for row in rows:
            if name in row["metrics"]:
                groups[row["scenario"]].append(row["metrics"][name])
        if not (values := intervals.observations(groups)):
            continue
        if name in RATES:
            estimate = intervals.rate_difference(values) if paired else intervals.rate(values)
        else:
            estimate = intervals.average(values)
            if not paired and estimate.low is not None and min(values) >= 0:
                estimate = replace(estimate, low=max(0, estimate.low))
        estimates[name] = asdict(estimate)
    return estimates


def figure(metric: str, value: float, *, signed: bool = False) -> str:
    sign = "+" if signed and value else ""
    if metric in RATES:
        return f"{value * 100:{sign}.0f}" + "%" * (not signed)
    return f"{value:{sign},.{0 if abs(value) >= 100 or not value else 1 if abs(value) >= 1 else 2}f}"


def span(metric: str, estimate: Mapping[str, Any], *, signed: bool = False) -> str:
    if estimate["low"] is None:
        return "no interval"
    return " to ".join(figure(metric, estimate[end], signed=signed) for end in ("low", "high"))


def caveats(summary: Mapping[str, Any]) -> list[str]:
    """What a reader has to know before believing the figures."""
    count = len({row["scenario"] for row in summary["trials"] if row["metrics"]})
    notes = []
    if count == 1:
        notes.append("Intervals are 95%, over seeds, and hold for this one scenario only.")
    elif count:
        notes.append(f"Intervals are 95%, over {count} scenarios: the seeds of a scenario count as one observation.")
    for status, words in (("error", "ended in an error"), ("not run", "did not run")):
        if number := sum(row["status"] == status for row in summary["trials"]):
            total = len(summary["trials"])
            notes.append(f"{number} of {total} trials {words}, and are in no figure. The same command runs them.")
    notes += [f"{arm['name']} was answered by several models." for arm in summary["arms"] if len(arm["models"]) > 1]
    return notes
