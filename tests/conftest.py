import os

import pytest
from hypothesis import HealthCheck
from hypothesis import settings as hypothesis_settings

import settings  # noqa: F401  (switches telemetry off)
from stores.home import Home
from tests.servers import ModelServer

hypothesis_settings.register_profile(
    "quick", max_examples=100, derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
hypothesis_settings.load_profile("quick")


@pytest.fixture(autouse=True)
def isolated(monkeypatch, tmp_path):
    """No test sees the developer's settings, reaches the web, or loads an embedder unless it asks for one."""
    for name in list(os.environ):
        if name.startswith(("AGENT_", "OPENAI_", "OLLAMA_", "LANGSMITH_", "LANGCHAIN_")) or name == "MODEL":
            monkeypatch.delenv(name)
    monkeypatch.setenv("AGENT_WEB", "0")
    monkeypatch.setenv("AGENT_EMBEDDER", "none")
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def home(tmp_path):
    home = Home(tmp_path.resolve() / "agent-home")
    home.create()
    return home


@pytest.fixture
def server(monkeypatch):
    """An OpenAI-compatible server on loopback, which the environment points to."""
    with ModelServer() as server:
        monkeypatch.setenv("OPENAI_BASE_URL", server.url)
        yield server
