"""Works out the settings: a flag, then the environment, then the .env beside the home, then config.toml."""

import difflib
import io
import ipaddress
import os
import tomllib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from dotenv.parser import parse_stream
from pydantic import ValidationError

from settings import Settings, variables
from stores import disk
from stores.home import Home
from stores.problem import Problem

KEY_OF_SERVER = {
    "base_url": "api_key",
    "fallback_base_url": "fallback_api_key",
    "embedding_base_url": "embedding_api_key",
}


@dataclass(frozen=True)
class Config:
    """The settings in force, where each came from, and anything odd about them."""

    settings: Settings
    origins: dict[str, str] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)


def find_home(flag: str | Path | None = None) -> Home:
    named = flag or os.environ.get("AGENT_HOME") or read_dotenv(Path(".env")).get("AGENT_HOME")
    return Home(Path(named or "agent-home").expanduser().resolve())


def load_config(
    home: Home, flags: Mapping[str, Any] | None = None, strategy: Mapping[str, Any] | None = None
) -> Config:
    """A strategy's settings stand in for the defaults, so whatever the person set still wins."""
    dotenv = read_dotenv(home.dotenv)
    layers = {
        "the strategy": strategy or {},
        "config.toml": read_toml(home.config),
        ".env": _from_variables(dotenv),
        "the environment": _from_variables(os.environ),
        "a flag": {name: value for name, value in (flags or {}).items() if value is not None},
    }
    values = {name: value for layer in layers.values() for name, value in layer.items()}
    origins = {name: origin for origin, layer in layers.items() for name in layer}
    warnings = _misspelt([*dotenv, *os.environ])
    for server, key in KEY_OF_SERVER.items():
        if (origins.get(server), origins.get(key)) == (".env", "the environment") and not is_local(values[server]):
            values[key] = layers[".env"].get(key, "")
            origins[key] = ".env"
            warnings.append(f"{variables(key)[-1]} from the environment is not sent to a server that .env names.")
    try:
        return Config(Settings(**values), origins, warnings)
    except ValidationError as error:
        first = error.errors()[0]
        name = str(first["loc"][0])
        if first["type"] == "extra_forbidden":
            fix = suggest(name, Settings.model_fields) or "`mindloop config` lists the settings."
            raise Problem(f"{origins[name]} has an unknown setting, {name}.", fix) from None
        where = f"The setting {name} ({variables(name)[-1]}) from {origins[name]}"
        raise Problem(f"{where} is not valid.", f"{first['msg']}.") from None


def read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(disk.read_text(path))
    except tomllib.TOMLDecodeError as error:
        raise Problem(f"{path} is not valid TOML: {error}.", 'Text needs quotes, as in name = "value".') from None


def read_dotenv(path: Path) -> dict[str, str]:
    if not path.is_file():  # .env is also a common name for a virtual environment
        return {}
    bindings = list(parse_stream(io.StringIO(disk.read_text(path))))
    if broken := next((binding for binding in bindings if binding.error), None):
        raise Problem(f"Line {broken.original.line} of {path} cannot be read.", "Write it as NAME=value.")
    return {binding.key: binding.value for binding in bindings if binding.key and binding.value}


def is_local(url: str) -> bool:
    """Whether an address names this machine."""
    try:
        host = urlsplit(url if "://" in url else f"//{url}").hostname or ""
        return host == "localhost" or (address := ipaddress.ip_address(host)).is_loopback or address.is_unspecified
    except ValueError:
        return False


def suggest(word: str, known: Iterable[str], cutoff: float = 0.6) -> str:
    close = difflib.get_close_matches(word, list(known), n=1, cutoff=cutoff)
    return f"Did you mean {close[0]}?" if close else ""


def _from_variables(environment: Mapping[str, str]) -> dict[str, str]:
    return {
        name: value
        for name in Settings.model_fields
        for variable in reversed(variables(name))
        if (value := environment.get(variable, "").strip())
    }


def _misspelt(names: Iterable[str]) -> list[str]:
    known = {"AGENT_HOME", *(variable for name in Settings.model_fields for variable in variables(name))}
    unknown = sorted({name for name in names if name.startswith("AGENT_")} - known)
    return [f"{name} is not a setting. {hint}" for name in unknown if (hint := suggest(name, known, cutoff=0.88))]
