"""Starts a job under its supervisor, and reads its output in bounded memory."""

import json
import os
import select
import subprocess
import sys
import tempfile
from pathlib import Path

from actions.sandbox.base import Ending, Job, Sandbox
from stores.problem import Problem
from stores.words import clip

SUPERVISOR = Path(__file__).with_name("supervisor.py")
KEPT_BYTES = 200_000
CACHES = ("XDG_CACHE_HOME", "RUFF_CACHE_DIR", "MYPY_CACHE_DIR", "HYPOTHESIS_STORAGE_DIRECTORY")
UNATTENDED = {
    "LANG": "en_US.UTF-8" if sys.platform == "darwin" else "C.UTF-8",
    "TERM": "dumb",
    "NO_COLOR": "1",
    "CI": "1",
    "PAGER": "cat",
    "EDITOR": "false",
    "GIT_EDITOR": "false",
    "GIT_TERMINAL_PROMPT": "0",
    "GIT_OPTIONAL_LOCKS": "0",
    "PYTHONUNBUFFERED": "1",
    "PYTHONDONTWRITEBYTECODE": "1",
}


def run_job(sandbox: Sandbox, job: Job) -> Ending:
    """When this returns or raises, every process of the job has ended."""
    with tempfile.TemporaryDirectory(prefix="mindloop-command-", ignore_cleanup_errors=True) as folder:
        scratch = Path(folder).resolve()
        orders = sandbox.launch(job, scratch)
        temp = orders["temp"]
        environment = UNATTENDED | {"HOME": temp, "TMPDIR": temp, "PYTEST_ADDOPTS": f"-o cache_dir={temp}/.pytest"}
        orders |= {
            "environment": environment | {name: f"{temp}/.{name.lower()}" for name in CACHES} | job.environment,
            "folder": job.folder,
            "scratch": str(scratch),
            "network": job.network,
            "seconds": job.seconds,
            "memory": job.memory_mb * 2**20,
        }
        return _supervised(json.dumps(orders).encode() + b"\n")


def _supervised(orders: bytes) -> Ending:
    loader = {name: os.environ[name] for name in ("LD_LIBRARY_PATH",) if name in os.environ}
    argv, pipe = [sys.executable, "-I", str(SUPERVISOR)], subprocess.PIPE
    with subprocess.Popen(
        argv, stdin=pipe, stdout=pipe, stderr=pipe, cwd="/", env=loader, start_new_session=True
    ) as it:
        assert it.stdin and it.stdout and it.stderr
        head, tail, size = b"", b"", 0
        try:
            it.stdin.write(orders)
            it.stdin.flush()
            # Without a sandbox, a process that got away could hold the pipe open for ever.
            while (ready := select.select([it.stdout], [], [], 0.5)[0]) or it.poll() is None:
                if ready:
                    if not (chunk := os.read(it.stdout.fileno(), 65_536)):
                        break
                    room, size = KEPT_BYTES - len(head), size + len(chunk)
                    head, tail = head + chunk[:room], (tail + chunk[room:])[-KEPT_BYTES:]
            report = it.stderr.read().decode(errors="replace").strip().rpartition("\n")[2]
        finally:
            it.stdin.close()
            it.wait()
    if it.returncode:
        raise Problem(f"The command's supervisor ended early: {clip(report, 200) or it.returncode}.", "Check its work.")
    status, stopped = json.loads(report)
    whole = size == len(head) + len(tail)
    return Ending(status, stopped, head + tail if whole else head, b"" if whole else tail, size)
