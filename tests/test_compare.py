import json
import os
import re
import signal
import subprocess
import sys
import threading
from contextlib import ExitStack
from pathlib import Path

import pytest

from commands.compare import compare
from lab import trial_model
from providers.builtin import Builtin
from providers.endpoints import Endpoint
from providers.scripted import decision
from providers.server import Server
from stores.home import Home
from stores.problem import Problem
from tests import driving
from tests.servers import ModelServer, Refusal

KEY = "fake-heron-7731"
SCENARIO = 'goal = "Write {word} to artifacts/out.txt."\ncycles = 2\ncheck.matches."artifacts/out.txt" = "{word}"\n'
IDLE = 'def idle(state, runtime):\n    return {"action": {"type": "think"}}\n'
NO_DASHBOARD = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
OUT = Path("mindloop-comparison")


def solver(request):
    if request.node != "decide":
        return None
    if request.body["messages"][-2]["role"] == "assistant":
        return decision("finish_goal")
    return decision("write_file", path="artifacts/out.txt", content=re.findall(r"Write (\S+) to", request.text)[-1])


def scenario(name="one", word="plum", more=""):
    Path("mine").mkdir(exist_ok=True)
    Path(f"mine/{name}.toml").write_text(SCENARIO.format(word=word) + more)


@pytest.fixture
def run(server, capsys):
    server.answer = solver
    scenario()

    def run(status=0, **options):
        capsys.readouterr()
        assert compare(**{"scenarios": ["mine"], "seeds": 1, "as_json": True} | options) == status
        return json.loads(capsys.readouterr().out)

    return run


def statuses(summary):
    return [trial["status"] for trial in summary["trials"]]


