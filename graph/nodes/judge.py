"""Gives a second opinion on the whole action. An unreadable verdict is a veto."""

import json
from typing import Any

from langgraph.runtime import Runtime
from pydantic import BaseModel, Field, StrictBool

from actions.catalog import label
from graph.appraisal import was_disliked
from graph.context import Context
from graph.prompts import note
from graph.state import AgentState, Update, failed
from stores.words import clip


class Verdict(BaseModel):
    approved: StrictBool
    advice: str = Field("", json_schema_extra={"maxLength": 120})


def judge(state: AgentState, runtime: Runtime[Context]) -> Update:
    context = runtime.context
    action, goal = json.dumps(state["action"], ensure_ascii=False), context.goal
    about: dict[str, Any] = {"action": action, "goal": goal and clip(goal.text, 300), "disliked": was_disliked(context)}
    verdict = context.ask("judge", Verdict, **about)
    if verdict and verdict.approved:
        return {}
    veto = note.vetoed(clip(verdict.advice, 300) if verdict else "")
    context.stores.ledger.record("audit", action=label(state["action"]), status="vetoed", detail=veto)
    return {"outcome": failed(veto, "vetoed")}
