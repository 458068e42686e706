"""`run`."""

import json
import re
import signal
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from commands.homes import within_limit
from commands.output import say
from commands.terminal import Lines, view
from graph.agent import Agent, Parts, open_agent
from graph.runner import Limits, Runner
from stores import disk
from stores.bundle import copy_home
from stores.config import find_home, load_config
from stores.home import Home
from stores.ledger import Event
from stores.problem import Problem

UNFINISHED = 3
INTERRUPTED = 130
SECONDS_IN = {"s": 1, "m": 60, "h": 3600, "d": 86_400}
AMOUNT = r"(\d+(?:\.\d+)?)\s*(s(?:ec(?:ond)?s?)?|m(?:in(?:ute)?s?)?|h(?:ours?|rs?)?|d(?:ays?)?)\s*"


@dataclass(frozen=True)
class Order:
    flags: dict[str, Any]
    goals: list[str]
    check: str
    swaps: list[str]
    duration: str
    until_done: bool


def parse_duration(text: str) -> float:
    text = text.strip().lower()
    seconds = sum(float(number) * SECONDS_IN[unit[0]] for number, unit in re.findall(AMOUNT, text))
    if not seconds or not re.fullmatch(f"(?:{AMOUNT})+", text):
        raise Problem(f"{text!r} is not a length of time.", "Write it like 90s, 45m, 8h or 1h30m.")
    return seconds


def run_agent(flag: Path | None, order: Order) -> int:
    home, watcher = find_home(flag, order.flags["project"]), view()
    if order.check and not order.goals:
        raise Problem("--check belongs to a goal, and none is given.", "Add --goal.")
    # --protect adds to the patterns that are set elsewhere, and must not lift them.
    flags = order.flags | {"protect": [*load_config(home).settings.protect, *(order.flags["protect"] or [])] or None}
    settings = load_config(home, flags).settings
    goals = [within_limit(goal, settings) for goal in order.goals]
    seconds = parse_duration(order.duration) if order.duration else 0
    # Ctrl+C may land anywhere, as a crash may, and is as safe. A service manager's TERM is the same request.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.default_int_handler)
    try:
        with ExitStack() as stack:
            where = stack.enter_context(_throwaway(home)) if settings.dry_run else home
            if settings.dry_run:  # paths in config.toml start at the real home
                flags |= settings.model_dump(include=settings.model_fields_set)
            opening = open_agent(where, settings=flags, swaps=tuple(order.swaps), parts=Parts(watcher=watcher))
            agent = stack.enter_context(opening)
            if settings.dry_run:
                _keep_dry_run_log(agent, home)
            if seconds:
                stack.enter_context(_awake())
            limits = Limits(agent.context.settings.max_cycles, seconds, order.until_done)
            return _watch(Runner(agent, limits, goals, order.check), agent, watcher, home)
    except KeyboardInterrupt:
        watcher.line(("Stopped." + " `mindloop run` goes on from here." * (not settings.dry_run), "bold"))
        return INTERRUPTED if order.until_done or settings.max_cycles or seconds else 0


def _watch(runner: Runner, agent: Agent, watcher: Lines, home: Home) -> int:
    context = agent.context
    runner.prepare()  # before the live view, because a download draws a progress bar of its own
    facts = [context.model.name, f"{context.window.tokens:,}-token window", context.strategy, str(home.root)]
    dry = " · dry run" * context.settings.dry_run
    watcher.line(("mindloop", "bold cyan"), (dry, "bold yellow"), (" · " + " · ".join(facts), "dim"))
    with _ending_with_a_diff(agent), watcher.showing():
        runner.run()
    if waiting := len(context.stores.approvals.having("waiting")):
        watcher.line((f"Waiting for your answer in `mindloop approvals`: {waiting}.", "yellow"))
    unfinished = runner.unfinished()
    summary = f"Ran {runner.cycles} cycle{'s' * (runner.cycles != 1)}."
    watcher.line((summary, "bold"), (f" Goals of yours still open: {unfinished}." if unfinished else "", ""))
    return UNFINISHED if runner.limits.until_done and unfinished else 0


@contextmanager
def _ending_with_a_diff(agent: Agent) -> Iterator[None]:
    """Show what a project run changed, however it ends. An open goal's work in earlier runs is part of that."""
    stores, project = agent.context.stores, agent.context.policy.project
    since = min([stores.ledger.cycle, *(goal.cycle for goal in stores.goals.open() if goal.persons)])
    try:
        yield
    finally:
        if project:
            say(stores.snapshots.project_diff(project, since).removesuffix("\n") or "The project is unchanged.")


@contextmanager
def _throwaway(home: Home) -> Iterator[Home]:
    with tempfile.TemporaryDirectory(prefix="mindloop-dry-run-", ignore_cleanup_errors=True) as folder:
        copy = copy_home(home, Path(folder, "home"))
        copy.dotenv.symlink_to(home.dotenv)
        yield copy


def _keep_dry_run_log(agent: Agent, home: Home) -> None:
    stores = agent.context.stores
    stores.ledger.set("paused", False)

    def keep(event: Event) -> None:
        if event.kind == "cycle":
            disk.append_once(home.log("dry-run"), json.dumps(stores.logs.entry(event)) + "\n")

    stores.ledger.listeners.append(keep)


def _awake() -> Any:
    from wakepy import keep

    return keep.running(on_fail="pass")  # a server has no sleep to prevent
