"""Reading files as people save them, and writing them so that a crash tears nothing."""

import os
import shutil
from dataclasses import dataclass
from pathlib import Path

from bs4.dammit import UnicodeDammit

from stores.problem import Problem

MAX_FILE_BYTES = 20_000_000
DRAFT_SUFFIX = ".mindloop-draft"


@dataclass(frozen=True)
class TextFile:
    """A file's text, and what it takes to save it the way it was."""

    raw: str = ""
    encoding: str = "utf-8"
    bom: bytes = b""

    @property
    def text(self) -> str:
        return self.raw.replace("\r\n", "\n")

    def with_line_ends(self, text: str) -> str:
        """`text`, with the line ends that most of this file has."""
        if 2 * self.raw.count("\r\n") > self.raw.count("\n"):
            return text.replace("\r\n", "\n").replace("\n", "\r\n")
        return text

    def encode(self, raw: str) -> bytes:
        return self.bom + raw.encode(self.encoding)


def load(path: Path) -> TextFile:
    """Read UTF-8, UTF-16 or UTF-32 with a BOM, or Windows-1252."""
    if path.stat().st_size > MAX_FILE_BYTES:
        raise Problem(f"{path.name} is over the limit of {MAX_FILE_BYTES // 10**6} MB.", "Use a smaller file.")
    data = path.read_bytes()
    decoded = UnicodeDammit(data, user_encodings=["utf-8", "windows-1252"])
    raw = decoded.unicode_markup or ""
    if "\0" in raw:
        raise Problem(f"{path.name} is not a text file.", "Text has to be UTF-8, or UTF-16 with a BOM.")
    return TextFile(raw, decoded.original_encoding or "utf-8", data[: len(data) - len(decoded.detector.markup)])


def read_text(path: Path) -> str:
    """The text of a file that need not exist."""
    try:
        return load(path).text
    except FileNotFoundError:
        return ""


def signature(path: Path) -> str:
    """A value that changes when the file does."""
    try:
        status = path.stat()
    except (OSError, ValueError):
        return ""
    return f"{status.st_mtime_ns}:{status.st_size}"


def replace(path: Path, data: bytes) -> None:
    """Give a file new content in one step. Links to it and its mode survive."""
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    # The name is fixed, so a write that is repeated after a crash clears up after the first.
    draft = path.with_name(f".{path.name[:50]}{DRAFT_SUFFIX}")
    draft.unlink(missing_ok=True)
    try:
        with draft.open("xb") as file:
            if path.exists():
                shutil.copymode(path, draft)
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def append_once(path: Path, lines: str) -> bool:
    """Append lines, leaving out whatever part of them an interrupted call already wrote. False if that was all."""
    data = lines.encode()
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a+b") as file:
        start = file.seek(max(0, file.tell() - len(data) - 1))
        tail = (b"" if start else b"\n") + file.read()
        line_starts = (index + 1 for index, byte in enumerate(tail) if byte == ord("\n"))
        written = next((len(tail) - at for at in line_starts if data.startswith(tail[at:])), None)
        return file.write(b"\n" + data if written is None else data[written:]) > 0
