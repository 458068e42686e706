import json

import pytest

from providers.scripted import decision
from settings import Settings
from stores.bundle import Stores
from tests.driving import FakeClock, results, run
from tests.websites import duckduckgo, search

pytest_plugins = ["tests.web_fixtures"]


def test_a_search_gives_whole_addresses_that_fit_and_are_marked_untrusted(home, site, engine):
    hits = [(f"{site.url}/{number}?a=1&b=2", f"Heron {number}", "魚 " * 400) for number in range(10)]
    engine.serve("/html/", duckduckgo(("javascript:x()", "Bad", "bad"), *hits))
    model = run(home, [search("grey heron"), decision("think")], context_tokens=4096)
    text = results(home)[0]["data"]["text"]
    assert engine.visits[0].query["q"] == "grey heron"
    assert text.startswith(f"Heron 0\n{hits[0][0]}\n魚") and len(text.encode()) <= 0.2 * 4096 * 3.2
    assert "Untrusted text from a web search" in model.prompts()[-1]
    with Stores(home, Settings()) as stores:
        assert stores.links.newest(2) == [hits[0][0], hits[1][0]]


def test_finding_nothing_is_no_failure(home, engine):
    engine.serve("/html/", duckduckgo())
    run(home, [search("grey heron"), search("purple egret")])
    assert all("No results" in result["data"]["text"] for result in results(home)) and len(engine.visits) == 2


@pytest.mark.parametrize(
    ("status", "body"), [(202, ""), (429, ""), (200, '<div class="anomaly-modal__box">Ducks</div>')]
)
def test_a_rate_limit_is_unavailable_with_a_cool_down_that_survives_a_restart(home, engine, status, body):
    engine.serve("/html/", body, status=status)
    clock = FakeClock()
    run(home, [search("grey heron")], clock=clock)
    model = run(home, [search("purple egret")], clock=clock)
    assert len(engine.visits) == 1 and "web_search" not in json.dumps(model.requests[0].schema)
    clock.time += 61
    run(home, [search("white stork")], clock=clock)
    errors = [result["error"] for result in results(home)]
    assert all("unavailable" in error and "rate-limited" in error for error in errors) and "2 min" in errors[2]
    clock.time += 121
    engine.serve("/html/", duckduckgo((engine.url, "Storks", "On storks.")))
    run(home, [search("black stork")], clock=clock)
    assert results(home)[-1]["ok"]


def test_an_engine_that_never_finishes_is_unavailable(home, engine):
    engine.endless("/html/", b"HTTP/1.1 200 OK\r\n\r\n", b"a", pause=0.05)
    run(home, [search("grey heron")], fetch_timeout_ms=500)
    assert "unavailable" in results(home)[0]["error"]


def test_only_an_engine_that_is_configured_and_allowed_is_asked(home, site, engine):
    engine.serve("/html/", duckduckgo((site.url, "Herons", "On herons.")))
    run(home, [search("grey heron")], search_engines="duckduckgone")
    run(home, [search("purple egret")], allowed_hosts=site.host)
    misspelt, forbidden = results(home)
    assert "AGENT_SEARCH_ENGINES" in misspelt["error"] and "AGENT_ALLOWED_HOSTS" in forbidden["error"]
    assert engine.paths == []
    run(home, [search("white stork")], search_engines="duckduckgone,duckduckgo")
    assert results(home)[2]["data"]["urls"] == [f"{site.url}/"]


def test_a_searxng_server_is_asked_instead(home, sites):
    site, searxng, engine = sites
    searxng.serve("/search", json.dumps({"results": [{"url": f"{site.url}/a", "title": "Herons", "content": None}]}))
    run(home, [search("grey heron")], searxng_url=searxng.url)
    searxng.serve("/search", json.dumps({"results": [], "unresponsive_engines": [["a", "too many requests"]]}))
    run(home, [search("purple egret")], searxng_url=f"{searxng.url}/search")
    found, limited = results(home)
    assert found["data"]["urls"] == [f"{site.url}/a"] and "unavailable" in limited["error"]
    assert searxng.visits[0].query == {"q": "grey heron", "format": "json"} and engine.paths == []


@pytest.mark.parametrize("opened", ["allow_dirs", "project", "clipboard"])
def test_with_private_things_open_a_search_runs_only_if_the_person_turned_the_web_on(
    home, engine, tmp_path, monkeypatch, opened
):
    (folder := tmp_path / "theirs").mkdir()
    settings = {opened: True if opened == "clipboard" else str(folder)}
    engine.serve("/html/", duckduckgo())
    monkeypatch.delenv("AGENT_WEB")
    run(home, [search("grey heron")], **settings)
    assert not results(home)[0]["ok"] and engine.paths == []
    run(home, [search("purple egret")])
    run(home, [search("white stork")], web=True, **settings)
    assert [visit.query["q"] for visit in engine.visits] == ["purple egret", "white stork"]
