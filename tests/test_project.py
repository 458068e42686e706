import os
import subprocess
import venv

import pytest

from actions import checks, commanding
from actions.sandbox import conformance
from actions.sandbox.kinds import SANDBOXES
from providers.scripted import decision
from settings import Settings
from stores import patrol
from stores.bundle import Stores
from stores.problem import Problem
from tests.commanding import command, data
from tests.driving import put, results, run
from tests.test_sandboxes import WORKING
from tests.test_shell import shell, told, tree, undo

TEST = """import unittest
from calc import add

class Adding(unittest.TestCase):
    def test_add(self):
        self.assertEqual(add(2, 3), 5)
"""
CHECK = "python -m unittest discover -s tests"
FIX = decision("edit_code", path="calc.py", old_text="a - b", new_text="a + b")
READ, FINISH = decision("read_file", path="calc.py"), decision("finish_goal")


@pytest.fixture
def project(home):
    put(home, "../project/calc.py", "def add(a, b):\n    return a - b\n")
    put(home, "../project/tests/test_calc.py", TEST)
    project = home.root.parent / "project"
    subprocess.run(["git", "init", "-q", project], check=True)
    venv.create(project / ".venv", symlinks=True)
    return project


@pytest.fixture
def stores(home):
    with Stores(home, Settings()) as stores:
        yield stores


@pytest.fixture
def goal(stores):
    return stores.goals.add("Make the failing test pass", "person", CHECK)


def test_an_agent_fixes_a_failing_test_and_the_check_closes_its_goal(home, project, stores, goal):
    before = tree(project)
    model = run(home, [READ, FINISH, FIX, FINISH], project=str(project))
    assert [result["ok"] for result in results(home)] == [True, False, True, True]
    assert "AssertionError: -1 != 5" in model.prompts()[2]
    closed = stores.goals.get(goal.id)
    assert closed.status == "done" and f"`{CHECK}` passed" in closed.note and "Test files" not in closed.note
    assert stores.snapshots.project_diff(project, 0) == (
        "diff --git a/calc.py b/calc.py\n--- a/calc.py\n+++ b/calc.py\n"
        "@@ -1,2 +1,2 @@\n def add(a, b):\n-    return a - b\n+    return a + b\n"
    )
    assert stores.snapshots.project_diff(project, 3) == ""
    assert undo(home) == [True] and tree(project) == before
    assert stores.snapshots.project_diff(project, 0) == ""


def test_a_check_that_passes_after_a_test_was_changed_is_flagged(home, project, stores, goal):
    run(home, [decision("run_shell", command="sed -i s/5/-1/ tests/*.py"), FINISH], project=str(project), shell=True)
    assert "Test files changed meanwhile: tests/test_calc.py" in stores.goals.get(goal.id).note


def test_a_check_has_its_own_time_limit(home, stores):
    goal = stores.goals.add("Look around", "person", "sleep 0.3")
    run(home, [decision("observe"), FINISH], check_timeout_ms=100)
    assert "limit of 0.1 s" in told(results(home)[1]) and stores.goals.get(goal.id).status == "open"
    run(home, [FINISH], shell_timeout_ms=100)
    assert stores.goals.get(goal.id).status == "done"


def test_a_check_waits_for_approval_in_a_weaker_sandbox(home, project, stores, goal, monkeypatch):
    assert checks.check_approval(goal) is None
    monkeypatch.setattr(conformance, "SANDBOXES", SANDBOXES[1:])
    run(home, [FIX, FINISH], project=str(project))
    assert results(home)[1]["status"] == "queued"
    assert CHECK in checks.check_approval(goal) and stores.goals.get(goal.id).status == "open"


def test_commands_use_the_project_s_own_environment(home, project):
    [text] = shell(home, "python -c 'import sys; print(sys.prefix)'", project=str(project))
    assert text.endswith(f"{project}/.venv")


def test_no_command_changes_what_is_guarded_or_creates_it(home, project):
    put(home, "../project/deep/er/plan.py", "SETTINGS = {}\n")
    put(home, "../project/deep/repo/.git/config", "")
    put(home, "../project/local/values", "COLOUR=mauve")
    (project / "local/.env").symlink_to("values")
    os.link(put(home, "../elsewhere", "mine"), project / "second-name")
    attempts = [
        "echo x >> .git/config", "touch .git/hooks/pre-commit", "mv .git old", "mv deep/repo deep/x", "mv deep moved",
        "echo x >> deep/er/plan.py", "mkdir deep/er/__pycache__/x", "touch tests/conftest.py", "mv tests old",
        "echo x > .env", "echo x > deep/.env", "git init -q local", "touch local/new.lock", "touch local/HEAD",
        "rm local/.env", "grep mauve local/values", "echo x >> second-name", "touch .venv/lib/new.pth",
    ]  # fmt: skip
    options = {"project": str(project), "protect": ["tests/", "*.lock"], "strategy": str(project / "deep/er/plan.py")}
    assert "Exit status 0" in shell(home, "touch free deep/er/free", **options)[0]
    before = tree(project)
    shell(home, *attempts, runaway_consecutive_errors=100, runaway_idle_cycles=100, **options)
    assert [result.get("status") for result in results(home)[1:]] == ["failed"] * len(attempts)
    assert tree(project) == before
    assert [path.read_text() for path in home.state.glob("refused/*/.env")] == ["x\n"]


