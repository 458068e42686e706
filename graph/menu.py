"""What the next reply may choose from. A small model ignores advice, but it cannot ignore a schema."""

import os
import re
from itertools import islice
from pathlib import Path
from typing import Any

from actions.finishing import ASKS_FOR_CHANGE, CHANGING, located, requests_of
from actions.provenance import addresses_in
from actions.reading import searchable, visible
from graph.context import Context
from graph.state import AgentState
from stores.goals import Goal
from stores.tree import walk

Menu = dict[str, dict[str, list[str]]]
"""The actions on offer and, for some of their arguments, the only values allowed."""

SMALL_MODEL = 3.5e9
SIZE_IN_NAME = re.compile(r"(?<![a-z\d.])(\d+(?:\.\d+)?)([bm])(?![a-z])")
GUIDED_STEPS = 8
MOST_CHOICES = 40
LONGEST_OWN_NOTE = 600
LONGEST_LINE = 160
ASKS_FOR_NEW_TEXT = re.compile(r"\b(?:create|(?:re|over)?write|save|record|store|copy|sort|translate)\b", re.IGNORECASE)
ASKS_FOR_DELETION = re.compile(r"\b(?:delete|remove|erase|clean|rename|move)\b", re.IGNORECASE)
AIMLESS = ("observe", "read_self", "recall", "rest", "say", "self_dialogue", "write_journal")
ABOUT_ITSELF = ("read_self", "write_skill")


def menu(state: AgentState, context: Context) -> Menu:
    """What has just led nowhere is left out for a turn, and so is what cannot make sense now."""
    recent = context.stores.trail.recent(6)
    stalled = [step for step in recent if step.cycle >= state["stall"]["since"] and not step.progress]
    marks = [step.fingerprint for step in stalled]
    spent = {step.type for step in stalled[-3:] if step.ok or marks.count(step.fingerprint) > 1} - {"finish_goal"}
    whole: Menu = {
        name: {} for name, kind in context.catalog.kinds.items() if name not in spent and kind.offered(context)
    }
    if not is_guided(context):
        return whole
    offer = _grounded(whole, context)
    if context.goal is None:
        offer = _exploring(offer, context)
    elif state["stall"]["level"] == 0 and state["stall"]["errors"] < 2:
        offer = _in_order(offer, context.goal, context)
    return offer or whole


def is_guided(context: Context) -> bool:
    if context.settings.guidance != "auto":
        return context.settings.guidance == "on"
    size = context.model.parameters
    if not size and (named := SIZE_IN_NAME.search(context.model.name.lower())):
        size = float(named[1]) * {"b": 1e9, "m": 1e6}[named[2]]
    return 0 < size < SMALL_MODEL


def _read_lately(context: Context) -> list[str]:
    """The files that were read for this goal and are still in the window as they are on disk."""
    began = context.transcript.messages[0].cycle if context.transcript.messages else 0
    began = max(began, context.state["stall"]["fresh"]) if context.goal else began
    read: dict[str, None] = {}
    for step in context.stores.trail.recent(MOST_CHOICES):
        if step.cycle >= began and step.type == "read_file":
            read[step.target] = None
        elif step.ok and step.type in CHANGING:
            read.pop(step.target, None)
    return list(read)


def _grounded(whole: Menu, context: Context) -> Menu:
    """In a small folder, only a file that exists and would be news can be read, and an edit quotes a real line."""
    policy, offer = context.policy, dict(whole)
    entries = list(islice(visible(context, walk(policy.roots, per_folder=2 * MOST_CHOICES)), 2 * MOST_CHOICES))
    files = [policy.name(entry.path) for entry in entries if not entry.folder]
    read = [
        name
        for name in _read_lately(context)
        if os.path.isfile(policy.base / name) and policy.readable(policy.resolve(name))
    ]
    if len(entries) < 2 * MOST_CHOICES:
        named = located(context, requests_of(context, context.goal))[0] if context.goal else []
        _allow(offer, "read_file", path=[name for name in dict.fromkeys([*named, *files]) if name not in read])
        _allow(offer, "delete_file", path=files)
        if not files:
            offer.pop("search_files", None)
        _allow(offer, "read_file_range", path=[name for name in files if _size(policy.base / name) > context.room / 2])
        _allow(
            offer,
            "list_dir",
            path=[policy.name(path) for path in (*policy.roots, *(e.path for e in entries if e.folder))],
        )
    editable = [name for name in read if policy.writable(policy.resolve(name))]
    _allow(offer, "edit_code", path=editable[-3:])
    lines = [
        line.strip().rstrip(",;")
        for name in editable[-3:]
        for line in searchable(context, policy.resolve(name)).split("\n")
    ]
    if "edit_code" in offer and len(lines) <= MOST_CHOICES and all(len(line) <= LONGEST_LINE for line in lines):
        _allow(
            offer, "edit_code", old_text=[line for line in lines if lines.count(line) == 1 and re.search(r"\w", line)]
        )
    return offer


