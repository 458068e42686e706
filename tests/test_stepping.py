from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st
from langchain_core.callbacks import BaseCallbackHandler

from commands.stepping import changes_from
from graph.agent import Parts, open_agent
from graph.runner import Limits, Runner
from providers.scripted import ScriptedModel, decision
from stores.forking import fork_home
from stores.problem import Problem
from tests.commanding import command, data
from tests.driving import log, mindloop, put, results, run

WRITE = decision("write_file", path="workspace/a.txt", content="x")
PATH = ["curiosity", "decide", "allow_gate", "execute", "reflect", "learn"]


def stop_before(home, node, script=(WRITE,), settings=None, **scripts):
    with open_agent(home, settings=settings, parts=Parts(model=ScriptedModel(decide=script, **scripts))) as agent:
        assert Runner(agent, Limits(3, breaks=(node,))).run() == "break"


def test_each_step_runs_one_node(home, server):
    server.script = [WRITE]
    seen = [(data("step")["ran"], (home.workspace / "a.txt").exists()) for _ in range(7)]
    assert seen == [(name, number > 2) for number, name in enumerate([*PATH, "curiosity"])]
    assert len(log(home)) == len(server.requests) == 1


def test_an_action_is_changed_at_a_break_and_a_new_process_goes_on(home, server):
    server.script = [WRITE]
    assert "Cycle 1 stands before execute" in mindloop("run", "--break", "execute").stdout
    assert data("step", "--show")["state"]["action"] == WRITE["action"]
    command("step", "--set", "action.path=workspace/b.txt", "--set", "action.content=12")
    mindloop("run", "--cycles", 2)
    assert {file.name: file.read_text() for file in home.workspace.iterdir()} == {"b.txt": "12"}
    assert "The person changed your action" in server.requests[-1].text and len(server.requests) == 2
    assert data("show", 1)["path"][2:5] == ["allow_gate", "person:3", "execute"]


def test_a_changed_action_still_meets_the_policy_and_outlives_the_checkpoints(home, server):
    stop_before(home, "execute")
    command("step", "--set", "action.path=agent.md")
    home.checkpoints.unlink()
    assert run(home, [], cycles=1).requests == []
    assert results(home)[0]["status"] == "denied" and home.instructions.read_text() != "x"


def test_the_edge_is_chosen_again_after_a_change(home, server):
    file = put(home, "workspace/a.txt", "x")
    stop_before(home, "allow_gate")
    assert data("step", "--set", "action.type=delete_file")["next"] == "judge"
    server.answer = lambda request: {"approved": False}
    assert data("step")["next"] == "reflect"
    assert data("step", "--set", "outcome=null")["next"] == "allow_gate"
    run(home, [], cycles=1)
    assert not file.exists()


def test_a_change_that_leaves_nothing_to_do_ends_the_cycle(home, server):
    stop_before(home, "compact", settings={"compact_every": 1})
    assert data("step", "--set", "due=[]")["next"] is None
    assert len(log(home)) == 1
    run(home, [WRITE])
    assert [line["cycle"] for line in log(home)] == [1, 2]


def test_the_state_can_be_changed_before_a_cycles_first_node(home, server):
    stop_before(home, "curiosity")
    command("step", "--set", 'plan=[{"action": "observe", "about": "the herons"}]')
    model = ScriptedModel()
    with open_agent(home, parts=Parts(model=model)) as agent:
        runner = Runner(agent, Limits(breaks=("curiosity",)))
        assert runner.run() == "break" and runner.cycles == 1
    assert "the herons" in model.prompts()[0]


def test_a_step_keeps_the_flags_of_its_run_and_a_fork_does_not(home, server, tmp_path):
    project = put(home, "../project/keep", "").parent
    script = [decision("write_file", path="new.txt", content="x")]
    run(home, [decision("observe")], project=str(project))
    stop_before(home, "execute", script, {"project": "project"})
    command("step")
    assert (project / "new.txt").exists()
    fork = fork_home(home, 1, tmp_path / "fork")
    command("step", "--home", fork.root)
    assert "project" not in data("log", "--kind", "run", "--home", fork.root)[-1]["settings"]


