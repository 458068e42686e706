"""How long to wait between two cycles."""

import psutil

from graph import vitals
from graph.state import AgentState
from settings import Settings

LONGEST_REST_MS = 3_600_000
FOCUS_CAP_MS = 4000
CONTINUOUS_CAP_MS = 5000
THROTTLED_MS = 1000


def wait_after(state: AgentState, settings: Settings) -> tuple[float, str]:
    """The wait in seconds, and the reason for it."""
    if (level := state["stall"]["level"]) > 1 and not state["progress"]:
        return min(LONGEST_REST_MS, settings.stuck_rest_ms * 3 ** min(level - 2, 20)) / 1000, "stuck"
    wait = max(settings.tick_delay_ms, state["wait_ms"], vitals.effects(state["vitals"], settings).pause_ms)
    if settings.focus_mode or settings.continuous_mode:
        wait = min(wait, FOCUS_CAP_MS if settings.focus_mode else CONTINUOUS_CAP_MS)
    if 0 < settings.high_load_memory_mb < psutil.Process().memory_info().rss / 2**20:
        return max(2 * wait, THROTTLED_MS) / 1000, "slowed down by memory use"
    return wait / 1000, "resting"
