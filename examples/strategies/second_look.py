"""Wraps a node: after a failure, `decide` is first told to say what went wrong, and the strategy counts how often."""

from graph.state import AgentState, Update

ADVICE = "Your last action failed. Say why in cycle_summary, then try another way."


def decide(state: AgentState, runtime, usual) -> Update:
    if not state["stall"]["errors"]:
        return usual(state, runtime)
    runtime.context.transcript.tell(ADVICE)
    looks = state["notes"].get("second_looks", 0) + 1
    return usual(state, runtime) | {"notes": state["notes"] | {"second_looks": looks}}
