"""The model as a trial sees it: perhaps shared with other trials, and given up on when it stays down."""

import time
from collections.abc import Callable, Sequence
from pathlib import Path
from threading import Event, Lock
from typing import TypeVar

from providers.builtin import Builtin
from providers.chat import ChatModel, OnText, Reply, Request, Unavailable
from providers.choice import choose_models
from providers.server import Server
from settings import Settings

PATIENCE_SECONDS = 30.0
Value = TypeVar("Value")


class Outage(Exception):
    """Not a Problem, which an action would report to the agent as its own mistake."""


class Loaded:
    """One built-in server for many trials. Each gets a client of its own, which carries its seed."""

    def __init__(self, builtin: Builtin) -> None:
        self._builtin, self._lock, self._closed = builtin, Lock(), False

    def client(self, settings: Settings) -> Server:
        with self._lock:
            if self._closed:
                raise Outage("The comparison was stopped.")
            return Server(self._builtin.server().endpoint, self._builtin.name, settings, "openai")

    def close(self) -> None:
        self._closed = True
        self._builtin.close()


class TrialModel:
    """In an outage it tries each of `servers` in turn."""

    def __init__(
        self, settings: Settings, servers: Sequence[str], log: Path, loaded: Loaded | None, stop: Event
    ) -> None:
        self._choices = [settings.model_copy(update={"base_url": url}) for url in servers] or [settings]
        self._log, self._loaded, self._stop = log, loaded, stop
        self._model = self._open()
        self.lost_seconds = 0.0
        self.outage: Outage | None = None

    def _open(self) -> ChatModel:
        if self._loaded:
            return self._loaded.client(self._choices[0])
        settings = self._choices[0]
        if not settings.base_url:  # or the built-in model would stand in for an Ollama that has gone down
            settings = settings.model_copy(update={"provider": "ollama"})
        return choose_models(settings, self._log, lambda text: None)[0]

    @property
    def name(self) -> str:
        return self._model.name

    @property
    def parameters(self) -> float:
        return getattr(self._model, "parameters", 0)

    def connect(self) -> int:
        return self._persist(lambda: self._model.connect())

    def complete(self, request: Request, on_text: OnText) -> Reply:
        return self._persist(lambda: self._model.complete(request, on_text))

    def _persist(self, work: Callable[[], Value]) -> Value:
        began = tried = time.monotonic()
        failures = 0
        while not self._stop.is_set():
            try:
                value = work()
            except Unavailable as error:
                failures += 1
                if failures >= len(self._choices):
                    if time.monotonic() - began >= PATIENCE_SECONDS:
                        self.outage = Outage(str(error))
                        raise self.outage from None
                    self._stop.wait(min(0.25 * 2**failures, PATIENCE_SECONDS / 4))
                self._choices.append(self._choices.pop(0))
                self._model.close()
                self._model, tried = self._open(), time.monotonic()
            else:
                self.lost_seconds += tried - began
                return value
        raise Outage("The comparison was stopped.")

    def close(self) -> None:
        self._model.close()
