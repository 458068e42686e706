from xml.etree import ElementTree

import pytest

from graph import routes
from graph.build import MIND
from graph.strategies import load_strategy
from providers.scripted import ScriptedModel, decision
from stores.problem import Problem
from tests.driving import log, mindloop, put, results, run

QUIET = {"outcome": None, "risky": False, "runaway": "", "due": []}
ALL_DUE = ["compact", "deep_reflect", "meta_review"]
FAILED = {"ok": False, "text": "no"}


@pytest.mark.parametrize(
    ("route", "state", "following"),
    [
        (routes.after_decide, {}, "allow_gate"),
        (routes.after_decide, {"risky": True}, "judge"),
        (routes.after_decide, {"risky": True, "outcome": FAILED}, "reflect"),
        (routes.after_judge, {}, "allow_gate"),
        (routes.after_judge, {"outcome": FAILED}, "reflect"),
        (routes.after_allow_gate, {}, "execute"),
        (routes.after_allow_gate, {"outcome": FAILED}, "reflect"),
        (routes.after_learn, {}, "__end__"),
        (routes.after_learn, {"runaway": "stuck", "due": ALL_DUE}, "replan"),
        (routes.after_learn, {"due": ["compact"]}, "compact"),
        (routes.after_replan, {"due": ALL_DUE}, "deep_reflect"),
        (routes.after_deep_reflect, {"due": ALL_DUE}, "meta_review"),
        (routes.after_meta_review, {"due": ALL_DUE}, "compact"),
    ],
)
def test_routes(route, state, following):
    assert route(QUIET | state) == following


@pytest.mark.parametrize("name", MIND)
def test_any_node_can_be_replaced_by_one_that_does_nothing(home, name):
    script = [decision("delete_file", path="workspace/a.txt"), decision("observe")]
    run(
        home,
        script,
        nodes={name: lambda state, runtime: {}},
        deep_reflect_every=1,
        meta_review_every=1,
        compact_every=1,
    )
    assert [line["cycle"] for line in log(home)] == [1, 2]


def test_no_swapped_gate_can_get_an_action_past_the_policy(home):
    run(
        home, [decision("write_file", path="agent.md", content="mine")], nodes={"allow-gate": lambda state, runtime: {}}
    )
    assert results(home)[0]["status"] == "denied" and home.instructions.read_text() != "mine"


@pytest.mark.parametrize("verdict", [{"approved": False, "advice": "Keep it."}, "maybe", {"approved": "yes"}])
def test_the_judge_sees_the_whole_action_and_anything_but_a_yes_is_a_veto(home, verdict):
    file = put(home, "workspace/a.txt", "x")
    script = [decision("delete_file", path="workspace/a.txt", reason="It is stale.")]
    model = run(home, ScriptedModel(decide=script, judge=[verdict]), cycles=2)
    assert model.prompts("judge")[0].count("It is stale.") == 2
    assert file.exists() and log(home, "audit")[0]["status"] == "vetoed" and "refused" in model.prompts()[1]


@pytest.mark.parametrize(
    ("strategy", "calls"),
    [
        ("default", ["decide", "deep_reflect"]),
        ("thorough", ["decide", "judge", "reflect", "reflect", "learn", "deep_reflect"]),
        ("minimal", ["decide"]),
    ],
)
def test_the_shipped_strategies_ask_what_they_say(home, strategy, calls):
    script = [decision("write_file", path=f"workspace/{number}.txt", content="x") for number in range(12)]
    model = ScriptedModel(decide=script, reflect=lambda request: {"text": f"Thought {len(request.turns)}."})
    run(home, model, cycles=12, strategy=strategy)
    assert [request.name for request in model.requests][-len(calls) :] == calls
    assert ("You reflected: Thought" in model.prompts()[-1]) == (strategy == "thorough")


def test_nodes_are_swapped_from_the_command_line_in_the_owners_spellings(home, server, tmp_path):
    (tmp_path / "graph.py").write_text(
        "from graph.state import failed\n"
        "def strict(state, runtime):\n    return {'outcome': failed('Not today.')}\n"
        "def mark(state, runtime):\n    runtime.context.remember('skills', runtime.context.stores.ledger.node)\n"
    )
    put(home, "config.toml", "deep_reflect_every = 1\nmeta_review_every = 1")
    swaps = "allow-gate=graph.py:strict", "deepReflect=graph.py:mark", "metaReview=graph.py:mark"
    mindloop("run", "--cycles", 1, *(part for swap in swaps for part in ("--node", swap)))
    assert results(home)[0]["error"] == "Not today."
    assert "- deep_reflect\n- meta_review\n" in home.memory("skills").read_text()


@pytest.mark.parametrize(
    ("source", "swap", "message"),
    [
        ("def f(state, runtime): ...", "curiosty=mine.py:f", "Did you mean curiosity"),
        ("def f(state): ...", "curiosity=mine.py:f", "wrong arguments"),
        ("def f(state, runtime): ...", "curiosity=mine.py:g", "no function g"),
        ("def f(:", "curiosity=mine.py:f", "SyntaxError"),
        ("", "curiosity", "NAME=FILE.py:FUNCTION"),
    ],
)
def test_a_wrong_swap_is_explained(tmp_path, source, swap, message):
    (tmp_path / "mine.py").write_text(source)
    with pytest.raises(Problem, match=message):
        load_strategy("default", [swap])


@pytest.mark.parametrize(
    ("update", "message"),
    [({"sugestions": []}, "Did you mean suggestions"), ({"notes": {"a": {1}}}, "not JSON"), ([], "returned list")],
)
def test_a_wrong_update_is_explained(home, update, message):
    with pytest.raises(Problem, match=message):
        run(home, [decision("think")], nodes={"curiosity": lambda state, runtime: update})


def test_the_graph_is_drawn_in_each_format_without_making_a_home(tmp_path):
    drawn = {form: mindloop("graph", "--format", form).stdout for form in ("mermaid", "ascii", "svg")}
    assert all(name in text for name in MIND for text in drawn.values())
    assert "decide -.-> judge" in drawn["mermaid"] and "execute --> reflect" in drawn["mermaid"]
    assert ElementTree.fromstring(drawn["svg"]).tag.endswith("svg")
    assert not list(tmp_path.iterdir())
