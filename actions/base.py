"""How an action is declared. Its schema, prompt line, gate and audit entry all follow from the declaration."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Protocol

from pydantic import BaseModel

from settings import Settings
from stores.bundle import Stores

if TYPE_CHECKING:
    from actions.policy import Policy
    from stores.approvals import Approval
    from stores.goals import Goal
    from stores.recall import Recall

Status = Literal["done", "failed", "denied", "queued", "vetoed", "unusable", "runaway", "unknown"]


class World(Protocol):
    """What an action may use. The graph's context is one."""

    @property
    def settings(self) -> Settings: ...
    @property
    def stores(self) -> Stores: ...
    @property
    def policy(self) -> Policy: ...
    @property
    def recall(self) -> Recall: ...
    @property
    def goal(self) -> Goal | None:
        """The goal of this cycle, while it is open."""

    @property
    def summary(self) -> str:
        """What the model said as it chose the action."""

    @property
    def room(self) -> int:
        """How many bytes of a result the model will be shown."""

    @property
    def untrusted(self) -> str:
        """Where the untrusted text in the model's window came from, if there is any."""

    @property
    def granted(self) -> Approval | None:
        """The person's yes, if this cycle is running an action that waited for one."""

    @property
    def guided(self) -> bool:
        """Whether the model is so small that its choices are narrowed."""

    def ask_text(self, prompt: str, /, **values: Any) -> str:
        """Put one of the prompts to the model, for a short answer in words."""


@dataclass(frozen=True)
class Touch:
    """Something that an action reaches for."""

    how: Literal["read", "write", "delete"]
    target: str


@dataclass(frozen=True)
class Write:
    """New content for a file, or None to delete it."""

    path: Path
    content: bytes | None


@dataclass(frozen=True)
class Result:
    text: str
    """What the model is told."""
    data: dict[str, Any] = field(default_factory=dict)
    status: Status = "done"
    source: str = ""
    """Where the text came from: a path or a URL."""
    untrusted: bool = False
    wait_ms: int = 0
    review: bool = False
    """Whether meta_review should run at the end of this cycle."""
    write: Write | None = None
    """An action never changes a file itself. It asks for that here, so that the change is kept, and made once."""

    @property
    def ok(self) -> bool:
        return self.status == "done"


class Action(BaseModel):
    """The class names the action, its fields are the arguments, and its docstring is its line in the prompt.

    `run` fails by raising a `Problem`, whose fix tells the model what to do instead.
    """

    model_config = {"coerce_numbers_to_str": True, "defer_build": True}

    outside: ClassVar[bool] = False
    """Whether it has an effect that no snapshot covers. That is never repeated, and a dry run only simulates it."""
    idle: ClassVar[bool] = False
    """Whether it only passes time or talks, and so is no progress by itself."""

    @classmethod
    def type_name(cls) -> str:
        return re.sub(r"(?<!^)(?=[A-Z])", "_", cls.__name__).lower()

    @classmethod
    def arguments(cls) -> dict[str, Any]:
        """The JSON schema of its arguments."""
        return cls.model_json_schema()

    @classmethod
    def enabled(cls, settings: Settings) -> bool:
        return True

    @classmethod
    def offered(cls, world: World) -> bool:
        """Whether choosing it could make sense right now. If not, the reply's schema leaves it out."""
        return True

    def touches(self) -> list[Touch]:
        return []

    def refusal(self, world: World) -> str | None:
        """Why it may not run, beyond what it touches, and what to do instead. It must have no effect."""
        return None

    def approval(self, world: World) -> str | None:
        """Why it has to wait for the person's yes. It must have no effect."""
        return None

    def preview(self, world: World) -> str:
        """Exactly what it will do, for the person to approve. It must have no effect."""
        arguments = self.model_dump(exclude={"type", "reason"}, exclude_defaults=True)
        return "\n".join([self.type_name(), *(f"{name}: {value}" for name, value in arguments.items())])

    def risky(self, world: World) -> bool:
        """Whether the judge sees it first."""
        policy = world.policy
        changed = [(touch.how, policy.resolve(touch.target)) for touch in self.touches() if touch.how != "read"]
        persona = world.stores.home.persona
        return any(how == "delete" or policy.is_outside(path) or path == persona for how, path in changed)

    def is_outside(self, world: World) -> bool:
        """Override it if that depends on more than the class."""
        return self.outside

    def prepare(self, world: World) -> None:
        """Keep what an outside effect could destroy. It is committed before `run` starts."""

    def recover(self, world: World) -> None:
        """Record what can still be found out about an outside effect that a crash interrupted."""

    def run(self, world: World) -> Result:
        raise NotImplementedError
