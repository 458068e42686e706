"""Actions on the person's clipboard."""

from collections.abc import Callable

from actions.base import Action, Result, World
from actions.waiting import within
from settings import Settings
from stores.problem import Problem
from stores.secrets import MASK
from stores.words import first_bytes

WAIT_SECONDS = 10


def _use(call: Callable[[], str | None]) -> str:
    try:
        return within(WAIT_SECONDS, call) or ""
    except UnicodeError:
        raise Problem("That is not text.", "Use a file instead.") from None
    except (RuntimeError, OSError):
        what = "The clipboard cannot be reached: on Linux it needs a desktop, and xclip or wl-clipboard."
        raise Problem(what, "Use a file instead.") from None


class OnClipboard(Action):
    outside = True

    @classmethod
    def enabled(cls, settings: Settings) -> bool:
        return settings.clipboard


class ReadClipboard(OnClipboard):
    """Show the clipboard."""

    def run(self, world: World) -> Result:
        import pyperclip  # type: ignore[import-untyped]

        text = world.stores.ledger.secrets.mask(_use(pyperclip.paste))
        if not text.strip():
            return Result("The clipboard is empty.")
        shown = first_bytes(text, world.room - 40)
        rest = f"\n[{len(text) - len(shown)} more characters]" if shown != text else ""
        # People copy from pages as often as they write, so this is no word of theirs.
        return Result(shown + rest, {"characters": len(text)}, source="the clipboard", untrusted=True)


class WriteClipboard(OnClipboard):
    """Copy text to the clipboard."""

    text: str

    def refusal(self, world: World) -> str | None:
        hidden = MASK in world.stores.ledger.secrets.mask(self.text)
        return f"{MASK} stands for a value that you cannot see. Leave it out." if hidden else None

    def risky(self, world: World) -> bool:
        return True

    def run(self, world: World) -> Result:
        import pyperclip

        _use(lambda: pyperclip.copy(self.text))
        return Result(f"Copied {len(self.text)} characters to the clipboard.", {"bytes": len(self.text.encode())})


ACTIONS = (ReadClipboard, WriteClipboard)
