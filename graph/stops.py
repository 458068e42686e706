"""A person's changes to the state between two nodes. Each is a step in the ledger, like a node's."""

import time
from collections.abc import Mapping
from typing import Any, cast

from graph import cycle
from graph.build import entry_for
from graph.checking import checked
from graph.context import Context
from graph.prompts import render
from graph.routes import Route
from graph.state import AgentState, Update
from graph.step import conclude, publish
from stores.position import BY_HAND, Position, position
from stores.problem import Problem

THE_LOOPS_OWN = ("cycle", "open", "transcript", "approval")


def change_state(context: Context, routes: Mapping[str, Route], wanted: Mapping[str, Any]) -> None:
    """Set keys of the state, and choose the next edge again in the light of them."""
    ledger, changes = context.stores.ledger, checked("The change", dict(wanted))
    stop = position(ledger)
    _require_sense(context, stop, changes)
    first = stop.next if stop else entry_for(context.stores)
    last = next((name for name in reversed(stop.ran if stop else []) if name in routes), None)

    def route(state: AgentState) -> str:
        """The cycle's first node has not run yet."""
        return first

    before = cast(AgentState, stop.state if stop else {})
    with ledger.step(ledger.cycle + 1, f"{BY_HAND}:{len(stop.steps) if stop else 0}"), context.transcript.guarded():
        opening = {} if stop else cycle.begin({}, context, first)
        context.enter(before | opening)
        if "action" in changes:
            context.transcript.tell(render("changed_action", action=changes["action"]))
        step = conclude(context, before, opening, changes, routes[last] if last else route, time.perf_counter())
    ledger.commit(durable=True)
    publish(step, context)


def _require_sense(context: Context, stop: Position | None, changes: Update) -> None:
    stores = context.stores
    for key in changes.keys() & THE_LOOPS_OWN:
        raise Problem(f"{key} is kept by the loop itself.", "Leave it as it is.")
    if goal := changes.get("goal"):
        stores.goals.get(goal)
    if "decision" in changes and not isinstance(changes["decision"].get("cycle_summary"), str):
        raise Problem("A decision needs a cycle_summary.", "Set decision.cycle_summary to a text.")
    if "vitals" in changes and changes["vitals"].keys() != cycle.between(context)["vitals"].keys():
        raise Problem("Vitals cannot be added or removed.", "Set one that is there, as in vitals.cortisol=0.2.")
    if stop and any(event.node == "execute" for event in stores.ledger.of_cycle(stop.cycle)):
        if "action" in changes or ("outcome" in changes and "execute" not in stop.ran):
            raise Problem("The action has been started already.", "`mindloop undo` takes back changes to files.")
    elif "action" in changes:
        if not (stop and stop.state["action"]) and "decide" not in (stop.ran if stop else []):
            raise Problem("No action has been chosen yet.", "Step until decide has run.")
        context.catalog.parse(changes["action"])
