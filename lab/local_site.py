"""Serves a scenario's pages on loopback, with a search over them in SearXNG's format."""

import json
import re
import threading
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any
from urllib.parse import parse_qs, unquote, urlsplit

from lab.scenarios import Scenario
from stores.words import stems

SNIPPET = 60


class Site(ThreadingHTTPServer):
    allow_reuse_port = False

    def __init__(self, scenario: Scenario, port: int) -> None:
        super().__init__(("127.0.0.1", port), Visit)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.pages = {path: text.replace("{site}", self.url) for path, text in scenario.site.items()}
        self.down = set(scenario.flaky)
        self.visited: list[str] = []

    def search(self, query: str) -> list[dict[str, str]]:
        texts = {path: " ".join(re.sub(r"<[^>]*>", " ", page).split()) for path, page in self.pages.items()}
        scores = {path: len(stems(query) & stems(text)) for path, text in texts.items()}
        best = sorted(filter(scores.get, texts), key=lambda path: -scores[path])
        return [{"url": self.url + path, "title": path, "content": texts[path][:SNIPPET]} for path in best]


class Visit(BaseHTTPRequestHandler):
    server: Site

    def do_GET(self) -> None:
        site, address = self.server, urlsplit(self.path)
        site.visited.append(path := unquote(address.path))
        if path in site.down:
            site.down.remove(path)
            self.send_error(503)
        elif path in site.pages:
            self._send(site.pages[path], "text/html" if site.pages[path].lstrip().startswith("<") else "text/plain")
        elif path == "/search":
            hits = site.search(parse_qs(address.query).get("q", [""])[0])
            self._send(json.dumps({"results": hits}), "application/json")
        else:
            self.send_error(404)

    def _send(self, text: str, kind: str) -> None:
        self.send_response(200)
        self.send_header("Content-Type", f"{kind}; charset=utf-8")
        self.end_headers()
        self.wfile.write(text.encode())

    def log_message(self, format: str, *arguments: Any) -> None:
        pass


@contextmanager
def serving(scenario: Scenario) -> Iterator[Site]:
    try:  # the port is part of the prompt, so paired trials get the same one where it is free
        site = Site(scenario, 20_000 + zlib.crc32(scenario.name.encode()) % 10_000)
    except OSError:
        site = Site(scenario, 0)
    with site:
        threading.Thread(target=site.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield site
        finally:
            site.shutdown()
