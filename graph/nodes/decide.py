"""Chooses one action. This is the only model call of an ordinary cycle."""

from langgraph.runtime import Runtime

from actions.catalog import label
from graph import appraisal
from graph.briefing import SHORT_GOAL
from graph.context import Context
from graph.decisions import decision_schema, split_decision
from graph.prompts import note, render
from graph.state import AgentState, Update, failed
from stores.words import clip


def decide(state: AgentState, runtime: Runtime[Context]) -> Update:
    context = runtime.context
    offered, goal = menu(state, context), context.goal
    question = render("decide", goal=goal and clip(goal.text, SHORT_GOAL), may_finish="finish_goal" in offered)
    answer = context.asker.ask(question, decision_schema(context.catalog.schema(offered)))
    context.transcript.adopt(answer.prompt)
    if not (chosen := split_decision(answer.value)):
        context.stores.ledger.record("error", error="The model's reply was unusable.", reply=clip(answer.text, 300))
        return {"outcome": failed(note.cut_off() if answer.cut_off else note.unusable(), "unusable")}
    context.transcript.append("assistant", answer.text)
    update: Update = {"decision": chosen[0], "action": chosen[1]}
    context.state = state | update
    if appraisal.is_runaway(context.state, context):
        update["outcome"] = failed(note.runaway(label(chosen[1])), "runaway")
    return update


def menu(state: AgentState, context: Context) -> list[str]:
    """The actions that the reply may choose from.

    A small model ignores a warning but cannot ignore a schema, so what has just led nowhere is left out for a turn.
    """
    stalled = [
        step for step in context.stores.trail.recent(6) if step.cycle >= state["stall"]["since"] and not step.progress
    ]
    marks = [step.fingerprint for step in stalled]
    spent = {step.type for step in stalled[-3:] if step.ok or marks.count(step.fingerprint) > 1} - {"finish_goal"}
    return [name for name, kind in context.catalog.kinds.items() if name not in spent and kind.offered(context)]
