"""The model judges every action that does something, and then writes a reflection, an inner thought and a lesson."""

from langgraph.runtime import Runtime

from graph.context import Context
from graph.nodes import learn as usual_learn
from graph.nodes import reflect as usual_reflect
from graph.prompts import note
from graph.state import AgentState, Update

SETTINGS = {"judge": "all"}


def _has_something_to_say(state: AgentState) -> bool:
    """A stuck agent has not, and must leave the model alone."""
    return bool(state["action"]) and state["stall"]["level"] == 0 and state["stall"]["idle"] < 2


def reflect(state: AgentState, runtime: Runtime[Context]) -> Update:
    context = runtime.context
    if _has_something_to_say(state):
        reflection, inner = context.ask_text("reflection"), context.ask_text("inner_thought")
        for kind, text, told in (("thought", reflection, note.reflection), ("inner", inner, note.conclusion)):
            if context.remember(kind, text):
                context.stores.ledger.record("thought", voice=kind, text=text)
                context.transcript.tell(told(text))
    return usual_reflect.reflect(state, runtime)


def learn(state: AgentState, runtime: Runtime[Context]) -> Update:
    context = runtime.context
    if state["action"] and (state["progress"] or state["stall"]["errors"] == 1):
        context.remember("long_term" if state["progress"] else "mistakes", context.ask_text("lesson"))
    return usual_learn.learn(state, runtime)
