"""Web sites on loopback, and the documents that they serve."""

import html
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, quote, urlsplit

from providers.scripted import decision


def fetch(url, **more):
    return decision("fetch_url", url=url, **more)


def search(query):
    return decision("web_search", query=query)


class Visit(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_GET(self):
        site, parts = self.server.site, urlsplit(self.path)
        self.close_connection = True
        self.query = {name: values[0] for name, values in parse_qs(parts.query).items()}
        site.visits.append(self)
        with suppress(OSError):
            site.pages.get(parts.path, lambda visit: visit.answer("Not here.", status=404))(self)

    def answer(self, body="", media_type="text/plain", status=200, headers=None):
        body = body.encode() if isinstance(body, str) else body
        self.send_response(status)
        for name, value in {"Content-Type": media_type, "Content-Length": len(body), **(headers or {})}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *arguments):
        pass


class Site:
    """`pages` maps a path to a function that answers a visit."""

    def __init__(self, tls=None):
        self.pages, self.visits, self.closing = {}, [], threading.Event()
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Visit)
        self._server.site, self.port = self, self._server.server_port
        if tls:
            self._server.socket = tls.wrap_socket(self._server.socket, server_side=True)
        self.host = f"127.0.0.1:{self.port}"
        self.url = f"http://{self.host}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *error):
        self.closing.set()
        self._server.shutdown()
        self._server.server_close()

    @property
    def paths(self):
        return [visit.path for visit in self.visits]

    def serve(self, path, body="A page.", media_type="text/plain", status=200, headers=None):
        self.pages[path] = lambda visit: visit.answer(body, media_type, status, headers)
        return self.url + path

    def redirect(self, path, target):
        return self.serve(path, status=302, headers={"Location": target})

    def endless(self, path, start, piece, pause=0):
        """Send `start` as it is, and then `piece` for ever."""

        def answer(visit):
            visit.wfile.write(start)
            while not self.closing.wait(pause):
                visit.wfile.write(piece)

        self.pages[path] = answer
        return self.url + path


def duckduckgo(*hits):
    """A results page with the markup that ddgs reads. A hit is an address, a title and a snippet."""
    return "<html><body>{}</body></html>".format(
        "".join(
            f'<div class="result__body"><h2>{html.escape(title)}</h2>'
            f'<a href="//duckduckgo.com/l/?uddg={quote(url, safe="")}&amp;rut=1">{html.escape(snippet)}</a></div>'
            for url, title, snippet in hits
        )
    )


def pdf(*pages):
    """A PDF of these content streams."""
    kids = " ".join(f"{4 + 2 * number} 0 R" for number in range(len(pages)))
    objects = [
        "<< /Type /Catalog /Pages 2 0 R >>",
        f"<< /Type /Pages /Kids [{kids}] /Count {len(pages)} >>",
        "<< /Type /Font /Subtype /Type1 /BaseFont /Helvetica >>",
    ]
    for stream in pages:
        objects += [
            "<< /Type /Page /Parent 2 0 R /MediaBox [0 0 600 800] /Resources << /Font << /F 3 0 R >> >>"
            f" /Contents {len(objects) + 2} 0 R >>",
            f"<< /Length {len(stream)} >>\nstream\n{stream}\nendstream",
        ]
    body, table = "%PDF-1.4\n", "0000000000 65535 f \n"
    for number, content in enumerate(objects, 1):
        table += f"{len(body):010} 00000 n \n"
        body += f"{number} 0 obj\n{content}\nendobj\n"
    size = len(objects) + 1
    trailer = f"trailer\n<< /Size {size} /Root 1 0 R >>\nstartxref\n{len(body)}\n%%EOF\n"
    return f"{body}xref\n0 {size}\n{table}{trailer}".encode()


def printed(text):
    return f"BT /F 12 Tf 50 700 Td ({text}) Tj ET\n"
