"""Makes any node safe to kill. Its ledger writes and its update are committed together, and never made twice."""

import json
import time
from collections.abc import Callable
from typing import cast

from langgraph.graph import END
from langgraph.runtime import Runtime

from graph import cycle
from graph.context import Context
from graph.routes import Route
from graph.state import AgentState, Update, failed
from stores.config import suggest
from stores.problem import Problem

Node = Callable[[AgentState, Runtime[Context]], Update | None]


def durable(name: str, node: Node, route: Route) -> Node:
    def step(state: AgentState, runtime: Runtime[Context]) -> Update:
        context = runtime.context
        stores, starting = context.stores, not state.get("open")
        if starting:
            stores.memory_files.sync()
        number = stores.ledger.cycle + 1 if starting else state["cycle"]
        context.watcher.phase(number, name)
        with stores.ledger.step(number, name), context.transcript.guarded():
            done = stores.ledger.recorded("step")
            if done is None:
                began = time.perf_counter()
                update, following = run(state, runtime, cycle.begin(state, context, name) if starting else {})
                milliseconds = round(1000 * (time.perf_counter() - began), 1)
                done = stores.ledger.record("step", update=update, next=following, ms=milliseconds)
        if done.data["next"] == END:
            stores.memory_files.sync()
            stores.logs.publish()
        return cast(Update, done.data["update"])

    def run(before: AgentState, runtime: Runtime[Context], opening: Update) -> tuple[Update, str]:
        context = runtime.context
        context.enter(before | opening)
        changes = checked(name, node(before | opening, runtime))
        update = opening | changes
        context.state = before | update
        if "action" in changes and "risky" not in changes:
            update["risky"] = cycle.is_risky(context)
        following = route(before | update)
        if following == "reflect" and not (before | update)["outcome"]:
            update["outcome"] = failed("Nothing was done.")
        if outcome := update.get("outcome"):
            context.briefing.report(outcome)
        if context.transcript.tip != before.get("transcript") or opening:
            update["transcript"] = context.transcript.tip
        if following == END:
            update["open"] = False
            cycle.end(before | update, context)
        return update, following

    step.__doc__ = node.__doc__
    return step


def checked(name: str, update: object) -> Update:
    """LangGraph drops a misspelt key in silence, and chokes later on a value that is not JSON."""
    if update is None:
        return {}
    if not isinstance(update, dict):
        raise Problem(f"The node {name} returned {type(update).__name__}.", "Return a dict of changes to the state.")
    keys = AgentState.__annotations__
    for key in update.keys() - keys.keys():
        fix = suggest(str(key), keys) or "Keep values of your own under `notes`."
        raise Problem(f"The node {name} set {key!r}, which is not in the state.", fix)
    try:
        return cast(Update, json.loads(json.dumps(update)))
    except (TypeError, ValueError) as error:
        raise Problem(f"The node {name} returned a value that is not JSON ({error}).", "Use plain values.") from None
