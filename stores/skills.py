"""Skills are folders with a SKILL.md, in the agentskills.io format. How each has fared comes from the ledger."""

import re
from dataclasses import dataclass
from pathlib import Path

from stores import disk
from stores.home import Home
from stores.ledger import Ledger
from stores.problem import Problem

SKILL_NAME = re.compile(r"(?=.{1,64}$)[a-z0-9]+(?:-[a-z0-9]+)*")
FRONT_MATTER = re.compile(r"\s*---[ \t]*\n(.{0,8000}?)\n---[ \t]*(?:\n|$)", re.DOTALL)
LONGEST_DESCRIPTION = 1024
MOST_SKILLS = 200


@dataclass(frozen=True)
class Skill:
    name: str
    description: str
    path: Path
    uses: int
    """The goals for which it was read."""
    successes: int
    """Those of them that were finished."""


def skill_text(name: str, description: str, instructions: str) -> str:
    import yaml

    header = yaml.safe_dump({"name": name, "description": description}, sort_keys=False, allow_unicode=True, width=2000)
    return f"---\n{header}---\n\n{instructions.strip()}\n"


def description_of(name: str, text: str) -> str:
    """The description of a valid skill."""
    import yaml

    fix = "Begin it with `name` and `description` between two lines of ---."
    try:
        header = yaml.safe_load(match[1]) if (match := FRONT_MATTER.match(text)) else None
    except (yaml.YAMLError, RecursionError):
        header = None
    if not isinstance(header, dict) or not isinstance(description := header.get("description"), str):
        raise Problem(f"The skill {name} has no valid front matter.", fix)
    if header.get("name") != name or not 0 < len(description.strip()) <= LONGEST_DESCRIPTION:
        raise Problem(f"The skill {name} needs its folder's name, and a short description.", fix)
    return description.strip()


class Skills:
    def __init__(self, home: Home, ledger: Ledger) -> None:
        self._home, self._ledger = home, ledger

    def all(self) -> tuple[list[Skill], list[Problem]]:
        """The valid skills, the most successful first, and what is wrong with the others."""
        skills, problems = [], []
        for path in sorted(self._home.skills.glob("*/SKILL.md"))[:MOST_SKILLS]:
            try:
                description = description_of(path.parent.name, disk.read_text(path))
            except Problem as problem:
                problems.append(problem)
                continue
            [(uses, successes)] = self._ledger.rows(
                "SELECT count(*), total(status = 'done') FROM goals WHERE id IN"
                " (SELECT goal FROM trail WHERE target IN (?, ?) AND type = 'read_file' AND ok)",
                self._home.name_of(path),
                str(path),
            )
            skills.append(Skill(path.parent.name, description, path, uses, int(successes)))
        return sorted(skills, key=lambda skill: -skill.successes), problems
