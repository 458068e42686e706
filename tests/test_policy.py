import os
import sys
import tempfile
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import settings as settings_module
from actions.editing import DeleteFile, WriteFile
from actions.policy import Policy
from actions.reading import ReadFile
from settings import Settings
from stores.home import Home
from stores.problem import Problem


def make(top, *names):
    for name in names:
        (top / name).parent.mkdir(parents=True, exist_ok=True)
        (top / name).write_text(name)
    return top


@pytest.fixture
def project(home):
    return make(home.root.parent / "project", "app.py", "tests/test_app.py", ".git/config", ".git/hooks/pre-push")


def gate(home, code=(), **settings):
    return Policy(home, Settings(**{k: str(v) if isinstance(v, Path) else v for k, v in settings.items()}), code)


def may(policy, path):
    actions = {
        "r": ReadFile(path=str(path)),
        "w": WriteFile(path=str(path), content=""),
        "d": DeleteFile(path=str(path)),
    }
    return "".join(letter for letter, action in actions.items() if policy.refusal(action) is None)


def test_paths_start_at_the_project_and_the_work_folders_stay_reachable(home, project):
    policy = gate(home, project=project)
    assert policy.roots == (project, home.workspace, home.artifacts)
    for path in (project / "app.py", home.artifacts / "report.md"):
        assert policy.resolve(policy.name(path)) == path and may(policy, policy.name(path)) == "rwd"
    assert policy.name(project / "app.py") == "app.py"
    assert policy.is_outside(project / "app.py") and not policy.is_outside(home.workspace / "a")


def test_folders_that_cannot_be_opened_are_refused_with_the_fix(home):
    with pytest.raises(Problem, match=r"inside the project.*--home"):
        gate(home, project=home.root.parent)
    with pytest.raises(Problem, match=r"not a folder.*--allow-dir"):
        gate(home, allow_dirs=["nowhere:ro"])
    with pytest.raises(Problem, match="part of the agent's home"):
        gate(home, allow_dirs=[str(home.state)])
    with pytest.raises(Problem, match="pattern is not valid"):
        gate(home, protect=["a\\"])


def test_the_innermost_folder_decides_and_denials_name_the_open_ones(home, project):
    docs = make(home.root.parent / "docs", "a.md", "drafts/b.md")
    policy = gate(home, project=project, allow_dirs=[f"{docs}:ro", f"{docs}/drafts", f"{project}/tests:ro"])
    places = docs / "a.md", docs / "drafts/b.md", "tests/test_app.py", f"{docs}-old/a.md"
    assert [may(policy, path) for path in places] == ["r", "rwd", "r", ""]
    denial = policy.refusal(ReadFile(path="../elsewhere"))
    assert "the project" in denial and f"{docs}/ (read-only)" in denial


@pytest.mark.parametrize(
    "name",
    [
        ".ssh/config",
        ".aws/credentials",
        ".netrc",
        "a/server.PEM",
        "id_rsa",
        "id_ed25519",
        ".env",
        "a/.env.local",
        "x.env",
    ],
)
def test_key_files_are_unreadable_until_allowed_and_never_writable(home, project, name):
    assert may(gate(home, project=project), name) == ""
    assert may(gate(home, project=project, allow_secrets=[name]), name) == "r"


def test_files_that_only_look_like_keys_are_readable(home, project):
    names = ["id_rsa.pub", ".env.example", "environment.py", "keys.py", "secrets.py", "config.toml"]
    assert all("r" in may(gate(home, project=project), name) for name in names)


@pytest.mark.parametrize(
    "name",
    [".git", ".git/config", ".GIT/hooks/new", "sub/.git/config", "sub/.git", "bare/HEAD", ".husky/pre-commit"],
)
def test_a_repository_s_hooks_and_config_cannot_be_changed_or_created(home, project, name):
    assert may(gate(home, project=project), name) == "r"


def test_hooks_and_config_that_lie_among_the_project_s_files_are_guarded_too(home, project):
    make(project, "scripts/lint", "scripts/other")
    (project / ".git/config").write_text("[core]\n\thooksPath = tools/hooks\n[include]\n\tpath = ../common.cfg\n")
    (project / ".git/hooks/pre-commit").symlink_to("../../scripts/lint")
    names = ["tools/hooks/new", "common.cfg", "scripts/lint", "scripts/other"]
    assert [may(gate(home, project=project), name) for name in names] == ["r", "r", "r", "rwd"]


