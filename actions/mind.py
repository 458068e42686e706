"""Actions that touch nothing but the agent's own mind, and the person's ear."""

import ast
from importlib import resources
from typing import Annotated, Literal

from pydantic import Field

from actions.base import Action, Result, World
from settings import SECRET_SETTINGS
from stores.memories import SHELVES
from stores.problem import Problem
from stores.words import clip

RECALLED = 6


class Think(Action):
    """Only think."""

    idle = True

    def run(self, world: World) -> Result:
        return Result("Noted.")


class Rest(Action):
    """Wait."""

    idle = True
    ms: Annotated[int, Field(ge=0)] = 1000

    def run(self, world: World) -> Result:
        ms = max(world.settings.min_interval_ms, min(self.ms, world.settings.max_interval_ms))
        return Result("You rested.", {"ms": ms}, wait_ms=ms)


class SelfDialogue(Action):
    """Argue a hard question out with yourself."""

    idle = True

    def run(self, world: World) -> Result:
        turns: list[str] = []
        for left in reversed(range(world.settings.dialogue_turns)):
            turns.append(world.ask_text("self_dialogue", topic=world.summary, turns=turns, last=not left))
            world.stores.ledger.record("thought", voice="dialogue", text=turns[-1])
        if not turns[-1]:
            raise Problem("The dialogue reached no conclusion.", "Take a concrete step instead.")
        return Result(f"You concluded: {turns[-1]}", {"turns": turns})


class Recall(Action):
    """Search your memory."""

    query: str

    def run(self, world: World) -> Result:
        memories = [hit.memory for hit in world.recall.search(self.query, RECALLED)]
        if not memories:
            return Result("You remember nothing about that. Try search_files.")
        web = next((memory.source for memory in memories if memory.untrusted), "")
        text = "\n".join(["You remember:", *(f"- {memory.line}" for memory in memories)])
        return Result(text, {"memories": len(memories)}, source=web, untrusted=bool(web))


class ReadSelf(Action):
    """Look at your own memory, config or code."""

    target: Literal["memory", "config", "code", "all"] = "memory"

    def run(self, world: World) -> Result:
        views = {"memory": _own_memory, "config": _own_config, "code": _own_code}
        chosen = list(views.values()) if self.target == "all" else [views[self.target]]
        text = "\n".join(clip(view(world), world.room // len(chosen) - 10) for view in chosen)
        return Result(text, {"target": self.target})


def _own_memory(world: World) -> str:
    memories = world.stores.memories
    selves = [
        memory.line
        for kind in ("self_summary", "self_model")
        for memory in memories.active(kind)
        if not memory.untrusted
    ]
    counts = [f"{len(memories.active(kind))} in memory/{kind}.md" for kind, shelf in SHELVES.items() if shelf.file]
    record = [f"{used.action} {used.successes} of {used.uses}" for used in world.stores.trail.capabilities()]
    return (
        f"{' '.join(selves)} Memories: {', '.join(counts)}. Actions that succeeded: {', '.join(record) or 'none yet'}."
    )


def _own_config(world: World) -> str:
    hidden = {
        *SECRET_SETTINGS,
        *(name for name in type(world.settings).model_fields if name.endswith(("_url", "_host"))),
    }
    values = world.settings.model_dump(exclude=hidden)
    persona = f"You may edit your persona in {world.policy.name(world.stores.home.persona)}."
    return f"{persona} Settings: " + ", ".join(
        f"{name}={value}" for name, value in values.items() if value not in ("", (), None)
    )


def _own_code(world: World) -> str:
    files = sorted((resources.files("graph") / "nodes").iterdir(), key=lambda file: file.name)
    purposes = {
        file.name[:-3]: ast.get_docstring(ast.parse(file.read_bytes())) for file in files if file.name.endswith(".py")
    }
    return "The nodes of your loop: " + " ".join(f"{name}: {text}" for name, text in purposes.items() if name[0] != "_")


class WriteJournal(Action):
    """Add a line to your journal."""

    idle = True
    text: str

    def run(self, world: World) -> Result:
        world.stores.ledger.record("journal", text=self.text)
        return Result("That is in your journal.")


class Say(Action):
    """Tell the person something."""

    idle = True
    text: str

    def run(self, world: World) -> Result:
        world.stores.ledger.record("chat", type="say", text="", reply=self.text)
        return Result("The person has your message.", {"said": self.text})


ACTIONS = (Recall, Think, SelfDialogue, ReadSelf, WriteJournal, Say, Rest)
