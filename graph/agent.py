"""Opens a home as a running agent: its lock, stores, models and compiled graph."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, cast

from langchain_core.runnables import RunnableConfig

from actions.catalog import Catalog
from actions.folders import project_of
from actions.loading import load_actions
from actions.mcp_tools import McpTool, mcp_actions, server_files
from actions.policy import Policy
from graph.build import Graph, Wiring, build_graph, going_on, wiring
from graph.context import Context
from graph.recalling import record_recalls
from graph.routes import Route
from graph.state import AgentState, Update
from graph.stops import change_state
from graph.strategies import Strategy, load_strategy
from graph.watching import Announcing, Clock, Watcher
from providers.chat import ChatModel
from providers.choice import choose_models
from providers.embedders import Embedder
from settings import SECRET_SETTINGS, Settings
from stores import vectors
from stores.bundle import Stores
from stores.checkpoints import Checkpoints
from stores.config import PATH_SETTINGS, load_config
from stores.home import Home
from stores.position import position
from stores.recall import Recall

THREAD = "mind"


@dataclass
class Agent:
    graph: Graph
    context: Context
    checkpoints: Checkpoints
    strategy: Strategy = field(default_factory=Strategy)

    @property
    def config(self) -> RunnableConfig:
        return {"configurable": {"thread_id": THREAD}}

    @property
    def next_node(self) -> str | None:
        """The node that the graph has stopped before, if it is in mid-cycle."""
        return next(iter(self.graph.get_state(self.config).next), None)

    def is_mid_cycle(self) -> bool:
        """Whether there is a half-done cycle to go on with. If the checkpoints disagree with the ledger, it wins."""
        snapshot, ledger = self.graph.get_state(self.config), self.context.stores.ledger
        values, stop = snapshot.values, position(ledger)
        if stop is None:
            trusted = not values.get("open") and values.get("cycle", 0) == ledger.cycle
            if not trusted:
                self.checkpoints.delete_thread(THREAD)
            return trusted and bool(snapshot.next)
        updated = (snapshot.metadata or {}).get("source") == "update" and values.get("cycle") == stop.cycle
        if updated and snapshot.next and snapshot.next[0] not in stop.ran:
            return True  # `update_state` was called, and the next node records what it changed
        if snapshot.next != (going_on(stop, self._mind),) or values != stop.state:
            self._invoke(stop.state, interrupt_before="*")
        return True

    def cycle(self, *, resume: bool | None = None, breaks: Sequence[str] = ()) -> AgentState:
        """Run one cycle, or the rest of an interrupted one. It stops early before any node in `breaks`."""
        resume = self.is_mid_cycle() if resume is None else resume
        return self._invoke(None if resume else {}, interrupt_before=list(breaks) or None)

    def step(self) -> AgentState:
        """Run one node."""
        return self._invoke(None if self.is_mid_cycle() else {}, interrupt_after="*")

    def change(self, changes: Mapping[str, Any]) -> None:
        """Set keys of the state at a stop. The change is in the ledger when this returns."""
        change_state(self.context, {name: route for name, (_, route) in self._mind.items()}, changes)
        if stop := position(self.context.stores.ledger):
            self._invoke(stop.state, interrupt_before="*")

    @property
    def _mind(self) -> Wiring:
        return wiring(self.strategy.nodes, self.strategy.routes)

    def _invoke(self, given: Any, **stops: Any) -> AgentState:
        state: Any = self.graph.invoke(given, self.config, context=self.context, durability="sync", **stops)
        if state and not state["open"] and state["cycle"] % 10 == 0:
            self.checkpoints.thin(self.context.settings.keep_checkpoints)
        return cast(AgentState, state or {})


@dataclass(frozen=True)
class Parts:
    """What can be put in place of the real thing."""

    model: ChatModel | None = None
    embedder: vectors.Embedder | None = None
    clock: Clock | None = None
    watcher: Watcher | None = None
    tools: Sequence[type[McpTool]] = ()


@contextmanager
def open_agent(
    home: Home | Path | str,
    *,
    settings: Mapping[str, Any] | None = None,
    nodes: Mapping[str, Callable[..., Update | None]] | None = None,
    routes: Mapping[str, Route] | None = None,
    swaps: tuple[str, ...] = (),
    parts: Parts = Parts(),
) -> Iterator[Agent]:
    """`settings` count as flags. `nodes`, `routes` and `swaps` (NAME=FILE.py:FUNCTION) change the strategy."""
    home = home if isinstance(home, Home) else Home(Path(home).expanduser().resolve())
    clock, watcher = parts.clock or Clock(), parts.watcher or Watcher()
    strategy = load_strategy(load_config(home, settings).settings.strategy, swaps)
    strategy = strategy.changed(nodes or {}, routes or {})
    config = load_config(home, settings, strategy.settings)
    for warning in config.warnings:
        watcher.notice(warning)
    files = [Path(name).expanduser() for name in config.settings.action_files]
    own_actions = [kind for file in files for kind in load_actions(file)]
    project_of(home, config.settings)  # a home inside the project is refused before it is made
    home.create()
    policy = Policy(home, config.settings, [*strategy.files, *files, *server_files(config.settings.mcp_servers)])
    with ExitStack() as stack:
        stack.enter_context(home.lock())
        stores = stack.enter_context(Stores(home, config.settings, clock.now))
        stores.ledger.listeners.append(watcher.event)
        watcher = Announcing(watcher, stores.ledger)

        def warn(text: str) -> None:
            stores.ledger.note("error", error=text)

        recall = stack.enter_context(closing(Recall(stores, parts.embedder or Embedder(config.settings, warn), warn)))
        recall = record_recalls(recall, stores.ledger)
        models = [parts.model] if parts.model else choose_models(config.settings, home.server_log, watcher.notice)
        tools = [*stack.enter_context(mcp_actions(config.settings.mcp_servers, home.mcp_log, warn)), *parts.tools]
        _note_run(stores, config.settings, settings or {}, strategy, tools)
        catalog = Catalog(config.settings, [*own_actions, *tools])
        context = Context(config.settings, stores, models, recall, clock, watcher, strategy.name, catalog, policy)
        stack.callback(context.model.close)
        checkpoints = Checkpoints(home.checkpoints)
        stack.callback(checkpoints.conn.close)
        yield Agent(build_graph(strategy.nodes, checkpoints, strategy.routes), context, checkpoints, strategy)


def _note_run(
    stores: Stores, settings: Settings, flags: Mapping[str, Any], strategy: Strategy, tools: list[type[McpTool]]
) -> None:
    """Record how the agent was opened, in a form that means the same from any folder."""

    def placed(value: Any) -> Any:
        if isinstance(value, list):
            return [placed(item) for item in value]
        return value and os.path.abspath(os.path.expanduser(value))

    values = settings.model_dump(mode="json", include=settings.model_fields_set - set(SECRET_SETTINGS))
    values |= {name: placed(values[name]) for name in PATH_SETTINGS if name in values}
    values |= {"strategy": strategy.source} if "strategy" in values else {}
    stores.ledger.note(
        "run",
        settings=values,
        strategy=strategy.source,
        swaps=list(strategy.swaps),
        model=settings.model,
        flags=[name for name in values if flags.get(name) is not None],
        home=str(stores.home.root),
        tools=[asdict(tool.declared) for tool in tools],
    )
