"""Ways to drive an agent: in this process with a scripted model, or through the real command."""

import json
import subprocess
import sys
import time
from pathlib import Path

from graph.agent import Parts, open_agent
from graph.runner import Limits, Runner
from graph.watching import Clock
from providers.scripted import ScriptedModel

COMMAND = str(Path(sys.executable).with_name("mindloop"))


class FakeClock(Clock):
    """Sleeping takes no time. `on_sleep` is called with the clock after each sleep."""

    def __init__(self, on_sleep=None):
        self.time, self.slept, self.on_sleep = time.time(), 0.0, on_sleep

    def now(self):
        return self.time

    def sleep(self, seconds):
        self.time += seconds
        self.slept += seconds
        if self.on_sleep:
            self.on_sleep(self)


def run(home, script=(), *, cycles=None, goals=(), nodes=None, clock=None, embedder=None, **settings):
    """Run cycles, by default one for each decision. `script` is decisions, or a model. Gives the model."""
    model = ScriptedModel(decide=script) if isinstance(script, list | tuple) or callable(script) else script
    parts = Parts(model=model, clock=clock or FakeClock(), embedder=embedder)
    with open_agent(home, settings=settings, nodes=nodes, parts=parts) as agent:
        Runner(agent, Limits(cycles or len(script)), goals).run()
    return model


def run_served(home, cycles=1, **options):
    """Run cycles on the server that the settings name."""
    run(home, None, cycles=cycles, **options)


def log(home, name="cycles"):
    path = home.log(name)
    return [json.loads(line) for line in path.read_text().splitlines()] if path.exists() else []


def results(home):
    return [line["result"] for line in log(home)]


def put(home, name, content):
    path = home.root / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def mindloop(*arguments, status=0, **options):
    """Run the command in the test's folder, where the `home` fixture is the default home."""
    done = subprocess.run([COMMAND, *map(str, arguments)], capture_output=True, text=True, timeout=300, **options)
    assert "Traceback" not in done.stderr, done.stderr
    assert status is None or done.returncode == status, done.stdout + done.stderr
    return done


def start(*arguments, **options):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    return subprocess.Popen([COMMAND, *map(str, arguments)], **pipes | options)


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)
    return value