def _size(path: Path) -> int:
    return path.stat().st_size if os.path.isfile(path) else 0


def _allow(offer: Menu, action: str, **values: list[str]) -> None:
    if action in offer and all(values.values()):
        offer[action] = offer[action] | values
    else:
        offer.pop(action, None)


def _exploring(grounded: Menu, context: Context) -> Menu:
    """With no goal, a small model may look at what is new. Once it only thinks, replan gives it a project."""
    visited = {step.target for step in context.stores.trail.recent(MOST_CHOICES)}
    offer = {name: values for name, values in grounded.items() if name not in (*CHANGING, *AIMLESS)}
    if paths := offer.get("read_file", {}).get("path"):
        _allow(offer, "read_file", path=[name for name in paths if name not in visited])
    if "path" in offer.get("list_dir", {}):  # the folders are small, so the head of the prompt lists them
        del offer["list_dir"]
    return offer | {"think": {}}


def _in_order(grounded: Menu, goal: Goal, context: Context) -> Menu:
    """At the start of a goal: read the files and pages that it names, then make the change that it asks for."""
    steps = context.stores.trail.towards(goal.id, GUIDED_STEPS)
    if len(steps) >= GUIDED_STEPS:
        return grounded
    asked, changed = requests_of(context, goal), context.stores.snapshots.changed_for(goal.id)
    existing, absent = located(context, asked)
    visited = {step.target for step in steps}
    leads = [name for name in located(context, " ".join(context.state["suggestions"]))[0] if not steps]
    for action, argument, named in (
        ("read_file", "path", existing or leads),
        ("fetch_url", "url", addresses_in(goal.text)),
    ):
        if (unread := [name for name in named if name not in visited]) and action in grounded and not changed:
            return {action: {argument: unread}}
    if not absent and (changed or not ASKS_FOR_CHANGE.search(asked)):
        return grounded
    kinds = context.catalog.kinds
    offer = {name: values for name, values in grounded.items() if not kinds[name].idle and name not in ABOUT_ITSELF}
    if steps and steps[-1].ok and steps[-1].type == "read_file" and "search_files" in offer:
        offer.pop("read_file", None)  # or it reads every file in turn; a search says which are worth it
    if absent:
        offer = {name: values for name, values in offer.items() if name not in CHANGING}
        return offer | {"write_file": {"path": absent}}
    if existing and not ASKS_FOR_NEW_TEXT.search(asked):  # a rewrite from memory tends to lose lines
        offer.pop("write_file", None)
        _allow(offer, "append_file", path=existing)
    if not ASKS_FOR_DELETION.search(asked):
        offer.pop("delete_file", None)
    return offer


def as_schema(offer: Menu, context: Context) -> dict[str, Any]:
    choices, own_work = [], is_guided(context) and not (context.goal and context.goal.persons)
    for name, allowed in offer.items():
        schema = context.catalog.schema(name)
        properties = schema["properties"] | {key: {"type": "string", "enum": values} for key, values in allowed.items()}
        if allowed and name == "read_file":
            del properties["line"]
        if own_work and "content" in properties:  # with no request to meet, a small model writes on without end
            properties["content"] = {"type": "string", "maxLength": LONGEST_OWN_NOTE}
        choices.append(context.stores.ledger.secrets.mask(schema | {"properties": properties}))
    return {"anyOf": choices}
