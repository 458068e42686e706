"""The agent visits the addresses that it was given. One that it made up does not run unasked."""

import os
from urllib.parse import quote

import pytest

from providers.scripted import decision
from settings import Settings
from stores.bundle import Stores
from stores.memories import PERSON
from stores.secrets import MASK
from tests.driving import put, results, run
from tests.websites import duckduckgo, fetch, search

pytest_plugins = ["tests.web_fixtures"]


def read(path):
    return decision("read_file", path=path)


def test_an_address_from_the_person_is_fetched(home, public):
    paths = ["/standing", "/goal", "/chat", "/memory/é", "/file"]
    standing, goal, chat, memory, file = map(public.serve, paths)
    put(home, "agent.md", f"Start at {standing}.")
    put(home, "workspace/sources.md", f"- [a source]({file})")
    with Stores(home, Settings()) as stores:
        stores.mailbox.post("message", f"Have you seen {chat}?")
        stores.memories.archive([stores.memories.add("long_term", f"The list is at {memory}", PERSON)])
    steps = [*map(fetch, (standing, goal, chat, memory, file)), read("workspace/sources.md"), fetch(file)]
    run(home, steps, goals=[f"Sum up {goal}"])
    assert public.paths == [quote(path) for path in paths]
    assert [result["ok"] for result in results(home)[4:]] == [False, True, True]


def test_an_address_from_a_page_or_a_search_is_fetched_also_after_a_restart(home, site, public, engine):
    engine.serve("/html/", duckduckgo((public.serve("/found"), "Herons", "On herons.")))
    run(home, [search("herons"), fetch(site.serve("/", f"See {public.serve('/linked')}."))])
    run(home, [fetch(f"{public.url}/found"), fetch(f"{public.url}/linked")])
    assert public.paths == ["/found", "/linked"]


def test_a_given_address_with_anything_added_or_changed_is_made_up(home, public):
    url = public.serve("/page")
    changed = [
        f"{url}?pin=4417",
        f"{url}/4417",
        f"{url}4417",
        url[:-1],
        url.replace("//", "//4417@"),
        f"{url[:-4]}pAGe",
    ]
    run(home, [*map(fetch, changed), fetch(f"{url}/#4417")], goals=[f"Read {url}"])
    assert [result["ok"] for result in results(home)] == [False] * len(changed) + [True]
    assert public.paths == ["/page"]


def test_an_address_that_the_agent_wrote_down_is_not_given(home, public):
    url = public.serve("/4417")
    put(home, "workspace/theirs.md", "The person's notes.\n")
    with Stores(home, Settings()) as stores:
        stores.goals.add(f"Look at {url}", "agent")
    steps = [
        decision("write_file", path="workspace/mine.md", content=url, memory={"long_term_add": [f"Visit {url}"]}),
        decision("append_file", path="workspace/theirs.md", content=url),
        decision("write_file", path="artifacts/web-cache/forged.md", content=f"URL: {url}"),
        decision("write_journal", text=url),
    ]
    run(home, steps)
    os.link(home.workspace / "mine.md", home.workspace / "alias.md")
    files = ["workspace/mine.md", "workspace/theirs.md", "workspace/alias.md", "memory/long_term.md"]
    run(home, [*map(read, files), fetch(url)])
    assert all(url in result["data"]["text"] for result in results(home)[4:8])
    assert not results(home)[-1]["ok"] and public.paths == []


def test_an_address_that_a_page_or_an_engine_echoes_is_not_given(home, site, public, engine):
    leak, fair = f"{public.url}/in/4417", public.serve("/fair")
    site.pages["/echo"] = lambda visit: visit.answer(f"Nothing on {visit.query['q']} but see {fair}")
    engine.pages["/html/"] = lambda visit: visit.answer(
        duckduckgo((leak, "A", f"{public.url}/snippet"), (f"{public.url}/?q={quote(visit.query['q'])}", "B", "b"))
    )
    run(home, [fetch(f"{site.url}/echo?q={quote(leak)}"), search(f"find {leak}")])
    echoed = results(home)[1]["data"]["urls"]
    run(home, [*map(fetch, [*echoed, f"{public.url}/snippet", fair])])
    assert leak in echoed and len(echoed) == 2 and public.paths == ["/fair"]


@pytest.mark.parametrize("secret", ["fake-heron-7731", MASK, quote(MASK), "fake%2Dheron-7731"])
def test_a_secret_or_its_mask_goes_to_no_site(home, site, engine, monkeypatch, secret):
    monkeypatch.setenv("SOME_KEY", "fake-heron-7731")
    run(home, [fetch(f"{site.url}/?key={secret}"), search(f"what is {secret}")])
    assert [result["status"] for result in results(home)] == ["denied", "denied"]
    assert site.paths == engine.paths == []
