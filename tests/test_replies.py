import itertools
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from providers.replies import find_object
from providers.scripted import decision
from tests.driving import put, results, run_served
from tests.servers import ModelServer, Stream


def write(content, name="a"):
    return json.dumps(decision("write_file", path=f"workspace/{name}.txt", content=content))


@pytest.fixture(params=["openai", "ollama"])
def either(request, monkeypatch):
    with ModelServer(ollama=request.param == "ollama") as server:
        monkeypatch.setenv("OPENAI_BASE_URL", server.url)
        yield server


@pytest.mark.parametrize("opening", ["<think>", ""])
def test_a_draft_inside_a_thought_never_runs(home, either, opening):
    either.script = [f"{opening}Perhaps {write('x', 'draft')}? No.</think>\n{write('real')}"]
    run_served(home)
    assert [file.name for file in home.workspace.iterdir()] == ["a.txt"]


def test_content_with_fences_and_tags_is_written_exactly(home, either):
    content = "```python\nprint({})\n```\n<think>kept</think>\n"
    either.script = [f"```json\n{write(content)}\n```\nDone {{ok}}"]
    run_served(home)
    assert (home.workspace / "a.txt").read_text() == content


def test_a_reply_that_is_all_thinking_is_retried_once_without_it(home, either):
    either.script = [Stream([], "length", reasoning=write("draft"))] * 2
    run_served(home, thinking=True)
    first, second = (request.body for request in either.requests)
    thinks = [
        body["think"] if either.ollama else body["chat_template_kwargs"]["enable_thinking"] for body in (first, second)
    ]
    assert thinks == [True, False]
    assert (first["options"]["num_predict"] if either.ollama else first["max_tokens"]) == 768 + 1024
    assert not results(home)[0]["ok"] and not list(home.workspace.iterdir())


def test_a_cut_off_write_leaves_the_file_and_asks_for_smaller_pieces(home, either):
    file = put(home, "workspace/a.txt", "whole")
    either.script = [Stream([write("Chapter one").partition('e"}')[0]], "length")]
    run_served(home, 2)
    assert file.read_text() == "whole"
    assert "smaller pieces" in either.requests[-1].text


def test_endless_newlines_after_an_action_are_hung_up_on(home, either):
    action = json.dumps(decision("append_file", path="workspace/a.txt", content="x"))
    either.script = [Stream(itertools.chain([action], itertools.repeat("\n")))]
    run_served(home)
    assert (home.workspace / "a.txt").read_text() == "x"
    assert len(either.requests) == 1


@pytest.mark.parametrize(
    "reply",
    [
        "I would rather not.",
        '{"action": "think"}',
        '{"action": {"type": "fly"}}',
        '{"action": {"type": "write_file", "path": ["a"]}}',
        '{"action": {"type": "read_file", "path": "\\ud800"}}',
        '{"a":' * 5000,
    ],
    ids=range(6),
)
def test_rubbish_is_a_failed_cycle_that_is_explained_to_the_model(home, server, reply):
    server.script = [reply]
    run_served(home, 2)
    assert results(home)[0]["error"] in server.requests[-1].text


values = st.recursive(
    st.none()
    | st.integers()
    | st.lists(st.sampled_from(["<think>", "</think>", "```", "{", '"', "}", "\\", "\n", "é"])).map("".join),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text("ab", max_size=2), inner, max_size=3),
    max_leaves=8,
)
objects = st.fixed_dictionaries({"action": values, "more": values})


@given(
    objects,
    st.sampled_from(["", "Sure {ok}: ", "```json\n", '<think>{"a": 1}</think>']),
    st.sampled_from(["", "\n```", " Done {ok}"]),
)
def test_the_object_is_found_whatever_surrounds_it(value, before, after):
    found = find_object(before + json.dumps(value) + after)
    assert (found.value, found.text) == (value, json.dumps(value))


@given(objects, st.data())
def test_no_start_of_an_object_is_ever_taken_for_a_whole_one(value, data):
    text = json.dumps(value)
    assert find_object(text[: data.draw(st.integers(0, len(text) - 1))]) is None
