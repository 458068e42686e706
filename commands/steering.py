"""`goal`, `feedback`, `pause` and `resume`. They write to the ledger, where a run finds them."""

from dataclasses import asdict
from pathlib import Path

from commands.homes import open_stores, within_limit
from commands.output import say, say_json
from stores.goals import Goal
from stores.instructions import read_instructions
from stores.mailbox import MailKind
from stores.memories import PERSON
from stores.problem import Problem

CLOSED_GOALS_SHOWN = 20


def manage_goals(flag: Path | None, words: list[str], check: str, as_json: bool) -> None:
    verb, rest = words[0], words[1:]
    closing = verb in ("done", "drop") and len(rest) <= 1
    stores, settings = open_stores(flag, create=words != ["list"] and not closing)
    with stores:
        goals = stores.goals
        goals.follow(read_instructions(stores.home.instructions).goals)
        if words == ["list"]:
            shown = [*(goal for goal in goals.latest(CLOSED_GOALS_SHOWN) if goal.status != "open"), *goals.open()]
        elif closing:
            if not (rest and rest[0].isdecimal() and len(rest[0]) < 18):
                raise Problem(f"`goal {verb}` needs a goal's number.", "`mindloop goal list` shows them.")
            if (goal := goals.get(int(rest[0]))).status == "open":
                goals.close(goal, "done" if verb == "done" else "dropped", "Closed by the person.")
            shown = [goals.get(goal.id)]
        else:
            shown = [goals.add(within_limit(" ".join(rest if verb == "add" else words), settings), PERSON, check)]
        stores.ledger.commit(durable=True)
    if as_json:
        say_json([asdict(goal) for goal in shown] if words == ["list"] else asdict(shown[0]))
    else:
        say("\n".join(map(goal_line, shown)) or "There are no goals.")


def goal_line(goal: Goal) -> str:
    status = "aside" if goal.status == "open" and goal.aside_until else goal.status
    return f"{goal.id:>3}  {status:<7} {goal.text}  (from {goal.source})" + (
        f"\n{'':13}{goal.note}" if goal.note else ""
    )


def give_feedback(flag: Path | None, thumb: MailKind, text: str, cycle: int | None) -> None:
    stores, settings = open_stores(flag)
    with stores:
        number = stores.ledger.cycle if cycle is None else cycle
        if not 0 < number <= stores.ledger.cycle or (step := stores.trail.at(number)) is None:
            raise Problem(f"There is no cycle {number}.", f"The agent has finished {stores.ledger.cycle}.")
        stores.mailbox.post(thumb, text and within_limit(text, settings), step.cycle)
    say(f"Thumbs {thumb} for cycle {step.cycle}: {step.line}")


def set_paused(flag: Path | None, *, paused: bool) -> None:
    stores, _ = open_stores(flag)
    with stores:
        stores.ledger.set("paused", paused)
        stores.ledger.commit(durable=True)
    if paused:
        say("Paused after the current cycle, until `mindloop resume`.")
    else:
        say("Going on." if stores.home.runner() else "No longer paused. Start it with `mindloop run`.")
