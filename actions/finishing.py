"""Closing a goal, which takes evidence from the ledger and not the model's word."""

import re
from pathlib import Path

from actions.base import Action, Result, World
from stores.goals import Goal
from stores.problem import Problem
from stores.words import clip

FILE_NAME = re.compile(r"(?<![\w/:.@-])(?:[\w.-]+/)*[\w-][\w.-]*\.[A-Za-z][A-Za-z0-9]{0,7}(?![\w/(])")
FAMILIAR = re.compile(r"/|\.(?:md|txt|json|csv|py|toml|ya?ml|ini|html|sh|log)$")
# English only. In other languages the checks on named files still hold.
ASKS_FOR_CHANGE = re.compile(
    r"(?:^|[.,;:!?]\s+|\b(?:and|then|please|to)\s+)"
    r"(?:write|save|record|create|add|append|change|edit|fix|update|replace|set|delete|remove|copy|put|store|turn)\b",
    re.IGNORECASE,
)
CLAIMS_WRITING = re.compile(r"\b(?:wrote|written|saved|created|updated|edited|changed|appended|added)\b", re.IGNORECASE)


def named_files(text: str) -> list[str]:
    names = (name.removeprefix("./") for name in FILE_NAME.findall(text) if FAMILIAR.search(name))
    return [name for name in dict.fromkeys(names) if "." not in name.partition("/")[0] or "/" not in name]


def unwritten(world: World, text: str) -> list[str]:
    """The files that a text names, which could be written but neither exist nor ever did."""
    policy, absent = world.policy, []
    changed = {Path(name).name for name in (world.stores.snapshots.changed_for(world.goal.id) if world.goal else [])}
    for name in named_files(text):
        places = [policy.resolve(name), *(policy.resolve(str(root / name)) for root in policy.roots)]
        known = any(
            policy.readable(path) and (path.exists() or world.stores.snapshots.ever_changed(path)) for path in places
        )
        if "/" not in name:  # a bare name may be any file that the agent has met
            known = known or name in changed or world.stores.trail.has_met(name)
        if not known and (policy.writable(places[0]) or "/" not in name):
            absent.append(name)
    return absent


def lacking(world: World, goal: Goal, claim: str = "") -> Problem | None:
    """What stands between a goal and its end."""
    changed = world.stores.snapshots.changed_for(goal.id)
    promised = [name for name in unwritten(world, goal.text) if "/" in name]
    claimed = unwritten(world, claim) if CLAIMS_WRITING.search(claim) else []
    if absent := promised or claimed:
        return Problem(f"The goal is not done: {absent[0]} was never written.", "Write it with write_file.")
    if not changed and CLAIMS_WRITING.search(claim) and named_files(claim):
        return Problem("The goal is not done: you have changed no file for it.", "Make the change first.")
    if not changed and not any(
        step.ok and (step.progress or step.type == "say") for step in world.stores.trail.towards(goal.id)
    ):
        return Problem("The goal is not done: nothing has been done for it yet.", "Take a step towards it first.")
    return None


def looks_met(world: World, goal: Goal) -> bool:
    """Whether the ledger shows what the goal seems to ask for."""
    if lacking(world, goal):
        return False
    # After a few steps the model may know better: what was asked for can be so already.
    waiting = ASKS_FOR_CHANGE.search(goal.text) and len(world.stores.trail.towards(goal.id, 4)) < 4
    return not waiting or bool(world.stores.snapshots.changed_for(goal.id))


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
        produced = world.stores.snapshots.changed_for(goal.id)
        last_step = {step.target: step.type for step in world.stores.trail.towards(goal.id) if step.ok}
        checked = [name for name in produced if last_step.get(name, "").startswith("read_file")]
        doubt = self.uncertain or ("no more was noted" if checked == produced != [] else "the result was not checked")
        return (
            f"Produced: {clip(', '.join(produced) or f'no file; {world.summary}', 130)}. "
            f"Validated: {clip('read back ' + ', '.join(checked), 80) if checked else 'nothing'}. "
            f"Uncertain: {clip(doubt, 100).rstrip('.')}."
        )
