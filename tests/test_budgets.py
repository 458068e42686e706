import json

import pytest

from providers.chat import Reply
from providers.endpoints import Endpoint
from providers.scripted import ScriptedModel, decision
from providers.server import Server
from settings import Settings
from stores.problem import Problem
from tests.driving import FakeClock, log, put, results, run


def costly(clock=None, tokens=1000):
    def reply(request):
        if clock:
            clock.time += 1800
        step = decision("write_file", path=f"workspace/{len(request.turns)}.txt", content="x")
        return Reply(json.dumps(step), prompt_tokens=tokens - 100, output_tokens=100)

    return ScriptedModel(decide=reply)


@pytest.mark.parametrize(
    ("budget", "words"),
    [
        ({"budget_tokens": 4000}, "tokens"),
        ({"budget_cost": 4, "price_input": 1000, "price_output": 1000}, "cost"),
        ({"budget_hours": 1.5}, "hours"),
    ],
)
def test_a_budget_stops_the_run_before_it_is_overspent_also_across_restarts(home, budget, words):
    clock = FakeClock()
    run(home, costly(clock), cycles=2, clock=clock, **budget)
    for _ in range(2):
        with pytest.raises(Problem, match=f"budget for {words} is used up"):
            run(home, costly(clock), cycles=9, clock=clock, **budget)
        assert len(log(home)) == 3
    run(home, costly(), cycles=1)
    assert len(log(home)) == 4


@pytest.mark.parametrize("remote", [True, False])
def test_a_remote_model_waits_for_tomorrow_when_its_daily_tokens_are_spent(home, remote):
    clock, model = FakeClock(), costly(tokens=2_500_000)
    clock.on_sleep = lambda clock: setattr(clock, "time", clock.time + 3600)
    model.remote = remote
    run(home, model, cycles=3, clock=clock)
    assert (clock.slept > 0) == remote and len(log(home)) == 3
    assert any("Waiting for tomorrow" in line["error"] for line in log(home, "errors")) == remote


@pytest.mark.parametrize(
    ("url", "remote"),
    [
        ("https://api.example.com/v1", True),
        ("http://localhost:1", False),
        ("http://192.168.1.5:1", False),
        ("http://gpu.local", False),
    ],
)
def test_which_servers_count_as_remote(url, remote):
    assert Server(Endpoint.parse(url), "model", Settings()).remote == remote


def test_a_write_that_would_pass_the_disk_budget_is_refused_and_a_full_home_stops(home):
    run(home, [decision("write_file", path="workspace/big.txt", content="x" * 3_000_000)], budget_disk_mb=5)
    assert "budget for disk" in results(home)[0]["error"] and not (home.workspace / "big.txt").exists()
    put(home, "workspace/big.bin", bytes(6_000_000))
    with pytest.raises(Problem, match="disk space"):
        run(home, [decision("think")], budget_disk_mb=1)
