"""Reads a streamed reply, and hangs up when the server stalls or will not stop."""

import asyncio
import threading
from collections.abc import Coroutine
from contextlib import aclosing
from functools import cache
from typing import Any, TypeVar

from langchain_core.messages import AIMessage

from providers.chat import OnText, Reply, Request, Unavailable
from providers.replies import find_object
from settings import Settings

SLOWEST_READING = 10  # bytes of prompt a second: a large model on a small CPU
BLANK_TAIL = 24
BYTES_PER_TOKEN_AT_MOST = 32
T = TypeVar("T")


@cache
def _loop() -> asyncio.AbstractEventLoop:
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name="model", daemon=True).start()
    return loop


def wait_for(work: Coroutine[Any, Any, T]) -> T:
    """Requests are asynchronous because only those can be cancelled, by Ctrl+C or a timeout, in mid-read."""
    future = asyncio.run_coroutine_threadsafe(work, _loop())
    try:
        return future.result()
    finally:
        future.cancel()


async def read_reply(stream: Any, request: Request, settings: Settings, on_text: OnText) -> Reply:
    text = reasoning = finish = ""
    usage: dict[str, Any] = {}
    stall = settings.llm_stall_ms / 1000
    longest = (request.max_tokens + request.thinking_tokens) * BYTES_PER_TOKEN_AT_MOST
    # Reading the prompt is silent, and so is a whole reply that is not streamed.
    patience = 2 * stall + (request.size + (0 if settings.llm_stream else longest // 4)) / SLOWEST_READING
    trouble: Exception = Unavailable("it closed the connection before the reply was whole")
    try:
        async with (
            asyncio.timeout(settings.llm_timeout_ms / 1000 or None),
            asyncio.timeout(patience) as silence,
            aclosing(stream),
        ):
            chunk: AIMessage
            async for chunk in stream:
                thought = chunk.additional_kwargs.get("reasoning_content") or ""
                finish = (
                    chunk.response_metadata.get("finish_reason") or chunk.response_metadata.get("done_reason") or finish
                )
                usage = dict(chunk.usage_metadata or usage)
                if piece := thought + chunk.text:
                    text, reasoning = text + chunk.text, reasoning + thought
                    on_text(piece)
                    silence.reschedule(asyncio.get_running_loop().time() + stall)
                if len(text) + len(reasoning) > longest and not finish:
                    finish = "length"
                    break
                if len(text) > BLANK_TAIL and text[-BLANK_TAIL:].isspace() and _is_whole(text):
                    finish = "stop"
                    break
    except TimeoutError:
        trouble = Unavailable("it stalled")
    if not finish and not _is_whole(text):
        raise trouble
    cached = usage.get("input_token_details", {}).get("cache_read")
    return Reply(
        text, reasoning, finish == "length", usage.get("input_tokens", 0), cached, usage.get("output_tokens", 0)
    )


def _is_whole(text: str) -> bool:
    found = find_object(text)
    return found is not None and found.is_last
