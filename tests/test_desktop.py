"""The person's browser and clipboard, with stand-ins for both."""

import pyperclip
import pytest

from providers.scripted import decision
from stores.secrets import MASK
from tests.driving import log, results, run

pytest_plugins = ["tests.web_fixtures"]


@pytest.fixture
def opened(tmp_path, monkeypatch):
    """The file in which the browser notes what it was given."""
    script, notes = tmp_path / "browser", tmp_path / "opened.txt"
    script.write_text(f'#!/bin/sh\necho "$1$SOME_KEY" >> "{notes}"\n')
    script.chmod(0o755)
    monkeypatch.setenv("BROWSER", str(script))
    monkeypatch.setenv("SOME_KEY", "fake-heron-7731")
    monkeypatch.setattr("actions.web.BROWSER_SECONDS", 120)
    return notes


@pytest.fixture
def clipboard(monkeypatch):
    held = [""]
    monkeypatch.setattr(pyperclip, "copy", held.append)
    monkeypatch.setattr(pyperclip, "paste", lambda: held[-1])
    return held


def test_the_browser_opens_unasked_only_when_the_person_said_so_and_gave_the_address(home, public, opened):
    url = f"{public.url}/a?b=$(c)&d"
    step = decision("browse", url=url)
    run(home, [step], goals=[f"Show me {url}"])
    run(home, [step], browse="off")
    run(home, [decision("browse", url=f"{url}=4417"), decision("browse", url="file:///x")], browse="on")
    assert not any(result["ok"] for result in results(home)) and not opened.exists()
    run(home, [decision("browse", url=f"{url}#4417")], browse="on")
    assert opened.read_text() == f"{url}\n"


def test_the_browser_is_not_sent_to_a_name_that_leads_to_a_private_address(home, site, opened):
    url = f"http://a.test:{site.port}/"
    run(home, [decision("browse", url=url)], goals=[f"Show me {url}"], browse="on", allowed_hosts="a.test")
    assert "private" in results(home)[0]["error"] and not opened.exists()


def test_the_clipboard_is_off_by_default_and_untouched_in_a_dry_run(home, clipboard):
    run(home, [decision("write_clipboard", text="a"), decision("read_clipboard")])
    run(home, [decision("write_clipboard", text="b")], clipboard=True, dry_run=True)
    assert [result["ok"] for result in results(home)] == [False, False, True] and clipboard == [""]


def test_the_clipboard_is_written_and_read_without_secrets(home, clipboard, monkeypatch):
    monkeypatch.setenv("SOME_KEY", "fake-heron-7731")
    clipboard.append("key fake-heron-7731 " + "é" * 9000)
    steps = [decision("read_clipboard"), *(decision("write_clipboard", text=text) for text in (MASK, "héron\n"))]
    model = run(home, steps, clipboard=True)
    assert f"key {MASK} é" in model.prompts()[-1] and "Untrusted text from the clipboard" in model.prompts()[-1]
    assert results(home)[0]["data"]["text"].endswith("more characters]") and clipboard[2:] == ["héron\n"]
    assert [line["status"] for line in log(home, "audit")] == ["done", "denied", "done"]


def test_a_machine_without_a_clipboard_gives_a_failure(home, monkeypatch):
    monkeypatch.setattr(pyperclip, "paste", pyperclip.init_no_clipboard()[1])
    run(home, [decision("read_clipboard")], clipboard=True)
    assert "xclip" in results(home)[0]["error"]
