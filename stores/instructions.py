"""Reads agent.md: standing instructions, and the goals listed under a heading such as "Current goals"."""

import re
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode

from stores import disk
from stores.memory_files import BULLET

GOALS_HEADING = re.compile(r"(?:(?:current|my|your|active|open|today's) )?(?:goals?|tasks?|to-?dos?):?", re.IGNORECASE)
NOT_A_GOAL = re.compile(r"\[x\].*|\W*(?:none|none yet|n/a|tbd)?\W*", re.IGNORECASE | re.DOTALL)


@dataclass(frozen=True)
class Instructions:
    standing: str
    goals: list[str]


def read_instructions(path: Path) -> Instructions:
    return _parse(disk.read_text(path))


@lru_cache(maxsize=1)
def _parse(text: str) -> Instructions:
    text = re.sub(r"<!--.*?-->", "", text, flags=re.DOTALL)
    text = re.sub(r"(?m)^(#+)(?=goal|current goal)|^•", lambda match: f"{match[1] or '-'} ", text, flags=re.IGNORECASE)
    lines = text.split("\n")
    standing: list[str] = []
    goals: list[str] = []

    def source(block: SyntaxTreeNode) -> str:
        return "\n".join(lines[slice(*block.map or (0, 0))]).strip()

    in_goals = False
    for block in SyntaxTreeNode(MarkdownIt().parse(text)).children:
        if block.type == "heading":
            in_goals = bool(GOALS_HEADING.fullmatch(block.children[0].content.strip("*_ ")))
        if not in_goals:
            standing.append(source(block))
        elif goals and goals[-1].endswith(":"):  # a lead-in and what follows it are one goal
            goals[-1] += f"\n{source(block)}"
        elif block.type.endswith("_list"):
            goals += [BULLET.sub("", source(item)).removeprefix("[ ]").strip() for item in block.children]
        elif block.type != "heading":
            goals.append(source(block))
    return Instructions("\n".join(standing), [goal for goal in goals if not NOT_A_GOAL.fullmatch(goal)])
