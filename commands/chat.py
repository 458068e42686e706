"""`chat`. A live run answers from the mailbox. With none, this command opens the agent just to answer."""

import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from commands.homes import open_stores, within_limit
from commands.output import say, say_json
from stores.bundle import Stores
from stores.mailbox import Mail

if TYPE_CHECKING:
    from graph.agent import Agent


def talk(flag: Path | None, text: str | None, model: str | None, as_json: bool) -> int:
    stores, settings = open_stores(flag, create=True)
    answered = True
    with stores, ExitStack() as stack:
        listener = _Listener(stores, model, stack)
        for message in _typed() if text is None else [text]:
            mail = listener.reply_to(stores.mailbox.post("message", within_limit(message, settings)))
            answered = mail.handled is not None
            if as_json:
                say_json({"reply": mail.reply, "answered": answered})
            else:
                say(mail.reply)
    return 0 if answered else 1


def _typed() -> Iterator[str]:
    with suppress(EOFError, KeyboardInterrupt):
        while True:
            if line := input("you> " if sys.stdin.isatty() else "").strip():
                yield line


class _Listener:
    def __init__(self, stores: Stores, model: str | None, stack: ExitStack) -> None:
        self._stores, self._model, self._stack = stores, model, stack
        self._agent: Agent | None = None

    def reply_to(self, mail: Mail) -> Mail:
        while not (mail := self._stores.mailbox.get(mail.id)).reply:
            if self._agent or self._stores.home.runner() is None:
                self._answer_here()
            else:
                time.sleep(0.1)
        return mail

    def _answer_here(self) -> None:
        from commands.terminal import Asides
        from graph.agent import Parts, open_agent
        from graph.context import TimeIsUp
        from graph.runner import answer_mail

        if self._agent is None:
            opening = open_agent(self._stores.home, settings={"model": self._model}, parts=Parts(watcher=Asides()))
            self._agent = self._stack.enter_context(opening)
        self._agent.context.deadline = 0  # a person is waiting, so an outage is not sat out
        with suppress(TimeIsUp):
            answer_mail(self._agent)
