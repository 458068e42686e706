"""Breaks a runaway: first with a new plan and, if that fails too, by setting the goal aside."""

from typing import Any

from langgraph.runtime import Runtime

from actions.requests import named_files
from graph.context import Context
from graph.decisions import closed
from graph.prompts import note, render
from graph.state import AgentState, PlanStep, Update
from stores.memories import AGENT
from stores.words import clip, stems

MOST_STEPS = 4
ASIDE_CYCLES = 4


def replan(state: AgentState, runtime: Runtime[Context]) -> Update:
    context = runtime.context
    in_need_of_a_project = context.goal is None and context.guided  # it has nothing else to do after a rest
    return (
        new_plan(state, context) if state["stall"]["level"] <= 1 or in_need_of_a_project else give_way(state, context)
    )


def new_plan(state: AgentState, context: Context) -> Update:
    goal = context.goal
    if goal is None and context.guided:  # its steps follow from the project, and its own would only mislead it
        return {"plan": [], "goal": next_question(context)}
    actions = [name for name, kind in context.catalog.kinds.items() if not kind.idle]
    question = render("replan", reason=state["runaway"], goal=goal and clip(goal.text, 300), most=MOST_STEPS)
    answer = context.asker.ask(question, _schema(actions, with_project=goal is None)).value or {}
    steps = answer.get("steps")
    plan: list[PlanStep] = [
        PlanStep(action=step["action"], about=clip(str(step.get("about", "")), 120))
        for step in (steps if isinstance(steps, list) else [])
        if isinstance(step, dict) and step.get("action") in actions
    ][:MOST_STEPS]
    if context.untrusted:
        plan = [{**step, "source": context.untrusted} for step in plan]
    context.stores.ledger.record("plan", reason=state["runaway"], steps=plan)
    if goal is None and (project := adopt_project(str(answer.get("project") or ""), context)):
        return {"plan": plan, "goal": project}
    return {"plan": plan}


def next_question(context: Context) -> int | None:
    """An open question as a project or, if none is new, one that the model makes up."""
    for question in context.stores.memories.active("open_questions")[-3:]:
        if not question.untrusted and (project := adopt_project(question.text, context)):
            context.stores.memories.archive([question])
            return project
    return adopt_project(context.ask_text("project", turn=context.random().randrange(1000)), context)


def adopt_project(text: str, context: Context) -> int | None:
    """Make it the agent's own goal, unless it was tried lately or a page may have put it in the model's head."""
    goals, text = context.stores.goals, clip(text, 240)
    tried = any(len(stems(text) - stems(goal.text)) <= 0.2 * len(stems(text)) for goal in goals.latest(12))
    if tried or len(text.split()) < 3 or context.transcript.untrusted:
        return None
    if not any("/" in name for name in named_files(text)):  # without a file to show, nothing says when it is done
        file = context.stores.home.artifacts / f"project-{context.state['cycle']}.md"
        text = note.project(text.rstrip("."), context.policy.name(file))
    return goals.add(text, AGENT).id


def give_way(state: AgentState, context: Context) -> Update:
    """The person's goal stays open, and comes round again. The agent's own is dropped."""
    if goal := context.goal:
        why = note.set_aside(clip(goal.text, 200), state["runaway"])
        if goal.persons:
            context.stores.goals.set_aside(goal, state["cycle"] + 1 + ASIDE_CYCLES, why)
        else:
            context.stores.goals.close(goal, "dropped", why)
        context.remember("mistakes", why)
        context.transcript.tell(why)
    return {"plan": []}


def _schema(actions: list[str], with_project: bool) -> dict[str, Any]:
    step = closed({"action": {"type": "string", "enum": actions}, "about": {"type": "string", "maxLength": 80}})
    project = {"project": {"type": "string", "maxLength": 160}} if with_project else {}
    return closed({**project, "steps": {"type": "array", "items": step, "minItems": 1, "maxItems": MOST_STEPS}})
