"""Where the graph goes after each node. Each route is a pure function of the state."""

import inspect
import json
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache
from typing import Any, Literal, cast, get_args, get_origin, get_type_hints

from graph.checking import readable
from graph.state import AgentState
from stores.problem import Problem
from stores.words import clip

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


def to_the_end(state: AgentState) -> Literal["__end__"]:
    """The strategy changed, and has nothing left to do in this cycle."""
    return "__end__"


@lru_cache(maxsize=256)
def targets(route: Route) -> tuple[str, ...]:
    """Where a route can lead, which its return type says."""
    with suppress(TypeError, NameError):
        inspect.signature(route).bind("state")
        if get_origin(returned := get_type_hints(route).get("return")) is Literal:
            return get_args(returned)
    name = getattr(route, "__name__", "route")
    fix = f'Write it as `def {name}(state) -> Literal["reflect", "execute"]:`, naming every node that it can lead to.'
    raise Problem(f"The route {name} has the wrong signature.", fix)


class _Watched(dict[str, Any]):
    """A state that notes what is read from it."""

    def __init__(self, state: AgentState) -> None:
        super().__init__(state)
        self.state: Any = state
        self.read: dict[str, Any] = {}

    def __getitem__(self, key: str) -> Any:
        return self.read.setdefault(key, self.state[key])

    def get(self, key: str, default: Any = None, /) -> Any:
        return self[key] if key in self.state else default


def follow(route: Route, state: AgentState) -> tuple[str, str]:
    """Where a route leads, and why. A route is pure, so what it read of the state is the whole reason."""
    who = f"The route {getattr(route, '__name__', '')}"
    watched = _Watched(readable(state, who))
    following = route(cast(AgentState, watched))
    if not isinstance(following, str):
        raise Problem(f"{who} returned {following!r}.", "Return the name of the next node.")
    return following, "; ".join(_fact(key, value) for key, value in watched.read.items())


def _fact(key: str, value: Any) -> str:
    match key:
        case "outcome":
            return (
                f"{value.get('status', 'settled')}: {clip(value['text'], 120)}" if value else "nothing stops the action"
            )
        case "risky":
            return "it needs a second opinion" if value else "it needs no second opinion"
        case "runaway":
            return f"runaway: {clip(value, 120)}" if value else "no runaway"
        case "due":
            return f"due: {', '.join(value)}" if value else "nothing is due"
    return f"{key} = {clip(json.dumps(value, ensure_ascii=False), 120)}"
