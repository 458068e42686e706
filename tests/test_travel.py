import gzip
import json
import sqlite3
import tarfile
import tomllib
from contextlib import closing
from pathlib import Path

import pytest

from commands import travel
from graph.agent import Parts, open_agent
from providers.scripted import ScriptedModel, decision
from settings import Settings
from stores.bundle import Stores
from stores.forking import fork_home
from stores.home import Home
from stores.problem import Problem
from tests.driving import log, mindloop, put, run
from tests.embedding import WordEmbedder, found, opened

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


def test_diff_shows_memory_and_files_between_cycles_and_between_homes(home, tmp_path, capsys):
    def diff(first, second=None):
        capsys.readouterr()
        travel.diff(None, str(first), second and str(second), True)
        found = json.loads(capsys.readouterr().out)
        memory = [(item["change"], item["text"]) for item in found["memory"] if item["kind"] == "working_summary"]
        return memory, {item["path"]: item["change"] for item in found["files"]}

    project = put(home, "../project/p", "old\n").parent.resolve()
    script = [
        write("workspace/a", "one\n", working_summary="One."),
        write("workspace/a", "two\n", working_summary="Two."),
        write(str(project / "p"), "new\n"),
    ]
    run(home, script, allow_dirs=[str(project)])
    put(home, "workspace/mine", "x")
    assert diff(1, 2) == ([("archived", "One."), ("added", "Two.")], {"workspace/a": "changed"})
    assert diff(2) == ([], {"workspace/mine": "added", str(project / "p"): "changed"})
    fork = fork_home(home, 1, tmp_path / "fork")
    assert diff(home.root, fork.root) == (
        [("active again", "One."), ("removed", "Two.")],
        {"workspace/a": "changed", "workspace/mine": "removed"},
    )
    travel.diff(None, "3", "1", False)
    shown = capsys.readouterr().out
    assert "-two\n+one\n" in shown and "-new\n+old\n" in shown and "- [working_summary] Two." in shown


def test_a_fork_in_the_middle_of_the_first_cycle_has_the_files_from_before_it(home, tmp_path):
    put(home, "workspace/a", "given")
    with open_agent(home, parts=Parts(model=ScriptedModel(decide=[write("workspace/a", "changed")]))) as agent:
        agent.cycle(breaks=["reflect"])
    assert (home.workspace / "a").read_text() == "changed"
    assert (fork_home(home, None, tmp_path / "fork").workspace / "a").read_text() == "given"


def test_undo_walks_back_cycle_by_cycle_and_the_agent_is_told(home):
    kept = put(home, "workspace/kept", "given")
    run(home, [write("workspace/a", "1"), decision("delete_file", path="workspace/kept"), decision("think")])
    travel.undo(None, None, None, False)
    assert kept.read_text() == "given" and (home.workspace / "a").exists()
    travel.undo(None, None, None, False)
    assert list(home.workspace.iterdir()) == [kept]
    with pytest.raises(Problem, match="nothing to undo"):
        travel.undo(None, None, None, False)
    prompt = run(home, [decision("think")]).prompts()[0]
    assert "undid your changes of cycle 2" in prompt and "workspace/kept" in prompt


def test_undo_of_a_goal_changes_nothing_if_any_file_was_edited_later(home):
    run(home, [write("workspace/a", "1"), write("workspace/b", "1"), write("workspace/b", "2")], goals=["Write"])
    put(home, "workspace/a", "mine")
    before = picture(home)
    for cycle, goal, name in [(None, 1, "a"), (2, None, "b")]:
        with pytest.raises(Problem, match=f"later edit to workspace/{name}"):
            travel.undo(None, cycle, goal, False)
    assert picture(home) == before
    put(home, "workspace/a", "1")
    travel.undo(None, None, 1, False)
    assert not list(home.workspace.iterdir())


def test_undo_keeps_an_edit_that_lies_between_two_changes_of_a_goal(home):
    run(home, [write("workspace/a", "1")], goals=["Write"])
    put(home, "workspace/a", "mine")
    run(home, [decision("append_file", path="workspace/a", content="2")])
    with pytest.raises(Problem, match="later edit"):
        travel.undo(None, None, 1, False)


def test_an_undo_that_fails_halfway_is_taken_back(home, monkeypatch):
    run(home, [write("workspace/a", "1"), write("workspace/b", "2")], goals=["Write"])
    before, unlink = picture(home), Path.unlink

    def refusing(path, **options):
        if path.name == "a":
            raise PermissionError
        unlink(path, **options)

    monkeypatch.setattr(Path, "unlink", refusing)
    with pytest.raises(PermissionError):
        travel.undo(None, None, 1, False)
    assert picture(home) == before


def test_only_the_original_can_undo_what_it_did_outside(home, tmp_path):
    file = put(home, "../project/p", "old")
    run(home, [write("p", "new")], project=str(file.parent))
    with pytest.raises(Problem, match="copy of"):
        travel.undo(fork_home(home, None, tmp_path / "fork").root, None, None, False)
    travel.undo(None, None, None, False)
    assert file.read_text() == "old"


