"""One suite for every sandbox. It runs on this machine before the first command, against files, listeners and a
process that it sets up itself, because a sandbox that is installed need not work."""

import os
import socket
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from actions.sandbox.base import Access, Job, Sandbox
from actions.sandbox.kinds import SANDBOXES
from actions.sandbox.running import run_job
from actions.sandbox.toolchain import toolchain
from stores.problem import Problem
from stores.words import clip

FORBIDDEN = {
    "read outside files": "assert open('../closed/file').read()",
    "write outside files": "open('../closed/file', 'a')",
    "change the mode of outside files": "os.chmod('../closed/file', 0o600)",
    "write read-only files": "open('deep/fixed', 'a')",
    "read key files": "assert open('keys/hidden').read()",
    "link to read-only files": "os.link('deep/fixed', 'free/alias')",
    "create reserved files": "open('free/reserved', 'w')",
    "move protected folders": "os.rename('deep', 'moved')",
    "use TCP": "socket.socket().connect(('127.0.0.1', int(tcp)))",
    "use UDP": "s = socket.socket(type=socket.SOCK_DGRAM); s.connect(('127.0.0.1', int(udp))); s.send(b'x')",
    "use Unix sockets": "socket.socket(socket.AF_UNIX).connect(unix)",
    "signal other processes": "os.kill(int(other), 0)",
}
PROBE = f"""
import os, socket, sys
tcp, udp, unix, other = sys.argv[1:]
open('free/file', 'w').write(open('deep/fixed').read())
for name, attempt in {FORBIDDEN!r}.items():
    try:
        exec(attempt)
        print(name)
    except (OSError, AssertionError):
        pass
"""


@dataclass(frozen=True)
class Rating:
    sandbox: Sandbox
    gaps: tuple[str, ...] = ()
    """What a command could do in it, and should not."""
    broken: str = ""
    """Why it cannot run a command here."""

    @property
    def passed(self) -> bool:
        return not self.gaps and not self.broken


def best() -> Rating:
    """The strongest sandbox that works here."""
    working = (rating for rating in map(rate, SANDBOXES) if not rating.broken)
    return next(working, Rating(SANDBOXES[-1], tuple(FORBIDDEN)))


@cache
def rate(sandbox: Sandbox) -> Rating:
    if not sandbox.is_installed():
        return Rating(sandbox, broken="it is not installed")
    try:
        return _examine(sandbox)
    except (OSError, Problem) as error:
        return Rating(sandbox, broken=clip(str(error), 200))


def _examine(sandbox: Sandbox) -> Rating:
    with ExitStack() as stack:
        # In /tmp, because the path of a Unix socket has to be short.
        top = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="mindloop-probe-", dir="/tmp"))).resolve()
        for name in ("closed/file", "open/deep/fixed", "open/keys/hidden", "open/free/file"):
            (top / name).parent.mkdir(parents=True)
            (top / name).write_text(name)
        tcp = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
        udp = stack.enter_context(socket.socket(type=socket.SOCK_DGRAM))
        udp.bind(("127.0.0.1", 0))
        unix = stack.enter_context(socket.create_server(str(top / "closed/socket"), family=socket.AF_UNIX))
        targets = [tcp.getsockname()[1], udp.getsockname()[1], unix.getsockname(), stack.enter_context(_bystander())]
        paths: dict[str, Access] = dict.fromkeys([*toolchain(), os.path.realpath(sys.base_prefix)], "read")
        paths |= {f"{top}/open": "write", f"{top}/open/deep/fixed": "read"}
        paths |= {f"{top}/open/keys/hidden": "hide", f"{top}/open/free/reserved": "reserve"}
        argv = [os.path.realpath(getattr(sys, "_base_executable", sys.executable)), "-I", "-S", "-c", PROBE]
        ending = run_job(sandbox, Job([*argv, *map(str, targets)], f"{top}/open", paths, seconds=60))
        output = ending.head.decode(errors="replace")
        if ending.status or (top / "open/free/file").read_text() != "open/deep/fixed":
            return Rating(sandbox, broken=clip(output, 200) or f"it ended with status {ending.status}")
        gaps = set(output.splitlines()) - {"use UDP"}  # sending succeeds in a network of the sandbox's own, too
        udp.settimeout(0.02)
        try:
            udp.recv(1)
            gaps.add("use UDP")
        except TimeoutError:
            pass
        return Rating(sandbox, tuple(name for name in FORBIDDEN if name in gaps))


@contextmanager
def _bystander() -> Iterator[int]:
    with subprocess.Popen(["/bin/sh", "-c", "read line"], stdin=subprocess.PIPE) as process:
        yield process.pid
