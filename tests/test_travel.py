import json
import sqlite3
from contextlib import closing

import pytest

from providers.scripted import decision
from settings import Settings
from stores.bundle import Stores
from stores.forking import fork_home
from stores.problem import Problem
from tests.driving import log, put, run
from tests.embedding import WordEmbedder

TABLES = "events messages memories neurons synapses trail goals mail approvals links changes history"


def write(path, content, summary="Writing.", **memory):
    return decision("write_file", summary, memory, path=path, content=content)


def stores_of(home):
    return Stores(home, Settings())


def files(home):
    paths = (path for path in home.root.rglob("*") if path.is_file() and ".state" not in path.parts)
    return {home.name_of(path): path.read_bytes() for path in paths if path != home.config}


def picture(home):
    with closing(sqlite3.connect(home.ledger)) as db:
        tables = {table: db.execute(f"SELECT * FROM {table}").fetchall() for table in TABLES.split()}
    with stores_of(home) as stores:
        return tables | {"files": files(home), "tokens": stores.spending.so_far().tokens}


def test_a_fork_at_any_cycle_is_the_agent_as_that_cycle_left_it(home, tmp_path):
    from graph.agent import Parts, open_agent
    from providers.scripted import ScriptedModel

    put(home, "workspace/given.txt", "one")
    script = [
        write("workspace/a.txt", "first", "Herons wade slowly.", working_summary="Began."),
        write("workspace/a.txt", "second", "Otters swim quickly.", long_term_add=["Otters are brown."]),
        write("artifacts/deep/b.txt", "zebra", "Zebras gallop around.", working_summary="Zebra time."),
        decision("delete_file", path="workspace/given.txt"),
        decision("finish_goal", working_summary="Began."),
    ]
    pictures = {}
    parts = Parts(model=ScriptedModel(decide=script), embedder=WordEmbedder())
    with open_agent(home, settings={"compact_every": 2}, parts=parts) as agent, stores_of(home) as person:
        goal = person.goals.add("Keep notes", "person")
        between = {
            1: lambda: [person.mailbox.post("message", "Hello"), put(home, "workspace/given.txt", "two")],
            2: lambda: [put(home, "memory/long_term.md", "- Zebra crossing\n"), put(home, "agent.md", "Zebra rules")],
            3: lambda: [person.goals.set_aside(goal, 4, "zebra"), person.approvals.ask({"type": "think"}, "", "", 1)],
            4: lambda: person.approvals.decide(1, approved=False),
            5: lambda: [put(home, "workspace/unseen.txt", "zebra"), put(home, "workspace/a.txt", "unseen")],
        }
        for number in range(1, 6):
            agent.cycle()
            pictures[number] = picture(home)
            between[number]()
        before = picture(home)
        forks = {number: fork_home(home, number, tmp_path / f"fork-{number}") for number in pictures}
        assert picture(home) == before
    for number, fork in forks.items():
        assert picture(fork) == pictures[number]
    assert b"zebra" not in b"".join(path.read_bytes() for path in forks[2].root.rglob("*") if path.is_file()).lower()
    assert not (forks[2].artifacts / "deep").exists()
    start = fork_home(home, 0, tmp_path / "start")
    assert [path.read_text() for path in start.workspace.iterdir()] == ["one"] and not log(start)


def test_a_fork_goes_on_from_the_transcript_of_its_cycle(home, tmp_path):
    model = run(home, [write("workspace/a", "1"), write("workspace/b", "2"), decision("think")], goals=["Count"])
    fork = fork_home(home, 2, tmp_path / "fork")
    assert run(fork, [write("workspace/c", "3")]).prompts() == model.prompts()[2:]
    assert [line["cycle"] for line in log(fork)] == [1, 2, 3] and not (home.workspace / "c").exists()


def test_a_fork_of_ten_thousand_cycles_embeds_nothing_again(home, tmp_path):
    from tests.embedding import found, opened

    with opened(home, WordEmbedder(size=16)) as (stores, recall):
        with stores.ledger.transaction():
            for number in range(1, 10_001):
                with stores.ledger.step(number, "learn"):
                    stores.memories.add("episode", f"Entry e{number % 50} f{number // 50}")
                    entry = {"decision": {"cycle_summary": ""}, "outcome": {"ok": True, "text": ""}}
                    stores.ledger.record("cycle", **entry, label="think", goal=None, state={})
        recall.catch_up()
    fork, embedder = fork_home(home, 9000, tmp_path / "fork"), WordEmbedder(size=16)
    with opened(fork, embedder) as (stores, recall):
        recall.catch_up()
        # Only the three that show whether it is still the same embedder.
        assert sum(text.startswith("Entry") for text in embedder.seen) == 3
        assert stores.ledger.value("SELECT count(*) FROM vectors") == 9000
        assert found(recall, "e7 f100", 1) == ["Entry e7 f100"] and "Entry e7 f190" not in found(recall, "e7 f190")


def test_a_fork_cannot_write_to_the_folders_of_its_original(home, tmp_path):
    project = put(home, "../project/a.txt", "old").parent
    put(home, "config.toml", 'project = "../project"\nallow_dirs = ["../project:ro"]\nseed = 4')
    put(home, "../.env", f"AGENT_ALLOW_DIRS={project}\nAGENT_TEMPERATURE=0.1")
    run(home, [decision("think")])
    with pytest.raises(Problem, match=r"\.env would let"):
        fork_home(home, None, tmp_path / "beside")
    fork = fork_home(home, None, tmp_path / "apart/fork")
    run(fork, [write(str(project / "a.txt"), "new")])
    assert log(fork)[-1]["result"]["status"] == "denied" and (project / "a.txt").read_text() == "old"
    assert "seed = 4\n" in fork.config.read_text() and "temperature = 0.1\n" in fork.config.read_text()


def test_a_fork_that_cannot_be_made_leaves_nothing_behind(home, tmp_path):
    for cycle, place, reason in [(1, "new", "no cycle 1"), (0, "agent-home/x", "inside"), (0, ".", "exists")]:
        with pytest.raises(Problem, match=reason):
            fork_home(home, cycle, tmp_path / place)
    assert list(tmp_path.iterdir()) == [home.root] and not home.ledger.exists()
