"""Every request goes to a server of the test's own. For other addresses, nothing connects."""

import gzip
import re
import ssl

import pytest

from muxdesk.base.errors import MuxdeskError
from muxdesk.tools.permissions import Denied
from muxdesk.tools.web import download
from tests.support.pdfs import SCAN, make_pdf
from tests.support.web_site import Site


@pytest.fixture
def new_site():
    sites = []
    yield lambda tls=None: sites.append(Site(tls)) or sites[-1]
    for site in sites:
        site.over.set()
        site.shutdown()
        site.server_close()


@pytest.fixture
def site(new_site):
    return new_site()


@pytest.fixture
def names(monkeypatch):
    """Stands in for DNS."""
    table = {"127.0.0.1": ["127.0.0.1"]}

    async def resolve(host):
        if host not in table:
            raise OSError("unknown")
        return table[host]

    monkeypatch.setattr(download, "_resolve", resolve)
    return table


@pytest.fixture
def connections(names, monkeypatch):
    """Stands in for the network: the address and the proxy of each request."""
    made = []

    async def get(url, target, proxy):
        made.append((target.host, proxy))
        location = url.params.get("to")
        return download.Download(str(url), 200, "text/plain", None, b"text", location)

    monkeypatch.setattr(download, "_get", get)
    return made


def fetch(desk, url):
    return desk.call("web_fetch", url=url)


def titles(desk):
    return [request.title for request in desk.asked]


async def test_a_long_page_is_logged_whole_and_read_on_with_read_log(desk, site):
    html = "".join(f"<p>Paragraph {n} of the manual</p>" for n in range(1500))
    result = await fetch(desk, site.serve("/", html.encode(), Content_Type="text/html"))
    start = int(re.search(r"start_line=(\d+)", result.content)[1])
    rest = await desk.call("read_log", log_id=result.log_id, start_line=start, end_line=9999)

    assert len(result.content) < desk.settings.output.asked_bytes + 200
    numbers = re.findall(r"Paragraph (\d+)", result.content + rest.content)
    assert numbers == [str(n) for n in range(1500)]
    assert titles(desk) == [f"Fetch a page from {site.host}, on this computer?"]


@pytest.mark.parametrize(
    ("body", "kind", "text"),
    [
        ("<p>Łódź</p>".encode("cp1250"), "text/html; charset=windows-1250", "1| Łódź"),
        ("<p>café</p>".encode(), "text/html; charset=ISO-8859-1", "1| café"),
        ("<meta charset=windows-1250>Łódź".encode("cp1250"), "text/html", "1| Łódź"),
        (b"<html><b>x</b>", "", "1| **x**"),
        (b'{"a": "<b>"}', "application/json; charset=nonsense", '1| {"a": "<b>"}'),
        (make_pdf("Paper"), "application/octet-stream", "1| [Page 1]\n2| Paper"),
    ],
    ids=range(6),
)
async def test_each_kind_of_document_comes_as_text(desk, site, body, kind, text):
    assert text in (await fetch(desk, site.serve("/", body, Content_Type=kind))).content


async def test_an_error_page_is_an_error_with_its_text(desk, site):
    result = await fetch(desk, f"{site.host}/gone")
    assert result.status == "error"
    assert re.match(r"HTTP 404 .*\n1\| No such page", result.content)


async def test_a_redirect_asks_again_only_for_another_host_and_carries_no_cookie(
    desk, site, new_site, monkeypatch
):
    other = new_site()
    desk.put("../netrc", "default login me password secret")
    monkeypatch.setenv("NETRC", str(desk.folder / "../netrc"))
    site.serve("/b", status=302, Location=other.serve("/c", b"arrived"))
    url = site.serve("/a", status=301, Location="/b", Set_Cookie="id=1")
    assert "arrived" in (await fetch(desk, url)).content

    assert titles(desk)[1:] == [
        f"Follow a redirect from {site.host} to {other.host}, on this computer?"
    ]
    sent = {name for request in site.requests + other.requests for name in request}
    assert sent == {"host", "accept", "accept-encoding", "connection", "user-agent"}

    desk.answer = lambda request: "deny" if other.host in request.detail else "once"
    with pytest.raises(Denied):
        await fetch(desk, url)
    assert len(other.requests) == 1


@pytest.mark.parametrize(
    ("access", "questions"), [("ask", 2), ("sandbox", 2), ("plan", 2), ("full", 0)]
)
async def test_a_grant_covers_one_host(desk, site, new_site, access, questions):
    desk.update(access=access)
    desk.answer = "session"
    for url in (site.serve("/a", b"a"), site.serve("/b", b"b"), new_site().serve("/c", b"c")):
        await fetch(desk, url)
    assert len(desk.asked) == questions


