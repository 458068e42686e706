"""Turns the policy into a command's view of the open folders, and afterwards finds what the command left in them."""

import os
import stat
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from actions.folders import within
from actions.policy import Policy
from actions.sandbox.base import Access
from actions.sandbox.toolchain import is_environment, toolchain
from stores.home import Home
from stores.versions import LARGEST_BLOB, is_plain, status_of

MOST_ENTRIES = 200_000
MOST_MOUNTS = 600
SMALLEST_FILE = 4096  # so that the limit on size also bounds the number of files
PACKAGES = frozenset({"node_modules", "site-packages"})
UNSEARCHED = PACKAGES | {".git", ".hg", ".svn", ".jj"}
RESERVED = (".git", ".env")


@dataclass
class View:
    paths: dict[str, Access] = field(default_factory=dict)
    files: dict[str, list[str]] = field(default_factory=dict)
    """What the command could change, in each folder that it may write."""
    links: dict[str, str] = field(default_factory=dict)
    """Guarded links and their targets. Nothing can be mounted on a link, so they are put back afterwards."""
    notes: list[str] = field(default_factory=list)


@dataclass
class Findings:
    free: list[str] = field(default_factory=list)
    fixed: list[str] = field(default_factory=list)
    hidden: list[str] = field(default_factory=list)
    links: dict[str, str] = field(default_factory=dict)
    size: int = 0
    entries: int = 0


def survey(policy: Policy, home: Home, limit_mb: int) -> View:
    tools = [path for path in toolchain() if not any(within(path, str(folder)) for folder in policy.folders)]
    view = View(dict.fromkeys([*tools, *map(os.path.realpath, tools)], "read"))
    folders = [folder for folder in policy.folders if folder.is_dir() and policy.readable(folder)]
    for folder in sorted(folders, key=lambda folder: len(folder.parts)):
        _open(view, policy, home, folder, limit_mb)
    if (skills := home.skills).is_dir() and not skills.is_symlink():
        _open(view, policy, home, skills, limit_mb)
    for private in map(os.path.realpath, (home.root, home.dotenv, home.config)):
        above = [path for path in view.paths if within(private, path)]
        if above and os.path.exists(private) and view.paths[max(above, key=len)] != "hide":
            view.paths[private] = "hide"
    return view


def _open(view: View, policy: Policy, home: Home, folder: Path, limit_mb: int) -> None:
    top, name = str(folder), "The project" if folder == policy.project else f"{policy.name(folder)}/"
    writable = policy.changeable(folder)
    found = _search(policy, home, top, writable)
    if found.entries > MOST_ENTRIES or len(found.hidden) > MOST_MOUNTS:
        view.paths[top] = "hide"
        view.notes.append(f"{name} has too many files to check for keys, so commands cannot see it.")
        return
    view.paths[top] = "read"
    view.paths.update(dict.fromkeys(found.hidden, "hide"))
    if not writable:
        return
    if found.size > limit_mb * 10**6:
        reason = f"is over {limit_mb} MB, too large to undo changes in"
    elif len(found.fixed) > MOST_MOUNTS:
        reason = "has too many protected files"
    else:
        view.paths[top], view.files[top] = "write", sorted(set(found.free) - set(found.hidden))
        view.paths.update(dict.fromkeys(set(found.fixed) - set(found.hidden), "read"))
        view.links |= found.links
        _reserve(view, policy, top, {top, *found.free})
        return
    view.notes.append(f"{name} {reason}, so it is read-only for commands. Use edit_code or write_file there.")


def _reserve(view: View, policy: Policy, top: str, free: set[str]) -> None:
    """Guard what does not exist yet. A link that leads to code or settings can only be held by its folder."""
    for name in RESERVED:
        if not os.path.lexists(path := f"{top}/{name}"):
            view.paths[path] = "reserve"
    for guard in (Path(path) for path in policy.guards if within(path, top)):
        if os.path.islink(guard) and str(guard.parent) in free:
            view.paths[str(guard.parent)] = "read"
            view.notes.append(f"{policy.name(guard)} is a protected link, so its folder is read-only for commands.")
        elif not os.path.lexists(guard):
            first = next(step for step in (guard, *guard.parents) if os.path.lexists(step.parent))
            if str(first.parent) in free and view.paths.get(str(first.parent)) != "read":
                view.paths[str(first if first.parent.is_dir() else first.parent)] = "read"