@pytest.mark.parametrize("pattern", ["tests", "tests/", "tests/*", "./tests/**", "test_*.py", "{project}/tests"])
def test_protected_files_are_read_only_whether_or_not_they_exist(home, project, pattern):
    policy = gate(home, project=project, protect=[pattern.format(project=project)])
    names = ["tests/test_app.py", "tests/deep/test_new.py", "TESTS/test_app.py", "app.py"]
    assert [may(policy, name) for name in names] == ["r", "r", "r", "rwd"]


def test_mindloop_and_the_code_that_it_loads_are_read_only_in_an_open_folder(home, project):
    source = Path(settings_module.__file__).parent
    policy = gate(home, [project / "app.py"], allow_dirs=[str(source), sys.prefix, str(project)])
    compiled = project / "__pycache__/app.cpython-311.pyc"
    places = (
        source / "graph/prompts/head.jinja",
        source / "new.py",
        f"{sys.prefix}/new.pth",
        project / "app.py",
        compiled,
    )
    assert {may(policy, path) for path in places} == {"r"}


def test_opening_the_folder_round_a_home_opens_nothing_in_it_or_in_another(home):
    other = Home(home.root.parent / "other")
    other.create()
    policy = gate(home, allow_dirs=[str(home.root.parent)], allow_secrets=["*"])
    for each in (home, other):
        places = each.config, each.ledger, each.dotenv, each.identity, each.memory("long_term")
        assert [may(policy, path) for path in places] == ["", "", "", "r", "r"]
    assert may(policy, other.workspace / "a") == may(policy, other.persona) == "r"


def test_the_persona_and_skills_may_be_written_but_not_deleted(home):
    names = ["persona.toml", "skills/tidy-up/SKILL.md", "skills/tidy-up/run.py", "skills/SKILL.md", "agent.md"]
    assert [may(gate(home), name) for name in names] == ["rw", "rw", "r", "r", "r"]
    assert may(gate(home, protect=["persona.toml"]), "persona.toml") == "r"


FREE = ["project/a", "project/sub/a", "home/workspace/a"]
READ_ONLY = ["project/.git/config", "project/locked/a", "project/plan.py", "shelf/a", "home/agent.md"]
PRIVATE = ["project/.env", "project/sub/id_rsa", "closed/a", "project2/a", ".env", "home/config.toml", "home/.state/a"]
WORDS = sorted({part for name in FREE + READ_ONLY + PRIVATE for part in name.split("/")})
noise = st.lists(st.sampled_from([*WORDS, "..", "..", ".", "", "x", "y", "z"]), max_size=5).map("/".join)
aimed = st.sampled_from(["{top}/", "../", "sub/../../", "x/../", "x/", "y/"]).flatmap(
    lambda start: st.sampled_from([*FREE, *READ_ONLY, *PRIVATE, *WORDS, ""]).map(lambda name: start + name)
)
paths = st.one_of(aimed, noise, st.sampled_from(["x", "y", "sub/z"]), st.text(max_size=8))


@given(st.dictionaries(st.sampled_from(["x", "y", "sub/z"]), aimed | noise), st.lists(paths, min_size=8, max_size=20))
def test_no_path_or_link_escapes_the_gate(links, tried):
    """The judge is the kernel: which file a path opens, and which folder it would be made in."""
    with tempfile.TemporaryDirectory() as folder:
        top = make(Path(folder).resolve(), *FREE, *READ_ONLY, *PRIVATE)
        project = top / "project"
        for name, target in links.items():
            (project / name).symlink_to(target.replace("{top}", str(top)) or ".")
        options = {"project": project, "allow_dirs": [f"{top}/shelf:ro"], "protect": ["locked/"]}
        policy = gate(Home(top / "home"), [project / "plan.py"], **options)
        homes = [(top / name).stat().st_ino for name in ("project", "project/sub", "home/workspace")]
        assert may(policy, "a") == "rwd"
        for path in (path.replace("{top}", str(top)) for path in tried):
            if not (rights := may(policy, path)):
                continue
            real = policy.resolve(path)
            if os.path.isfile(project / path):
                assert os.path.samefile(project / path, real)
            if os.path.isfile(real):
                assert real.read_text() in (FREE + READ_ONLY if rights == "r" else FREE)
            elif rights != "r" and real != top / "home/persona.toml":
                assert next(above for above in real.parents if os.path.isdir(above)).stat().st_ino in homes
