"""Appraises the outcome: whether it was progress, what it does to the vitals and the plan, and whether to replan."""

from langgraph.runtime import Runtime

from graph import appraisal, vitals
from graph.context import Context
from graph.prompts import note
from graph.state import AgentState, PlanStep, Update
from stores.trail import Footstep
from stores.words import stems

FULL_ENOUGH = 0.88


def reflect(state: AgentState, runtime: Runtime[Context]) -> Update:
    context = runtime.context
    step = appraisal.footstep(state, context)
    context.stores.trail.add(step)
    stall, runaway = appraisal.escalate(state, step, context)
    if step.ok and not step.progress and not runaway and (stall["idle"] > 1 or step.target):
        context.transcript.tell(note.nudge())
    update: Update = {
        "progress": step.progress,
        "stall": stall,
        "runaway": runaway,
        "vitals": vitals.after_cycle(state["vitals"], happening(state, step), context.settings),
        "due": due(state, step, stall["level"], context),
    }
    if state["plan"] and serves(step, state["plan"][0]):
        update["plan"] = state["plan"][1:]
    return update


def happening(state: AgentState, step: Footstep) -> vitals.Happening:
    if not step.ok and not (state["outcome"] and state["outcome"].get("status") == "queued"):
        return "failure" if state["action"] else "unusable"
    if step.ok and step.type in ("rest", "finish_goal"):
        return "rest" if step.type == "rest" else "goal done"
    return "progress" if step.progress else "nothing new"


def serves(step: Footstep, planned: PlanStep) -> bool:
    """Whether a step was the planned one: the same action, done well, on something that the plan names."""
    common = stems("workspace artifacts md txt")
    named, touched = stems(planned["about"]) - common, stems(step.target) - common
    return step.ok and step.type == planned["action"] and (not named or not touched or bool(named & touched))


def due(state: AgentState, step: Footstep, level: int, context: Context) -> list[str]:
    names = set(state["due"])
    if level > 1:  # a resting agent has nothing to look back on, and should leave the model alone
        names.clear()
    if state["outcome"] and context.result_of(state["outcome"]).review and context.settings.meta_review_every:
        names.add("meta_review")
    if step.progress and step.type == "read_self" and step.target in ("", "memory", "all") and _summary_is_old(context):
        names.add("deep_reflect")  # which refreshes it
    if context.transcript.size > FULL_ENOUGH * context.window.prompt_room:
        names.add("compact")
    return sorted(names)


def _summary_is_old(context: Context) -> bool:
    period = context.settings.deep_reflect_every
    written = max((memory.cycle for memory in context.stores.memories.active("self_summary")), default=0)
    return period > 0 and context.state["cycle"] - written >= 0.75 * period
