"""The built-in llama.cpp, as a chat model."""

import json
import mmap
import os
import secrets
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

from providers.chat import OnText, Reply, Request
from providers.downloads import find_model
from providers.endpoints import Endpoint
from providers.server import Server
from settings import Settings
from stores.problem import Problem


class Builtin:
    def __init__(self, model: str, settings: Settings, log: Path, tell: Callable[[str], None]) -> None:
        self._model, self._settings, self._log, self._tell = model, settings, log, tell
        self._file: Path | None = None
        self._process: subprocess.Popen[str] | None = None
        self._server: Server | None = None

    @property
    def name(self) -> str:
        return self._file.stem.rpartition("--")[2] if self._file else self._model

    @property
    def parameters(self) -> int:
        return self._server.parameters if self._server else 0

    def connect(self) -> int:
        return self.server().connect()

    def complete(self, request: Request, on_text: OnText) -> Reply:
        return self.server().complete(request, on_text)

    def server(self) -> Server:
        """The running server, started again if it has died."""
        if self._server is None or self._process is None or self._process.poll() is not None:
            self._server = self._start()
        return self._server

    def _start(self) -> Server:
        self._file = file = self._file or find_model(self._model, self._tell)
        key = secrets.token_urlsafe()
        window = min(self._settings.context_tokens, trained_window(file) or self._settings.context_tokens)
        with self._log.open("w") as log:
            self._process = process = subprocess.Popen(
                [sys.executable, "-P", "-m", "providers.llama_server"],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                text=True,
                # OpenMP's threads otherwise spin for so long that any other load slows the model several times over.
                env={"GOMP_SPINCOUNT": "5000", **os.environ},
                start_new_session=True,
            )
        assert process.stdin and process.stdout
        order = {"file": str(file), "window": window, "key": key, "threads": self._settings.threads}
        print(json.dumps(order), file=process.stdin, flush=True)
        if not (address := process.stdout.readline().strip()):
            fix = f"It may be damaged, or too large for this machine's memory. {self._log} has the details."
            raise Problem(f"llama.cpp could not load {file}.", fix)
        return Server(Endpoint.parse(address, key), self.name, self._settings, "openai")

    def close(self) -> None:
        if self._process:
            self._process.kill()
            self._process.communicate()
        self._process = None


def trained_window(file: Path) -> int | None:
    """The window that a GGUF file declares. gguf's own reader first takes seconds to parse the vocabulary."""
    key = b".context_length\x04\0\0\0"  # the name's end, and the tag of a 32-bit number
    with file.open("rb") as opened:
        if opened.read(4) != b"GGUF":
            raise Problem(f"{file} is not a GGUF model.", "Download it again, or name another with --model.")
        with mmap.mmap(opened.fileno(), 0, access=mmap.ACCESS_READ) as data:
            at = data.find(key, 0, 20_000_000)
            return int.from_bytes(data[at + len(key) : at + len(key) + 4], "little") if at > 0 else None
