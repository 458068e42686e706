import re
import tomllib
from pathlib import Path

import pytest

from docs import generate
from providers.scripted import decision
from settings import Settings
from tests.driving import put, results, run

TOP = Path(__file__).parents[1]


def example(page, language):
    return re.search(f"```{language}\n(.*?)```", (TOP / "docs" / page).read_text(), re.DOTALL)[1]


def test_the_reference_is_what_the_code_declares():
    assert generate.PAGE.read_text() == generate.page(), "run `python -m docs.generate`"


@pytest.mark.parametrize("page", [TOP / "README.md", *sorted(TOP.glob("docs/*.md"))], ids=lambda page: page.name)
def test_links_lead_somewhere_and_variables_are_settings(page):
    text = page.read_text()
    assert [link for link in re.findall(r"\]\(([^):#]+)[)#]", text) if not (page.parent / link).exists()] == []
    assert {name.lower() for name in re.findall(r"\bAGENT_([A-Z_]+)", text)} <= {*Settings.model_fields, "home", "x"}


def test_the_examples_of_extending_work(home, tmp_path):
    (tmp_path / "mine.py").write_text(example("extending.md", "python"))
    put(home, "skills/count-birds/SKILL.md", example("extending.md", "markdown"))
    put(home, "workspace/a.txt", "one two three")
    script = [decision("count_words", path=path) for path in ("workspace/a.txt", "config.toml")]
    assert "Counts the birds" in run(home, script, action_files=["mine.py"]).prompts()[0]
    counted, private = results(home)
    assert counted["data"]["text"] == "workspace/a.txt has 3 words." and private["status"] == "denied"
    assert Settings(**tomllib.loads(example("extending.md", "toml"))).mcp_servers["notes"].tools == ("find",)


def test_the_example_of_a_decision_is_accepted(home):
    put(home, "workspace/notes.md", "x")
    run(home, [example("architecture.md", "json")])
    assert results(home)[0]["ok"] and "The gate is green." in home.memory("long_term").read_text()
