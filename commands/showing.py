"""`show`: one cycle, node by node."""

import json
from pathlib import Path
from textwrap import indent
from typing import Any

from commands.homes import open_stores
from commands.looking import describe
from commands.output import milliseconds, say, say_json
from commands.times import moment
from stores import looking
from stores.bundle import Stores
from stores.config import suggest
from stores.ledger import Event, timestamp
from stores.messages import as_turns
from stores.position import position
from stores.problem import Problem
from stores.words import clip

WHY_FIRST = {"converse": "a message waited", "allow_gate": "an approved action waited"}
SHOWN_APART = ("step", "reply", "result", "cycle", "intent", "concepts")


def show_cycle(flag: Path | None, number: int | None, node: str | None, brief: bool, as_json: bool) -> None:
    stores, _ = open_stores(flag)
    with stores:
        account = account_of(stores, number or max(1, stores.ledger.cycle))
    if node:
        if node not in account["path"]:
            fix = suggest(node, account["path"]) or f"Its path was {', '.join(account['path'])}."
            raise Problem(f"{node} did not run in cycle {account['cycle']}.", fix)
        account["steps"] = [step for step in account["steps"] if step["node"] == node]
    if as_json:
        say_json(account)
    else:
        _print(account, brief)


def account_of(stores: Stores, number: int) -> dict[str, Any]:
    ledger = stores.ledger
    events, before = looking.events_of(ledger, number), position(ledger, number - 1)
    state = dict(before.state) if before else {}
    steps = []
    for name in dict.fromkeys(event.node for event in events):
        own = [event for event in events if event.node == name]
        done = [event.data for event in own if event.kind == "step"]
        update = {key: value for step in done for key, value in step["update"].items()}
        changes = {key: {"from": state.get(key), "to": new} for key, new in update.items() if state.get(key) != new}
        state |= update
        steps.append(
            {
                "node": name,
                "ms": done[0]["ms"] if done else None,
                "next": done[-1]["next"] if done else None,
                "why": (done[-1].get("why") or "the only edge") if done else None,
                "changes": changes,
                "calls": [_call(stores, event) for event in own if event.kind == "reply"],
                "result": next((event.data for event in own if event.kind == "result"), None),
                "events": [describe(event) for event in own if event.kind not in SHOWN_APART],
            }
        )
    return {
        "cycle": number,
        "time": timestamp(events[0].time),
        "began": moment(events[0].time),
        "finished": any(event.kind == "cycle" for event in events),
        "path": [step["node"] for step in steps],
        "why_first": WHY_FIRST.get(events[0].node or "", "no message or approved action waited"),
        "tokens": looking.usage(ledger, number, number),
        "steps": steps,
        "state": state,
    }


def _call(stores: Stores, reply: Event) -> dict[str, Any]:
    data = reply.data
    turns = as_turns(stores.messages.chain(data["prompt"]))
    kept = ("model", "reasoning", "cut_off", "prompt_tokens", "cached_tokens", "output_tokens", "seconds")
    prompt = [{"role": role, "content": text} for role, text in turns]
    return {"prompt": prompt, "reply": data["text"], **{key: data[key] for key in kept}}


def _print(account: dict[str, Any], brief: bool) -> None:
    tokens = account["tokens"]
    say(f"Cycle {account['cycle']}{'' if account['finished'] else ', half done'} · {account['began']}")
    say(f"{' → '.join(account['path'])}  (it began there as {account['why_first']})")
    say(f"{tokens['read']:,} tokens read, {tokens['cached']:,} of them cached, {tokens['written']:,} written")
    sent: list[dict[str, str]] = []
    for step in account["steps"]:
        say(f"\n{step['node']}  {'not finished' if step['ms'] is None else milliseconds(step['ms'])}")
        for call in step["calls"]:
            _print_call(call, sent, brief)
            sent = call["prompt"]
        if step["result"]:
            _block(f"result: {step['result']['status']}", step["result"]["text"])
        for line in step["events"]:
            say(f"  {clip(line, 400)}")
        for key, change in step["changes"].items():
            for line in _differences(key, change["from"], change["to"]):
                say(f"  {line}")
        if step["next"]:
            say(f"  → {step['next'].strip('_')}: {step['why']}")


def _print_call(call: dict[str, Any], sent: list[dict[str, str]], brief: bool) -> None:
    cached = "" if call["cached_tokens"] is None else f", {call['cached_tokens']:,} cached"
    cost = f"{call['prompt_tokens']:,} tokens read{cached}, {call['seconds']:.1f} s"
    say(f"  asked {call['model'] or 'the model'}: {cost}")
    turns = call["prompt"]
    same = next((at for at, pair in enumerate(zip(turns, sent, strict=False)) if pair[0] != pair[1]), len(sent))
    if skipped := len(turns) - 1 if brief else min(same, len(turns) - 1):
        say(f"  [earlier messages {'left out' if brief else 'as in the prompt above'}: {skipped}]")
    for turn in turns[skipped:]:
        _block(turn["role"], turn["content"])
    if call["reasoning"]:
        _block("reasoning", call["reasoning"])
    _block(f"reply, {call['output_tokens']:,} tokens{', cut off' * call['cut_off']}", call["reply"])


def _block(title: str, text: str) -> None:
    say(f"  [{title}]\n{indent(text, '  │ ', lambda line: True)}")


def _differences(key: str, old: Any, new: Any) -> list[str]:
    if key in ("stall", "vitals", "notes") and old and old.keys() <= new.keys():
        moved = (f"{part} {_short(old.get(part))} → {_short(new[part])}" for part in new if old.get(part) != new[part])
        return [f"{key}: {', '.join(moved)}"]
    return [f"{key} = {_short(new)}"] if old or new else []


def _short(value: Any) -> str:
    return clip(json.dumps(value, ensure_ascii=False), 300)
