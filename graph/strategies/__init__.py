"""A strategy is a Python file. Its functions replace the nodes of their names, and SETTINGS gives defaults."""

import inspect
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from actions.loading import load_module
from graph.build import MIND
from graph.step import Node
from stores.config import suggest
from stores.problem import Problem

SHIPPED = {path.stem: path for path in sorted(Path(__file__).parent.glob("[a-z]*.py"))}


@dataclass(frozen=True)
class Strategy:
    name: str = "default"
    nodes: dict[str, Node] = field(default_factory=dict)
    settings: dict[str, Any] = field(default_factory=dict)
    files: tuple[Path, ...] = ()
    source: str = "default"
    swaps: tuple[str, ...] = ()


def load_strategy(name: str = "default", swaps: Iterable[str] = ()) -> Strategy:
    """`name` is a shipped strategy or a file. Each swap is NAME=FILE.py:FUNCTION."""
    if name not in SHIPPED and not name.endswith(".py"):
        fix = suggest(name, SHIPPED) or f"Use one of {', '.join(SHIPPED)}, or a .py file."
        raise Problem(f"There is no strategy named {name}.", fix)
    files = [SHIPPED.get(name, Path(name).expanduser())]
    module = load_module(files[0])
    source, placed = name if name in SHIPPED else str(files[0].resolve()), []
    nodes = {
        _spelt(key): _checked(key, value)
        for key, value in vars(module).items()
        if _spelt(key) in MIND and callable(value) and not key[0].isupper() and not key.startswith("_")
    }
    if not nodes and not hasattr(module, "SETTINGS"):
        raise Problem(f"{name} replaces no node.", f"Define a function named after one of {', '.join(MIND)}.")
    for swap in swaps:
        if not (match := re.fullmatch(r"([\w-]+)=(.+\.py)(?::(\w+))?", swap)):
            raise Problem(f"--node {swap} cannot be read.", "Write it as NAME=FILE.py:FUNCTION.")
        node = node_name(match[1])
        files.append(Path(match[2]).expanduser())
        function = getattr(load_module(files[-1]), match[3] or node, None)
        if not callable(function):
            raise Problem(f"{match[2]} has no function {match[3] or node}.", "Check the name after the colon.")
        nodes[node] = _checked(node, function)
        placed.append(f"{node}={files[-1].resolve()}:{match[3] or node}")
        name += f" {node}={files[-1].name}:{match[3] or node}"
    return Strategy(
        name,
        nodes,
        dict(getattr(module, "SETTINGS", {})),
        tuple(file.resolve() for file in files),
        source,
        tuple(placed),
    )


def node_name(given: str) -> str:
    """A node's name, from any of its spellings: deep_reflect, deep-reflect or deepReflect."""
    if (name := _spelt(given)) not in MIND:
        raise Problem(f"There is no node named {given}.", suggest(name, MIND) or f"The nodes are {', '.join(MIND)}.")
    return name


def _spelt(name: str) -> str:
    return re.sub(r"(?<=[a-z])(?=[A-Z])|-", "_", name).lower()


def _checked(name: str, function: Any) -> Node:
    fix = f"Write it as `def {_spelt(name)}(state, runtime):`, and return a dict of changes to the state."
    try:
        inspect.signature(function).bind("state", "runtime")
    except TypeError:
        raise Problem(f"The function for {name} has the wrong arguments.", fix) from None
    if inspect.iscoroutinefunction(function):
        raise Problem(f"The function for {name} is async.", fix)
    node: Node = function
    return node
