"""Gives a real model small file goals, each in a new home, and checks the files that it leaves.

python -m benchmarks.goals MODEL [--set tuning|held-out] [--only NAME] [--seed N] [--transcripts FOLDER]
"""

import argparse
import re
import tempfile
import time
import tomllib
from contextlib import closing
from pathlib import Path
from typing import Any

from graph.agent import Parts, open_agent
from graph.runner import Limits, Runner
from providers.chat import ChatModel
from providers.choice import choose_models
from settings import Settings

CYCLES = 6
WINDOW = 4096


class Shared:
    """One server for all the goals, so that it is loaded once."""

    def __init__(self, model: ChatModel) -> None:
        self._model = model

    def __getattr__(self, name: str) -> Any:
        return getattr(self._model, name)

    def close(self) -> None:
        pass


def attempt(task: dict[str, Any], model: Any, settings: dict[str, Any]) -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as folder:
        home = Path(folder, "home")
        for name, text in task["files"].items():
            (home / name).parent.mkdir(parents=True, exist_ok=True)
            (home / name).write_text(text)
        with open_agent(home, settings=settings, parts=Parts(model=model)) as agent:
            runner = Runner(agent, Limits(CYCLES, until_done=True), [task["goal"]])
            runner.run()
            outcomes = [event.data["outcome"] for event in agent.context.stores.ledger.latest("cycle", CYCLES)]
            expected = {name: f"^{re.escape(text)}$" for name, text in task["files"].items()} | task["expect"]
            right = all(
                (home / name).is_file() and re.search(pattern, (home / name).read_text(), re.S)
                for name, pattern in expected.items()
            )
            return {
                "right": right,
                "finished": right and not runner.unfinished(),
                "cycles": len(outcomes),
                "valid": sum(outcome.get("status") != "unusable" for outcome in outcomes),
                "transcript": "\n".join(f"[{m.role}] {m.text}" for m in agent.context.transcript.messages[1:]),
            }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("--set", default="held-out")
    parser.add_argument("--only", nargs="*")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--threads", type=int, default=0)
    parser.add_argument("--transcripts", type=Path)
    arguments = parser.parse_args()
    tasks = tomllib.loads(Path(__file__).with_name("goals.toml").read_text())[arguments.set]
    settings = {"model": arguments.model, "context_tokens": WINDOW, "seed": arguments.seed, "web": False}
    settings["threads"] = arguments.threads
    results, began = [], time.monotonic()
    with tempfile.TemporaryDirectory() as folder:
        [model] = choose_models(Settings.model_validate(settings), Path(folder, "server.log"), print)
        with closing(model):
            for name in arguments.only or tasks:
                results.append(result := attempt(tasks[name], Shared(model), settings))
                verdict = "finished" if result["finished"] else "right, not closed" if result["right"] else "FAILED"
                print(f"{name:<16}{verdict} in {result['cycles']} cycles", flush=True)
                if arguments.transcripts:
                    arguments.transcripts.mkdir(parents=True, exist_ok=True)
                    (arguments.transcripts / f"{name}.txt").write_text(result["transcript"])
    total = {key: sum(result[key] for result in results) for key in ("right", "finished", "cycles", "valid")}
    print(
        f"{total['finished']} of {len(results)} finished ({total['right']} with the right files),",
        f"{total['valid']} of {total['cycles']} replies valid,",
        f"{(time.monotonic() - began) / total['cycles']:.1f} s a cycle",
    )


if __name__ == "__main__":
    main()
