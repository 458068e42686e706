"""Closing a goal, which takes evidence from the ledger and not the model's word."""

import os
import re
from contextlib import suppress
from itertools import islice

from actions.base import Action, Result, World
from stores.goals import Goal
from stores.problem import Problem
from stores.tree import walk
from stores.words import clip

FILE_NAME = re.compile(r"(?<![\w/:.@-])(?:[\w.-]+/)*[\w-][\w.-]*\.[A-Za-z][A-Za-z0-9]{0,7}(?![\w/(])")
FAMILIAR = re.compile(r"/|\.(?:md|txt|json|csv|py|toml|ya?ml|ini|html|sh|log)$")
# English only. In other languages the checks on named files still hold.
ASKS_FOR_CHANGE = re.compile(
    r"(?:^|[.,;:!?]\s+|\b(?:and|then|please|to)\s+)"
    r"(?:write|save|record|create|add|append|change|edit|fix|update|replace|set|delete|remove|copy|put|store|turn"
    r"|make|rename|correct|raise|lower|increase|decrease|enable|disable|insert|move|note)\b",
    re.IGNORECASE | re.MULTILINE,
)
CHANGING = ("write_file", "append_file", "edit_code", "delete_file")
MOST_NAMES = 12
LONGEST_NOTE = 600
PATIENCE = 4
"""After this many steps the model may know better than to change anything: what was asked for can be so already."""
CLAIMS_WRITING = re.compile(r"\b(?:wrote|written|saved|created|updated|edited|changed|appended|added)\b", re.IGNORECASE)


def named_files(text: str) -> list[str]:
    names = (name.removeprefix("./") for name in FILE_NAME.findall(text) if FAMILIAR.search(name))
    return [name for name in dict.fromkeys(names) if "." not in name.partition("/")[0] or "/" not in name]


def located(world: World, text: str) -> tuple[list[str], list[str]]:
    """The files that a text names: those that exist, and those that could be written but never were."""
    policy, existing, absent = world.policy, [], []
    for name in named_files(text)[:MOST_NAMES]:
        with suppress(Problem):
            places = [policy.resolve(place) for place in (name, *(str(root / name) for root in policy.roots))]
            if "/" not in name:  # a bare name may be a file in any folder
                nearby = islice(walk(policy.roots, per_folder=200), 500)
                places += [entry.real for entry in nearby if entry.location.endswith(f"/{name}")]
            if found := [path for path in places if policy.readable(path) and os.path.exists(path)]:
                existing += [policy.name(path) for path in found[:1] if os.path.isfile(path)]
            elif not any(map(world.stores.snapshots.ever_changed, places)):
                absent += [policy.name(path) for path in places[: 1 if "/" in name else 2] if policy.writable(path)][:1]
    return existing, absent


def requests_of(world: World, goal: Goal) -> str:
    """A goal's text, and the short notes that were read for it, since those can hold the real request."""
    read = [
        step.cycle for step in world.stores.trail.towards(goal.id, PATIENCE) if step.type == "read_file" and step.ok
    ]
    results = [event.data for cycle in read for event in world.stores.ledger.of_cycle(cycle, "result")]
    notes = [result["text"] for result in results if len(result["text"]) < LONGEST_NOTE and not result["untrusted"]]
    return "\n".join([goal.text, *notes])


def lacking(world: World, goal: Goal, claim: str = "") -> Problem | None:
    """What stands between a goal and its end."""
    changed = world.stores.snapshots.changed_for(goal.id)
    absent = located(world, claim)[1] if CLAIMS_WRITING.search(claim) else []
    # A name with no folder may be no file of the agent's at all, so only a claim to have written it counts.
    absent += located(world, " ".join(name for name in named_files(f"{goal.text} {claim}") if "/" in name))[1]
    if absent:
        return Problem(f"The goal is not done: {absent[0]} was never written.", "Write it with write_file.")
    steps = world.stores.trail.towards(goal.id)
    tried = any(step.type in CHANGING for step in steps[-PATIENCE:])
    if not changed and (tried or (CLAIMS_WRITING.search(claim) and named_files(claim))):
        return Problem("The goal is not done: you have changed no file for it.", "Make the change first.")
    if not changed and not any(step.ok and (step.progress or step.type == "say") for step in steps):
        return Problem("The goal is not done: nothing has been done for it yet.", "Take a step towards it first.")
    return None


def looks_met(world: World, goal: Goal) -> bool:
    """Whether the ledger shows what the goal seems to ask for."""
    if lacking(world, goal):
        return False
    patient = len(world.stores.trail.towards(goal.id, PATIENCE)) < PATIENCE
    changed = world.stores.snapshots.changed_for(goal.id)
    return bool(changed) or not patient or not ASKS_FOR_CHANGE.search(requests_of(world, goal))


class FinishGoal(Action):
    """The goal is done."""

    uncertain: str = ""

    @classmethod
    def offered(cls, world: World) -> bool:
        return world.goal is not None and looks_met(world, world.goal)

    def run(self, world: World) -> Result:
        if (goal := world.goal) is None:
            raise Problem("There is no goal to finish.", "Choose something useful to do.")
        if problem := lacking(world, goal, world.summary):
            raise problem
        note = self._note(world, goal)
        world.stores.goals.close(goal, "done", note)
        world.stores.memories.add("usefulness", f"Done: {clip(goal.text, 140)} {note}")
        return Result("That goal is finished.", {"goal": goal.id, "note": note})

    def _note(self, world: World, goal: Goal) -> str:
        produced = [
            world.policy.name(world.stores.home.root / name) for name in world.stores.snapshots.changed_for(goal.id)
        ]
        last_step = {step.target: step.type for step in world.stores.trail.towards(goal.id) if step.ok}
        checked = [name for name in produced if last_step.get(name, "").startswith("read_file")]
        doubt = self.uncertain or ("no more was noted" if checked == produced != [] else "the result was not checked")
        return (
            f"Produced: {clip(', '.join(produced) or f'no file; {world.summary}', 130)}. "
            f"Validated: {clip('read back ' + ', '.join(checked), 80) if checked else 'nothing'}. "
            f"Uncertain: {clip(doubt, 100).rstrip('.')}."
        )
