"""The whole mind on one screen. One `invoke` of the compiled graph is one cycle."""

from collections.abc import Mapping
from functools import wraps
from graphlib import CycleError, TopologicalSorter
from typing import Any, Literal, cast, get_args

from langgraph.checkpoint.base import BaseCheckpointSaver
from langgraph.graph import END, START, StateGraph
from langgraph.graph.state import CompiledStateGraph
from langgraph.runtime import Runtime
from langgraph.types import Send

from graph import routes
from graph.context import Context
from graph.nodes.allow_gate import allow_gate
from graph.nodes.compact import compact
from graph.nodes.converse import converse
from graph.nodes.curiosity import curiosity
from graph.nodes.decide import decide
from graph.nodes.deep_reflect import deep_reflect
from graph.nodes.execute import execute
from graph.nodes.judge import judge
from graph.nodes.learn import learn
from graph.nodes.meta_review import meta_review
from graph.nodes.reflect import reflect
from graph.nodes.replan import replan
from graph.state import AgentState
from graph.step import Node, Resume, durable
from stores.bundle import Stores
from stores.config import suggest
from stores.position import Position, position
from stores.problem import Problem

Graph = CompiledStateGraph[AgentState, Context, AgentState, AgentState]
Entry = Literal["converse", "curiosity", "allow_gate"]
Wiring = dict[str, tuple[Node, routes.Route]]

MIND: Wiring = {
    "converse": (converse, routes.after_converse),
    "curiosity": (curiosity, routes.after_curiosity),
    "decide": (decide, routes.after_decide),
    "judge": (judge, routes.after_judge),
    "allow_gate": (allow_gate, routes.after_allow_gate),
    "execute": (execute, routes.after_execute),
    "reflect": (reflect, routes.after_reflect),
    "learn": (learn, routes.after_learn),
    "replan": (replan, routes.after_replan),
    "deep_reflect": (deep_reflect, routes.after_deep_reflect),
    "meta_review": (meta_review, routes.after_meta_review),
    "compact": (compact, routes.after_compact),
}


def entry_for(stores: Stores) -> Entry:
    if stores.mailbox.waiting():
        return "converse"
    return "allow_gate" if stores.approvals.having("approved", 1) else "curiosity"


def going_on(stop: Position, mind: Wiring) -> str:
    """The node with which a half-done cycle goes on, also if another strategy began it."""
    last = next((name for name in reversed(stop.ran) if name in mind), None)
    if last is None:
        return stop.next
    following = last
    while following in stop.ran:
        following = mind[following][1](cast(AgentState, stop.state))
    return last if following == END else following


def wiring(nodes: Mapping[str, Node], edges: Mapping[str, routes.Route]) -> Wiring:
    """MIND with these nodes and routes in it, in an order in which every edge points forwards."""
    for name in nodes.keys() - MIND.keys() - edges.keys():
        raise Problem(f"The new node {name} has no route.", f"Define after_{name}(state), which says what follows it.")
    mind = {name: (nodes.get(name, node), edges.get(name, route)) for name, (node, route) in MIND.items()}
    mind |= {name: (node, edges[name]) for name, node in nodes.items() if name not in MIND}
    order: TopologicalSorter[str] = TopologicalSorter(dict.fromkeys(mind, ()))
    for name, (_, route) in mind.items():
        for target in routes.targets(route):
            if target not in mind and target != END:
                fix = suggest(str(target), [*mind, END]) or f"Define {target}(state, runtime), or name another node."
                raise Problem(f"The route after {name} leads to {target}, which is no node.", fix)
            order.add(target, name)
    try:
        return {name: _declaring(name, *mind[name]) for name in order.static_order() if name != END}
    except CycleError as error:
        fix = "A node runs at most once in a cycle. End the cycle instead, and keep what you need in `notes`."
        raise Problem(f"The routes make a loop: {' → '.join(error.args[1])}.", fix) from None


def _declaring(name: str, node: Node, route: routes.Route) -> tuple[Node, routes.Route]:
    @wraps(route)
    def declared(state: AgentState) -> str:
        if (following := route(state)) not in routes.targets(route):
            fix = f"Return one of {', '.join(routes.targets(route))}, or add it to the route's Literal."
            raise Problem(f"The route after {name} returned {following!r}.", fix)
        return following

    return node, declared


def build_graph(
    nodes: Mapping[str, Node] | None = None,
    checkpointer: BaseCheckpointSaver[Any] | None = None,
    edges: Mapping[str, routes.Route] | None = None,
    bound: Context | None = None,
) -> Graph:
    """Compile MIND with `nodes` and `edges` in it. `bound` serves a caller that cannot pass a context."""
    mind = wiring(nodes or {}, edges or {})

    def entry(state: AgentState, runtime: Runtime[Context]) -> Entry | Send:
        stores = (bound or runtime.context).stores
        if stop := position(stores.ledger):
            name = going_on(stop, mind)
            return Send(name, Resume(resume=stop.cycle, close=name in stop.ran))
        return entry_for(stores)

    def given_context(step: Node) -> Node:
        return (lambda state, runtime: step(state, runtime.override(context=bound))) if bound else step

    graph = StateGraph(AgentState, context_schema=None if bound else Context)
    graph.add_conditional_edges(START, entry, list(get_args(Entry)))
    for name, (node, route) in mind.items():
        graph.add_node(name, given_context(durable(name, node, route)))  # type: ignore[call-overload]
        if len(targets := routes.targets(route)) == 1:
            graph.add_edge(name, targets[0])
        else:
            graph.add_conditional_edges(name, route, list(targets))
    return graph.compile(checkpointer, name="mindloop")
