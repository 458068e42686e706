"""Adds a node and its routes: a JSON file that has just been written is parsed, and the model hears of a fault."""

import json
from typing import Literal

from graph.state import AgentState, Update, failed


def after_execute(state: AgentState) -> Literal["verify", "reflect"]:
    action = state["action"]
    wrote_json = action.get("type") == "write_file" and str(action.get("path")).endswith(".json")
    return "verify" if wrote_json and state["outcome"]["ok"] else "reflect"


def verify(state: AgentState, runtime) -> Update:
    try:
        json.loads(str(state["action"]["content"]))
    except ValueError as error:
        return {"outcome": failed(f"That file is not valid JSON: {error}. Write it again.")}
    return {}


def after_verify(state: AgentState) -> Literal["reflect"]:
    return "reflect"
