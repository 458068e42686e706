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
from platformdirs import user_data_path
from pydantic import ValidationError

from settings import Settings, variables
from stores import disk
from stores.home import Home
from stores.problem import Problem
from stores.words import digest

PATH_SETTINGS = ("project", "allow_dirs", "action_files")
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


def find_home(flag: str | Path | None = None, project: str | None = None) -> Home:
    """If the usual home would lie in the project, the project gets one of its own among the user's data."""
    named = flag or os.environ.get("AGENT_HOME") or read_dotenv(Path(".env")).get("AGENT_HOME")
    here = Path.cwd()
    if not named and project and here.is_relative_to(folder := Path(project).expanduser().resolve()):
        named = _home_of_project(folder)
    elif not named and not (here / "agent-home").exists():
        named = next(filter(Path.exists, map(_home_of_project, (here, *here.parents))), None)
    return Home(Path(named or "agent-home").expanduser().resolve())


def _home_of_project(folder: Path) -> Path:
    return user_data_path("mindloop") / f"{folder.name}-{digest(str(folder))[:8]}" / "agent-home"


def load_config(
    home: Home, flags: Mapping[str, Any] | None = None, strategy: Mapping[str, Any] | None = None
) -> Config:
    """A strategy's settings stand in for the defaults, so whatever the person set still wins."""
    dotenv = read_dotenv(home.dotenv)
    layers = {
        "the strategy": strategy or {},
        "config.toml": _beside(home.root, parse_toml(disk.read_text(home.config), home.config)),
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
        if first["type"] == "extra_forbidden" and len(first["loc"]) == 1:
            fix = suggest(name, Settings.model_fields) or "`mindloop config` lists the settings."
            raise Problem(f"{origins[name]} has an unknown setting, {name}.", fix) from None
        where = f"The setting {'.'.join(map(str, first['loc']))} ({variables(name)[-1]}) from {origins[name]}"
        raise Problem(f"{where} is not valid.", f"{first['msg']}.") from None


def parse_toml(text: str, name: object) -> dict[str, Any]:
    try:
        return tomllib.loads(text)
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise Problem(f"{name} is not valid TOML: {error}.", 'Text needs quotes, as in name = "value".') from None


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


def is_remote(url: str) -> bool:
    """Whether an address lies beyond this machine and its own network, where tokens tend to cost money."""
    host = urlsplit(url).hostname or ""
    try:
        return ipaddress.ip_address(host).is_global
    except ValueError:
        return "." in host and not host.endswith((".local", ".lan", ".internal", ".home.arpa"))


def suggest(word: str, known: Iterable[str], cutoff: float = 0.6) -> str:
    close = difflib.get_close_matches(word, list(known), n=1, cutoff=cutoff)
    return f"Did you mean {close[0]}?" if close else ""


def _beside(folder: Path, values: dict[str, Any]) -> dict[str, Any]:
    """Make the paths in config.toml start at the home, so that they mean the same wherever a command is run."""

    def placed(value: Any) -> Any:
        if isinstance(value, list):
            return [placed(item) for item in value]
        return str(folder / os.path.expanduser(value)) if value and isinstance(value, str) else value

    files = {name for name in ("model", "strategy") if str(values.get(name)).endswith((".gguf", ".py"))}
    return {name: placed(value) if name in {*PATH_SETTINGS, *files} else value for name, value in values.items()}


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
