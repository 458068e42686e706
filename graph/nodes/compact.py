"""Condenses memory and starts a new transcript. What leaves active memory is archived, and is still recalled."""

from langgraph.runtime import Runtime
from pydantic import BaseModel

from graph.context import Context
from graph.state import AgentState, Update
from stores.memories import FILE_KINDS, ITEM_CHARS, PERSON, SHELVES, Memory
from stores.words import plain, stems

WORTH_CONDENSING = 12
FAITHFUL = 0.8
CONDENSED = "condensed"


class Condensed(BaseModel):
    lines: list[str]


def compact(state: AgentState, runtime: Runtime[Context]) -> Update:
    context = runtime.context
    if state["stall"]["level"] < 2 and (batch := max((next_batch(kind, context) for kind in FILE_KINDS), key=len)):
        condense(batch, context)
    context.stores.concepts.decay()
    context.briefing.start_transcript("compaction")
    return {}


def next_batch(kind: str, context: Context) -> list[Memory]:
    """The oldest lines that have not been through this yet, as many as fit in one request and its reply.

    The person's lines stay as they were written, and lines from the web keep their mark.
    """
    done = context.stores.ledger.get(f"condensed:{kind}", 0)
    fresh = [
        m
        for m in context.stores.memories.active(kind)
        if m.id > done and m.source not in (PERSON, CONDENSED) and not m.untrusted
    ]
    if len(fresh) < WORTH_CONDENSING or SHELVES[kind].single:
        return []
    room = min(context.window.share(0.3), 2 * context.settings.compaction_max_tokens)
    return [memory for memory in fresh if (room := room - len(memory.text.encode()) - 3) >= 0]


def condense(batch: list[Memory], context: Context) -> None:
    stores, kind = context.stores, batch[0].kind
    answer = context.ask("condense", Condensed, alone=True, lines=[memory.text for memory in batch])
    lines, replaced = faithful_part(batch, answer.lines if answer else [])
    stores.ledger.set(f"condensed:{kind}", batch[-1].id)
    if sum(map(len, lines)) + len(lines) >= sum(len(memory.text) + 1 for memory in replaced):
        stores.ledger.record(
            "error", error=f"Condensing {kind}.md gave nothing shorter and true, so every line is kept."
        )
        return
    stores.memories.archive(replaced)
    for line in lines:
        stores.memories.add(kind, line, CONDENSED)
    stores.ledger.record("compaction", reason=f"{kind}.md was condensed", archived=len(replaced), added=len(lines))


def faithful_part(batch: list[Memory], lines: list[str]) -> tuple[list[str], list[Memory]]:
    """The new lines that invent nothing, and the old ones that one of those really covers."""
    known = set().union(*(stems(memory.text) for memory in batch))
    unchanged = {plain(memory.text) for memory in batch} & set(map(plain, lines))
    true = [line for line in dict.fromkeys(lines) if len(line) <= ITEM_CHARS and covers(known, stems(line))]
    replaced = [
        m for m in batch if plain(m.text) not in unchanged and any(covers(stems(line), stems(m.text)) for line in true)
    ]
    used = [line for line in true if any(covers(stems(line), stems(memory.text)) for memory in replaced)]
    return [line for line in used if plain(line) not in unchanged], replaced


def covers(words: set[str], claim: set[str]) -> bool:
    """Whether most of a claim's words, and all of its numbers, are among the words."""
    missing = claim - words
    return bool(claim) and all(word.isalpha() for word in missing) and len(missing) <= (1 - FAITHFUL) * len(claim)
