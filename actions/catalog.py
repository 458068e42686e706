"""The actions that are enabled, and what follows from their declarations."""

from collections.abc import Iterable, Mapping
from functools import cache
from typing import Any

from pydantic import BaseModel, ValidationError

from actions import checks, editing, mind, reading, shell, web
from actions.base import Action
from settings import Settings
from stores.config import suggest
from stores.problem import Problem
from stores.words import clip

BUILT_IN: tuple[type[Action], ...] = (
    *reading.ACTIONS,
    *editing.ACTIONS,
    *web.ACTIONS,
    *shell.ACTIONS,
    *mind.ACTIONS,
    checks.FinishGoal,
)


class Catalog:
    def __init__(self, settings: Settings, further: Iterable[type[Action]] = ()) -> None:
        self.kinds: dict[str, type[Action]] = {}
        for kind in (*BUILT_IN, *further):
            if kind.enabled(settings) and self.kinds.setdefault(kind.type_name(), kind) is not kind:
                raise Problem(f"Two actions are named {kind.type_name()}.", "Rename yours, or its MCP server.")

    def parse(self, action: Mapping[str, Any]) -> Action:
        name = str(action.get("type", ""))
        if name not in self.kinds:
            fix = suggest(name, self.kinds) or "Choose one from your list of actions."
            raise Problem(f"There is no action named {clip(name, 40)!r}.", fix)
        try:
            return self.kinds[name].model_validate({key: value for key, value in action.items() if value is not None})
        except ValidationError as error:
            first = error.errors()[0]
            what = f"{name} has a wrong argument, {'.'.join(map(str, first['loc']))}: {first['msg']}."
            raise Problem(what, f"Write it as {signature(self.kinds[name])}.") from None

    def lines(self) -> list[str]:
        return [f"{signature(kind)}: {description(kind)}" for kind in self.kinds.values()]

    def schema(self, name: str) -> dict[str, Any]:
        return _schema(self.kinds[name])


def signature(kind: type[Action]) -> str:
    schema = _schema(kind)
    arguments = ", ".join(
        name + "?" * (name not in schema["required"]) for name in schema["properties"] if name != "type"
    )
    return f"{kind.type_name()}({arguments})" if arguments else kind.type_name()


def description(kind: type[Action]) -> str:
    line = (kind.__doc__ or "").strip().partition("\n")[0].rstrip(".")
    return line[:1].lower() + line[1:]


def label(action: Mapping[str, Any]) -> str:
    """An action in a few words: its type and its first argument."""
    shown = [action[key] for key in ("path", "url", "query", "command", "target", "text") if action.get(key)]
    return clip(" ".join(map(str, [action.get("type", "nothing"), *shown[:1]])), 100)


@cache
def _schema(kind: type[Action]) -> dict[str, Any]:
    arguments = _bare(kind.arguments())
    properties = {"type": {"type": "string", "enum": [kind.type_name()]}, **arguments["properties"]}
    return {**arguments, "properties": properties, "required": ["type", *arguments.get("required", [])]}


@cache
def schema_of(shape: type[BaseModel]) -> dict[str, Any]:
    return _bare(shape.model_json_schema())


def _bare(whole: dict[str, Any]) -> dict[str, Any]:
    """A closed JSON schema with no references or annotations, which is the kind that every server takes."""

    def bare(node: Any, depth: int) -> Any:
        if isinstance(node, list):
            return [bare(item, depth) for item in node]
        if not isinstance(node, dict):
            return node
        if "$ref" in node:  # a type that holds itself is followed only so far
            return bare(whole.get("$defs", {}).get(node["$ref"].rpartition("/")[2], {}), depth + 1) if depth < 3 else {}
        dropped = ("title", "description", "default", "$defs", "properties")
        kept = {key: bare(value, depth) for key, value in node.items() if key not in dropped}
        if "properties" in node:
            kept["properties"] = {name: bare(value, depth) for name, value in node["properties"].items()}
            kept["additionalProperties"] = False
        return kept

    return dict(bare(whole, 0))
