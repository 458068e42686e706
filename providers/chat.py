"""What every chat model looks like to the rest of mindloop."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol

from stores.messages import Role


@dataclass(frozen=True)
class Request:
    name: str
    """The node that asks. It names the schema."""
    turns: list[tuple[Role, str]]
    schema: dict[str, Any]
    max_tokens: int
    thinking_tokens: int = 0

    @property
    def size(self) -> int:
        """The prompt's length in bytes, which tracks tokens across scripts better than characters do."""
        return sum(len(text.encode()) + 16 for _, text in self.turns)


@dataclass(frozen=True)
class Reply:
    text: str
    reasoning: str = ""
    cut_off: bool = False
    prompt_tokens: int = 0
    """0 if the server did not say."""
    cached_tokens: int | None = None
    output_tokens: int = 0
    model: str = ""


OnText = Callable[[str], None]


class ChatModel(Protocol):
    @property
    def name(self) -> str: ...

    def connect(self) -> int:
        """Make the model ready, and give its window in tokens. Quick once it is ready."""

    def complete(self, request: Request, on_text: OnText) -> Reply: ...

    def close(self) -> None: ...


class Unavailable(Exception):
    """The server gave no answer, but may yet."""


class Overflow(Exception):
    """The prompt did not fit. `window` is the limit, if the server named one."""

    def __init__(self, window: int | None = None) -> None:
        super().__init__(f"the prompt does not fit in {window or 'the window of'} tokens")
        self.window = window
