"""The one kind of error that a person is shown."""


class Problem(Exception):
    """Something that stops a command, as a sentence and the way to fix it."""

    def __init__(self, what: str, fix: str = "") -> None:
        super().__init__(f"{what} {fix}".strip())
        self.what = what
        self.fix = fix
