"""A trial's settings. Of the person's own, only those that describe the model get in."""

from collections.abc import Mapping
from typing import Any

from settings import Settings

KEYS = ("api_key", "embedding_api_key")
CONNECTION = (
    "model", "base_url", "ollama_host", "provider", "threads", "llm_stream", "llm_timeout_ms", "llm_stall_ms",
    "embedding_base_url", *KEYS,
)  # fmt: skip
"""How a model is reached, which has no bearing on what it says."""
OF_THE_MODEL = (
    "temperature", "max_tokens", "compaction_max_tokens", "thinking", "thinking_tokens", "guidance", "json_mode",
    "embedder", "embedding_model", "context_tokens", "context_char_budget", "context_result_chars",
)  # fmt: skip
CLOSED: dict[str, Any] = {
    "project": "", "allow_dirs": (), "allow_secrets": (), "mcp_servers": {}, "clipboard": False, "browse": "off",
    "shell_network": False, "web": False, "allowed_hosts": (), "trusted_hosts": (), "search_engines": (),
    "searxng_url": "", "dry_run": False, "max_cycles": 0, "daily_tokens": 0, "high_load_memory_mb": 0,
    "fallback_model": "", "fallback_base_url": "", "fallback_api_key": "",
}  # fmt: skip
NOT_FOR_SCENARIOS = {*CONNECTION, *CLOSED, "action_files", "strategy", "seed"}
LONGEST_REQUEST_MS = 900_000
FETCH_MS = 120_000  # a busy machine must not make a local page look broken


def connection(persons: Settings) -> dict[str, Any]:
    """A request always has a limit, or a silent server would hold a comparison up for ever."""
    limit = persons.llm_timeout_ms or LONGEST_REQUEST_MS
    return persons.model_dump(include=set(CONNECTION)) | {"llm_timeout_ms": limit}


def behaviour(persons: Settings, strategy: Mapping[str, Any], scenario: Mapping[str, Any]) -> dict[str, Any]:
    """What a trial sets besides its connection. The strategy wins over the person, since it is what is compared."""
    chosen = {"fetch_timeout_ms": FETCH_MS, **persons.model_dump(include=set(OF_THE_MODEL)), **strategy, **scenario}
    return {name: value for name, value in chosen.items() if name not in (*CONNECTION, *CLOSED, "strategy", "seed")}


def as_flags(chosen: Mapping[str, Any], site: str = "") -> dict[str, Any]:
    """Every setting is given, so that none comes from the environment. A key that `chosen` lacks is the exception."""
    flags = Settings().model_dump(exclude=set(KEYS)) | dict(chosen) | CLOSED
    host = (site.removeprefix("http://"),)
    return flags | {"web": True, "allowed_hosts": host, "trusted_hosts": host, "searxng_url": site} if site else flags
