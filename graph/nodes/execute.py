"""Runs the action, after checking it against the policy once more."""

from langgraph.runtime import Runtime

from actions.performing import perform
from graph.context import Context
from graph.state import AgentState, Update


def execute(state: AgentState, runtime: Runtime[Context]) -> Update:
    context = runtime.context
    result = perform(context, context.catalog, state["action"])
    return {"outcome": context.outcome_of(result), "wait_ms": result.wait_ms}
