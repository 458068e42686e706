import json
from pathlib import Path
from typing import Literal

import pytest

from commands.studio import CONFIG
from graph.agent import Parts, open_agent
from graph.strategies import load_strategy
from graph.studio import served_graph
from providers.scripted import ScriptedModel, decision
from stores.problem import Problem
from tests.commanding import command, data
from tests.driving import log, put, results, run
from tests.test_stepping import WRITE, stop_before

ROOT = Path(__file__).parents[1]
EXAMPLES = {file.stem: str(file) for file in (ROOT / "examples/strategies").glob("*.py")}
BROKEN_JSON = decision("write_file", path="workspace/a.json", content="{")
LAST_WORD = """
def after_learn(state) -> Literal["farewell"]: return "farewell"
def farewell(state, runtime): return {"notes": {"said": True}}
def after_farewell(state) -> Literal["__end__"]: return "__end__"
"""


def strategy(source, name="mine.py"):
    Path(name).write_text(f"from typing import Literal\n{source}\n")
    return name


def test_the_examples_are_short():
    assert len(EXAMPLES) == 3 and all(len(Path(file).read_text().splitlines()) < 30 for file in EXAMPLES.values())


def test_the_example_that_replaces_a_node(home):
    put(home, "workspace/heron.txt", "x")
    run(home, [decision("think")], strategy=EXAMPLES["wanderer"])
    assert data("show", 1)["state"]["suggestions"] == ["workspace/heron.txt"]


def test_the_example_that_wraps_a_node(home):
    model = run(home, [decision("read_file", path="workspace/no.txt"), WRITE], strategy=EXAMPLES["second_look"])
    assert ["Say why" in prompt for prompt in model.prompts()] == [False, True]
    assert data("step", "--show")["state"]["notes"] == {"second_looks": 1}


def test_the_example_that_adds_a_node_and_routes(home):
    model = run(home, [BROKEN_JSON, WRITE], strategy=EXAMPLES["verified"])
    assert [result["ok"] for result in results(home)] == [False, True] and "not valid JSON" in model.prompts()[1]
    assert ["verify" in cycle["path"] for cycle in data("history")] == [True, False]
    assert "a.json" in data("show", 1, "--node", "execute")["steps"][0]["why"]
    assert "execute -.-> verify" in command("graph", "--strategy", EXAMPLES["verified"])
    assert "execute -.-> verify" in command("graph", "--cycle", 1)


def test_a_swap_wraps_the_strategys_own_node(home):
    Path("wrap.py").write_text("def f(state, runtime, usual):\n    return {'notes': usual(state, runtime)}\n")
    put(home, "workspace/heron.txt", "x")
    options = {"settings": {"strategy": EXAMPLES["wanderer"]}, "swaps": ("curiosity=wrap.py:f",)}
    with open_agent(home, parts=Parts(model=ScriptedModel()), **options) as agent:
        assert agent.cycle()["notes"] == {"suggestions": ["workspace/heron.txt"]}


def test_a_route_round_the_gate_gets_nothing_past_the_policy(home):
    def straight_on(state) -> Literal["execute"]:
        return "execute"

    model = ScriptedModel(decide=[decision("write_file", path="agent.md", content="mine")])
    with open_agent(home, routes={"decide": straight_on}, parts=Parts(model=model)) as agent:
        assert agent.cycle()["outcome"]["status"] == "denied"


def test_a_strategy_comes_from_another_package(home, tmp_path, monkeypatch):
    put(home, "../site/herons-1.dist-info/METADATA", "Name: herons\nVersion: 1\n")
    put(home, "../site/herons-1.dist-info/entry_points.txt", "[mindloop.strategies]\npatient = heron_strategy\n")
    strategy(LAST_WORD, "site/heron_strategy.py")
    monkeypatch.syspath_prepend(tmp_path / "site")
    run(home, [WRITE], strategy="patient")
    assert data("show")["path"][-1] == "farewell"
    with pytest.raises(Problem, match="Did you mean patient"):
        load_strategy("pateint")


@pytest.mark.parametrize(
    ("first", "stop", "second", "ending"),
    [
        (EXAMPLES["verified"], "verify", "default", ["execute", "reflect", "learn"]),
        ("default", "reflect", EXAMPLES["verified"], ["execute", "verify", "reflect", "learn"]),
        ("mine.py", "farewell", "minimal", ["execute", "reflect", "learn"]),
    ],
    ids=["a node has gone", "a node has come", "the last node has gone"],
)
def test_a_half_done_cycle_goes_on_under_another_strategy(home, first, stop, second, ending):
    strategy(LAST_WORD)
    stop_before(home, stop, [BROKEN_JSON], {"strategy": first})
    assert len(run(home, [WRITE], cycles=2, strategy=second).prompts()) == 1
    assert data("show", 1)["path"][3:] == ending and [line["cycle"] for line in log(home)] == [1, 2]


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("def curiousity(state, runtime): ...\nSETTINGS = {}", "Did you mean curiosity"),
        ("def after_decid(state): ...", "Did you mean after_decide"),
        ("def check(state, runtime): ...\ndef after_check(state): ...", "needs a route that leads to it"),
        ("def decide(state, runtime, other): ...", "wrong arguments"),
        ("def after_decide(state): return 'judge'", "naming every node"),
        ("def after_decide(state, runtime) -> Literal['judge']: ...", "wrong signature"),
        ("def after_decide(state) -> Literal['juge']: ...", "Did you mean judge"),
        ("def after_judge(state) -> Literal['decide']: ...", "make a loop"),
        ("def after_judge(state) -> Literal['x']: ...\ndef x(state, runtime): ...", "Define after_x"),
        ("def after_decide(state) -> Literal['judge']: return 'execute'", "returned 'execute'"),
        ("def after_decide(state) -> Literal['judge']: return state['riksy']", "Did you mean risky"),
        ("def curiosity(state, runtime): return state['gaol']", "curiosity read 'gaol'"),
        ("def curiosity(state, runtime): return {'suggestions': 'a'}", "a list of str"),
    ],
)
def test_a_wrong_strategy_is_explained(home, source, message):
    with pytest.raises(Problem, match=message):
        run(home, [WRITE], strategy=strategy(source))


def test_a_function_that_is_used_may_have_any_name():
    source = "def plan(state): return {}\ndef learn(state, runtime): return plan(state)"
    assert list(load_strategy(strategy(source)).nodes) == ["learn"]


def test_the_studios_graph_needs_no_context_and_runs_on_a_fork(home, server):
    run(home, [WRITE])
    server.script = [decision("append_file", path="workspace/a.txt", content="y")]
    with served_graph() as graph:
        state = graph.invoke({})
    assert graph.checkpointer is None and state["cycle"] == 2 and state["outcome"]["ok"]
    assert (home.workspace / "a.txt").read_text() == "x" and len(log(home)) == 1
    assert json.loads((ROOT / "langgraph.json").read_text()) == CONFIG
