"""Decide, act, compact. There is no curiosity, recall, judge or reflection, but a stuck agent still rests."""

from langgraph.runtime import Runtime

from graph.context import Context
from graph.nodes.learn import save_memory_updates
from graph.nodes.replan import give_way
from graph.state import AgentState, Update

SETTINGS = {"judge": "off", "deep_reflect_every": 0, "meta_review_every": 0, "vitals": False}


def curiosity(state: AgentState, runtime: Runtime[Context]) -> Update:
    return {}


def learn(state: AgentState, runtime: Runtime[Context]) -> Update:
    save_memory_updates(state, runtime.context)
    return {}


def replan(state: AgentState, runtime: Runtime[Context]) -> Update:
    return give_way(state, runtime.context) if state["stall"]["level"] > 1 else {}