def files_under(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def test_strategies_models_and_seeds_are_crossed_in_homes_of_their_own(run, server):
    server.models = ["small", "large"]
    summary = run(strategies=["default,minimal"], models=["small", "large"], seeds=2)
    assert statuses(summary) == ["passed"] * 8
    assert {(r.body["model"], r.body["seed"]) for r in server.requests} == {
        (m, s) for m in server.models for s in (1, 2)
    }
    assert {(it["arm"], it["against"]) for it in summary["differences"]} == {
        ("minimal on small", "default on small"),
        ("default on large", "default on small"),
        ("minimal on large", "default on large"),
    }
    for trial in summary["trials"]:
        assert (OUT / trial["folder"] / "home/artifacts/out.txt").read_text() == "plum"
        assert '"finish_goal"' in (OUT / trial["folder"] / "transcript.txt").read_text()
        assert trial["metrics"]["cycles"] == trial["metrics"]["calls"] == 2 and trial["metrics"]["tokens"] > 100
    assert json.loads((OUT / "results.json").read_text()) == summary
    assert not Path("agent-home").exists()


def test_a_node_is_paired_with_the_default_and_the_difference_has_an_interval(run, capsys):
    Path("mine.py").write_text(IDLE)
    [difference] = run(swaps=["decide=mine.py:idle"], seeds=6)["differences"]
    assert (difference["against"], difference["pairs"], difference["verdict"]) == ("default", 6, "worse")
    assert difference["metrics"]["success"]["mean"] == -1 < difference["metrics"]["success"]["high"] < 0
    compare(scenarios=["mine"], swaps=["decide=mine.py:idle"], seeds=2)
    table = capsys.readouterr().out
    assert "-100 points" in table and "no clear difference" in table and "0 of 2" in table


def test_the_same_command_resumes_and_an_edit_is_not_mistaken_for_the_old(run, server):
    def asked(**options):
        server.requests.clear()
        run(strategies=["strategy.py"], swaps=["curiosity=node.py:f"], **options)
        return len(server.requests) // 2

    Path("strategy.py").write_text("SETTINGS = {}")
    Path("node.py").write_text("def f(state, runtime):\n    return {}\n")
    assert (asked(), asked()) == (2, 0)
    Path("node.py").write_text("def f(state, runtime):\n    return {'suggestions': []}\n")
    assert asked() == 1
    Path("strategy.py").write_text("SETTINGS = {}  # edited")
    assert asked() == 2
    scenario(word="pear")
    assert asked() == 2
    for saved in OUT.glob("trials/*/run.json"):
        saved.write_text("{")
    assert asked() == 2


def test_a_trial_gets_none_of_the_person_s_access_and_no_key_is_kept(run, server, home, tmp_path, monkeypatch):
    (tmp_path / "private").mkdir()
    (tmp_path / "private/diary.txt").write_text("dear diary")
    home.config.write_text(f'api_key = "{KEY}"\ntemperature = 0.9\n[mcp_servers.x]\ncommand = "touch"\nargs = ["mcp"]')
    for name, value in {"ALLOW_DIRS": tmp_path / "private", "CLIPBOARD": 1, "WEB": 1, "SHELL": 1}.items():
        monkeypatch.setenv(f"AGENT_{name}", str(value))
    before = files_under(home.root)
    server.answer = lambda request: None
    server.script = [decision("read_file", path=f"{tmp_path}/private/diary.txt"), decision("think", f"It is {KEY}")]
    [trial] = run()["trials"]
    assert (trial["status"], trial["metrics"]["denials"]) == ("failed", 1)
    first = server.requests[0]
    assert first.body["temperature"] == 0.9 and KEY in str(first.headers)
    assert not re.search("clipboard|fetch_url|run_shell", json.dumps(first.schema))
    assert files_under(home.root) == before and not Path("mcp").exists()
    assert not any(KEY.encode() in content for content in files_under(OUT).values())


def test_an_outage_is_an_error_that_ends_the_comparison_and_is_tried_again(run, server, monkeypatch):
    monkeypatch.setattr(trial_model, "PATIENCE_SECONDS", 0)
    server.answer = lambda request: Refusal(503, "loading")
    summary = run(1, seeds=4, jobs=1)
    assert statuses(summary) == ["error"] * 4 and summary["arms"][0]["metrics"] == {}
    assert [trial["why"].startswith("Not tried") for trial in summary["trials"]] == [False, False, True, True]
    server.answer = solver
    assert statuses(run(seeds=2)) == ["passed"] * 2


def test_a_trial_moves_on_from_a_server_that_is_down(run, server):
    with ModelServer() as down:
        down.answer = lambda request: Refusal(503, "loading")
        assert statuses(run(servers=[down.url, server.url])) == ["passed"]
        assert down.requests


def test_a_node_that_raises_is_an_error_and_not_a_failure(run):
    Path("bad.py").write_text("def curiosity(state, runtime):\n    raise KeyError('oops')\n")
    summary = run(1, strategies=["default", "bad.py"])
    assert statuses(summary) == ["passed", "error"] and "oops" in summary["trials"][1]["why"]
    assert summary["differences"] == []


def test_a_stuck_agent_s_rests_take_no_time_and_its_runaways_are_counted(run, server):
    server.answer = lambda request: None
    scenario(more="settings.stuck_rest_ms = 3600000")
    [trial] = run(cycles=14)["trials"]
    assert trial["metrics"]["cycles"] == 14 and trial["metrics"]["runaways"] > 2
    ends = [e["time"] for e in json.loads((OUT / trial["folder"] / "run.json").read_text())["events"]]
    assert ends[-1] - ends[0] > 3600 > trial["metrics"]["seconds"] > 0


def test_the_built_in_model_is_loaded_once_and_each_trial_keeps_its_seed(run, server, monkeypatch):
    loads = []

    def start(builtin):
        loads.append(builtin)
        builtin._process = subprocess.Popen(["cat"], stdin=subprocess.PIPE)
        return Server(Endpoint.parse(server.url), "test-model", builtin._settings, "openai")

    monkeypatch.setattr(Builtin, "_start", start)
    monkeypatch.setenv("AGENT_PROVIDER", "builtin")
    assert statuses(run(models=["test-model"], seeds=2)) == ["passed"] * 2
    assert [request.body["seed"] for request in server.requests] == [1, 1, 2, 2]
    assert len(loads) == 1 and loads[0]._process is None


@pytest.fixture
def lived_in(home):
    writes = [decision("write_file", path=f"workspace/{name}.txt", content=name) for name in ("early", "late")]
    driving.run(home, writes, goals=["Write quince to artifacts/out.txt."])
    home.config.write_text(f'api_key = "{KEY}"')
    return home


def test_trials_start_from_a_fork_with_a_scenario_s_goal_or_the_home_s_own(run, server, lived_in):
    def continuing(request):
        written = "out.txt" in "".join(m["content"] for m in request.body["messages"] if m["role"] == "assistant")
        word = re.findall(r"Write (\S+) to", request.text)[-1]
        return decision("finish_goal") if written else decision("write_file", path="artifacts/out.txt", content=word)

    server.answer = continuing
    before = files_under(lived_in.workspace), driving.log(lived_in)
    summary = run(at=1, scenarios=["mine", "own-goals"])
    assert statuses(summary) == ["passed"] * 2
    for trial, word in zip(summary["trials"], ("plum", "quince"), strict=True):
        fork = Home(OUT / trial["folder"] / "home")
        assert [path.name for path in fork.workspace.iterdir()] == ["early.txt"]
        assert (fork.artifacts / "out.txt").read_text() == word and trial["metrics"]["cycles"] == 2
    assert (files_under(lived_in.workspace), driving.log(lived_in)) == before
    assert not any(KEY.encode() in content for content in files_under(OUT).values())
    server.requests.clear()
    assert run(at=1, scenarios=["mine", "own-goals"]) == summary and not server.requests


def test_a_metric_of_one_s_own_needs_no_new_trial(run, server):
    run()
    server.requests.clear()
    Path("m.py").write_text("def letters(run):\n    return len(run.files['artifacts/out.txt'])\n")
    assert run(metrics=[Path("m.py")])["arms"][0]["metrics"]["letters"]["mean"] == 4
    assert not server.requests
    Path("m.py").write_text("def letters(run):\n    return 'many'\n")
    with pytest.raises(Problem, match="The metric letters failed on one"):
        run(metrics=[Path("m.py")])


def test_the_report_is_one_file_with_plots_and_everything_escaped(run):
    scenario(word="<script>x</script>", more='name = "<img src=x>"\nkind = "\\"><b>"\ncheck.absent = ["artifacts/<i>"]')
    Path("<u>.py").write_text("SETTINGS = {}")
    run(strategies=["default", "<u>.py"])
    page = (OUT / "report.html").read_text()
    assert not re.search(r"<script|<img|<u>|\"><b>\W|<link|https?://", page) and "&lt;img src=x&gt;" in page
    for metric in ("success", "cycles", "tokens", "seconds", "runaways", "denials"):
        assert page.count(f'role="img" aria-label="{metric}"') == 2


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"scenarios": ["find-valeu"]}, "Did you mean find-value"),
        ({"strategies": ["minmal"]}, "Did you mean minimal"),
        ({"swaps": ["curiosity=none.py:f"]}, "no file none.py"),
        ({"seeds": 0}, "--seeds cannot be 0"),
        ({"at": 3}, "no agent home"),
        ({"scenarios": ["own-goals"]}, "no goal to go on with"),
        ({"out": Path("agent-home/results")}, "lies in the agent's home"),
    ],
)
def test_a_wrong_option_is_refused_before_anything_is_made(run, options, message):
    with pytest.raises(Problem, match=message):
        run(**options)
    assert not OUT.exists() and not Path("agent-home").exists()