async def test_an_allowed_name_that_leads_to_this_computer_is_asked_about_again(desk, site, names):
    names["docs.example"], host = ["127.0.0.1"], f"docs.example:{site.server_port}"
    desk.answer = "session"
    await fetch(desk, f"http://{host}/")
    assert titles(desk) == [
        f"Fetch a page from {host}?",
        f"Fetch a page from {host} at 127.0.0.1, on this computer?",
    ]
    assert site.requests[0]["host"] == host


async def test_a_certificate_must_be_for_the_name_and_not_the_address(
    desk, new_site, names, certificate, monkeypatch
):
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate)
    (site := new_site(tls)).serve("/", b"secure")
    monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
    names["localhost"] = names["other.example"] = ["127.0.0.1"]
    assert "secure" in (await fetch(desk, f"https://localhost:{site.server_port}")).content
    with pytest.raises(MuxdeskError, match="certificate"):
        await fetch(desk, f"https://other.example:{site.server_port}")


async def test_the_address_that_was_judged_is_the_one_connected_to(desk, names, connections):
    desk.answer = "session"
    for address in ("8.8.8.8", "8.8.4.4", "10.0.0.5", "169.254.169.254", "169.254.169.254"):
        names["a.example"] = [address]
        await fetch(desk, "a.example/x")
        assert connections[-1] == (address, None)
    assert titles(desk)[:2] == [
        "Fetch a page from a.example?",
        "Fetch a page from a.example at 10.0.0.5, on your private network?",
    ]
    assert [request.choices for request in desk.asked[2:]] == [("once", "deny")] * 2


async def test_a_denied_host_is_neither_looked_up_nor_connected_to(desk, names, connections):
    names["a.example"] = ["8.8.8.8"]
    desk.answer = lambda request: "deny" if "redirect" in request.title else "once"
    for target in (
        "http://unknown.example/",
        "http://169.254.169.254/",
        "http://p%D0%B0ypal.example",
    ):
        with pytest.raises(Denied):
            await fetch(desk, f"https://a.example/?to={target}")
    assert connections == [("8.8.8.8", None)] * 3
    assert titles(desk)[-1].endswith("to xn--pypal-4ve.example?")


async def test_a_proxy_is_used_for_public_and_unknown_hosts_only(
    desk, names, connections, monkeypatch
):
    monkeypatch.setenv("HTTPS_PROXY", "proxy.example:3128")
    monkeypatch.setenv("NO_PROXY", "direct.example")
    names |= {"a.example": ["8.8.8.8"], "direct.example": ["8.8.4.4"], "lan": ["10.0.0.5"]}
    for host in ("a.example", "unknown.example", "direct.example", "lan"):
        await fetch(desk, host)
    proxy = "http://proxy.example:3128"
    direct = [("8.8.4.4", None), ("10.0.0.5", None)]
    assert connections == [("a.example", proxy), ("unknown.example", proxy), *direct]


@pytest.mark.parametrize(
    ("page", "error"),
    [
        ({"body": None, "Content_Length": "99999999999"}, "over the limit"),
        ({"body": gzip.compress(bytes(20 << 20)), "Content_Encoding": "gzip"}, "over the limit"),
        ({"body": b"short", "Content_Length": "99"}, "Cannot fetch"),
        ({"body": bytes(range(256)), "Content_Type": "application/zip"}, "zip .* not text"),
        ({"status": 302, "Location": "/"}, "10 redirects"),
        ({"status": 302, "Location": "file:///x"}, "not an http or https address"),
    ],
    ids=range(6),
)
async def test_what_cannot_be_read_is_refused_with_the_reason(desk, site, page, error):
    with pytest.raises(MuxdeskError, match=error):
        await fetch(desk, site.serve("/", **page))


async def test_a_reply_that_never_ends_is_given_up(desk, site, monkeypatch):
    monkeypatch.setattr(download, "TIMEOUT_SECS", 0.05)
    with pytest.raises(MuxdeskError, match="did not arrive within"):
        await fetch(desk, site.serve("/", None))


@pytest.mark.parametrize(
    "url", ["", "file:///x", "ftp://a/b", "http://", "http://a:99999", "http://[", "http://me:pw@a"]
)
async def test_a_bad_address_is_refused_before_any_question(desk, connections, url):
    with pytest.raises(MuxdeskError, match="address"):
        await fetch(desk, url)
    assert desk.asked == connections == []


async def test_a_scanned_pdf_gives_its_first_pages_as_pictures(desk, site):
    result = await fetch(desk, site.serve("/", make_pdf("Cover", *[SCAN] * 5)))
    assert "pages 2, 3, 4, 5. For 1 more" in result.content
    assert [image.name[-6:] for image in result.images] == [f"page {n}" for n in range(2, 6)]
