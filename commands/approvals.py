"""`approvals`: see what waits for a yes, and answer."""

from dataclasses import asdict
from pathlib import Path
from textwrap import indent

from commands.homes import open_stores
from commands.output import say, say_json
from stores.approvals import Approval
from stores.problem import Problem


def manage_approvals(flag: Path | None, verb: str, number: int | None, comment: str, as_json: bool) -> None:
    stores, _ = open_stores(flag)
    with stores:
        if verb == "list":
            shown = stores.approvals.having("waiting")
        elif number is None:
            raise Problem(f"`approvals {verb}` needs a request's number.", "`mindloop approvals` lists them.")
        elif verb == "show":
            shown = [stores.approvals.get(number)]
        else:
            shown = [stores.approvals.decide(number, approved=verb == "approve", comment=comment)]
    if as_json:
        say_json([asdict(approval) for approval in shown] if verb == "list" else asdict(shown[0]))
    elif verb in ("list", "show"):
        say("\n\n".join(map(_describe, shown)) or "Nothing waits for approval.")
    else:
        say(f"Request {number} is {shown[0].status}." + " It runs in the agent's next cycle." * (verb == "approve"))


def _describe(approval: Approval) -> str:
    heading = f"Request {approval.id}, from cycle {approval.cycle}, is {approval.status}. {approval.reason}"
    return f"{heading}\n{indent(approval.preview.rstrip(), '    ', lambda line: True)}"