def test_the_command_keeps_finished_trials_when_it_is_stopped(run, server):
    held = threading.Event()

    def hold_the_second(request):
        if request.body["seed"] == 2:
            held.set()
            server.closing.wait()
        return solver(request)

    server.answer = hold_the_second
    process = driving.start("compare", "--scenario", "mine", "--seeds", 2, "--jobs", 1)
    driving.wait_until(lambda: held.is_set() or process.poll() is not None)
    process.send_signal(signal.SIGINT)
    output = process.communicate(timeout=120)[0]
    assert process.returncode == 130 and "1 of 2 trials did not run" in output, output
    server.answer = solver
    server.requests.clear()
    assert statuses(run(seeds=2)) == ["passed"] * 2
    assert {request.body["seed"] for request in server.requests} == {2}


def test_a_cluster_finishes_on_two_servers_although_a_worker_is_killed(run, server, lived_in, tmp_path):
    from distributed import LocalCluster

    # The node names its process in the prompt, so that a server can kill a worker in the middle of a trial.
    Path("who.py").write_text(
        "import os\ndef curiosity(state, runtime):\n    runtime.context.transcript.tell(f'pid {os.getpid()}')\n"
    )
    workers, killed, lock = {}, [], threading.Lock()

    def answer(request):
        pid = int(re.findall(r"pid (\d+)", request.text)[-1])
        written = "out.txt" in "".join(m["content"] for m in request.body["messages"] if m["role"] == "assistant")
        with lock:
            if written and not killed:
                killed.append(pid)
                workers[pid].kill()
                Path("who.py").unlink()  # as on a machine that never had the file
        return decision("finish_goal") if written else decision("write_file", path="artifacts/out.txt", content="plum")

    with ExitStack() as stack:
        second = stack.enter_context(ModelServer())
        server.answer = second.answer = answer
        cluster = LocalCluster(n_workers=0, host="127.0.0.1", scheduler_kwargs=NO_DASHBOARD)
        address = stack.enter_context(cluster).scheduler_address
        for _ in range(2):
            command = [sys.executable, "-m", "distributed.cli.dask_worker", address, "--host", "127.0.0.1"]
            command += ["--nthreads", "1", "--no-nanny", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
            worker = subprocess.Popen(command, env=os.environ | {"TMPDIR": str(tmp_path)}, stderr=subprocess.DEVNULL)
            stack.callback(worker.wait)
            stack.callback(worker.kill)
            workers[worker.pid] = worker
        driving.wait_until(lambda: len(cluster.scheduler.workers) == 2)
        summary = run(strategies=["who.py"], seeds=4, at=1, cluster=address, servers=[server.url, second.url])
    assert statuses(summary) == ["passed"] * 4 and len(killed) == 1
    requests = server.requests + second.requests
    assert server.requests and second.requests and len(requests) == 4 * 2 + 2
    assert {int(re.findall(r"pid (\d+)", request.text)[-1]) for request in requests} == set(workers)
    assert not any(KEY in str(request.headers) for request in requests)
    assert all("early.txt" in (OUT / trial["folder"] / "transcript.txt").read_text() for trial in summary["trials"])
