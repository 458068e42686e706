"""The whole mind on one screen. One `invoke` of the compiled graph is one cycle."""

from collections.abc import Mapping
from typing import Any, Literal, cast, get_args, get_type_hints

from langgraph.checkpoint.base import BaseCheckpointSaver
from langgraph.graph import START, StateGraph
from langgraph.graph.state import CompiledStateGraph
from langgraph.runtime import Runtime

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
from graph.step import Node, durable

Graph = CompiledStateGraph[AgentState, Context, AgentState, AgentState]
Entry = Literal["converse", "curiosity", "allow_gate"]

MIND: dict[str, tuple[Node, routes.Route]] = {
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


def entry(state: AgentState, runtime: Runtime[Context]) -> Entry:
    stores = runtime.context.stores
    if begun := stores.ledger.of_cycle(stores.ledger.cycle + 1, "step"):  # the checkpoints were lost in mid-cycle
        return cast(Entry, begun[0].node)
    if stores.mailbox.waiting():
        return "converse"
    return "allow_gate" if stores.approvals.having("approved", 1) else "curiosity"


def build_graph(nodes: Mapping[str, Node] | None = None, checkpointer: BaseCheckpointSaver[Any] | None = None) -> Graph:
    """Compile the graph, with `nodes` in place of the usual ones of those names."""
    graph = StateGraph(AgentState, context_schema=Context)
    graph.add_conditional_edges(START, entry)
    for name, (usual, route) in MIND.items():
        graph.add_node(name, durable(name, (nodes or {}).get(name, usual), route))  # type: ignore[call-overload]
        targets = get_args(get_type_hints(route)["return"])
        if len(targets) == 1:
            graph.add_edge(name, targets[0])
        else:
            graph.add_conditional_edges(name, route, list(targets))
    return graph.compile(checkpointer, name="mindloop")
