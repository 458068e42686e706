"""The graph for `langgraph dev`. It works on a fork, and leaves checkpoints to that server."""

import atexit
import json
import os
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from pathlib import Path
from typing import Any

from graph.agent import open_agent
from graph.build import Graph, build_graph
from stores.config import find_home
from stores.forking import fork_home
from stores.home import Home

ORDER = "MINDLOOP_STUDIO"
"""The variable in which `mindloop studio` names its fork, with the settings and swaps to open it with."""
NO_OUTSIDE_FOLDERS = {"project": "", "allow_dirs": ()}


@contextmanager
def passing_fork(home: Home, cycle: int | None = None) -> Iterator[Home]:
    """A fork that lasts as long as the block. With no home yet, it is a new agent."""
    with tempfile.TemporaryDirectory(prefix="mindloop-studio-", ignore_cleanup_errors=True) as folder:
        fork = Home(Path(folder, "home").resolve())
        if home.exists() or cycle:
            fork_home(home, cycle, fork.root)
        fork.dotenv.symlink_to(home.dotenv)
        yield fork


@contextmanager
def served_graph() -> Iterator[Graph]:
    order: dict[str, Any] = json.loads(os.environ.get(ORDER, "{}"))
    with ExitStack() as stack:
        home = order.get("home") or stack.enter_context(passing_fork(find_home()))
        settings = order.get("settings", {}) | NO_OUTSIDE_FOLDERS
        agent = stack.enter_context(open_agent(home, settings=settings, swaps=tuple(order.get("swaps", ()))))
        yield build_graph(agent.strategy.nodes, edges=agent.strategy.routes, bound=agent.context)


@cache
def _for_this_process() -> Graph:
    stack = ExitStack()
    atexit.register(stack.close)
    return stack.enter_context(served_graph())


def make_graph() -> Graph:
    """The server calls this for every request, and a home can be opened only once."""
    return _for_this_process()
