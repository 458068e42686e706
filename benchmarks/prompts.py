"""Counts what a server with one prefix cache has to read, on a scripted workload: `python -m benchmarks.prompts`.

The workload is 100 cycles in rounds of five: read a page of about 1,600 characters, write a note, search, read another
page, append. Two memories are added in each round. The pages are the Python documentation's own help topics.
"""

import json
import tempfile
from collections.abc import Iterator
from pathlib import Path
from pydoc_data.topics import topics
from typing import Any

from tokenizers import Tokenizer

from graph.agent import Parts, open_agent
from graph.runner import Limits, Runner
from providers.chat import OnText, Reply, Request
from providers.downloads import fetch
from providers.scripted import ScriptedModel, decision
from stores.memories import FILE_KINDS
from stores.words import keywords

CYCLES = 100
PAGE = 1600
TEXT = " ".join(" ".join(topics.values()).split())


def passage(number: int, length: int) -> str:
    return TEXT[number * PAGE :][:length]


def workload() -> Iterator[dict[str, Any]]:
    for first in range(0, 2 * CYCLES // 5, 2):
        note, word = f"artifacts/note-{first}.md", max(keywords(passage(first, PAGE)), key=len)
        facts = [{"long_term_add": [passage(page, 90)]} for page in (first, first + 1)]
        yield decision("read_file", "I will read the next page.", path=f"workspace/page-{first}.md")
        yield decision("write_file", f"It is about {word}.", facts[0], path=note, content=passage(first, 160))
        yield decision("search_files", f"I will look for more on {word}.", query=word)
        yield decision("read_file", "The following page may say more.", path=f"workspace/page-{first + 1}.md")
        yield decision("append_file", "That adds to the note.", facts[1], path=note, content=passage(first + 1, 160))


class Metered(ScriptedModel):
    """Keeps the last prompt and reply as its cache, and counts the tokens that each request adds to that."""

    def __init__(self, window: int) -> None:
        reflection = {"summary": passage(50, 200), "facts": [], "open_question": "", "inner_voice": "Keep reading."}
        review = {"self_model": "I read and take notes.", "instruction": "Search before reading."}
        super().__init__(window, decide=workload(), deep_reflect=lambda _: reflection, meta_review=lambda _: review)
        self._tokenizer = Tokenizer.from_file(
            str(fetch("HuggingFaceTB/SmolLM2-135M-Instruct", "tokenizer.json"))
        ).compile()
        self._cache: list[int] = []
        self.read: list[int] = []

    def complete(self, request: Request, on_text: OnText) -> Reply:
        text = super().complete(request, on_text).text
        turns = "".join(f"<|im_start|>{role}\n{content}<|im_end|>\n" for role, content in request.turns)
        prompt: list[int] = self._tokenizer.encode(f"{turns}<|im_start|>assistant\n").ids
        pairs = enumerate(zip(prompt, self._cache, strict=False))
        cached = next((at for at, (new, old) in pairs if new != old), min(len(prompt), len(self._cache)))
        self.read.append(len(prompt) - cached)
        self._cache = prompt + self._tokenizer.encode(text).ids
        return Reply(text, prompt_tokens=len(prompt), cached_tokens=cached)


def measure(window: int, full_memory: bool) -> dict[str, float]:
    model = Metered(window)
    # The web stays on, as it is by default, so that its actions are in the prompt. The script never uses it.
    settings = {"web": True, "allowed_hosts": ["localhost"]}
    with (
        tempfile.TemporaryDirectory() as folder,
        open_agent(Path(folder, "home"), settings=settings, parts=Parts(model)) as agent,
    ):
        stores = agent.context.stores
        for page in range(2 * CYCLES // 5):
            (stores.home.workspace / f"page-{page}.md").write_text(passage(page, PAGE))
        for number in range(600 * full_memory):
            stores.memories.add(FILE_KINDS[number % 6], TEXT[100_000 + 200 * number :][:200])
        Runner(agent, Limits(CYCLES)).run()
    calls, read = len(model.read) / CYCLES, sum(model.read) / CYCLES
    return {"calls a cycle": calls, "first prompt": model.read[0], "read a cycle": round(read)}


if __name__ == "__main__":
    for window, full_memory in ((16_384, False), (8192, False), (4096, False), (16_384, True)):
        print(json.dumps({"window": window, "full memory": full_memory, **measure(window, full_memory)}), flush=True)
