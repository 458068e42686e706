"""The sandboxes, strongest first."""

import os
import shutil
import subprocess
import sys
from collections.abc import Iterator
from functools import cached_property
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from actions.folders import within
from actions.sandbox.base import Access, Job, Sandbox

# Not PATH, which often begins with a folder of the project's.
TRUSTED_PATH = f"/usr/bin:/bin:/usr/local/bin:/run/current-system/sw/bin:{sys.prefix}/bin"
DEVICES = ("/dev/null", "/dev/zero", "/dev/random", "/dev/urandom")


class Bubblewrap:
    """New namespaces, in which only the job's paths exist."""

    name = "bubblewrap"

    @cached_property
    def _program(self) -> str:
        return shutil.which("bwrap", path=TRUSTED_PATH) or ""

    @cached_property
    def _options(self) -> str:
        return subprocess.run([self._program, "--help"], capture_output=True, text=True, check=False).stdout

    def is_installed(self) -> bool:
        return bool(self._program)

    def launch(self, job: Job, scratch: Path) -> dict[str, Any]:
        (empty := scratch / "empty").touch()
        argv = [self._program, "--unshare-all", "--die-with-parent", "--new-session", "--cap-drop", "ALL"]
        argv += ["--share-net"] * job.network
        argv += ["--unshare-user", "--disable-userns"] * ("--disable-userns" in self._options)
        size = ["--size", str(job.memory_mb * 2**19)] * ("--size" in self._options)
        argv += ["--proc", "/proc", "--dev", "/dev", *size, "--tmpfs", "/dev/shm", *size, "--tmpfs", "/tmp"]
        sealed, placeholders = ["/", "/dev", "/proc"], []
        for path, access in sorted((_pins(job.paths) | job.paths).items()):
            exists = os.path.exists(path)
            if exists and access != "hide":
                argv += ["--bind" if access == "write" else "--ro-bind", path, path]
            elif exists and not os.path.isdir(path):
                argv += ["--ro-bind", str(empty), path]
            elif exists or _access_above(job.paths, path) == "write":
                argv += ["--tmpfs", path]
                sealed.append(path)
                placeholders += [path] * (not exists)  # a mount needs something to stand on, which bwrap makes
        argv += [word for path in sealed for word in ("--remount-ro", path)]
        return {"argv": [*argv, "--chdir", job.folder, "--", *job.argv], "temp": "/tmp", "placeholders": placeholders}


def _access_above(paths: dict[str, Access], path: str) -> Access | None:
    return next((paths[str(folder)] for folder in Path(path).parents if str(folder) in paths), None)


def _pins(paths: dict[str, Access]) -> dict[str, Access]:
    """A mount point cannot be renamed. So each writable folder above a mount becomes one, or it would carry it off."""
    folders = {str(folder) for path in paths for folder in Path(path).parents}
    return {folder: "write" for folder in folders if _access_above(paths, folder) == "write"}


class Nono:
    """Landlock and seccomp on Linux, Seatbelt on macOS. It can only grant, so a folder with an exception in it is
    granted entry by entry."""

    name = "nono"

    def is_installed(self) -> bool:
        return find_spec("nono_py") is not None

    def launch(self, job: Job, scratch: Path) -> dict[str, Any]:
        hidden = {path for path, access in job.paths.items() if access == "hide"}
        fixed = hidden | {path for path, access in job.paths.items() if access == "read"}
        grants: dict[str, bool] = {}
        for writable, barriers in ((False, hidden), (True, fixed)):
            for path, access in job.paths.items():
                if access == "write" or (access == "read" and not writable):
                    grants |= dict.fromkeys(_around(path, barriers), writable)
        grants |= dict.fromkeys([str(scratch), *DEVICES], True)
        return {"argv": job.argv, "temp": str(scratch), "grants": grants}


def _around(path: str, barriers: set[str]) -> Iterator[str]:
    if not (inside := {barrier for barrier in barriers if within(barrier, path)}):
        yield path
    elif path not in inside:
        for entry in Path(path).iterdir():
            if not entry.is_symlink():
                yield from _around(str(entry), inside)


class Unconfined:
    """Only the supervisor's limits and a clean environment."""

    name = "none"

    def is_installed(self) -> bool:
        return True

    def launch(self, job: Job, scratch: Path) -> dict[str, Any]:
        return {"argv": job.argv, "temp": str(scratch)}


SANDBOXES: tuple[Sandbox, ...] = (Bubblewrap(), Nono(), Unconfined())
