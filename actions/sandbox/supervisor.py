"""The program that stands between mindloop and a command. It enforces the limits, and outlives a killed mindloop
just long enough to end everything that the command started.

Its orders are one line of JSON on stdin, which then stays open as a sign of life. The command's output goes to
stdout, and how it ended to stderr. It is run by path in isolated mode, so it imports nothing of mindloop's.
"""

import ctypes
import json
import os
import resource
import select
import shutil
import signal
import sys
import time
from contextlib import suppress
from typing import Any, NoReturn

import psutil

PR_SET_CHILD_SUBREAPER = 36
MOST_PROCESSES = 512
LARGEST_FILE = 2**31
CENSUS_SECONDS = 0.2


def become(orders: dict[str, Any]) -> NoReturn:
    try:
        os.setsid()
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.dup2(1, 2)
        os.chdir(orders["folder"])
        for number in (signal.SIGPIPE, signal.SIGXFSZ):  # Python ignores them, and a child would inherit that
            signal.signal(number, signal.SIG_DFL)
        if "grants" in orders:
            confine(orders["grants"], orders["network"])
        limits = {resource.RLIMIT_DATA: orders["memory"], resource.RLIMIT_FSIZE: LARGEST_FILE, resource.RLIMIT_CORE: 0}
        for kind, most in limits.items():
            with suppress(ValueError, OSError):  # the limit that mindloop itself runs under is lower
                resource.setrlimit(kind, (most, most))
        os.execve(orders["argv"][0], orders["argv"], orders["environment"])
    except Exception as error:
        os.write(1, f"The command could not be started: {error}\n".encode(errors="replace"))
    finally:
        os._exit(126)


def confine(grants: dict[str, bool], network: bool) -> None:
    import nono_py

    allowed = nono_py.CapabilitySet()
    for path, writable in grants.items():
        allow = allowed.allow_path if os.path.isdir(path) else allowed.allow_file
        with suppress(OSError, ValueError):
            allow(path, nono_py.AccessMode.READ_WRITE if writable else nono_py.AccessMode.READ)
    if not network:
        allowed.block_network()
    (nono_py.apply_seccomp if sys.platform == "linux" else nono_py.apply)(allowed)


def watch(child: int, orders: dict[str, Any], met: set[psutil.Process]) -> tuple[int, str]:
    began = counted = time.monotonic()
    while not (ended := os.waitpid(child, os.WNOHANG))[0]:
        now = time.monotonic()
        if now - began > orders["seconds"] or select.select([0], [], [], 0.01)[0]:
            return 137, "time"
        if now - counted > CENSUS_SECONDS:
            family, counted = psutil.Process().children(recursive=True), now
            met.difference_update([process for process in met if not process.is_running()])
            met.update(family)
            if len(family) > MOST_PROCESSES:
                return 137, "processes"
            if sum(map(held_by, family)) > orders["memory"]:
                return 137, "memory"
    status = os.waitstatus_to_exitcode(ended[1])
    return status if status >= 0 else 128 - status, ""


def held_by(process: psutil.Process) -> int:
    try:
        return int(process.memory_info().rss)
    except psutil.Error:
        return 0


def end_all(child: int, met: set[psutil.Process]) -> None:
    """On Linux every orphan comes back to this process. Elsewhere there are only the group and those that were seen."""
    with suppress(OSError):
        os.killpg(child, signal.SIGKILL)
    deadline = time.monotonic() + 10
    while (family := {*psutil.Process().children(recursive=True), *met}) and time.monotonic() < deadline:
        met = set()
        for process in family:
            with suppress(psutil.Error):
                process.kill()
        with suppress(ChildProcessError):
            while os.waitpid(-1, os.WNOHANG)[0]:
                pass
        time.sleep(0.002)


def main() -> None:
    orders = json.loads(sys.stdin.buffer.readline())
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.default_int_handler)
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    child = os.fork() or become(orders)
    met: set[psutil.Process] = set()
    try:
        ending = watch(child, orders, met)
    finally:
        end_all(child, met)
        for path in orders.get("placeholders", []):
            with suppress(OSError):
                os.rmdir(path)
        shutil.rmtree(orders["scratch"], ignore_errors=True)
    with suppress(OSError):
        os.write(2, b"\n" + json.dumps(ending).encode())


if __name__ == "__main__":
    main()
