"""Actions that wait for the person's yes."""

import json
from dataclasses import dataclass
from typing import Any, Literal

from stores.ledger import Ledger
from stores.problem import Problem

Status = Literal["waiting", "approved", "denied", "used"]


@dataclass(frozen=True)
class Approval:
    id: int
    cycle: int
    goal: int | None
    action: dict[str, Any]
    reason: str
    preview: str
    """Exactly what the action will do. The yes holds only while this is still true."""
    status: Status
    decided: int | None
    comment: str


class Approvals:
    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger

    def ask(self, action: dict[str, Any], reason: str, preview: str, goal: int | None) -> Approval:
        ledger = self._ledger
        action, reason, preview = ledger.secrets.mask([action, reason, preview])
        sql = "INSERT INTO approvals VALUES (NULL, ?, ?, ?, ?, ?, 'waiting', NULL, '')"
        return self._announce(ledger.insert(sql, ledger.cycle, goal, json.dumps(action), reason, preview))

    def decide(self, number: int, *, approved: bool, comment: str = "") -> Approval:
        ledger, status = self._ledger, "approved" if approved else "denied"
        with ledger.transaction():
            sql = "UPDATE approvals SET status = ?, decided = ?, comment = ? WHERE id = ? AND status = 'waiting'"
            if not ledger.write(sql, status, ledger.cycle, ledger.secrets.mask(comment), number).rowcount:
                what = f"Request {number} is already {self.get(number).status}."
                raise Problem(what, "`mindloop approvals` lists those that wait.")
            ledger.set("approvals decided", self.decisions() + 1)
            approval = self._announce(number)
        ledger.commit(durable=True)
        return approval

    def use(self, number: int) -> None:
        """One yes runs one action."""
        self._ledger.write("UPDATE approvals SET status = 'used' WHERE id = ?", number)
        self._announce(number)

    def decisions(self) -> int:
        return int(self._ledger.get("approvals decided", 0))

    def having(self, status: Status, count: int = 100) -> list[Approval]:
        """The newest with a status, oldest first."""
        return self._select("status = ? ORDER BY id DESC LIMIT ?", status, count)[::-1]

    def get(self, number: int) -> Approval:
        if found := self._select("id = ?", number):
            return found[0]
        raise Problem(f"There is no request {number}.", "`mindloop approvals` lists those that wait.")

    def _announce(self, number: int) -> Approval:
        approval = self.get(number)
        self._ledger.note("approval", id=number, status=approval.status, reason=approval.reason, cycle=approval.cycle)
        return approval

    def _select(self, where: str, *values: object) -> list[Approval]:
        rows = self._ledger.rows(f"SELECT * FROM approvals WHERE {where}", *values)
        return [Approval(row[0], row[1], row[2], json.loads(row[3]), *row[4:]) for row in rows]
