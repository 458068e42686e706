"""Loads a Python file of the person's: a strategy, a node or further actions."""

import importlib.util
import sys
from pathlib import Path
from types import ModuleType

from actions.base import Action
from stores.problem import Problem
from stores.words import digest


def load_module(file: Path) -> ModuleType:
    """Under a name of its own, so that a file called graph.py hides nothing."""
    if not file.is_file():
        raise Problem(f"There is no file {file}.", "Check the path.")
    source = file.read_bytes()
    name = f"mindloop_file_{digest(f'{file.resolve()} {source!r}')}"
    if name not in sys.modules:
        spec = importlib.util.spec_from_file_location(name, file.resolve())
        assert spec
        sys.modules[name] = module = importlib.util.module_from_spec(spec)
        try:
            exec(
                compile(source, file.resolve(), "exec"), vars(module)
            )  # never from cached bytecode, which may be stale
        except Exception as error:
            del sys.modules[name]
            raise Problem(f"{file} cannot be loaded: {type(error).__name__}: {error}.", "Fix that file.") from error
    return sys.modules[name]


def load_actions(file: Path) -> list[type[Action]]:
    """The actions that a file declares."""
    module = load_module(file)
    classes = [
        value for value in vars(module).values() if isinstance(value, type) and value.__module__ == module.__name__
    ]
    kinds = [kind for kind in classes if issubclass(kind, Action) and kind.run is not Action.run]
    if not kinds or not all(kind.__doc__ for kind in kinds):
        raise Problem(f"{file} declares no usable action.", "Subclass actions.base.Action, with a docstring and `run`.")
    return kinds
