"""What a comparison consists of: arms, and one trial for each arm, scenario and seed."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from importlib.metadata import version
from itertools import product
from pathlib import Path
from typing import Any

from graph.strategies import load_strategy
from lab import isolation
from lab.scenarios import Scenario
from settings import Settings
from stores import disk
from stores.config import load_config
from stores.home import Home
from stores.problem import Problem
from stores.words import digest


@dataclass(frozen=True)
class Source:
    """A Python file as it was when the comparison began."""

    path: Path
    content: bytes

    def placed(self, folder: Path) -> Path:
        """The file itself or, on another machine or after an edit, a copy in `folder`."""
        if self.path.is_file() and self.path.read_bytes() == self.content:
            return self.path
        disk.replace(copy := folder / digest(str(self.path)) / self.path.name, self.content)
        return copy


@dataclass(frozen=True)
class Arm:
    name: str
    strategy: str
    swaps: tuple[str, ...]
    model: str
    against: str
    """The name of the arm that this one is paired with, if any."""
    sources: dict[str, Source] = field(repr=False)
    """By the name that the strategy or a swap uses."""
    identity: str
    """Changes with the code and the model."""
    connection: dict[str, Any] = field(repr=False)
    persons: dict[str, Any] = field(repr=False)
    strategy_settings: dict[str, Any] = field(repr=False)


@dataclass(frozen=True)
class Trial:
    arm: Arm
    scenario: Scenario
    seed: int
    start: str = ""
    """Identifies the fork that it starts from, if it does."""

    @property
    def behaviour(self) -> dict[str, Any]:
        arm = self.arm
        return isolation.behaviour(Settings(**arm.persons), arm.strategy_settings, self.scenario.settings)

    @cached_property
    def key(self) -> str:
        """Equal only for trials whose results can stand for each other."""
        parts = [self.arm.identity, self.scenario.model_dump(exclude_defaults=True), self.behaviour, self.start]
        words = re.sub(r"[^A-Za-z0-9]+", "-", self.scenario.name).strip("-")[:40]
        return f"{words}-{self.seed}-{digest(json.dumps(parts, sort_keys=True, default=str))[:12]}"


def plan_arms(
    home: Home, strategies: Sequence[str], models: Sequence[str], swaps: Sequence[str], servers: Sequence[str]
) -> list[Arm]:
    """Each strategy as it is, and with the swaps. Several swaps of one node are alternatives."""
    strategies, models = list(dict.fromkeys(strategies)) or ["default"], list(dict.fromkeys(models)) or [""]
    by_node: dict[str, list[str]] = {}
    for swap, spelt in zip(swaps, load_strategy(strategies[0], swaps).swaps, strict=True):
        by_node.setdefault(spelt.partition("=")[0], []).append(swap)
    variants = [(), *product(*by_node.values())] if swaps else [()]

    def name(model: str, strategy: str, swapped: tuple[str, ...]) -> str:
        return " + ".join([strategy, *swapped]) + f" on {model}" * (len(models) > 1)

    arms = []
    for model, strategy, swapped in product(models, strategies, variants):
        own = name(model, strategy, swapped)
        nearest = name(model, strategy, ()), name(model, strategies[0], ()), name(models[0], strategies[0], ())
        flags = {"model": model or None, "base_url": servers[0] if servers else None}
        persons = load_config(home, flags).settings
        if servers and persons.provider == "builtin":
            persons = persons.model_copy(update={"provider": "auto"})
        arms.append(_arm(own, next((other for other in nearest if other != own), ""), strategy, swapped, persons))
    return arms


def _arm(name: str, against: str, strategy: str, swaps: tuple[str, ...], persons: Settings) -> Arm:
    loaded = load_strategy(strategy, swaps)
    try:
        actions = Settings.model_validate(loaded.settings).action_files
    except ValueError as error:
        cause = " ".join(str(error).splitlines()[1:3]).partition("[type")[0].strip()
        raise Problem(f"The SETTINGS of {strategy} are not valid: {' '.join(cause.split())}.", "Fix them.") from None
    named = [strategy] * strategy.endswith(".py") + [swap_parts(swap)[1] for swap in swaps] + list(actions)
    sources = {file: Source(path := Path(file).expanduser().resolve(), path.read_bytes()) for file in named}
    code = [file.read_bytes() for file in loaded.files] + [source.content for source in sources.values()]
    # A model with no name is whatever its server offers, and a file can be replaced under its name.
    file = disk.signature(Path(persons.model).expanduser()) if persons.model.endswith(".gguf") else ""
    model = (persons.model, file) if persons.model else (persons.base_url, persons.ollama_host, persons.provider)
    identity = digest(repr([version("mindloop"), strategy, swaps, code, model]))
    of_model = persons.model_dump(include=set(isolation.OF_THE_MODEL))
    connection = isolation.connection(persons)
    return Arm(name, strategy, swaps, persons.model, against, sources, identity, connection, of_model, loaded.settings)


def swap_parts(swap: str) -> tuple[str, str, str]:
    """What comes before the file, the file, and what follows it."""
    node, _, rest = swap.partition("=")
    file, _, function = rest.rpartition(".py") if rest.endswith(".py") else rest.rpartition(".py:")
    return f"{node}=", f"{file}.py", f":{function}" * bool(function)


def plan_trials(arms: Sequence[Arm], scenarios: Sequence[Scenario], seeds: int, start: str = "") -> list[Trial]:
    """Pairs come together, so that a comparison that is cut short is still fair.

    The arms take turns to go first, since a later one finds the server's prompt cache warm. Seed 0 would mean none.
    """
    trials = []
    for model in dict.fromkeys(arm.model for arm in arms):
        its = [arm for arm in arms if arm.model == model]
        for seed, (place, scenario) in product(range(1, seeds + 1), enumerate(scenarios)):
            turn = (place + seed - 1) % len(its)
            trials += [Trial(arm, scenario, seed, start) for arm in its[turn:] + its[:turn]]
    return trials
