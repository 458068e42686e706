"""A strategy is a Python module. Its functions replace, wrap or add nodes and routes, and SETTINGS gives defaults."""

import inspect
import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import wraps
from importlib.metadata import entry_points
from pathlib import Path
from types import ModuleType
from typing import Any

from actions.loading import load_module
from graph.build import MIND, wiring
from graph.routes import Route, targets
from graph.step import Node
from stores.config import suggest
from stores.problem import Problem

SHIPPED = {path.stem: path for path in sorted(Path(__file__).parent.glob("[a-z]*.py"))}
ENTRY_POINTS = "mindloop.strategies"
AFTER = "after_"
NEAR_MISS = 0.8


@dataclass(frozen=True)
class Strategy:
    name: str = "default"
    nodes: dict[str, Node] = field(default_factory=dict)
    settings: dict[str, Any] = field(default_factory=dict)
    files: tuple[Path, ...] = ()
    source: str = "default"
    """A name or an absolute path. With `swaps`, it loads the same strategy from any folder."""
    swaps: tuple[str, ...] = ()
    routes: dict[str, Route] = field(default_factory=dict)
    """By the name of the node that each one follows."""

    def changed(self, nodes: Mapping[str, Any], routes: Mapping[str, Route]) -> "Strategy":
        """With these on top. A node is new if one of the routes leads to it."""
        added = [target for route in routes.values() for target in targets(route) if target in nodes]
        known, mine = [*MIND, *self.nodes, *added], dict(self.nodes)
        for given, function in nodes.items():
            name = given if given in known else node_name(given, known)
            mine[name] = _as_node(name, function, mine.get(name) or (MIND[name][0] if name in MIND else None))
        edges = {name if name in known else node_name(name, known): route for name, route in routes.items()}
        strategy = replace(self, nodes=mine, routes=self.routes | edges)
        wiring(strategy.nodes, strategy.routes)
        return strategy


def load_strategy(name: str = "default", swaps: Iterable[str] = ()) -> Strategy:
    """`name` is a shipped or installed strategy, or a file. Each swap is NAME=FILE.py:FUNCTION."""
    module, parsed = _module(name), [_parse(swap) for swap in swaps]
    file = Path(module.__file__ or "").resolve()
    nodes, routes = _declared(module, file, spare=[function for _, _, function in parsed])
    if not nodes and not routes and not hasattr(module, "SETTINGS"):
        raise Problem(f"{name} replaces no node.", f"Define a function named after one of {', '.join(MIND)}.")
    title, source = (file.name, str(file)) if name.endswith(".py") else (name, name)
    strategy = Strategy(title, {}, dict(getattr(module, "SETTINGS", {})), (file,), source).changed(nodes, routes)
    for given, path, wanted in parsed:
        node = node_name(given, [*MIND, *strategy.nodes])
        wanted = wanted or node
        if not callable(function := getattr(load_module(path), wanted, None)):
            raise Problem(f"{path} has no function {wanted}.", "Check the name after the colon.")
        strategy = replace(
            strategy.changed({node: function}, {}),
            name=f"{strategy.name} {node}={path.name}:{wanted}",
            files=(*strategy.files, path.resolve()),
            swaps=(*strategy.swaps, f"{node}={path.resolve()}:{wanted}"),
        )
    return strategy


def node_name(given: str, known: Collection[str] = MIND) -> str:
    """A node's name, from any of its spellings: deep_reflect, deep-reflect or deepReflect."""
    if (name := _spelt(given)) not in known:
        fix = suggest(name, known) or f"The nodes are {', '.join(dict.fromkeys(known))}."
        raise Problem(f"There is no node named {given}.", fix)
    return name


def _spelt(name: str) -> str:
    return re.sub(r"(?<=[a-z])(?=[A-Z])|-", "_", name).lower()


def _parse(swap: str) -> tuple[str, Path, str]:
    if not (match := re.fullmatch(r"([\w-]+)=(.+\.py)(?::(\w+))?", swap)):
        raise Problem(f"--node {swap} cannot be read.", "Write it as NAME=FILE.py:FUNCTION.")
    return match[1], Path(match[2]).expanduser(), match[3] or ""


def _module(name: str) -> ModuleType:
    if name in SHIPPED or name.endswith(".py"):
        return load_module(SHIPPED.get(name, Path(name).expanduser()))
    installed = entry_points(group=ENTRY_POINTS)
    if name not in installed.names:
        names = [*SHIPPED, *sorted(installed.names)]
        fix = suggest(name, names) or f"Use one of {', '.join(names)}, or a .py file."
        raise Problem(f"There is no strategy named {name}.", fix)
    try:
        module = installed[name].load()
    except Exception as error:
        what = f"The strategy {name} cannot be loaded: {type(error).__name__}: {error}."
        raise Problem(what, f"Fix or reinstall {installed[name].module}.") from error
    if not isinstance(module, ModuleType):
        raise Problem(f"The entry point {name} is not a module.", f'Write it as {name} = "{installed[name].module}".')
    return module


def _declared(module: ModuleType, file: Path, spare: Collection[str]) -> tuple[dict[str, Any], dict[str, Route]]:
    """The module's nodes and routes. A function that looks meant as one, and that nothing uses, is an error."""
    functions = {key: value for key, value in vars(module).items() if callable(value) and key[0].islower()}
    spelt = {_spelt(key): value for key, value in functions.items()}
    routes: dict[str, Route] = {}
    names = list(MIND)
    for name in names:
        if route := spelt.get(AFTER + name):
            routes[name] = route
            names += [target for target in targets(route) if target in spelt and target not in names]
    meant = [*names, *(AFTER + name for name in names)]
    source = file.read_text(errors="replace") if file.suffix == ".py" else ""
    for key, value in functions.items():
        own = getattr(value, "__module__", "") == module.__name__
        if not own or _spelt(key) in meant or key in spare or len(re.findall(rf"(?<![\"'])\b{key}\b", source)) != 1:
            continue
        if (hint := suggest(_spelt(key), meant, NEAR_MISS)) or key.startswith(AFTER):
            fix = hint or "A new node needs a route that leads to it."
            raise Problem(f"{file.name} defines {key}, which is no node or route.", fix)
    return {name: spelt[name] for name in names if name in spelt}, routes


def _as_node(name: str, function: Any, usual: Node | None) -> Node:
    """A function with a third argument named `usual` wraps the node that it replaces."""
    fix = f"Write it as `def {name}(state, runtime):`, and return a dict of changes to the state."
    try:
        signature = inspect.signature(function, follow_wrapped=False)
        wrapping = usual is not None and list(signature.parameters)[2:3] == ["usual"]
        signature.bind(*("state", "runtime", "usual")[: 2 + wrapping])
    except TypeError:
        raise Problem(f"The function for {name} has the wrong arguments.", fix) from None
    if inspect.iscoroutinefunction(function):
        raise Problem(f"The function for {name} is async.", fix)
    node: Node = wraps(function)(lambda state, runtime: function(state, runtime, usual)) if wrapping else function
    return node
