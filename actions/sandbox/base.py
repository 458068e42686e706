"""What a sandbox is asked to do, and what comes back."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, Protocol

Access = Literal["write", "read", "hide", "reserve"]
"""`reserve` is a name that does not exist, and that the command should not be able to take."""


@dataclass(frozen=True)
class Job:
    argv: list[str]
    folder: str
    paths: dict[str, Access]
    """All that the command sees. The innermost entry decides."""
    environment: dict[str, str] = field(default_factory=dict)
    network: bool = False
    seconds: float = 15
    memory_mb: int = 4096


@dataclass(frozen=True)
class Ending:
    status: int
    """The exit status, as a shell reports it."""
    stopped: Literal["", "time", "memory", "processes"]
    head: bytes
    tail: bytes
    """Empty if `head` is all of the output."""
    size: int


class Sandbox(Protocol):
    name: str

    def __hash__(self) -> int: ...

    def is_installed(self) -> bool: ...

    def launch(self, job: Job, scratch: Path) -> dict[str, Any]:
        """The orders for the supervisor: `argv`, the command's `temp` folder, and any `grants` or `placeholders`."""
