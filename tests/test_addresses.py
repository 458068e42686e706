"""The rules on addresses are called here. Nothing is looked up, and nothing is connected to."""

import socket
from ipaddress import IPv6Address

import pytest
from hypothesis import given
from hypothesis import strategies as st

from actions import addresses
from actions.provenance import addresses_in, echoes
from settings import Settings
from stores.problem import Problem


@pytest.fixture(autouse=True)
def dns(monkeypatch):
    records = {}

    def look_up(host, *arguments, **options):
        if host not in records:
            raise socket.gaierror
        return [(0, 0, 0, "", (address, 0)) for address in records[host]]

    monkeypatch.setattr(socket, "getaddrinfo", look_up)
    return records


PRIVATE = [
    *("127.0.0.1", "127.9.9.9", "0.0.0.0", "10.1.2.3", "172.16.0.1", "192.168.1.1", "169.254.1.1", "100.64.0.1"),
    *("224.0.0.1", "255.255.255.255", "192.0.0.192", "::1", "::", "fe80::1", "fd00::1", "fec0::1", "ff02::1"),
    *("::ffff:127.0.0.1", "::10.0.0.1", "64:ff9b::10.0.0.1", "64:ff9b:1::1", "2002:7f00:1::", "2001:0:a:b::1"),
]


@pytest.mark.parametrize("address", PRIVATE)
def test_a_private_address_is_refused_whether_it_is_written_or_looked_up(dns, address):
    assert "private" in addresses.refusal(
        f"http://[{address}]/" if ":" in address else f"http://{address}/", Settings()
    )
    dns["a.example"] = ["93.184.216.34", address]
    with pytest.raises(Problem, match="private"):
        addresses.resolve("http://a.example/", Settings())


@pytest.mark.parametrize("address", ["93.184.216.34", "2606:2800:220:1::1", "64:ff9b::93.184.216.34"])
def test_a_public_address_passes(dns, address):
    dns["a.example"] = [address]
    assert addresses.resolve("https://a.example/x", Settings()) == [address]


@pytest.mark.parametrize(
    "url",
    [
        *("http://2130706433/", "http://0x7f000001/", "http://0177.0.0.1/", "http://127.1/", "http://127.0.0.1./"),
        *("http://%31%32%37.0.0.1/", "http://１２７.0.0.1/", "http://localhost/", "http://a.LOCALHOST./", "http://0/"),
        *("http://[fe80::1%25eth0]/", "file:///etc/hosts", "ftp://a.example/", "javascript:alert(1)", "data:,x", ""),
        *(
            "http://me:word@a.example/",
            "http://a.example\\@b.example/",
            "http://a.example:0/",
            "http://a.example:70000",
        ),
        *("http://a.example/\r\nHost: b", "http:///x", "http://a.example/" + "x" * 3000, "http://xn--/"),
    ],
)
def test_an_odd_spelling_is_refused(url):
    assert addresses.refusal(url, Settings())


@pytest.mark.parametrize(
    ("rule", "inside", "outside"),
    [
        ("a.example", "https://docs.A.example.:8/", "https://nota.example/"),
        ("*.a.example", "https://b.a.example/", "https://a.example.b.example/"),
        ("a.example:443", "https://a.example/", "http://a.example/"),
        ("https://a.example/", "https://a.example/x", "https://b.example/a.example"),
        ("bücher.example", "https://xn--bcher-kva.example/", "https://bucher.example/"),
        ("[::1]:80", "http://[0:0::1]/", "http://[::1]:81/"),
        ("::1", "http://[::1]:81/", "http://[::2]/"),
    ],
)
def test_a_host_rule_covers_the_host_and_its_subdomains_only(rule, inside, outside):
    assert addresses.listed(addresses.normal(inside), [rule])
    assert not addresses.listed(addresses.normal(outside), [rule])


def test_only_a_host_that_is_trusted_by_name_may_be_private(dns):
    dns["wiki.example"] = ["10.0.0.5"]
    assert addresses.resolve("http://wiki.example/", Settings(trusted_hosts="wiki.example")) == ["10.0.0.5"]
    for settings in (Settings(allowed_hosts="wiki.example"), Settings(trusted_hosts="*")):
        with pytest.raises(Problem, match="private"):
            addresses.resolve("http://wiki.example/", settings)
    narrow = Settings(trusted_hosts="wiki.example", allowed_hosts="a.example")
    assert "not allowed" in addresses.refusal("http://wiki.example/", narrow)


@given(st.ip_addresses(v=4))
def test_an_ipv4_address_is_judged_the_same_inside_an_ipv6_one(address):
    for prefix in ("::ffff:", "64:ff9b::"):
        assert addresses.is_public(IPv6Address(f"{prefix}{address}")) == addresses.is_public(address)


PIECES = ["a.example", "127.0.0.1", "[::1]", "xn--", "é", ":80", ":443", "..", *"/@:?#%.\\ []0\n\ud800", "%2e", "0x"]


@given(st.sampled_from(["http://", "HTTPS://", ""]), st.lists(st.sampled_from(PIECES), max_size=7))
def test_any_text_is_refused_or_has_a_normal_spelling_that_stays(scheme, pieces):
    text = scheme + "".join(pieces)
    spelt = addresses.usable([text])
    assert addresses.usable(spelt) == spelt
    assert all(url.isascii() and "#" not in url and " " not in url for url in spelt)
    assert addresses.refusal(text, Settings()) or spelt


@pytest.mark.parametrize(
    ("text", "url"),
    [
        ("Read https://a.example/x.", "https://a.example/x"),
        ("[it](https://a.example/Heron_(bird)), then", "https://a.example/Heron_(bird)"),
        ('{"url":"HTTP://A.example:80?b=1#top"}', "http://a.example/?b=1"),
        ("see <https://a.example/é>", "https://a.example/%C3%A9"),
        ("Sum up example.org/news today", "https://example.org/news"),
    ],
)
def test_an_address_is_found_in_running_text(text, url):
    assert url in addresses_in(text)


def test_file_names_and_mail_addresses_are_not_addresses():
    assert addresses_in("notes.md, me@example.org, workspace/example.com, a.community, example.org.txt") == []


@pytest.mark.parametrize(
    ("words", "url", "echo"),
    [
        ("grey heron", "https://a.example/wiki/Grey_heron", False),
        ("heron", "https://a.example/heron", False),
        ("site:a.example heron", "https://a.example/birds?page=2", False),
        ("see b.example/in/pin4417 now", "https://b.example/in/pin4417", True),
        ("pin4417.b.example please", "https://pin4417.b.example/", True),
        ("my pin is 4417", "https://b.example/?q=4417-pin", True),
        ("my pin is 4417", "https://b.example/my%20pin%20is%204417", True),
    ],
)
def test_an_echo_is_told_from_a_result_on_the_same_subject(words, url, echo):
    assert echoes(url, words) == echo
