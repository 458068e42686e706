"""What stays as it is in every open folder: the things that run, or decide what may run, outside the sandbox."""

import os
import re
import site
import sys
import sysconfig
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

import settings
from stores.home import Home

GUARDED_NAMES = frozenset(
    {".git", ".hg", ".svn", ".jj", ".gitconfig", ".githooks", ".husky", ".pre-commit-config.yaml", ".state"}
)
NAMED_IN_GIT_CONFIG = re.compile(r'^\s*(?:\[[^\]]*\]\s*)?(hookspath|path)\s*=\s*"?([^"\n#;]+)', re.I | re.M)


def has_guarded_name(name: str, folder: bool) -> bool:
    # Without a HEAD, git takes no folder for a repository, and so reads no config in it.
    head = not folder and (name.upper() if sys.platform == "darwin" else name) == "HEAD"
    return head or name.casefold() in GUARDED_NAMES or name.casefold().startswith(".env")


def is_home(folder: str) -> bool:
    return os.path.isdir(f"{folder}/.state") and Home(Path(folder)).exists()


def is_bare_repository(folder: str) -> bool:
    return os.path.isfile(f"{folder}/HEAD") and os.path.isdir(f"{folder}/objects")


def own_code() -> list[Path]:
    """mindloop, and the Python that it runs on."""
    places = [sysconfig.get_path(name) for name in ("stdlib", "platstdlib", "purelib", "platlib", "scripts")]
    places += [sys.executable, site.getusersitepackages(), *([sys.prefix] * (sys.prefix != sys.base_prefix))]
    return [Path(settings.__file__).parent, *map(Path, places)]


def repository_files(folder: Path) -> Iterator[Path]:
    """The hooks and config of the repository at a folder, which links and settings can put among its other files."""
    git = folder / ".git"
    if not os.path.lexists(git):
        return
    yield git
    with suppress(OSError, ValueError):
        if git.is_file():
            yield (git := folder / git.read_text().removeprefix("gitdir:").strip())
        yield git / "config"
        hooks = [git / "hooks"]
        for key, value in NAMED_IN_GIT_CONFIG.findall((git / "config").read_text(errors="replace")):
            named = os.path.expanduser(value.strip())
            if key.lower() == "path":
                yield git / named
            else:
                hooks.append(folder / named)
        yield from hooks
        yield from [hook for place in hooks if place.is_dir() for hook in place.iterdir() if hook.is_symlink()]


def with_links(paths: Iterable[Path]) -> set[str]:
    """Where some paths lead, and each link on the way there, since changing one would lead them elsewhere."""
    found, waiting = set(), [path.absolute() for path in paths]
    links: set[str] = set()
    while waiting:
        path = waiting.pop()
        found.add(os.path.realpath(path))
        for step in (path, *path.parents):
            link = os.path.join(os.path.realpath(step.parent), step.name)
            if link not in links and os.path.islink(link):
                links.add(link)
                waiting.append(Path(link).parent / os.readlink(link) / path.relative_to(step))
    return found | links
