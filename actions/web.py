"""Actions on the web."""

import os
import re
import subprocess
import sys
import time
from collections.abc import Iterable
from contextlib import suppress

from actions import addresses, clipboard, provenance, searching
from actions.base import Action, Result, World, Write
from actions.extracting import Link, Page, extract
from actions.fetching import download
from actions.waiting import within
from settings import Settings
from stores.ledger import timestamp
from stores.problem import Problem
from stores.secrets import MASK, SECRET_NAME
from stores.words import clip, digest, first_bytes, plain, stems

LONGEST_QUERY = 300
SHOWN_HITS = 6
SHOWN_LINKS = 8
LINKS_SHARE = 0.25
LEADS = 3
LONGEST_LEAD = 120
BROWSER_SECONDS = 5
OPEN_BROWSER = "import sys, webbrowser; sys.exit(not webbrowser.open(sys.argv[1]))"
HIDDEN = f"{MASK} stands for a secret, which never goes to the web. Leave it out."


def _keep(world: World, urls: Iterable[str], best: Iterable[str], source: str, own_words: list[str]) -> None:
    """Record addresses as given, except those that only hand the agent's own words back to it."""
    links = world.stores.links
    fair = (url for url in urls if not any(provenance.echoes(url, words) for words in own_words))
    links.add((url for url in fair if not provenance.holds_secret(world, url)), source)
    open_to_it = [url for url in best if links.knows(url) and not addresses.refusal(url, world.settings)]
    links.recommend([url for url in open_to_it if len(url) <= LONGEST_LEAD][:LEADS])


def _fitting(lines: Iterable[str], room: int) -> list[str]:
    """The lines that fit, each whole, because an address that is cut is no use."""
    kept = []
    for line in lines:
        if (size := len(line.encode()) + 1) <= room:
            kept.append(line)
            room -= size
    return kept


class OnWeb(Action):
    outside = True

    @classmethod
    def enabled(cls, settings: Settings) -> bool:
        return settings.web


