"""Where things lie in a home, and how a new one is made."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from importlib import resources
from pathlib import Path

from filelock import FileLock, Timeout

from stores import disk
from stores.problem import Problem

PRESETS = ("useful", "research", "wild")


@dataclass(frozen=True)
class Home:
    """The folder that is one agent."""

    root: Path

    @property
    def config(self) -> Path:
        return self.root / "config.toml"

    @property
    def dotenv(self) -> Path:
        return self.root.parent / ".env"

    @property
    def identity(self) -> Path:
        return self.root / "identity.md"

    @property
    def instructions(self) -> Path:
        return self.root / "agent.md"

    @property
    def persona(self) -> Path:
        return self.root / "persona.toml"

    @property
    def workspace(self) -> Path:
        return self.root / "workspace"

    @property
    def artifacts(self) -> Path:
        return self.root / "artifacts"

    @property
    def work_folders(self) -> tuple[Path, ...]:
        return self.workspace, self.artifacts

    @property
    def web_cache(self) -> Path:
        return self.artifacts / "web-cache"

    @property
    def skills(self) -> Path:
        return self.root / "skills"

    @property
    def archive(self) -> Path:
        return self.root / "archive"

    @property
    def state(self) -> Path:
        return self.root / ".state"

    @property
    def ledger(self) -> Path:
        return self.state / "ledger.sqlite"

    @property
    def checkpoints(self) -> Path:
        return self.state / "checkpoints.sqlite"

    @property
    def index(self) -> Path:
        return self.state / "chroma"

    @property
    def server_log(self) -> Path:
        return self.state / "llama-server.log"

    @property
    def mcp_log(self) -> Path:
        return self.state / "mcp-servers.log"

    def memory(self, kind: str) -> Path:
        return self.root / "memory" / f"{kind}.md"

    def log(self, name: str) -> Path:
        return self.root / "logs" / f"{name}.jsonl"

    def journal(self, day: str) -> Path:
        return self.root / "journal" / f"{day}.md"

    def is_record(self, path: Path) -> bool:
        """Whether it is a log or the journal, which quote whatever the agent has read."""
        return any(path.is_relative_to(self.root / folder) for folder in ("logs", "journal"))

    def name_of(self, path: Path) -> str:
        """A path relative to the home if it lies inside, otherwise in full."""
        return str(path.relative_to(self.root) if path.is_relative_to(self.root) else path)

    def exists(self) -> bool:
        return self.ledger.exists() or self.instructions.exists()

    def require(self) -> None:
        if not self.exists():
            raise Problem(f"There is no agent home at {self.root}.", "Start one with `mindloop run`, or pass --home.")

    def create(self, preset: str = PRESETS[0]) -> None:
        """Add whatever the home lacks. Nothing that is there is touched."""
        for folder in self.work_folders:
            folder.mkdir(parents=True, exist_ok=True)
        self.state.mkdir(mode=0o700, exist_ok=True)
        template = resources.files("agent_home")
        for path in (self.config, self.identity, self.persona, self.instructions):
            if not path.exists():
                content = (template / path.name).read_bytes()
                if path == self.instructions:
                    content = content.replace(b"{preset}\n", (template / "presets" / f"{preset}.md").read_bytes())
                disk.replace(path, content)

    def mutex(self, name: str) -> FileLock:
        """A lock that processes share, and that ends with its holder."""
        return FileLock(self.state / f"{name}.lock", thread_local=False)

    @contextmanager
    def lock(self) -> Iterator[None]:
        """Be this home's only run."""
        lock = self.mutex("run")
        try:
            lock.acquire(timeout=0.5)  # outlasts another command's look at `runner()`
        except Timeout:
            raise Problem(
                f"Process {self.runner()} is already running the agent in {self.root}.",
                "Stop it first, or give this run another --home.",
            ) from None
        try:
            (self.state / "run.pid").write_text(str(os.getpid()))
            yield
        finally:
            lock.release()

    def runner(self) -> int | None:
        """The id of the process that runs this home now, if one does."""
        try:
            with self.mutex("run").acquire(timeout=0):
                return None
        except Timeout:
            return int(disk.read_text(self.state / "run.pid") or 0)
