"""Applies the policy, with no model involved. A stricter gate can be swapped in; a laxer one changes nothing."""

from langgraph.runtime import Runtime

from actions.base import Result
from actions.performing import admit
from graph.context import Context
from graph.state import AgentState, Update


def allow_gate(state: AgentState, runtime: Runtime[Context]) -> Update:
    context = runtime.context
    ruling = admit(context, context.catalog, state["action"])
    return {"outcome": context.outcome_of(ruling)} if isinstance(ruling, Result) else {}
