"""Writes the JSONL logs and the journal. They are views of the ledger, so each line is written exactly once."""

import gzip
import json
import re
from collections import defaultdict
from datetime import datetime
from pathlib import Path
from typing import Any

from stores import disk
from stores.home import Home
from stores.ledger import Event, Kind, Ledger, timestamp
from stores.words import clip, digest

LOG_OF: dict[Kind, str] = {"cycle": "cycles", "audit": "audit", "compaction": "compactions", "error": "errors"}
ROTATE_BYTES = 20_000_000


class Logs:
    def __init__(self, home: Home, ledger: Ledger) -> None:
        self._home, self._ledger = home, ledger

    def publish(self) -> bool:
        """Write out the events that are not in the files yet, and say whether a cycle was among them.

        Only the home's run may call it.
        """
        logged_a_cycle = False
        while events := self._ledger.after(self._ledger.get("published", 0), *LOG_OF, "journal"):
            pending: dict[Path, str] = defaultdict(str)
            for event in events:
                if event.kind in LOG_OF:
                    line = json.dumps(self.entry(event), ensure_ascii=False)
                    pending[self._home.log(LOG_OF[event.kind])] += line.translate(_ONE_LINE) + "\n"
                if event.kind in ("cycle", "journal"):
                    moment = datetime.fromtimestamp(event.time)
                    pending[self._home.journal(f"{moment:%Y-%m-%d}")] += f"- {moment:%H:%M:%S} {_diary(event)}\n"
            for path, lines in pending.items():
                logged_a_cycle |= disk.append_once(path, lines) and path == self._home.log("cycles")
            self._ledger.set("published", events[-1].id)
            for name in LOG_OF.values():
                if self._home.log(name) in pending:
                    self._rotate(name)
        return logged_a_cycle

    def entry(self, event: Event) -> dict[str, Any]:
        """An event as its log shows it."""
        head = {"cycle": event.cycle, "time": timestamp(event.time)}
        if event.kind != "cycle":
            return {**head, "node": event.node, **event.data}
        outcome = event.data["outcome"]
        whole = self._ledger.event(outcome["result"]).data if "result" in outcome else outcome
        if outcome["ok"]:
            result = {"ok": True, "data": {**whole.get("data", {}), "text": whole["text"]}}
        else:
            result = {"ok": False, "error": whole["text"], "status": outcome.get("status", "failed")}
        return {**head, "decision": event.data["decision"], "result": result, "goal": event.data["goal"]}

    def _rotate(self, name: str) -> None:
        path = self._home.log(name)
        if path.stat().st_size > ROTATE_BYTES:
            data = path.read_bytes()
            # Named after its first line, so that a rotation repeated after a crash writes the same file.
            label = digest(data[:1000].decode(errors="replace"))[:6]
            first = re.search(rb'"cycle": ?(\d+)', data)
            cycle = int(first[1]) if first else 0
            disk.replace(self._home.archive / f"{name}-{cycle:08}-{label}.jsonl.gz", gzip.compress(data, 6))
            path.unlink()


# JSON lets these stand in a string, but some readers take them for line ends, and terminals obey the C1 controls.
_ONE_LINE = {code: f"\\u{code:04x}" for code in (*range(0x7F, 0xA0), 0x2028, 0x2029)}


def _diary(event: Event) -> str:
    if event.kind == "journal":
        return f"Note in cycle {event.cycle}: {clip(event.data['text'], 4000)}"
    decision, outcome = event.data["decision"], event.data["outcome"]
    ending = "" if outcome["ok"] else f" Failed: {clip(outcome['text'], 200)}"
    return f"Cycle {event.cycle}: {clip(decision['cycle_summary'], 300)} → `{event.data['label']}`{ending}"
