"""Looks back: sums up, keeps the facts that were read, and sets the agent a goal if it has none."""

from langgraph.runtime import Runtime
from pydantic import BaseModel

from graph.context import Context
from graph.decisions import brief, few
from graph.nodes.learn import as_source
from graph.nodes.replan import adopt_project
from graph.prompts import note
from graph.state import AgentState, Update
from stores.words import clip, stems, whole_sentences

OWN_GOAL_CYCLES = 24
GROUNDED = 0.7


class Reflection(BaseModel):
    summary: str = brief(240)
    facts: list[str] = few(2, 160)
    open_question: str = brief(120)
    inner_voice: str = brief(120)


class ReflectionWithGoal(Reflection):
    goal: str = brief(160)


def deep_reflect(state: AgentState, runtime: Runtime[Context]) -> Update:
    context, goals = runtime.context, runtime.context.stores.goals
    stale = [goal for goal in goals.open() if goal.source == "agent" and state["cycle"] - goal.cycle >= OWN_GOAL_CYCLES]
    wants_goal = all(goal in stale or goal.aside_until for goal in goals.open())
    shape = ReflectionWithGoal if wants_goal else Reflection
    reflection = context.ask("deep_reflect", shape, older=older_memories(context), wants_goal=wants_goal)
    for goal in stale:
        goals.close(goal, "dropped", f"Not finished in {OWN_GOAL_CYCLES} cycles.")
    if reflection is None:
        return {}
    for kind in ("self_summary", "working_summary"):
        context.remember(kind, whole_sentences(reflection.summary))
    for fact in reflection.facts:
        if source := source_of(fact, context):
            context.remember("long_term", fact, as_source(source))
    if reflection.open_question.strip().endswith(("?", "？")):
        context.remember("open_questions", reflection.open_question)
    if voice := context.remember("inner", whole_sentences(reflection.inner_voice)):
        context.stores.ledger.record("thought", voice="inner", text=voice.text)
        context.transcript.tell(note.conclusion(voice.text))
    if isinstance(reflection, ReflectionWithGoal):
        adopt_project(reflection.goal, context)
    return {}


def older_memories(context: Context) -> list[str]:
    """What is related to the present work, from before this transcript. The archive is searched too."""
    cue = " ".join([context.goal.text if context.goal else "", context.summary])
    began = context.transcript.messages[0].cycle if context.transcript.messages else 0
    found = [hit.memory for hit in context.recall.search(clip(cue, 400), 20)]
    unseen = [
        m for m in found if m.cycle < began and not m.untrusted and f"memory {m.id}" not in context.transcript.told
    ]
    return [clip(memory.text, 160) for memory in unseen[:3]]


def source_of(fact: str, context: Context) -> str:
    """Where in the recent results a fact was read. One that is in none of them was made up, and is not kept."""
    words = stems(fact)
    numbers = {word for word in words if not word.isalpha()}
    for event in reversed(context.stores.ledger.latest("result", OWN_GOAL_CYCLES)):
        read = stems(event.data["text"]) if event.data["source"] else set()
        if len(words) > 1 and numbers <= read and len(words & read) >= GROUNDED * len(words):
            return str(event.data["source"])
    return ""
