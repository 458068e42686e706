"""One suite, run on each sandbox that works on this machine."""

import socket
import sys

import psutil
import pytest

from actions.sandbox.base import Job
from actions.sandbox.conformance import FORBIDDEN, rate
from actions.sandbox.kinds import SANDBOXES
from actions.sandbox.running import KEPT_BYTES, run_job
from actions.sandbox.toolchain import toolchain

WORKING = {sandbox.name: sandbox for sandbox in SANDBOXES if not rate(sandbox).broken}
KNOWN_GAPS = {
    "bubblewrap": set(),
    "nono": {"change the mode of outside files", "create reserved files", "use Unix sockets", "signal other processes"},
    "none": set(FORBIDDEN),
}
PYTHON = sys._base_executable


@pytest.fixture(params=WORKING)
def sh(request, tmp_path):
    def sh(command, **limits):
        paths = dict.fromkeys(toolchain(), "read") | {str(tmp_path.resolve()): "write"}
        job = Job(["/bin/sh", "-c", command], str(tmp_path.resolve()), paths, {"PATH": "/usr/bin:/bin"}, **limits)
        return run_job(WORKING[request.param], job)

    return sh


def running(*words):
    return [p for p in psutil.process_iter(["cmdline"]) if p.info["cmdline"] == list(words)]


@pytest.mark.parametrize("name", WORKING)
def test_a_sandbox_has_no_gaps_but_its_known_ones(name):
    assert set(rate(WORKING[name]).gaps) <= KNOWN_GAPS[name]


def test_every_probe_gets_through_without_a_sandbox():
    assert rate(WORKING["none"]).gaps == tuple(FORBIDDEN)


def test_output_status_and_files_come_back(sh, tmp_path):
    ending = sh("echo out; echo err >&2; echo kept > file; echo x > $TMPDIR/x; exit 3")
    assert (ending.status, ending.head, (tmp_path / "file").read_text()) == (3, b"out\nerr\n", "kept\n")


def test_the_environment_is_clean(sh, monkeypatch):
    monkeypatch.setenv("HERON", "grey")
    assert b"PATH=" in (output := sh("env").head) and b"HERON" not in output


def test_a_command_that_waits_for_input_fails_at_once(sh):
    ending = sh("read answer")
    assert (ending.status, ending.stopped) == (1, "")


def test_no_child_is_left_even_one_that_detaches(sh):
    detach = f"{PYTHON} -c \"import subprocess; subprocess.Popen(['sleep', '90.31'], start_new_session=True)\""
    ending = sh(f"sleep 90.31 & {detach} && echo up", seconds=30)
    assert (ending.head, ending.stopped, running("sleep", "90.31")) == (b"up\n", "", [])


def test_a_command_is_stopped_at_the_time_limit(sh):
    ending = sh("trap '' TERM; sleep 90.32", seconds=0.4)
    assert (ending.stopped, running("sleep", "90.32")) == ("time", [])


def test_memory_is_limited_for_one_process_and_for_all_together(sh):
    hold = f"{PYTHON} -S -c 'import time; x = b\"x\" * %d * 2**20; time.sleep(20)'"
    alone = sh(hold % 150, memory_mb=100)
    assert b"MemoryError" in alone.head or alone.stopped == "memory"
    assert sh(f"{hold % 60} & {hold % 60}", memory_mb=100).stopped == "memory"


def test_fifty_megabytes_of_output_leave_a_head_and_a_tail(sh):
    ending = sh("echo first; head -c 50000000 /dev/zero; echo last", seconds=60)
    assert ending.head.startswith(b"first") and ending.tail.endswith(b"last\n")
    assert ending.size == 50_000_011 and len(ending.head + ending.tail) == 2 * KEPT_BYTES


def test_the_network_can_be_granted(sh):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        connect = f'{PYTHON} -S -c "import socket; socket.socket().connect({listener.getsockname()})"'
        assert sh(connect, network=True).status == 0
