"""Which addresses the agent may reach. Nothing here connects to one."""

import re
import socket
from collections.abc import Iterable
from contextlib import suppress
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network

import httpx

from settings import Settings
from stores.problem import Problem

LONGEST_URL = 2000
ANY_PUBLIC = "*"
PORTS = {"http": 80, "https": 443}
NAT64 = ip_network("64:ff9b::/96")
GLOBAL_UNICAST = ip_network("2000::/3")
# Python calls these global, or did until lately: protocol assignments (Teredo too), 6to4, and Azure's host agent.
NOT_PUBLIC = tuple(map(ip_network, ("192.0.0.0/24", "2001::/23", "2002::/16", "168.63.129.16/32")))
HOST_NAME = re.compile(r"(?:[a-z0-9_-]{1,63}\.)*(?!(?:\d+|0x[0-9a-f]*)\.?$)[a-z0-9_-]{1,63}\.?")
HOST_RULE = re.compile(r"(?:\w+://)?(?:\*?\.)?(?:\[(.+)\]|([^:/]+))(?::(\d+))?/?")
PRIVATE = "That address is private.", "Use a public one."


def normal(url: str) -> str:
    """The one spelling of an address that is checked, compared and sent. It has no fragment."""
    text = url.strip().partition("#")[0]
    if not re.match(r"[a-zA-Z][\w+.-]*:(?!\d)", text):
        text = f"https://{text}"
    try:
        parsed = httpx.URL(text)
        host, port = host_of(parsed), PORTS.get(parsed.scheme) if parsed.port is None else parsed.port
        named = HOST_NAME.fullmatch(host) and parsed.host
        if parsed.scheme in PORTS and (named or _literal(host)) and port and 0 < port < 2**16 and not parsed.userinfo:
            spelt = str(parsed.copy_with(raw_path=parsed.raw_path))
            if len(spelt) <= LONGEST_URL:
                return spelt
    except (httpx.InvalidURL, ValueError):
        pass
    raise Problem("That is not a usable address.", "Give a plain http or https one, with no user name.")


def usable(urls: Iterable[str]) -> list[str]:
    """Those that are addresses, each once, in their normal spelling."""
    found: dict[str, None] = {}
    for url in urls:
        with suppress(Problem):
            found[normal(url)] = None
    return list(found)


def host_of(url: httpx.URL) -> str:
    return url.raw_host.decode("ascii").lower()


def _literal(host: str) -> IPv4Address | IPv6Address | None:
    try:
        return None if "%" in host else ip_address(host)
    except ValueError:
        return None


def is_public(address: IPv4Address | IPv6Address) -> bool:
    if isinstance(address, IPv6Address):
        if address.ipv4_mapped or address in NAT64:
            return is_public(IPv4Address(address.packed[-4:]))
        if address not in GLOBAL_UNICAST:
            return False
    return address.is_global and not address.is_multicast and not any(address in block for block in NOT_PUBLIC)


def listed(url: str, rules: Iterable[str]) -> bool:
    """Whether a rule covers an address. A name covers its subdomains, and a rule with no port covers every port."""
    parsed = httpx.URL(url)
    host, port = host_of(parsed).rstrip("."), parsed.port or PORTS[parsed.scheme]
    literal = _literal(host)
    for rule in rules:
        if rule == ANY_PUBLIC:
            return True
        match = HOST_RULE.fullmatch(rule.lower())
        name, wanted = ((match[1] or match[2]).rstrip("."), match[3]) if match else (rule, None)
        if literal:
            same = literal == _literal(name)
        else:
            same = any(f".{form.rstrip('.')}".endswith(f".{name}") for form in (host, parsed.host))
        if same and (not wanted or int(wanted) == port):
            return True
    return False


def _may_be_private(url: str, settings: Settings) -> bool:
    return listed(url, (rule for rule in settings.trusted_hosts if rule != ANY_PUBLIC))


def refusal(url: str, settings: Settings) -> str | None:
    """Why an address is out of bounds, as far as its spelling tells."""
    try:
        url = normal(url)
    except Problem as problem:
        return str(problem)
    if not listed(url, settings.allowed_hosts):
        return f"That host is not allowed. These are: {', '.join(settings.allowed_hosts) or 'none'}."
    host = host_of(httpx.URL(url)).rstrip(".")
    literal = _literal(host)
    private = not is_public(literal) if literal else f".{host}".endswith(".localhost")
    return " ".join(PRIVATE) if private and not _may_be_private(url, settings) else None


def resolve(url: str, settings: Settings) -> list[str]:
    """The IP addresses to connect to. Use these and not the name, which a second look-up could answer otherwise."""
    if reason := refusal(url, settings):
        raise Problem(reason)
    try:
        answers = socket.getaddrinfo(host_of(httpx.URL(url)), None, type=socket.SOCK_STREAM)
    except (OSError, UnicodeError):
        raise Problem("That host was not found.", "Use another address.") from None
    found = list(dict.fromkeys(str(answer[4][0]) for answer in answers))
    if not _may_be_private(url, settings) and not all(is_public(ip_address(address)) for address in found):
        raise Problem(*PRIVATE)
    return found
