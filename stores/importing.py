"""Makes a home of an exported one, trusting nothing in the file."""

import json
import os
import shutil
import sqlite3
import tarfile
import zlib
from collections.abc import Callable
from contextlib import closing
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory
from typing import Any

from settings import Settings
from stores import inheritance
from stores.exporting import FILES, LEDGER, SETTINGS, drop_changes, rewrite_runs, stays_behind, tables
from stores.forking import new_home
from stores.home import Home
from stores.ledger import Ledger
from stores.past import is_content
from stores.problem import Problem
from stores.rewinding import detach
from stores.schema import MIGRATIONS
from stores.secrets import Secrets

BEYOND_A_REPLAY = (*inheritance.SERVERS, "strategy", "action_files", "project", "allow_dirs")


def import_home(file: Path, home: Home, warn: Callable[[str], None] = lambda _: None) -> None:
    """The file may be anybody's. Nothing in it is run, and it is given no more than a new home has."""
    with new_home(home) as draft, TemporaryDirectory(dir=draft.root.parent) as folder:
        try:
            with tarfile.open(file) as archive:
                if 2 * sum(member.size for member in archive) > shutil.disk_usage(folder).free:
                    raise Problem(f"{file} would not fit on the disk once it is unpacked.", "Make room first.")
                for name in (LEDGER, SETTINGS):
                    if not archive.getmember(name).isfile():
                        raise KeyError(name)
                    archive.extract(name, folder, filter="data")
                _unpack(archive, draft, warn)
            given = json.loads(Path(folder, SETTINGS).read_bytes())
            known = {name: given[name] for name in Settings.model_fields if name in given}
            values = Settings(**known).model_dump(mode="json", exclude_unset=True)
            _adopt_ledger(Path(folder, LEDGER), draft)
        except (tarfile.TarError, EOFError, zlib.error, KeyError, TypeError, ValueError, sqlite3.Error):
            raise Problem(f"{file} is not an exported home, or is damaged.", "`mindloop export` makes one.") from None
        if withheld := inheritance.write_config(draft, values, inheritance.for_a_stranger(values)):
            warn(f"Off until you give them again, and listed in config.toml: {', '.join(withheld)}.")


def _unpack(archive: tarfile.TarFile, home: Home, warn: Callable[[str], None]) -> None:
    """Links come last, so that nothing is written through one, and may lead only to the agent's own work."""
    work = [folder.name for folder in home.work_folders]
    links = []
    for member in sorted(archive, key=tarfile.TarInfo.issym):
        name = member.name.removeprefix(FILES)
        if name == member.name:
            continue
        parts = PurePosixPath(name).parts
        path = home.root / name
        safe = is_content(name) and not stays_behind(name)
        if safe and (member.isfile() or member.isdir()):
            archive.extract(member.replace(name=name), home.root, filter="data")
        elif safe and member.issym() and len(parts) > 1 and parts[0] in work and path.parent.resolve() == path.parent:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.symlink_to(member.linkname)
            links.append(path)
        else:
            warn(f"{name} was left out.")
    astray = [link for link in links if not any(map(Path(os.path.realpath(link)).is_relative_to, home.work_folders))]
    for link in astray:
        link.unlink()
        warn(f"{home.name_of(link)} was left out: it is a link that leads outside.")


def _adopt_ledger(source: Path, home: Home) -> None:
    """Only rows are taken over, into a new ledger, so no trigger or view of the file's comes along."""

    def run(data: dict[str, Any]) -> dict[str, Any]:
        values = {name: value for name, value in data["settings"].items() if name not in BEYOND_A_REPLAY}
        strategy = data["strategy"] if data["strategy"].isidentifier() else "default"
        return data | {"settings": values, "strategy": strategy, "swaps": [], "flags": []}

    Ledger(home.ledger, Secrets()).close()
    with closing(sqlite3.connect(home.ledger)) as db:
        db.execute("ATTACH ? AS given", (str(source),))
        if (version := db.execute("PRAGMA given.user_version").fetchone()[0]) != len(MIGRATIONS):
            raise Problem(f"That home has format {version}.", "Export and import it with the same mindloop.")
        with db:
            for table in tables(db):
                if not db.execute(
                    "SELECT 1 FROM given.sqlite_schema WHERE type = 'table' AND name = ?", (table,)
                ).fetchone():
                    raise KeyError(table)
                db.execute(f"INSERT INTO main.{table} SELECT * FROM given.{table}")
            rewrite_runs(db, run)
            drop_changes(db)
            # Another person's yes, and their commands, do not hold here: not even after a fork at an earlier cycle.
            db.execute("UPDATE approvals SET status = 'waiting', decided = NULL WHERE status = 'approved'")
            db.execute("""UPDATE goals SET "check" = ''""")
            db.execute("UPDATE history SET new = json_set(new, '$[4]', '') WHERE name = 'goals'")
            db.execute(
                "UPDATE history SET new = json_set(new, '$[0]', 'waiting')"
                " WHERE name = 'approvals' AND json_extract(new, '$[0]') = 'approved'"
            )
            # A write that was begun is finished without asking the policy again, and it could name any path.
            db.execute("UPDATE events SET data = '{}' WHERE kind = 'intent' AND node != 'converse'")
            detach(db)