def test_a_chat_at_a_stop_leaves_the_flags_of_the_run_in_force(home, server):
    project = put(home, "../project/keep", "").parent
    stop_before(home, "execute", settings={"project": str(project)})
    command("chat", "What are you about to do?")
    command("step")
    assert (project / "workspace/a.txt").exists() and not (home.workspace / "a.txt").exists()


def test_a_run_with_no_flags_ends_those_of_the_run_before(home, server):
    run(home, [decision("observe")], strategy="minimal")
    stop_before(home, "curiosity")
    command("chat", "Hello")
    command("step")
    assert data("log", "--kind", "run")[-1]["strategy"] == "default"


def test_show_takes_the_half_done_cycle_if_none_has_finished(home):
    stop_before(home, "execute")
    assert data("show")["path"] == PATH[:3]


@pytest.mark.parametrize(
    ("node", "edit", "message"),
    [
        ("execute", "acton.path=x", "Did you mean action"),
        ("execute", "action.type=wirte_file", "Did you mean write_file"),
        ("execute", "stall.idle=many", "It has to be {idle: int"),
        ("execute", "cycle=7", "kept by the loop"),
        ("execute", "goal=7", "no goal 7"),
        ("execute", "action", "KEY=VALUE"),
        ("decide", "action.type=think", "No action has been chosen"),
        ("reflect", "action.path=workspace/b.txt", "started already"),
    ],
)
def test_a_wrong_change_is_explained_and_changes_nothing(home, server, node, edit, message):
    stop_before(home, node)
    before = data("step", "--show")
    with pytest.raises(Problem, match=message):
        command("step", "--set", edit)
    assert data("step", "--show") == before


@given(st.lists(st.sampled_from(["action", "path", "plan", "0", "9", "", "²"]), max_size=4), st.text())
def test_any_edit_is_taken_or_explained(parts, text):
    state = {"action": {"path": "a"}, "plan": [{"about": ""}]}
    with suppress(Problem):
        assert set(changes_from([f"{'.'.join(parts)}={text}"], state)) == {parts[0]}
    assert changes_from([f"action.path={text}"], state) == {"action": {"path": text}}
    assert state == {"action": {"path": "a"}, "plan": [{"about": ""}]}


def test_stream_history_and_callbacks_work_as_in_any_graph(home, server):
    class Calls(BaseCallbackHandler):
        nodes, replies = [], []

        def on_chat_model_start(self, serialized, messages, metadata, **more):
            self.nodes.append(metadata["langgraph_node"])

        def on_llm_end(self, response, **more):
            self.replies.append(response.generations[0][0].text)

    server.script = [WRITE]
    with open_agent(home) as agent:
        updates = agent.graph.stream({}, agent.config | {"callbacks": [Calls()]}, context=agent.context)
        assert [name for update in updates for name in update] == PATH
        history = agent.graph.get_state_history(agent.config, limit=7)
        assert [snapshot.next for snapshot in history] == [(), *((name,) for name in reversed(PATH))]
    assert Calls.nodes == ["decide"] and "workspace/a.txt" in Calls.replies[0]


def test_update_state_at_an_interrupt_is_kept_and_recorded(home):
    with open_agent(home, parts=Parts(model=ScriptedModel(decide=[WRITE]))) as agent:
        agent.graph.invoke({}, agent.config, context=agent.context, interrupt_before=["execute"])
        agent.graph.update_state(agent.config, {"action": WRITE["action"] | {"content": "mine"}})
    run(home, [], cycles=1)
    assert (home.workspace / "a.txt").read_text() == "mine"
    assert data("show", 1, "--node", "execute")["steps"][0]["changes"]["action"]["to"]["content"] == "mine"


def test_new_input_in_mid_cycle_finishes_that_cycle(home):
    stop_before(home, "reflect", [decision("append_file", path="workspace/a.txt", content="x")])
    with open_agent(home, parts=Parts(model=ScriptedModel())) as agent:
        state = agent.graph.invoke({}, agent.config, context=agent.context)
    assert (state["cycle"], state["open"], (home.workspace / "a.txt").read_text()) == (1, False, "x")
