"""`status`: what the agent is doing, read from the ledger."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

from commands.homes import open_stores
from commands.output import say, say_json, span
from commands.steering import goal_line
from graph.budgets import REMOTE_DAILY_TOKENS
from graph.transcript import UNTRUSTED
from settings import Settings
from stores import looking
from stores.activity import current_wait
from stores.bundle import Stores
from stores.config import is_remote
from stores.position import Position, position
from stores.words import clip

LATELY = 20
NEARLY_SPENT = 0.8


def show_status(flag: Path | None, as_json: bool) -> None:
    stores, settings = open_stores(flag)
    with stores:
        report, goals = status_of(stores, settings), stores.goals.open()
    if as_json:
        say_json(report)
        return
    reason = f" ({report['reason']})" if report["reason"] else ""
    last = f": {report['last_step']}" if report["last_step"] else ""
    say(f"{report['status']} after cycle {report['cycle']}{reason}{last}")
    context, stop = report["context"], report["stop"]
    sections = {
        "in cycle": stop and [f"{stop['cycle']}, {'at' if report['pid'] else 'before'} {stop['next']}"],
        "focus": report["focus"] and [clip(report["focus"], 300)],
        "goals": [line for goal in goals for line in goal_line(goal).removeprefix("  ").splitlines()],
        "plan": [f"{step['action']} {step['about']}" for step in report["plan"]],
        "risks": report["risks"],
        "budgets": [" · ".join(_budget_line(name, **use) for name, use in report["budgets"].items())],
        "context": context and [_context_line(context)],
    }
    for title, lines in sections.items():
        for number, line in enumerate(lines or []):
            say(f"{'' if number else title:<10}{line}")


def status_of(stores: Stores, settings: Settings) -> dict[str, Any]:
    pid, stop = stores.home.runner(), position(stores.ledger)
    if pid is not None:  # the run may have had another environment than this command
        settings = settings.model_copy(update=looking.own_last_run(stores).get("settings", {}))
    state = stop.state if stop else stores.last_state()
    status, reason = _activity(stores, state, running=pid is not None)
    budgets, goal = _budgets(stores, settings), stores.goals.current()
    summaries = [memory.line for memory in stores.memories.active("working_summary")]
    return {
        "status": status,
        "reason": reason,
        "pid": pid,
        "cycle": stores.ledger.cycle,
        "stop": _stop(stop),
        "last_step": next((step.line for step in stores.trail.recent(1)), None),
        "focus": goal.text if goal else next(reversed(summaries), None),
        "goals": [asdict(goal) for goal in stores.goals.open()],
        "plan": state.get("plan", []),
        "risks": _risks(stores, state, budgets),
        "approvals": len(stores.approvals.having("waiting")),
        "budgets": budgets,
        "context": _context(stores),
        "vitals": state.get("vitals", {}),
        "capabilities": [asdict(used) for used in stores.trail.capabilities()],
        "concepts": stores.concepts.counts(),
    }


def _stop(stop: Position | None) -> dict[str, Any] | None:
    return {"cycle": stop.cycle, "next": stop.next, "action": stop.state["action"]} if stop else None


def _activity(stores: Stores, state: dict[str, Any], running: bool) -> tuple[str, str]:
    if stores.ledger.get("paused"):
        return "paused", "until `mindloop resume`"
    if not running:
        return "stopped", ""
    wait, stuck = current_wait(stores.ledger), state.get("stall", {}).get("level", 0) > 1
    if wait and wait.reason in ("model down", "out of tokens for today"):
        return "waiting", wait.reason
    resting = wait and wait.until is not None
    if (resting or stuck) and stores.approvals.having("waiting", 1):
        return "waiting", "for your answer in `mindloop approvals`"
    left = f"for another {span(max(0, wait.until - stores.ledger.now()))}" if wait and wait.until else ""
    return ("stuck", left and f"resting {left}") if stuck else ("resting", left) if resting else ("working", "")


def _budgets(stores: Stores, settings: Settings) -> dict[str, dict[str, float]]:
    """A limit of 0 is no limit."""
    spent, daily = stores.spending.so_far(), settings.daily_tokens
    if daily is None:
        daily = REMOTE_DAILY_TOKENS * is_remote(settings.base_url)
    uses = {
        "tokens": (spent.tokens, settings.budget_tokens),
        "tokens_today": (spent.tokens_today, daily),
        "cost": (round(spent.cost, 4), settings.budget_cost),
        "hours": (round(spent.seconds / 3600, 3), settings.budget_hours),
        "disk_mb": (round(spent.disk / 10**6, 1), settings.budget_disk_mb),
    }
    return {name: {"used": used, "limit": limit} for name, (used, limit) in uses.items()}


def _budget_line(name: str, used: float, limit: float) -> str:
    def number(value: float) -> str:
        return f"{value:,.2f}".removesuffix(".00")

    return f"{name.replace('_', ' ').replace('mb', 'MB')} {number(used)}" + (f" of {number(limit)}" if limit else "")


def _context(stores: Stores) -> dict[str, Any] | None:
    replies = [event.data for event in stores.ledger.latest("reply", LATELY) if event.data["prompt_tokens"]]
    if not replies:
        return None
    counted = [reply for reply in replies if reply["cached_tokens"] is not None]
    read = sum(reply["prompt_tokens"] for reply in counted)
    return {
        "tokens": replies[-1]["prompt_tokens"],
        "window": replies[-1]["window"],
        "cached": round(min(1, sum(reply["cached_tokens"] for reply in counted) / read), 3) if read else None,
        "cut_off": sum(reply["cut_off"] for reply in replies),
        "compacted": next((event.cycle for event in stores.ledger.latest("compaction")), None),
    }


def _context_line(context: dict[str, Any]) -> str:
    parts = [
        f"{context['tokens']:,} of {context['window']:,} tokens",
        context["cached"] is not None and f"cache {context['cached']:.0%}",
        context["cut_off"] and f"replies cut off lately: {context['cut_off']}",
        context["compacted"] and f"compacted in cycle {context['compacted']}",
    ]
    return " · ".join(part for part in parts if part)


def _risks(stores: Stores, state: dict[str, Any], budgets: dict[str, dict[str, float]]) -> list[str]:
    ledger, stall = stores.ledger, state.get("stall", {})
    since = ledger.cycle - LATELY
    audits = [event for event in ledger.latest("audit", LATELY) if event.cycle > since]
    errors = [event.data["error"] for event in ledger.latest("error") if event.cycle > since]
    window = stores.messages.chain(state["transcript"]) if state.get("transcript") else []
    counts = {
        "Failures in a row": stall.get("errors", 0) > 1 and stall["errors"],
        "Cycles in a row with nothing new": stall.get("idle", 0) > 2 and stall["idle"],
        "Goals set aside": sum(bool(goal.aside_until) for goal in stores.goals.open()),
        "Requests that wait for approval": len(stores.approvals.having("waiting")),
        "Actions denied or vetoed lately": sum(event.data["status"] in ("denied", "vetoed") for event in audits),
        "Last error": errors and clip(errors[0], 200),
        "Untrusted text in the window, from": [one.topics[UNTRUSTED] for one in window if UNTRUSTED in one.topics][-1:],
    }
    return [
        *(f"{name}: {value[0] if isinstance(value, list) else value}" for name, value in counts.items() if value),
        *(
            f"Budget {min(1, use['used'] / use['limit']):.0%} spent: {_budget_line(name, **use)}"
            for name, use in budgets.items()
            if 0 < NEARLY_SPENT * use["limit"] <= use["used"]
        ),
    ]
