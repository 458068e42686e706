"""`compare`."""

import os
import signal
import threading
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import Any

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeElapsedColumn, TimeRemainingColumn
from rich.table import Column, Table
from rich.text import Text

from commands.output import harmless, say, say_json, warn
from lab.scenarios import OWN_GOALS, Scenario, find_scenarios
from stores.config import find_home
from stores.problem import Problem
from stores.words import clip

USUAL_FOLDER = "mindloop-comparison"
INTERRUPTED = 130
ERRORS_SHOWN = 5


def compare(
    *,
    flag: Path | None = None,
    strategies: Iterable[str] = (),
    models: Iterable[str] = (),
    scenarios: Iterable[str] = (),
    swaps: Iterable[str] = (),
    seeds: int = 3,
    cycles: int | None = None,
    at: int | None = None,
    jobs: int | None = None,
    cluster: str | None = None,
    servers: Iterable[str] = (),
    metrics: Iterable[Path] = (),
    out: Path | None = None,
    list_only: bool = False,
    as_json: bool = False,
) -> int:
    for option, number in (("--seeds", seeds), ("--cycles", cycles), ("--jobs", jobs)):
        if number is not None and number < 1:
            raise Problem(f"{option} cannot be {number}.", "Give 1 or more.")
    chosen = [it.model_copy(update={"cycles": cycles or it.cycles}) for it in find_scenarios(_names(scenarios))]
    if list_only:
        _list(chosen, as_json)
        return 0

    from lab.cluster import run_on_cluster
    from lab.comparison import summarise
    from lab.comparison_page import render_page
    from lab.metrics import load_metrics
    from lab.results import Results
    from lab.scheduling import run_here
    from lab.trials import plan_arms, plan_trials
    from providers.endpoints import Endpoint

    home, urls = find_home(flag), _names(servers)
    results = Results((out or Path(USUAL_FOLDER)).expanduser().resolve())
    if results.root.is_relative_to(home.root):
        raise Problem(f"{results.root} lies in the agent's home, which a comparison leaves alone.", "Change --out.")
    for url in urls:
        Endpoint.parse(url)
    arms = plan_arms(home, _names(strategies), _names(models), _names(swaps), urls)
    measures = load_metrics(metrics or ())
    with ExitStack() as stack:
        start = None
        if at is not None:
            from lab.starting_point import forked

            start = stack.enter_context(forked(home, at))
        if any(it.name == OWN_GOALS and not it.goal for it in chosen) and not (start and start.has_goals):
            raise Problem(f"{OWN_GOALS} has no goal to go on with.", "Give --at a cycle where one of yours was open.")
        trials = plan_trials(arms, chosen, seeds, start.identity if start else "")
        stack.enter_context(results.lock())
        left, fork = [trial for trial in trials if not results.load(trial)], start.folder if start else None
        warn(f"{len(trials)} trials, {len(trials) - len(left)} of them done already, in {results.root}")
        if cluster and left:
            endings = run_on_cluster(cluster, left, results, jobs, urls, fork)
        else:
            endings = run_here(left, results, jobs, urls, fork, warn)
        errors: dict[str, str] = {}
        stopped = _follow(endings, len(trials) - len(left), len(trials), errors)
        summary = summarise(trials, results, errors, measures, at)
        results.publish(summary, render_page(summary))
    if as_json:
        say_json(summary)
    else:
        _show(summary)
        say(f"Report: {results.page}")
    for error, count in Counter(errors.values()).most_common(ERRORS_SHOWN):
        warn(f"Error in {count} trial{'s' * (count != 1)}: {error}")
    return INTERRUPTED if stopped else int(bool(errors))


def _names(given: Iterable[str] | None) -> list[str]:
    """A comma separates names, unless it is part of a path that exists."""
    parts = (part for text in given or () for part in ([text] if _is_path(text) else text.split(",")))
    return list(dict.fromkeys(filter(None, map(str.strip, parts))))


