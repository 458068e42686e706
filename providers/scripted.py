"""A model that says what it is told to, for tests and benchmarks of mindloop and of your own strategies."""

import json
from collections.abc import Callable, Iterable
from typing import Any

from providers.chat import OnText, Reply, Request

Answer = str | dict[str, Any] | Reply
Script = Iterable[Answer] | Callable[[Request], Answer]


def decision(
    kind: str, summary: str = "Carrying on.", memory: dict[str, Any] | None = None, **arguments: Any
) -> dict[str, Any]:
    """A reply to `decide`."""
    updates = {"memory_updates": memory} if memory else {}
    return {"cycle_summary": summary, **updates, "action": {"type": kind, **arguments}}


def blank(schema: dict[str, Any]) -> Any:
    """The least that a schema accepts. A verdict approves."""
    if "anyOf" in schema:
        return blank(schema["anyOf"][0])
    if "enum" in schema:
        return schema["enum"][0]
    if schema["type"] == "object":
        return {name: blank(schema["properties"][name]) for name in schema.get("required", [])}
    return {"string": "", "array": [], "boolean": True, "integer": 0, "number": 0}[schema["type"]]


class ScriptedModel:
    """Each keyword names a node, and gives its replies in order or a function that makes them.

    A node with no script, or none left, gets a blank reply, and `decide` thinks.
    """

    name = "scripted"

    def __init__(self, window: int = 16_384, **scripts: Script) -> None:
        self.requests: list[Request] = []
        self._window = window
        self._scripts = {node: script if callable(script) else iter(script) for node, script in scripts.items()}

    def connect(self) -> int:
        return self._window

    def complete(self, request: Request, on_text: OnText) -> Reply:
        self.requests.append(request)
        script = self._scripts.get(request.name, iter(()))
        answer = script(request) if callable(script) else next(script, None)
        if answer is None:
            answer = decision("think") if request.name == "decide" else blank(request.schema)
        reply = (
            answer if isinstance(answer, Reply) else Reply(answer if isinstance(answer, str) else json.dumps(answer))
        )
        on_text(reply.text)
        return reply

    def prompts(self, node: str = "decide") -> list[str]:
        """The text of each request that a node made."""
        return ["\n".join(text for _, text in request.turns) for request in self.requests if request.name == node]

    def close(self) -> None:
        pass