def _search(policy: Policy, home: Home, top: str, writable: bool) -> Findings:
    found, waiting = Findings(), [(top, writable)]
    apart, cache = {str(home.root), *map(str, filter(policy.readable, policy.folders))}, str(home.web_cache)
    while waiting and found.entries <= MOST_ENTRIES:
        folder, free = waiting.pop()
        try:
            with os.scandir(folder) as scan:
                items = [(item, item.stat(follow_symlinks=False)) for item in scan if item.path not in apart]
        except OSError:
            found.hidden.append(folder)
            continue
        found.entries += len(items)
        for item, status in items:
            path, is_folder = item.path, stat.S_ISDIR(status.st_mode)
            tools = is_folder and is_environment(path)
            if item.is_symlink():
                _note_link(found, policy, path, top, free)
            elif tools and item.name == ".env":
                found.fixed += [path] * free
            # A socket would lead out of the sandbox, and a cached page would come back without its untrusted mark.
            elif not is_plain(status) or not policy.readable(path) or path == cache:
                found.hidden.append(path)
            else:
                fixed = free and (tools or _stays(policy, item, status))
                if fixed:
                    found.fixed.append(path)
                elif free:
                    found.free.append(path)
                    found.size += max(status.st_size, SMALLEST_FILE)
                if is_folder and item.name not in UNSEARCHED:
                    waiting.append((path, free and not fixed))
    return found


def _stays(policy: Policy, item: os.DirEntry[str], status: os.stat_result) -> bool:
    if stat.S_ISDIR(status.st_mode):
        return item.name in PACKAGES or policy.is_fixed(item.path, True) or policy.is_foreign(item.path)
    # A file with a second name may be any other file on the disk.
    uncopied = status.st_nlink > 1 or status.st_size > LARGEST_BLOB or not os.access(item.path, os.R_OK)
    return uncopied or policy.is_fixed(item.path, False)


def _note_link(found: Findings, policy: Policy, path: str, top: str, free: bool) -> None:
    readable, target = policy.readable(path), os.path.realpath(path)
    if not readable and within(target, top) and os.path.isfile(target):
        found.hidden.append(target)
    if free and (not readable or policy.is_fixed(path, False)):
        found.links[path] = os.readlink(path)
    elif free:
        found.free.append(path)


def sweep(policy: Policy, view: View, set_aside: Callable[[Path], None]) -> tuple[dict[str, list[str]], list[str]]:
    """What the writable folders hold after a command, and what it made there that had to be taken away."""
    files: dict[str, list[str]] = {}
    refused = []
    for top in view.files:
        files[top], waiting = [], [top] * os.path.isdir(top)
        while waiting:
            for path in _entries(waiting.pop()):
                if view.paths.get(path) == "reserve":
                    with suppress(OSError):  # a placeholder, if the supervisor was killed too
                        os.rmdir(path)
                if view.paths.get(path, "reserve") != "reserve" or not (status := status_of(path)):
                    continue
                is_folder = stat.S_ISDIR(status.st_mode)
                if stat.S_ISLNK(status.st_mode) and view.links.get(path) == os.readlink(path):
                    continue
                if not policy.readable(path) or policy.is_fixed(path, is_folder) or len(os.fsencode(path)) > 3000:
                    _unlock(os.path.dirname(path))
                    if is_folder:
                        _unlock_all(path)
                    set_aside(Path(path))
                    refused.append(path)
                elif is_plain(status):
                    if stat.S_ISREG(status.st_mode) and not os.access(path, os.R_OK):
                        os.chmod(path, status.st_mode | stat.S_IRUSR)
                    files[top].append(path)
                    waiting += [path] * is_folder
    for path, target in view.links.items():
        if not os.path.lexists(path) and os.path.realpath(folder := os.path.dirname(path)) == folder:
            with suppress(OSError):
                os.makedirs(folder, exist_ok=True)
                os.symlink(target, path)
                refused.append(path)
    return files, list(dict.fromkeys(refused))


def _entries(folder: str) -> list[str]:
    if not os.access(folder, os.R_OK | os.X_OK):  # or a command could lock away what it made
        _unlock(folder)
    return [f"{folder}/{name}" for name in os.listdir(folder)]


def _unlock(folder: str) -> None:
    with suppress(OSError):
        os.chmod(folder, os.stat(folder).st_mode | stat.S_IRWXU)


def _unlock_all(top: str) -> None:
    _unlock(top)
    for folder, names, _ in os.walk(top):
        for path in (f"{folder}/{name}" for name in names):
            if not os.path.islink(path):
                _unlock(path)
