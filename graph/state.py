"""The graph's state: plain JSON values, and few. The transcript and whole results stay in the ledger."""

from typing import Any, NotRequired

from typing_extensions import TypedDict  # on Python 3.11, pydantic makes Studio's schema only from this one

from actions.base import Status


class Outcome(TypedDict):
    ok: bool
    text: str
    """What the model is told. If there is a `result`, only the start of that."""
    status: NotRequired[Status]
    result: NotRequired[int]
    """The ledger event that holds the whole result."""


class Stall(TypedDict):
    """How far the agent is from making progress."""

    idle: int
    """Model calls in a row that gave nothing new."""
    errors: int
    """Failures in a row."""
    level: int
    """0 is fine. At 1 the agent has had to replan. From 2 on it sets its goal aside and rests, longer each time."""
    momentum: int
    """Cycles in a row that made progress."""
    since: int
    """The first cycle that counts when repeats are looked for."""
    fresh: int
    """The cycle of the last fresh start: a new goal, or anything else from the person."""


class PlanStep(TypedDict):
    action: str
    about: str
    source: NotRequired[str]
    """The untrusted text that was in the window when the plan was made."""


class AgentState(TypedDict, total=False):
    # Carried from cycle to cycle
    cycle: int
    transcript: int | None
    """The id of the transcript's last message."""
    goal: int | None
    """The id of the goal that this cycle works on."""
    plan: list[PlanStep]
    """The steps that are left."""
    stall: Stall
    vitals: dict[str, float]
    stimulus: str
    """Changes whenever the person has done something that should wake the agent."""
    notes: dict[str, Any]
    """For a strategy's own use."""

    # Set afresh in each cycle
    open: bool
    """True from a cycle's first node until its last."""
    due: list[str]
    """Which of deep_reflect, meta_review and compact run at the end of this cycle."""
    suggestions: list[str]
    recalled: list[int]
    """Ids of memories for the model to see."""
    decision: dict[str, Any]
    """`cycle_summary` and, if there are any, `memory_updates`."""
    action: dict[str, Any]
    approval: int | None
    """The id of the request that the person approved, if this cycle runs its action."""
    risky: bool
    """Whether the judge sees the action. Worked out from the action, unless the node that chose it says."""
    outcome: Outcome | None
    progress: bool
    runaway: str
    """Why the agent has to replan, if it has to."""
    wait_ms: int
    """A wait that the model asked for."""


Update = AgentState
CARRIED = ("cycle", "transcript", "goal", "plan", "stall", "vitals", "stimulus", "notes")


def failed(text: str, status: Status = "failed") -> Outcome:
    return {"ok": False, "text": text, "status": status}


def calm(cycle: int) -> Stall:
    return {"idle": 0, "errors": 0, "level": 0, "momentum": 0, "since": cycle, "fresh": cycle}
