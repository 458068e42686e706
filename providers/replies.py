"""Finds the one JSON object in a model's reply. Nothing is ever repaired."""

import json
import re
from dataclasses import dataclass
from typing import Any

OPENING = re.compile(r'<think(?:ing)?>|\{\s*["}]')
THOUGHT_END = re.compile(r"</think(?:ing)?>")
DECODER = json.JSONDecoder(strict=False)  # models put real line breaks in strings


@dataclass(frozen=True)
class Found:
    value: dict[str, Any]
    text: str
    """The object exactly as it was written."""
    rest: str

    @property
    def is_last(self) -> bool:
        """Whether nothing but blank space or the end of a fence follows."""
        return not self.rest.strip("` \t\r\n")


def find_object(reply: str) -> Found | None:
    """The first whole object that is not part of the model's thinking."""
    position = 0
    while opening := OPENING.search(reply, position):
        found, position = None, opening.start()
        if opening[0].startswith("{"):
            try:
                value, end = DECODER.raw_decode(reply, position)
                found, position = Found(value, reply[position:end], reply[end:]), end
            except (ValueError, RecursionError):
                pass
        # Some templates open the thought themselves, so a closing tag alone also marks all before it as a draft.
        if not (thought_end := THOUGHT_END.search(reply, position)):
            return found
        if found is None and opening[0].startswith("{") and _inside_string(reply[position : thought_end.start()]):
            return None  # a broken object that only quotes the tag
        position = thought_end.end()
    return None


def _inside_string(text: str) -> bool:
    return re.sub(r"\\.", "", text).count('"') % 2 == 1
