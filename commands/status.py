"""`status`: what the agent is doing, read from the ledger."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

from commands.homes import open_stores
from commands.output import say, say_json
from commands.steering import goal_line
from stores.bundle import Stores


def show_status(flag: Path | None, as_json: bool) -> None:
    stores, _ = open_stores(flag)
    with stores:
        state, goals = stores.last_state(), stores.goals.open()
        report = {
            "status": _activity(stores, state),
            "cycle": stores.ledger.cycle,
            "last_step": next((step.line for step in stores.trail.recent(1)), None),
            "goals": [asdict(goal) for goal in goals],
            "plan": state.get("plan", []),
            "vitals": state.get("vitals", {}),
            "capabilities": [asdict(used) for used in stores.trail.capabilities()],
            "concepts": stores.concepts.counts(),
        }
    if as_json:
        say_json(report)
        return
    say(
        f"{report['status']} after cycle {report['cycle']}"
        + (f": {report['last_step']}" if report["last_step"] else "")
    )
    for goal in goals:
        say(goal_line(goal))
    for step in report["plan"]:
        say(f"     then    {step['action']} {step['about']}")


def _activity(stores: Stores, state: dict[str, Any]) -> str:
    if stores.ledger.get("paused"):
        return "paused"
    if stores.home.runner() is None:
        return "stopped"
    return "stuck" if state.get("stall", {}).get("level", 0) > 1 else "working"
