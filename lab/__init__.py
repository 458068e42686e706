"""Experiments on agents: reports, replays, scenarios and comparisons."""
