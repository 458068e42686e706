"""The smallest real model, through each real server. It shows that the wire works, not that the agent is any good."""

import json
import os
import shutil
import socket
import subprocess

import httpx
import psutil
import pytest

from providers.downloads import find_model
from tests.driving import log, mindloop, start, wait_until

SMALLEST = "HuggingFaceTB/SmolLM2-135M-Instruct"


@pytest.fixture(autouse=True)
def small(monkeypatch):
    # One thread, because other tests run beside these, and llama.cpp's threads spin while they wait for each other.
    for name, value in {"THREADS": 1, "CONTEXT_TOKENS": 4096, "MAX_TOKENS": 200, "SEED": 1}.items():
        monkeypatch.setenv(f"AGENT_{name}", str(value))


def assert_sound(home):
    assert [line["cycle"] for line in log(home)] == [1, 2, 3]
    assert any(line["decision"]["action"] for line in log(home))
    assert not any("named" in line["result"].get("error", "") for line in log(home))  # no action outside the schema
    findings = {finding["check"]: finding["ok"] for finding in json.loads(mindloop("doctor", "--json").stdout)}
    assert findings["model"] and findings["schema"] and findings["window"]
    return findings


def test_cycles_run_on_the_built_in_server(home, monkeypatch):
    monkeypatch.setenv("AGENT_PROVIDER", "builtin")
    monkeypatch.setenv("AGENT_EMBEDDER", "builtin")
    monkeypatch.setenv("MODEL", SMALLEST)
    assert "cache" in mindloop("run", "--cycles", 3).stdout
    findings = assert_sound(home)
    assert findings["prompt cache"] and findings["embedder"]


def test_the_built_in_server_ends_with_a_killed_parent(home):
    mindloop("pause")
    with start("run", "--model", find_model(SMALLEST, print)) as process:
        assert process.stdout.readline().startswith("mindloop")
        children = psutil.Process(process.pid).children(recursive=True)
        process.kill()
    assert children
    wait_until(lambda: not any(child.is_running() and child.status() != psutil.STATUS_ZOMBIE for child in children))


def test_a_file_that_is_no_model_is_refused(home, tmp_path):
    (tmp_path / "a.gguf").write_text("<html>")
    assert "not a GGUF model" in mindloop("run", "--model", "a.gguf", status=1).stderr


@pytest.mark.skipif(not shutil.which("ollama") and not os.environ.get("CI"), reason="Ollama is not installed")
def test_cycles_run_on_a_real_ollama(home, monkeypatch, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as free:
        monkeypatch.setenv("OLLAMA_HOST", host := f"127.0.0.1:{free.getsockname()[1]}")
    own = os.environ | {"HOME": str(tmp_path), "OLLAMA_MODELS": str(tmp_path / "models"), "OLLAMA_NO_CLOUD": "1"}
    (tmp_path / "Modelfile").write_text(f"FROM {find_model(SMALLEST, print)}\nPARAMETER num_thread 1\n")
    with subprocess.Popen(["ollama", "serve"], env=own, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as ollama:
        try:
            wait_until(lambda: subprocess.run(["ollama", "list"], env=own, capture_output=True).returncode == 0)
            subprocess.run(["ollama", "create", "smallest"], env=own, check=True, capture_output=True)
            mindloop("run", "--cycles", 3)
            [loaded] = httpx.get(f"http://{host}/api/ps", trust_env=False).json()["models"]
            assert loaded["context_length"] == 4096
            assert_sound(home)
        finally:
            ollama.terminate()
