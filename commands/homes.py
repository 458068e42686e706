"""`init` and `config`, and how other commands open a home."""

from pathlib import Path

from commands.output import say, say_json, warn
from settings import SECRET_SETTINGS, Settings, variables
from stores.bundle import Stores
from stores.config import find_home, load_config
from stores.problem import Problem


def open_stores(flag: Path | None, *, create: bool = False) -> tuple[Stores, Settings]:
    """A command that only looks never makes a home."""
    home = find_home(flag)
    settings = load_config(home).settings
    if create:
        home.create()
    home.require()
    return Stores(home, settings), settings


def within_limit(text: str, settings: Settings) -> str:
    """A message or a goal, if it can be taken whole."""
    if not text.strip():
        raise Problem("The text is empty.", "Put what you want to say in quotes.")
    if len(text) > (most := settings.max_chat_message_chars):
        fix = "Put it in a file in the agent's workspace/, and name that file instead."
        raise Problem(f"That text has {len(text):,} characters, and the limit is {most:,}.", fix)
    return text


def init_home(flag: Path | None, preset: str) -> None:
    home = find_home(flag)
    existed = home.instructions.exists()
    home.create(preset)
    with Stores(home, load_config(home).settings) as stores:
        stores.memory_files.sync()
    if existed:
        say(f"{home.root} is a home already, and its agent.md was left as it is.")
    else:
        say(f"Made {home.root} with the {preset} preset. Edit agent.md there to steer it, then use `mindloop run`.")


def show_config(flag: Path | None, as_json: bool) -> None:
    config = load_config(find_home(flag))
    for warning in config.warnings:
        warn(warning)
    values = {name: "(set)" if name in SECRET_SETTINGS and value else value for name, value in config.settings}
    if as_json:
        say_json(values)
        return
    for name, value in values.items():
        origin = f"  (from {config.origins[name]})" if name in config.origins else ""
        say(f"{name} = {value!r}{origin}\n    {variables(name)[-1]}: {Settings.model_fields[name].description}")