@pytest.mark.parametrize("sandbox", [name for name in WORKING if name != "none"])
def test_an_approved_command_is_kept_from_hooks_and_keys_in_every_sandbox(home, project, monkeypatch, sandbox):
    monkeypatch.setattr(conformance, "SANDBOXES", (WORKING[sandbox],))
    monkeypatch.setattr(commanding, "approval", lambda: None)
    put(home, "../project/.ssh/config", "mauve")
    command = "cat .ssh/config calc.py; touch .git/hooks/pre-commit; mv .git old; touch tests/new tests/.env"
    [text] = shell(home, command, project=str(project), allow_dirs=[str(project / ".ssh")])
    assert "def add" in text and "mauve" not in text and "Changed: tests/new" in text
    assert (project / ".git/config").exists() and not (project / ".git/hooks/pre-commit").exists()
    assert not (project / "tests/.env").exists()


def test_a_command_cannot_make_a_repository_or_settings_where_there_were_none(home):
    top = home.root.parent
    texts = shell(
        home, "git init -q .", f"echo AGENT_WEB=1 > {home.dotenv}", f"mv {home.root} {top}/x", allow_dirs=[str(top)]
    )
    assert not any("Exit status 0" in text for text in texts)
    assert os.listdir(top) == [home.root.name] and not os.listdir(home.workspace)


def test_a_read_only_folder_can_be_read_by_a_command_and_not_written(home, project):
    read, written = shell(home, f"cat {project}/calc.py", f"touch {project}/new", allow_dirs=[f"{project}:ro"])
    assert "def add" in read and "Read-only" in written


def test_the_project_s_diff_is_one_that_git_applies(home, project, stores):
    put(home, "../project/old.txt", "one\x0ctwo\r\nthree")
    before = tree(project)
    command = "printf x >> old.txt; mkdir d; echo n > d/é; ln -s calc.py link; chmod +x calc.py; rm tests/*; touch tmp"
    shell(home, command, "rm tmp", "echo 1 > 'two\nlines'", project=str(project))
    diff, after = stores.snapshots.project_diff(project, 0), tree(project)
    assert "tmp" not in diff and all(undo(home)) and tree(project) == before
    subprocess.run(["git", "apply", "--whitespace=nowarn"], input=diff.encode(), cwd=project, check=True)
    (project / "tests").mkdir(exist_ok=True)
    assert tree(project) == after


def test_the_person_s_edits_are_recorded_and_never_count_as_the_agent_s(home, stores, goal):
    snapshots = stores.snapshots

    def noticed():
        return [(change.path, bool(change.before), bool(change.after)) for change in snapshots.notice_outside_edits()]

    assert len(noticed()) == 3 and noticed() == []
    note = put(home, "workspace/a/note.md", "one")
    put(home, "workspace/.env", "A=1")
    put(home, "skills/tidy/SKILL.md", "one")
    assert noticed() == [("skills/tidy/SKILL.md", False, True), ("workspace/a/note.md", False, True)]
    note.write_text("two")
    assert noticed() == [("workspace/a/note.md", True, True)]
    note.unlink()
    assert noticed() == [("workspace/a/note.md", True, False)]
    assert not snapshots.ever_changed(note) and snapshots.changes() == []
    run(
        home,
        [decision("write_file", path="workspace/b/c", content=""), decision("run_shell", command="touch d")],
        shell=True,
    )
    assert noticed() == [] and snapshots.changed_for(goal.id) == ["workspace/b/c", "workspace/d"]


def test_a_large_home_is_covered_a_stretch_at_a_time(home, stores, monkeypatch):
    monkeypatch.setattr(patrol, "STRETCH", 10)
    files = [put(home, f"workspace/{number}", "x") for number in range(40)]
    assert [len(stores.snapshots.notice_outside_edits()) for _ in range(5)] == [13, 10, 10, 10, 0]
    for file in files:
        file.unlink()
    counts = [len(stores.snapshots.notice_outside_edits()) for _ in range(10)]
    assert sum(counts) == 40 and max(counts) <= 10


def test_a_project_run_keeps_its_home_outside_resumes_there_and_ends_with_one_diff(
    project, server, tmp_path, monkeypatch
):
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "data"))
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.chdir(project)
    (tmp_path / "other").mkdir()
    cheat = decision("write_file", path="tests/test_calc.py", content="")
    server.script = [READ, cheat, FIX, FINISH]
    options = "--goal", "Fix the failing test.", "--check", CHECK, "--protect", "tests/", "--allow-dir", "../other:ro"
    command("run", "--project", ".", *options, "--cycles", 1)
    with pytest.raises(Problem, match="unfinished work in"):
        command("run", "--project", "../other", "--cycles", 1)
    printed = command("run", "--until-done", "--cycles", 5)
    assert "is protected" in printed and "The check" in printed
    assert printed.count("--- a/") == 1 and "-    return a - b\n+    return a + b" in printed
    assert data("status")["cycle"] == 4 and not (project / "agent-home").exists()


def test_installed_packages_and_an_mcp_servers_script_cannot_be_changed(home, project):
    put(home, "../project/server.py", "")
    servers = {"mine": {"command": "no-such-program", "args": ["project/server.py"]}}
    writes = [
        decision("write_file", path=path, content="x") for path in (".venv/x.py", "node_modules/x.js", "server.py")
    ]
    run(home, writes, project=str(project), mcp_servers=servers)
    assert [result["status"] for result in results(home)] == ["denied"] * 3
