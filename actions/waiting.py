"""A limit on the wait for a call that has none of its own, such as a DNS look-up."""

from collections.abc import Callable
from concurrent.futures import Future
from threading import Thread
from typing import TypeVar

Value = TypeVar("Value")


def within(seconds: float, work: Callable[[], Value]) -> Value:
    """What `work` gives, or a TimeoutError. An executor would not do: it waits for its threads at exit."""
    future: Future[Value] = Future()

    def settle() -> None:
        try:
            future.set_result(work())
        except BaseException as error:
            future.set_exception(error)

    Thread(target=settle, daemon=True).start()
    return future.result(seconds)
