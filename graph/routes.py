"""Where the graph goes after each node. Each route is a pure function of the state."""

from collections.abc import Callable
from typing import Literal

from graph.state import AgentState

Route = Callable[[AgentState], str]


def after_converse(state: AgentState) -> Literal["curiosity"]:
    return "curiosity"


def after_curiosity(state: AgentState) -> Literal["decide"]:
    return "decide"


def after_decide(state: AgentState) -> Literal["reflect", "judge", "allow_gate"]:
    if state["outcome"]:
        return "reflect"
    return "judge" if state["risky"] else "allow_gate"


def after_judge(state: AgentState) -> Literal["reflect", "allow_gate"]:
    return "reflect" if state["outcome"] else "allow_gate"


def after_allow_gate(state: AgentState) -> Literal["reflect", "execute"]:
    return "reflect" if state["outcome"] else "execute"


def after_execute(state: AgentState) -> Literal["reflect"]:
    return "reflect"


def after_reflect(state: AgentState) -> Literal["learn"]:
    return "learn"


def after_learn(state: AgentState) -> Literal["replan", "deep_reflect", "meta_review", "compact", "__end__"]:
    return "replan" if state["runaway"] else after_replan(state)


def after_replan(state: AgentState) -> Literal["deep_reflect", "meta_review", "compact", "__end__"]:
    return "deep_reflect" if "deep_reflect" in state["due"] else after_deep_reflect(state)


def after_deep_reflect(state: AgentState) -> Literal["meta_review", "compact", "__end__"]:
    return "meta_review" if "meta_review" in state["due"] else after_meta_review(state)


def after_meta_review(state: AgentState) -> Literal["compact", "__end__"]:
    return "compact" if "compact" in state["due"] else "__end__"


def after_compact(state: AgentState) -> Literal["__end__"]:
    return "__end__"
