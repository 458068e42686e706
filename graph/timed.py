"""Fills a run of a set length: the goal is deepened once it is met, and the end is kept for a write-up."""

from datetime import datetime

from graph.context import Context
from graph.prompts import note
from stores.goals import DEADLINE, Goal
from stores.memories import AGENT
from stores.words import clip

WRITE_UP_SHARE = 0.1
LONGEST_WRITE_UP = 900
WRITE_UP_CYCLES = 4


class TimedRun:
    def __init__(self, context: Context, seconds: float) -> None:
        self._context, self._goals, self._seconds = context, context.stores.goals, seconds
        self._began = context.clock.now()
        self._cycle_seconds = 0.0
        self.ends = context.deadline = self._began + seconds
        self._root: Goal | None = None
        self._write_up: Goal | None = None
        self.close()

    @property
    def write_up_at(self) -> float:
        reserve = max(min(WRITE_UP_SHARE * self._seconds, LONGEST_WRITE_UP), WRITE_UP_CYCLES * self._cycle_seconds)
        return self.ends - min(reserve, self._seconds / 2)

    @property
    def next_alarm(self) -> float:
        return self.ends if self._write_up else self.write_up_at

    def is_over(self) -> bool:
        written = self._write_up and self._goals.get(self._write_up.id).status != "open"
        return bool(written) or self._context.clock.now() >= self.ends

    def steer(self, last_cycle_seconds: float) -> None:
        """Call it before each cycle."""
        self._cycle_seconds += 0.3 * (last_cycle_seconds - self._cycle_seconds)
        goals, now = self._goals, self._context.clock.now()
        if self._write_up:
            return
        given = self._context.stores.ledger.get("goals of the run", {}).values()
        self._root = next((goal for goal in goals.open() if goal.persons), self._root) or next(
            map(goals.get, given), None
        )
        if now >= self.write_up_at:
            file = self._artifact(f"write-up-{datetime.fromtimestamp(self._began):%Y-%m-%d-%H%M}.md")
            self._write_up = goals.add(note.write_up(file), DEADLINE)
        elif self._root and not goals.open() and goals.get(self._root.id).status == "done":
            file = self._artifact(f"deeper-{goals.latest(1)[0].id}.md")
            goals.add(note.deepen(clip(self._root.text, 150), file), AGENT)

    def _artifact(self, name: str) -> str:
        return self._context.policy.name(self._context.stores.home.artifacts / name)

    def close(self) -> None:
        """A write-up that was not finished in time must not outlive its run."""
        for goal in self._goals.open():
            if goal.source == DEADLINE:
                self._goals.close(goal, "dropped", "The run ended.")