class WebSearch(OnWeb):
    """Search the web."""

    query: str

    @classmethod
    def offered(cls, world: World) -> bool:
        return not all(searching.pause_left(world.stores.ledger, name) for name in searching.engines(world.settings))

    def refusal(self, world: World) -> str | None:
        if not 0 < len(self.query.strip()) <= LONGEST_QUERY:
            return "The query is empty or too long. Give a few words."
        return HIDDEN if provenance.holds_secret(world, self.query) else None

    def approval(self, world: World) -> str | None:
        settings = world.settings
        if (settings.project or settings.allow_dirs or settings.clipboard) and "web" not in settings.model_fields_set:
            return "A search could give away text from the person's folders or clipboard."
        return None

    def run(self, world: World) -> Result:
        secrets, query = world.stores.ledger.secrets, " ".join(self.query.encode(errors="replace").decode().split())
        hits = searching.search(query, world.settings, world.stores.ledger)[:SHOWN_HITS]
        if not hits:
            return Result("No results. Try fewer or other words.", {"urls": []})
        urls = [hit.url for hit in hits if not provenance.holds_secret(world, hit.url)]
        persons_own = world.goal and world.goal.persons and plain(query) in plain(world.goal.text)
        _keep(world, urls, urls, f"search: {query}", [] if persons_own else [query])
        each = max(80, world.room // len(hits) - 140)
        entries = (f"{hit.title}\n{hit.url}\n{clip(hit.snippet, each)}".strip() + "\n" for hit in hits)
        ending = "fetch_url reads a page."
        text = "\n".join([*_fitting(map(secrets.mask, entries), world.room - len(ending)), ending])
        return Result(text, {"urls": urls}, source="a web search", untrusted=True)


class Visiting(OnWeb):
    url: str

    def refusal(self, world: World) -> str | None:
        return HIDDEN if provenance.holds_secret(world, self.url) else addresses.refusal(self.url, world.settings)

    def approval(self, world: World) -> str | None:
        url = addresses.normal(self.url)
        if addresses.listed(url, world.settings.trusted_hosts) or provenance.given(world, url):
            return None
        return "That address is not from the person, a search result or a page."


class FetchUrl(Visiting):
    """Read a web page."""

    def run(self, world: World) -> Result:
        stores, deadline = world.stores, time.monotonic() + world.settings.fetch_timeout_ms / 1000
        given = provenance.given(world, self.url)
        url = given or addresses.normal(self.url)
        fetched = download(url, world.settings)
        page = extract(fetched, deadline - time.monotonic())
        links = _nearest_first(world, page.links)
        found = [fetched.url, *(link.url for link in links), *provenance.addresses_in(page.text)]
        best = (link.url for link in links[:SHOWN_LINKS] if link.in_text)
        _keep(world, found, best, url, [] if given else provenance.own_words(url))
        stores.links.visited(url, fetched.url)
        return _cached(world, url, fetched.url, page, links)


def _nearest_first(world: World, links: list[Link]) -> list[Link]:
    wanted = stems(provenance.ADDRESS.sub("", world.goal.text)) if world.goal else set()
    return sorted(links, key=lambda link: -len(wanted & stems(link.label)))


def _cached(world: World, url: str, final_url: str, page: Page, links: list[Link]) -> Result:
    """The whole page as a file, and its start as the result. That leaves the time out, so a repeat is seen as one."""
    mask = world.stores.ledger.secrets.mask
    slug = re.sub(r"[^a-z0-9]+", "-", url.partition("://")[2].lower().removeprefix("www."))[:24].strip("-")
    path = world.stores.home.web_cache / f"{slug}-{digest(url)[:8]}.md"
    name = world.policy.name(path)
    if path.resolve() != path:
        raise Problem(f"{name} is behind a link, so the page cannot be kept.", "Tell the person.")
    moved = f"Redirected to: {final_url}\n" * (final_url != url)
    head = mask(f"URL: {url}\nFetched: {timestamp(world.stores.ledger.now())}\n{moved}\n")
    lines = mask([f"{link.label} {link.url}".strip() for link in links])
    text = mask(page.text)
    body = "\n".join([text, "\nLinks:", *lines] if lines else [text])
    cut = "" if page.whole else "\n[Only the start of this page was read: it is over a limit, or damaged.]"

    def pointer(end: int) -> str:
        if end == len(body):
            return f"{cut}\n[saved as {name}]"
        return f"{cut}\n[{len(body) - end} more characters: read_file_range(path={name}, start={len(head) + end})]"

    room, most = world.room - len(pointer(0).encode()) - 10, world.settings.fetch_text_chars
    shown, sample = first_bytes(body[:most], room), ""
    if shown != body:
        some = _fitting(lines[:SHOWN_LINKS], int(LINKS_SHARE * room))
        sample = "\n".join(["\nLinks:", *some]) if some else ""
        shown = first_bytes(text[:most], room - len(sample.encode()))
    data = {"url": url, "final_url": final_url, "path": name, "start": len(head), "length": len(shown)}
    content = f"{head}{body}{cut}".encode()
    preview = shown + pointer(len(shown)) + sample
    return Result(preview, data | {"whole": page.whole}, source=url, untrusted=True, write=Write(path, content))


class Browse(Visiting):
    """Show the person a web page."""

    @classmethod
    def enabled(cls, settings: Settings) -> bool:
        return settings.web and settings.browse != "off"

    def approval(self, world: World) -> str | None:
        asks = world.settings.browse == "ask"
        return super().approval(world) or ("It opens a page in the person's browser." if asks else None)

    def run(self, world: World) -> Result:
        url = provenance.given(world, self.url) or addresses.normal(self.url)
        try:
            within(world.settings.fetch_timeout_ms / 1000, lambda: addresses.resolve(url, world.settings))
        except TimeoutError:
            raise Problem("That host was not found in time.", "Use another address.") from None
        # `webbrowser` waits for some browsers to close, and with TERM set it may give one the agent's terminal.
        opener = subprocess.Popen(
            [sys.executable, "-I", "-c", OPEN_BROWSER, url],
            env={name: value for name, value in os.environ.items() if name != "TERM" and not SECRET_NAME.search(name)},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
        with suppress(TimeoutError):
            if within(BROWSER_SECONDS, opener.wait):
                raise Problem("No browser could be opened.", "Give the person the address with say.")
        return Result(f"Opened {url} in the person's browser.", {"opened": url})


ACTIONS: tuple[type[Action], ...] = (WebSearch, FetchUrl, Browse, *clipboard.ACTIONS)
