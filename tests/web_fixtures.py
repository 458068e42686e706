"""Fixtures that keep a test of the web on its own sites."""

import os
import socket

import pytest
from ddgs.engines import ENGINES

from actions import addresses
from tests.websites import Site


@pytest.fixture
def sites(isolated, monkeypatch):
    """Three sites, the only hosts allowed. No name resolves but those under .test, and they lead to loopback."""
    real = socket.getaddrinfo

    def look_up(host, *arguments, **options):
        if host != "127.0.0.1" and not str(host).endswith(".test"):
            raise socket.gaierror
        return real("127.0.0.1", *arguments, **options)

    monkeypatch.setattr(socket, "getaddrinfo", look_up)
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    with Site() as first, Site() as second, Site() as third:
        monkeypatch.setenv("AGENT_WEB", "1")
        monkeypatch.setenv("AGENT_ALLOWED_HOSTS", f"{first.host},{second.host},{third.host}")
        monkeypatch.setenv("AGENT_TRUSTED_HOSTS", first.host)
        monkeypatch.setenv("AGENT_RUNAWAY_CONSECUTIVE_ERRORS", "50")
        monkeypatch.setenv("AGENT_RUNAWAY_IDLE_CYCLES", "50")
        monkeypatch.setattr(ENGINES["text"]["duckduckgo"], "search_url", f"{third.url}/html/")
        yield first, second, third


@pytest.fixture
def site(sites):
    """A trusted host."""
    return sites[0]


@pytest.fixture
def public(sites, monkeypatch):
    """A host that is not trusted, and that passes for a public one."""
    monkeypatch.setattr(addresses, "is_public", lambda address: str(address) == "127.0.0.1")
    return sites[1]


@pytest.fixture
def engine(sites):
    """Where ddgs looks for DuckDuckGo."""
    return sites[2]
