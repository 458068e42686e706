import json

import pytest

from graph.agent import Parts, open_agent
from graph.runner import Limits, Runner
from providers.scripted import ScriptedModel, decision
from settings import Settings
from stores.bundle import Stores
from stores.instructions import read_instructions
from tests.driving import FakeClock, log, mindloop, put, results, run

GOAL = "Write the count to artifacts/count.txt."
WRITE = decision("write_file", path="artifacts/count.txt", content="3")
FINISH = decision("finish_goal", "All done.")


def goals(home):
    with Stores(home, Settings()) as stores:
        return [(goal.text, goal.status) for goal in stores.goals.latest(20)]


@pytest.mark.parametrize(
    ("goal", "steps"),
    [
        ("Look around.", [FINISH]),
        ("Look around.", [decision("think"), FINISH]),
        (GOAL, [decision("write_file", path="artifacts/other.txt", content="3"), FINISH]),
        ("Count them.", [decision("observe"), decision("finish_goal", "I wrote it to artifacts/herons.md.")]),
        ("Write a summary to report.md.", [decision("observe"), decision("finish_goal", "It is ready.")]),
        ("Change the timeout in workspace/old.txt.", [decision("read_file", path="workspace/old.txt"), FINISH]),
        ("Count them.", [WRITE, decision("finish_goal", "The count is in artifacts/herons.md.")]),
        ("Count them.", [decision("observe"), decision("finish_goal", "I updated workspace/old.txt.")]),
    ],
)
def test_a_goal_cannot_be_finished_without_evidence(home, goal, steps):
    put(home, "workspace/old.txt", "")
    run(home, steps, goals=[goal])
    assert "not done" in results(home)[-1]["error"]
    assert goals(home) == [(goal, "open")]


def test_finished_work_goes_into_usefulness_with_a_completion_note(home):
    finish = decision("finish_goal", "Written to count.txt.", uncertain="One may have been a crane.")
    run(home, [WRITE, decision("read_file", path="artifacts/count.txt"), finish], goals=[GOAL])
    note = (
        "Produced: artifacts/count.txt. Validated: read back artifacts/count.txt. Uncertain: One may have been a crane."
    )
    assert note in home.memory("usefulness").read_text()
    assert goals(home) == [(GOAL, "done")]


def test_until_done_exits_0_only_once_the_goals_are_finished(home, server):
    assert "needs a goal" in mindloop("run", "--until-done", status=1).stderr
    server.script = [WRITE, FINISH]
    mindloop("run", "--goal", GOAL, "--until-done", "--cycles", 1, status=3)
    mindloop("run", "--goal", GOAL, "--until-done", "--cycles", 9)
    assert len(log(home)) == 2 and goals(home) == [(GOAL, "done")]


@pytest.mark.parametrize(
    ("text", "listed"),
    [
        ("# Goals\n- One\n  more\n- [ ] Two\n- [x] Old\n\n# Style\n- Be brief", ["One\n  more", "Two"]),
        ("## Current Goals:\n\n1. One\n2) Two\n\n<!-- - Not this -->", ["One", "Two"]),
        ("##Goals\nFirst line\nsecond line.\n\nAnother.", ["First line\nsecond line.", "Another."]),
        ("Goals\n-----\nPack these:\n\n* a\n* b", ["Pack these:\n* a\n* b"]),
        ("## Goals\n• One\n• Two", ["One", "Two"]),
        ("## Goals\n(none)\n\n## How to pick goals\nWisely.", []),
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_goals_are_read_from_agent_md_as_people_type_them(home, text, listed, encoding):
    assert read_instructions(put(home, "agent.md", text.replace("\n", "\r\n").encode(encoding))).goals == listed


def test_agent_md_opens_and_drops_goals_and_a_finished_one_stays_finished(home):
    put(home, "agent.md", f"## Goals\n- {GOAL}\n- Feed the cat.\n")
    prompts = run(home, [WRITE, FINISH, decision("think")]).prompts()
    assert f"Goal: {GOAL}" in prompts[0] and "Goal: Feed the cat." in prompts[2].rpartition("finished")[2]
    put(home, "agent.md", f"## Goals\n- {GOAL}\n")
    run(home, [decision("observe")])
    assert goals(home) == [(GOAL, "done"), ("Feed the cat.", "dropped")]


def test_the_persons_goal_comes_before_the_agents_own(home):
    reflection = {"summary": "", "facts": [], "open_question": "", "inner_voice": "", "goal": "Map the pond in a file."}
    model = run(
        home, ScriptedModel(decide=[decision("observe")], deep_reflect=[reflection]), cycles=2, deep_reflect_every=1
    )
    assert "Goal: Map the pond" in model.prompts()[1]
    assert GOAL in run(home, [decision("think")], goals=[GOAL]).prompts()[0].rpartition("Goal:")[2]


def test_the_goal_command_adds_lists_and_closes(home):
    number = json.loads(mindloop("goal", "add", GOAL, "--json").stdout)["id"]
    mindloop("goal", "Feed the cat.")
    mindloop("goal", "done", number)
    assert [goal["status"] for goal in json.loads(mindloop("goal", "list", "--json").stdout)] == ["done", "open"]
    assert "no goal 9" in mindloop("goal", "drop", 9, status=1).stderr
    assert "limit is 4,000" in mindloop("goal", "x" * 4001, status=1).stderr


def test_a_timed_run_deepens_its_goal_and_leaves_time_to_write_up(home):
    clock, asked = FakeClock(), []

    def work(request):
        clock.time += 600
        asked.append(goal := request.turns[-1][1].rpartition("Goal: ")[2].partition("\n")[0])
        path = goal.split()[-1].rstrip(".")
        return FINISH if (home.root / path).exists() else decision("write_file", path=path, content="x")

    began = clock.time
    with open_agent(home, parts=Parts(model=ScriptedModel(decide=work), clock=clock)) as agent:
        assert Runner(agent, Limits(seconds=3 * 3600), [GOAL]).run() == "time"
    assert asked[0] == GOAL and all(goal.startswith(f'Go deeper on "{GOAL}"') for goal in asked[2:-2])
    assert asked[-1].startswith("Time is nearly up") and list(home.artifacts.glob("write-up-*.md"))
    assert 2 * 3600 < clock.time - began <= 3 * 3600


def test_a_file_name_that_is_only_a_value_need_not_be_written(home):
    put(home, "workspace/a.ini", "output = none\n")
    edit = decision("edit_code", path="workspace/a.ini", old_text="none", new_text="artifacts/out.csv")
    goal = "In workspace/a.ini, set output to artifacts/out.csv."
    run(home, [edit, decision("finish_goal", "I changed it to artifacts/out.csv.")], goals=[goal])
    assert goals(home) == [(goal, "done")]


def test_a_goal_reaches_the_model_with_its_line_breaks(home):
    goal = "Write exactly these lines:\nred apple\ngreen pear"
    assert goal in run(home, [decision("think")], goals=[goal]).prompts()[0]


def test_giving_a_goal_again_takes_it_up_again(home):
    run(home, [decision("observe")] * 5, goals=[GOAL])
    assert "no goal" in run(home, [decision("observe")]).requests[0].turns[-1][1]
    assert f"Goal: {GOAL}" in run(home, [decision("observe")], goals=[GOAL]).requests[0].turns[-1][1]
