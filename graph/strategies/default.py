"""One model call in an ordinary cycle. The judge sees risky actions, and reflection is periodic."""

SETTINGS: dict[str, object] = {}
