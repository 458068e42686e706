"""How much fits in the model's window. Tokens are estimated from bytes, at a rate that the server's counts correct."""

from dataclasses import dataclass

from providers.chat import Reply, Request
from settings import Settings

CAUTIOUS_RATE = 3.2
RATES = (0.8, 4.5)
DENSEST = 7
"""No ordinary text has more bytes to the token."""
SMALLEST_REAL_WINDOW = 1000


@dataclass
class Window:
    settings: Settings
    tokens: int
    rate: float = CAUTIOUS_RATE
    """Bytes a token."""

    @property
    def reply_tokens(self) -> int:
        return min(self.settings.max_tokens, self.tokens // 4)

    @property
    def thinking_tokens(self) -> int:
        return min(self.settings.thinking_tokens, self.tokens // 4) if self.settings.thinking else 0

    @property
    def prompt_room(self) -> int:
        """The bytes that a prompt may take."""
        free = self.tokens - self.reply_tokens - self.thinking_tokens
        return min(int(free * self.rate * 0.97), self.settings.context_char_budget)

    def share(self, part: float) -> int:
        """The bytes of new text that take this part of the window."""
        return int(part * min(self.tokens * min(self.rate, CAUTIOUS_RATE), self.settings.context_char_budget))

    @property
    def result_room(self) -> int:
        return min(self.share(0.2), self.settings.context_result_chars)

    def estimate(self, size: int) -> int:
        return round(size / self.rate)

    def calibrate(self, request: Request, reply: Reply) -> None:
        if reply.prompt_tokens and RATES[0] <= (rate := request.size / reply.prompt_tokens) <= DENSEST:
            self.rate = round(min(rate, RATES[1]), 2)


def was_truncated(request: Request, reply: Reply, new_bytes: int, last_read: int) -> bool:
    """Whether the server silently read far less than it was sent.

    Some servers count only what their cache lacked, which is about the `new_bytes` since the last request. That
    count moves with the new text, whereas a window's edge gives the same count, `last_read`, again and again.
    """
    read = reply.prompt_tokens
    if read < SMALLEST_REAL_WINDOW or read + (reply.cached_tokens or 0) >= request.size / DENSEST:
        return False
    only_the_new_part = new_bytes / DENSEST <= read <= new_bytes / 2
    return read == last_read or not only_the_new_part
