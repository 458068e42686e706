"""Explains a wrong use of the state. LangGraph drops a misspelt key in silence, and chokes later on a bad value."""

import json
from functools import cache
from types import UnionType
from typing import Any, Literal, NoReturn, Union, cast, get_args, get_origin, get_type_hints

from graph.state import AgentState, Update
from stores.config import suggest
from stores.problem import Problem
from stores.words import clip

_hints = cache(get_type_hints)


class _Readable(dict[str, Any]):
    who = ""

    def __missing__(self, key: str) -> NoReturn:
        raise _unknown(f"{self.who} read", key)


def readable(state: AgentState, who: str) -> AgentState:
    """A copy of the state that names the reader of a key that is not there."""
    copy = _Readable(state)
    copy.who = who
    return cast(AgentState, copy)


def checked(who: str, update: object) -> Update:
    if update is None:
        return {}
    if not isinstance(update, dict):
        raise Problem(f"{who} returned {type(update).__name__}.", "Return a dict of changes to the state.")
    hints = _hints(AgentState)
    for key in update.keys() - hints.keys():
        raise _unknown(f"{who} set", key)
    try:
        plain = json.loads(json.dumps(update))
    except (TypeError, ValueError) as error:
        raise Problem(f"{who} returned a value that is not JSON ({error}).", "Use plain values.") from None
    for key, value in plain.items():
        if not _fits(value, hints[key]):
            what = f"{who} set {key} to {clip(json.dumps(value), 80)}."
            raise Problem(what, f"It has to be {_described(hints[key])}.")
    return cast(Update, plain)


def _unknown(deed: str, key: object) -> Problem:
    fix = suggest(str(key), _hints(AgentState)) or "Keep values of your own under `notes`."
    return Problem(f"{deed} {key!r}, which is not in the state.", fix)


def _fits(value: Any, hint: Any) -> bool:
    origin, arguments = get_origin(hint), get_args(hint)
    if origin in (Union, UnionType):
        return any(_fits(value, option) for option in arguments)
    if origin is Literal:
        return value in arguments
    if origin is list:
        return isinstance(value, list) and all(_fits(item, arguments[0]) for item in value)
    if origin is dict:
        return isinstance(value, dict) and all(_fits(item, arguments[1]) for item in value.values())
    if hasattr(hint, "__required_keys__"):
        whole = isinstance(value, dict) and hint.__required_keys__ <= value.keys()
        return whole and all(_fits(value[key], part) for key, part in _hints(hint).items() if key in value)
    return hint is Any or isinstance(value, (int, float) if hint is float else hint)


def _described(hint: Any) -> str:
    origin, arguments = get_origin(hint), get_args(hint)
    if origin in (Union, UnionType, Literal):
        return " or ".join(map(repr if origin is Literal else _described, arguments))
    if origin is list:
        return f"a list of {_described(arguments[0])}"
    if hasattr(hint, "__required_keys__"):
        required = ((key, part) for key, part in _hints(hint).items() if key in hint.__required_keys__)
        return "{" + ", ".join(f"{key}: {_described(part)}" for key, part in required) + "}"
    return "null" if hint is type(None) else str(hint) if origin else hint.__name__
