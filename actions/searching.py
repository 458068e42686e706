"""Asks the search engines that the person chose, and leaves one alone for a while after it fails."""

import json
import math
import re
import time
from dataclasses import dataclass
from functools import partial
from typing import Any

import httpx

from actions import addresses
from actions.extracting import clean
from actions.fetching import HttpError, download
from actions.waiting import within
from settings import Settings
from stores.ledger import Ledger
from stores.problem import Problem
from stores.words import clip

SEARXNG = "SearXNG"
PAUSES = "search pauses"
FIRST_PAUSE, LONGEST_PAUSE = 60, 3600
LIMITED = "is rate-limited"
LIMIT_STATUSES = (202, 403, 418, 429)  # DuckDuckGo answers 202 with a puzzle
PUZZLE = re.compile(r"""(?:class|id|action|src)=["'][^"']{0,200}(?:anomaly-modal|challenge-form|captcha)""")
MEANWHILE = "Use other sources meanwhile."


@dataclass(frozen=True)
class Hit:
    url: str
    title: str
    snippet: str


class Unavailable(Exception):
    """An engine gave no answer, which is not the same as finding nothing."""


def engines(settings: Settings) -> tuple[str, ...]:
    return (SEARXNG,) if settings.searxng_url else tuple(name.lower() for name in settings.search_engines)


def pause_left(ledger: Ledger, engine: str) -> float:
    pause = ledger.get(PAUSES, {}).get(engine)
    return (
        pause["seconds"] - passed if pause and 0 <= (passed := ledger.now() - pause["since"]) < pause["seconds"] else 0
    )


def search(query: str, settings: Settings, ledger: Ledger) -> list[Hit]:
    """The results of the first engine that has any."""
    names, pauses = engines(settings), ledger.get(PAUSES, {})
    deadline = time.monotonic() + settings.fetch_timeout_ms / 1000
    hits: list[Hit] | None = None
    troubles = []
    for at, name in enumerate(names):
        if hits or pause_left(ledger, name):
            continue
        seconds = (deadline - time.monotonic()) / (len(names) - at)
        try:
            hits = _hits(_searxng(query, settings) if name == SEARXNG else _ddgs(name, query, settings, seconds))
            pauses.pop(name, None)
        except Problem as problem:
            troubles.append(str(problem))
        except Unavailable as reason:
            length = min(LONGEST_PAUSE, 2 * pauses[name]["seconds"]) if name in pauses else FIRST_PAUSE
            pauses[name] = {"since": ledger.now(), "seconds": length, "reason": str(reason)}
    ledger.set(PAUSES, pauses)  # only now, as a write locks the ledger until the action ends
    troubles += [
        f"{name} {pauses[name]['reason']}, and is left alone for {math.ceil(left / 60)} min."
        for name in names
        if (left := pause_left(ledger, name))
    ]
    if hits is not None and (hits or not troubles):
        return hits
    what = "Search is unavailable" if hits is None else "Nothing was found, but some search is unavailable"
    raise Problem(f"{what}: {' '.join(troubles) or 'no engine is set.'}", MEANWHILE)


def _hits(rows: list[tuple[str, str, str]]) -> list[Hit]:
    hits: dict[str, Hit] = {}
    for target, title, snippet in rows[:50]:
        for url in addresses.usable([target] if "://" in target else []):
            hits.setdefault(url, Hit(url, clip(clean(title), 100), clip(clean(snippet), 300)))
    return list(hits.values())


def _ddgs(name: str, query: str, settings: Settings, seconds: float) -> list[tuple[str, str, str]]:
    """Ask one engine directly. `DDGS.text` asks them all if a name is unknown, and hides a rate limit."""
    from ddgs.engines import ENGINES

    if name not in ENGINES["text"]:
        raise Problem(f"AGENT_SEARCH_ENGINES names {name}, which is none of {', '.join(ENGINES['text'])}.")
    engine = ENGINES["text"][name](timeout=max(1, math.ceil(seconds)))
    send, pages = engine.http_client.request, []

    def checked(method: str, url: str, **options: Any) -> Any:
        if not addresses.listed(url, settings.allowed_hosts):
            raise Problem(f"{httpx.URL(url).host} is not in AGENT_ALLOWED_HOSTS.")
        response = send(method, url, **options)
        if (status := response.status_code) != 200:
            raise Unavailable(LIMITED if status in LIMIT_STATUSES else f"answers HTTP {status}")
        pages.append(response.text)
        return response

    engine.http_client.request = checked  # type: ignore[method-assign]
    if name == "duckduckgo":
        engine.pre_process_html = _escape_targets  # type: ignore[method-assign]
    try:
        results = within(seconds, partial(engine.search, query))
    except (Problem, Unavailable):
        raise
    except Exception:  # each engine has a parser of its own, which fails in its own way
        raise Unavailable("gives no usable answer") from None
    rows = [(result.href, result.title, result.body) for result in results or [] if result.href]
    if not rows and any(not page or PUZZLE.search(page) for page in pages):
        raise Unavailable(LIMITED)
    return rows


def _escape_targets(html_text: str) -> str:
    """ddgs decodes the target of a result twice, and in between cuts it at its first &."""
    return re.sub(r"""\?uddg=[^&"']+""", lambda target: target[0].replace("%", "%25"), html_text)


def _searxng(query: str, settings: Settings) -> list[tuple[str, str, str]]:
    """The person named this server, so it may be private, and need not be among the allowed hosts."""
    if not (servers := addresses.usable([settings.searxng_url.rstrip("/").removesuffix("/search")])):
        raise Problem("AGENT_SEARXNG_URL is not an http or https address without a user name.")
    url = httpx.URL(f"{servers[0].rstrip('/')}/search", params={"q": query, "format": "json"})
    if len(str(url)) > addresses.LONGEST_URL:
        raise Problem("the query is too long.")
    only = (url.netloc.decode(),)
    try:
        reply = download(str(url), settings.model_copy(update={"allowed_hosts": only, "trusted_hosts": only}))
        answer = json.loads(reply.content)
        rows = [
            (str(row.get("url")), str(row.get("title") or ""), str(row.get("content") or ""))
            for row in answer["results"]
        ]
    except HttpError as error:
        reasons = {403: "refuses JSON, which its search.formats has to list", 429: LIMITED}
        raise Unavailable(reasons.get(error.status, f"answers HTTP {error.status}")) from None
    except (Problem, ValueError, LookupError, TypeError, AttributeError, RecursionError):
        raise Unavailable("gives no usable answer") from None
    if not rows and answer.get("unresponsive_engines"):
        raise Unavailable("gets no answer from its engines")
    return rows