def _is_path(text: str) -> bool:
    file = text.partition("=")[2].rpartition(".py")[0]
    return os.path.exists(os.path.expanduser(text)) or os.path.exists(os.path.expanduser(f"{file}.py"))


def _follow(endings: Any, done: int, total: int, errors: dict[str, str]) -> bool:
    """Show trials as they end, and note their errors. Whether the person stopped it."""
    console = Console(stderr=True)
    columns = BarColumn(), MofNCompleteColumn(), TimeElapsedColumn(), TimeRemainingColumn()
    bar = Progress(*columns, console=console, transient=True, disable=not console.is_terminal, refresh_per_second=1)
    try:
        with _stoppable(), closing(endings), bar:
            task = bar.add_task("", total=total, completed=done)
            for number, (trial, attempt) in enumerate(endings, done + 1):
                if not attempt.run:
                    errors[trial.key] = attempt.error
                word = "error" if not attempt.run else "failed" if attempt.run.faults else "passed"
                line = f"{number}/{total} {word:<6} {trial.arm.name} · {trial.scenario.name} · seed {trial.seed}"
                console.print(_text(line, {"passed": "green", "error": "red"}.get(word, "")), soft_wrap=True)
                bar.advance(task)
    except KeyboardInterrupt:
        warn("Stopped. The same command goes on from here.")
        return True
    return False


@contextmanager
def _stoppable() -> Iterator[None]:
    """A service manager's TERM, or `timeout`'s, is the same request as Ctrl+C."""
    numbers = (signal.SIGINT, signal.SIGTERM) if threading.current_thread() is threading.main_thread() else ()
    before = {number: signal.signal(number, signal.default_int_handler) for number in numbers}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


def _text(text: str, style: str = "") -> Text:
    return Text(harmless(text), style)


def _table(*headings: str) -> Table:
    return Table(*(Column(_text(heading), overflow="fold") for heading in headings), box=None, pad_edge=False)


def _list(scenarios: list[Scenario], as_json: bool) -> None:
    if as_json:
        say_json([scenario.model_dump(include={"name", "kind", "cycles", "goal"}) for scenario in scenarios])
        return
    table = _table("scenario", "kind", "cycles", "goal")
    for it in sorted(scenarios, key=lambda it: it.kind):
        table.add_row(*map(_text, (it.name, it.kind, str(it.cycles), clip(it.goal, 160) or "(none)")))
    Console().print(table)


def _show(summary: Mapping[str, Any]) -> None:
    from lab.comparison import RATES, caveats, figure, span

    def cell(metric: str, column: Mapping[str, Any], signed: bool) -> Text:
        if not (estimate := column["metrics"].get(metric)):
            return Text("-")
        mean = figure(metric, estimate["mean"], signed=signed) + " points" * (signed and metric in RATES)
        bounds = f" ({span(metric, estimate, signed=signed)})" * (estimate["low"] is not None)
        return Text.assemble(mean, (bounds, "dim"))

    console, arms, differences = Console(), summary["arms"], summary["differences"]
    table = _table("", *(arm["name"] for arm in arms))
    table.add_row("passed", *(f"{arm['passed']} of {arm['trials']}" for arm in arms))
    for metric in summary["metrics"]:
        table.add_row(_text(metric), *(cell(metric, arm, False) for arm in arms))
    table.add_row("errors", *(str(arm["errors"]) for arm in arms))
    console.print(table)
    if differences:
        table = _table("", *(f"{it['arm']} minus {it['against']}" for it in differences))
        table.add_row("pairs", *(str(it["pairs"]) for it in differences))
        for metric in summary["metrics"]:
            table.add_row(_text(metric), *(cell(metric, it, True) for it in differences))
        table.add_row("verdict", *(f"{it['verdict']} in success" for it in differences))
        console.print("", table)
    say("\n".join(["", *caveats(summary)]))
