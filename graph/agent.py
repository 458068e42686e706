"""Opens a home as a running agent: its lock, stores, models and compiled graph."""

import os
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from langchain_core.runnables import RunnableConfig

from actions.catalog import Catalog
from actions.folders import project_of
from actions.loading import load_actions
from actions.mcp_tools import mcp_actions
from actions.policy import Policy
from graph.build import Graph, build_graph
from graph.context import Context
from graph.state import AgentState
from graph.step import Node
from graph.strategies import Strategy, load_strategy, node_name
from graph.watching import Clock, Watcher
from providers.chat import ChatModel
from providers.choice import choose_models
from providers.embedders import Embedder
from settings import SECRET_SETTINGS, Settings
from stores import vectors
from stores.bundle import Stores
from stores.checkpoints import Checkpoints
from stores.config import PATH_SETTINGS, load_config
from stores.home import Home
from stores.recall import Recall

THREAD = "mind"


@dataclass
class Agent:
    graph: Graph
    context: Context
    checkpoints: Checkpoints

    @property
    def config(self) -> RunnableConfig:
        return {"configurable": {"thread_id": THREAD}}

    def is_mid_cycle(self) -> bool:
        """Whether the checkpoints hold a half-done cycle to go on with. If they disagree with the ledger, it wins."""
        snapshot, ledger = self.graph.get_state(self.config), self.context.stores.ledger
        values = snapshot.values
        if values.get("open"):
            steps = ledger.of_cycle(values["cycle"], "step")
            trusted = values["cycle"] > ledger.cycle and any(step.data["next"] in snapshot.next for step in steps)
        else:
            trusted = values.get("cycle", 0) == ledger.cycle
        if not trusted:
            self.checkpoints.delete_thread(THREAD)
        return trusted and bool(snapshot.next)

    def cycle(self, *, resume: bool | None = None) -> AgentState:
        """Run one cycle, or the rest of an interrupted one."""
        resume = self.is_mid_cycle() if resume is None else resume
        state: Any = self.graph.invoke(None if resume else {}, self.config, context=self.context, durability="sync")
        if state["cycle"] % 10 == 0:
            self.checkpoints.thin(self.context.settings.keep_checkpoints)
        return state  # type: ignore[no-any-return]


@dataclass(frozen=True)
class Parts:
    """What can be put in place of the real thing."""

    model: ChatModel | None = None
    embedder: vectors.Embedder | None = None
    clock: Clock | None = None
    watcher: Watcher | None = None


@contextmanager
def open_agent(
    home: Home | Path | str,
    *,
    settings: Mapping[str, Any] | None = None,
    nodes: Mapping[str, Node] | None = None,
    swaps: tuple[str, ...] = (),
    parts: Parts = Parts(),
) -> Iterator[Agent]:
    """`settings` count as flags. `nodes` and `swaps` (NAME=FILE.py:FUNCTION) replace nodes of the strategy."""
    home = home if isinstance(home, Home) else Home(Path(home).expanduser().resolve())
    clock, watcher = parts.clock or Clock(), parts.watcher or Watcher()
    strategy = load_strategy(load_config(home, settings).settings.strategy, swaps)
    strategy = replace(strategy, nodes=strategy.nodes | {node_name(name): node for name, node in (nodes or {}).items()})
    config = load_config(home, settings, strategy.settings)
    for warning in config.warnings:
        watcher.notice(warning)
    files = [Path(name).expanduser() for name in config.settings.action_files]
    own_actions = [kind for file in files for kind in load_actions(file)]
    project_of(home, config.settings)  # a home inside the project is refused before it is made
    home.create()
    policy = Policy(home, config.settings, [*strategy.files, *files])
    with ExitStack() as stack:
        stack.enter_context(home.lock())
        stores = stack.enter_context(Stores(home, config.settings, clock.now))
        stores.ledger.listeners.append(watcher.event)
        _note_run(stores, config.settings, settings or {}, strategy)

        def warn(text: str) -> None:
            stores.ledger.note("error", error=text)

        recall = stack.enter_context(closing(Recall(stores, parts.embedder or Embedder(config.settings, warn), warn)))
        models = [parts.model] if parts.model else choose_models(config.settings, home.server_log, watcher.notice)
        tools = stack.enter_context(mcp_actions(config.settings.mcp_servers, home.mcp_log, warn))
        catalog = Catalog(config.settings, [*own_actions, *tools])
        context = Context(config.settings, stores, models, recall, clock, watcher, strategy.name, catalog, policy)
        stack.callback(context.model.close)
        checkpoints = Checkpoints(home.checkpoints)
        stack.callback(checkpoints.conn.close)
        yield Agent(build_graph(strategy.nodes, checkpoints), context, checkpoints)


def _note_run(stores: Stores, settings: Settings, flags: Mapping[str, Any], strategy: Strategy) -> None:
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
    )
