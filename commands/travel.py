"""`fork`, `diff`, `undo`, `replay`, `export` and `import`."""

from dataclasses import asdict
from pathlib import Path
from shlex import quote

from commands.homes import open_stores
from commands.output import say, say_json, warn
from stores import differences, exporting, importing, undoing
from stores.config import find_home
from stores.forking import fork_home
from stores.problem import Problem

SIGNS = {"added": "+", "removed": "-"}


def fork(flag: Path | None, at: int | None, destination: Path) -> None:
    made = fork_home(find_home(flag), at, destination, warn)
    with differences.looking_at(made) as ledger:
        say(f"Forked at the end of cycle {ledger.cycle}. Go on with `mindloop run --home {quote(str(made.root))}`.")


def diff(flag: Path | None, first: str, second: str | None, as_json: bool) -> None:
    numbers = [word.isdecimal() and len(word) < 18 for word in (first, second) if word is not None]
    if all(numbers):
        found = differences.between_cycles(find_home(flag), int(first), None if second is None else int(second))
    elif any(numbers):
        raise Problem("A cycle cannot be compared with a home.", "Give two cycles, or two homes: ./12 is a folder.")
    else:
        found = differences.between_homes(find_home(first), find_home(second or flag))
    if as_json:
        say_json(asdict(found))
        return
    lines = [
        f"{SIGNS.get(item['change'], item['change'] + ':')} [{item['kind']}] {item['text']}" for item in found.memory
    ]
    parts = ["\n".join(["Memory", *lines, ""])] * bool(lines) + ["".join(item["diff"] for item in found.files)]
    say("\n".join(filter(None, parts)).removesuffix("\n") or "Memory and files are the same.")


def undo(flag: Path | None, cycle: int | None, goal: int | None, as_json: bool) -> None:
    stores, _ = open_stores(flag)
    with stores:
        changes = undoing.undo(stores, cycle, goal)
        what = stores.ledger.latest("undo")[0].data["of"]
    files = [{"path": c.path, "change": "restored" if c.after else "removed"} for c in changes if not c.folder]
    if as_json:
        say_json({"undone": what, "files": files})
    else:
        say("\n".join([f"Undid {what}.", *(f"  {file['change']:<8} {file['path']}" for file in files)]))


def replay(flag: Path | None, strategy: str | None, swaps: list[str], until: int | None, as_json: bool) -> int:
    from lab import replay as replaying

    home = find_home(flag)
    done = replaying.replay(home, strategy, swaps, until)
    if as_json:
        say_json(asdict(done))
    elif found := done.difference:
        say(f"The first difference is in cycle {found.cycle}, at {found.node}: {found.what}.\n{found.detail}")
    else:
        say(f"No difference. Cycles: {done.cycles}. Prompts: {done.prompts}.")
    return int(done.difference is not None)


def export_home(flag: Path | None, file: Path) -> None:
    exporting.export_home(find_home(flag), file.expanduser())
    say(f"Wrote {file}. `mindloop import` makes a home of it.")


def import_home(flag: Path | None, path: Path) -> None:
    home = find_home(flag)
    if home.exists():
        raise Problem(f"There is an agent at {home.root} already.", "Give --home a new folder.")
    importing.import_home(path.expanduser(), home, warn)
    say(f"Imported into {home.root}. Read its agent.md and `mindloop goal list` before you run it.")