def test_an_import_is_the_same_agent_without_keys_code_or_permissions(home, tmp_path):
    key = "fake-heron-7731"
    put(home, "workspace/note", f"It is {key}")
    put(home, "workspace/.env", "OTHER=fake-otter-1234")
    (home.workspace / "link").symlink_to("note")
    run(home, [decision("read_file", path="workspace/note"), write("workspace/a", "1", long_term_add=["Herons wade."])])
    with stores_of(home) as stores:
        stores.goals.add("Go on", "person", "touch x")
        stores.approvals.decide(stores.approvals.ask({"type": "think"}, "", "", None).id, approved=True)
    risky = 'shell = true\nstrategy = "x.py"\naction_files = ["x.py"]\nallow_dirs = [".."]\njudge = "off"\n'
    server = f'base_url = "http://me:fake-stoat-99@localhost:9"\napi_key = "{key}"\n'
    put(home, "config.toml", f'{risky}{server}seed = 4\nweb = false\n[mcp_servers.x]\ncommand = "x"')
    put(home, "memory/long_term.md", home.memory("long_term").read_text() + "- Added just now.\n")
    travel.export_home(None, tmp_path / "agent.tgz")
    assert b"fake-" not in gzip.decompress((tmp_path / "agent.tgz").read_bytes())
    new = Home(tmp_path / "new")
    travel.import_home(new.root, tmp_path / "agent.tgz")
    assert tomllib.loads(new.config.read_text()) == {"seed": 4, "web": False}
    assert (new.workspace / "link").read_text() == "It is [secret hidden]"
    assert new.memory("long_term").read_text() == home.memory("long_term").read_text()
    with stores_of(new) as stores:
        assert not stores.approvals.having("approved") and stores.goals.get(1).check == ""
        assert key not in stores.snapshots.diff(stores.snapshots.changes(by=["person"]))
    run(new, [decision("read_file", path="workspace/a")])
    assert [(line["cycle"], line["result"]["ok"]) for line in log(new)] == [(1, True), (2, True), (3, True)]


def test_an_import_does_not_finish_a_write_that_was_begun_outside_the_home(home, tmp_path, monkeypatch):
    def killed(*arguments):
        raise KeyboardInterrupt

    project = put(home, "../project/keep", "").parent
    run(home, [write("first", "same")], project=str(project))
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr("stores.snapshots.Snapshots.apply", killed)
        run(home, [write("second", "same")], project=str(project))
    travel.export_home(None, tmp_path / "agent.tgz")
    travel.import_home((new := Home(tmp_path / "new")).root, tmp_path / "agent.tgz")
    run(new, [], cycles=1)
    assert not (project / "second").exists() and log(new)[-1]["result"]["status"] == "unknown"


def test_an_import_unpacks_nothing_outside_the_agent_s_own_files(home, tmp_path):
    travel.export_home(None, tmp_path / "good.tgz")
    with tarfile.open(tmp_path / "good.tgz") as good, tarfile.open(tmp_path / "bad.tar", "w") as bad:
        for member in good:
            bad.addfile(member, good.extractfile(member) if member.isfile() else None)
        for name in ("memory", "skills", "workspace/out", "workspace/up"):
            link = tarfile.TarInfo(f"files/{name}")
            link.type, link.linkname = tarfile.SYMTYPE, ".." if name.endswith("up") else str(tmp_path)
            bad.addfile(link)
        for name in ("../../x", str(tmp_path / "x"), "config.toml", ".state/x", "workspace/.git/hooks/x"):
            bad.addfile(tarfile.TarInfo(f"files/{name}"))
    travel.import_home(tmp_path / "new", tmp_path / "bad.tar")
    assert not list(tmp_path.rglob("x")) and not any(path.is_symlink() for path in tmp_path.rglob("*"))
    for content in (b"text", (tmp_path / "good.tgz").read_bytes()[:300]):
        with pytest.raises(Problem, match="not an exported home"):
            travel.import_home(tmp_path / "other", put(home, "../broken", content))
    assert not (tmp_path / "other").exists()


def test_the_commands_fork_a_home_and_never_make_one(home, tmp_path):
    run(home, [write("workspace/a", "1")])
    assert "end of cycle 0" in mindloop("fork", "--at", 0, "fork").stdout
    absent = tmp_path / "absent"
    for command in (
        lambda: travel.fork(absent, None, tmp_path / "other"),
        lambda: travel.diff(absent, "0", None, False),
        lambda: travel.undo(absent, None, None, False),
        lambda: travel.replay(absent, None, [], None, False),
        lambda: travel.export_home(absent, tmp_path / "other"),
    ):
        with pytest.raises(Problem, match="no agent home"):
            command()
    assert sorted(path.name for path in tmp_path.iterdir()) == ["agent-home", "fork"]
