"""Holds an action back until the person has said yes to exactly that."""

from collections.abc import Mapping
from typing import Any

from actions.base import Action, Result, World
from stores.problem import Problem
from stores.words import clip

MOST_WAITING = 20
QUEUED = "That waits for the person's approval, and will run by itself if they give it. Do something else meanwhile."


def _without_reason(action: Mapping[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in action.items() if key != "reason"}


def hold_back(world: World, action: Action, chosen: Mapping[str, Any]) -> Result | None:
    """What the model is told instead of a result, or None if the action may run now."""
    approvals, granted = world.stores.approvals, world.granted
    reason, what = action.approval(world), _without_reason(chosen)
    # Once the person has been asked, their answer counts even if the action would by now need none.
    asked = [
        old
        for old in (*approvals.having("denied"), *approvals.having("waiting"))
        if _without_reason(old.action) == what
    ]
    if not (reason or granted or asked):
        return None
    try:
        preview = world.stores.ledger.secrets.mask(action.preview(world))
    except (Problem, OSError) as error:
        return Result(f"Error: {error}", status="failed")
    if granted and granted.preview == preview:
        return None
    if not (granted or reason):
        same = [old for old in asked if old.preview == preview]
        # An outside action may since have become allowed, as when the person has given its address meanwhile.
        if not same or (action.outside and all(old.status == "waiting" for old in same)):
            for old in same:
                approvals.use(old.id)
            return None
    if not granted and (no := next((old for old in approvals.having("denied") if old.preview == preview), None)):
        return Result(
            f"Denied: the person said no to that. {clip(no.comment, 300) or 'Find another way.'}", status="denied"
        )
    pending = [*approvals.having("waiting"), *approvals.having("approved")]
    if all(other.preview != preview for other in pending):
        if len(pending) >= MOST_WAITING:
            return Result("Denied: too many actions wait for approval. Do what needs none.", status="denied")
        why = "What it would do has changed since it was approved." if granted else reason or ""
        approvals.ask(dict(chosen), why, preview, world.goal.id if world.goal else None)
    return Result(f"{reason or ''} {QUEUED}".strip(), status="queued")
