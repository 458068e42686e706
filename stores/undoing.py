"""Takes back the agent's changes to files: all of those that are named, or none."""

import re
import stat
from contextlib import suppress
from pathlib import Path

from stores.bundle import Stores
from stores.changes import Change, net
from stores.memories import PERSON
from stores.past import is_content
from stores.problem import Problem
from stores.rewinding import INHERITED
from stores.snapshots import holds
from stores.versions import UNKEPT

NAMED_FILES = 8
NOTHING_CHANGED = "Nothing was changed."
PLAIN_PATH = re.compile(r"[\w./-]+")
"""The agent chose the names, and the note about them speaks as the person. So they may not hold words of their own."""


def undo(stores: Stores, cycle: int | None = None, goal: int | None = None) -> list[Change]:
    """By default, the last cycle whose changes still stand. Gives what was done to each file."""
    ledger, snapshots = stores.ledger, stores.snapshots
    with ledger.transaction():
        ledger.write("DELETE FROM meta WHERE FALSE")  # takes the write lock, so a live run's next change has to wait
        if snapshots.running_command() is not None:
            raise Problem("A command of the agent's has not ended.", "Let the run finish that cycle, then undo.")
        changes, what = _chosen(stores, cycle, goal)
        steps = _steps(stores, changes)
        done: list[Change] = []
        try:
            for step in steps:
                if not snapshots.revert(step):
                    raise Problem(f"{step.path} has changed since.", NOTHING_CHANGED)
                done.append(step)
        except BaseException:
            for step in reversed(done):
                with suppress(OSError):
                    snapshots.apply(step, None, "undo")
            raise
        names = [step.path for step in steps if not step.folder and PLAIN_PATH.fullmatch(step.path)][:NAMED_FILES]
        note = f"The person undid your changes of {what}, so these files are as they were before: {', '.join(names)}"
        stores.memories.add("episode", note, PERSON)
        ledger.note("undo", of=what, changes=[change.id for change in changes], paths=names)
    ledger.commit(durable=True)
    return [step.reverse() for step in steps]


def _chosen(stores: Stores, cycle: int | None, goal: int | None) -> tuple[list[Change], str]:
    ledger = stores.ledger
    if cycle is not None and goal is not None:
        raise Problem("Both a cycle and a goal are given.", "Name one of them.")
    undone = {number for event in ledger.latest("undo", -1) for number in event.data["changes"]}
    changes = stores.snapshots.changes(cycle or 0, cycle, goal=goal and stores.goals.get(goal).id)
    standing = [change for change in changes if change.id not in undone]
    if goal is None and standing:
        cycle = standing[-1].cycle
        standing = [change for change in standing if change.cycle == cycle]
    what = f"goal {goal}" if goal is not None else f"cycle {cycle}" if cycle is not None else "any cycle"
    if not standing:
        reason = "Its changes are undone already." if changes else "`mindloop diff 0` shows what has changed."
        raise Problem(f"There is nothing to undo in {what}.", reason)
    return standing, what


def _steps(stores: Stores, changes: list[Change]) -> list[Change]:
    """One change for each path, in the order in which to revert them, after making sure that each can be."""
    snapshots, inherited = stores.snapshots, stores.ledger.get(INHERITED, 0)
    latest: dict[str, Change] = {}
    edited = set()
    for change in changes:
        if change.id <= inherited and not is_content(change.path):
            what = f"{change.path} was changed by the agent that this one is a copy of."
            raise Problem(what, f"{NOTHING_CHANGED} Undo it in that agent's home.")
        if change.path in latest and latest[change.path].after != change.before:
            edited.add(change.path)  # by somebody else, between two of these changes
        latest[change.path] = change
    steps = [step for step in reversed(net(changes)) if not _is_back(snapshots.location(step), step)]
    going = {snapshots.location(step) for step in steps if step.before is None}
    for step in steps:
        path = snapshots.location(step)
        if str(step.before).startswith(UNKEPT):
            raise Problem(f"{step.path} was too large to keep a copy of.", NOTHING_CHANGED)
        leaving = step.new.kind == stat.S_IFDIR != step.old.kind
        if not holds(path, step.new) or (leaving and not going.issuperset(path.iterdir())):
            edited.add(step.path)
    if names := sorted(edited & {step.path for step in steps}):
        what = f"Undoing that would overwrite a later edit to {', '.join(names[:NAMED_FILES])}."
        raise Problem(what, f"{NOTHING_CHANGED} Undo the later cycles first, or take back the edit yourself.")
    return steps


def _is_back(path: Path, step: Change) -> bool:
    return step.before != step.after and holds(path, step.old) and not holds(path, step.new)
