import pytest

from muxdesk.workplace.forges import compare_page, parse_address

HUB = "https://github.com/acme/shop/compare/main...fix/a%23b?expand=1&title=T+%26+U&body=B"


def page(remote, body="B"):
    address = parse_address(remote)
    return compare_page(address, "main", address, "fix/a#b", "T & U", body)


@pytest.mark.parametrize(
    ("remote", "start"),
    [
        ("git@github.com:acme/shop.git", HUB),
        ("github.com:/acme/shop", HUB),
        ("ssh://git@ssh.github.com:443/acme/shop.git", HUB),
        ("https://me:p@ss@GitHub.com/acme/shop.git/?token=x", HUB),
        (
            "https://oauth2:secret@gitlab.com/a/b/c.git",
            "https://gitlab.com/a/b/c/-/merge_requests/new?merge_request%5Bsource_branch%5D=fix%2Fa",
        ),
        (
            "git@bitbucket.org:acme/shop.git",
            "https://bitbucket.org/acme/shop/pull-requests/new?source=fix%2Fa%23b&dest=main",
        ),
        (
            "https://bitbucket.example.com/scm/acme/shop.git",
            "https://bitbucket.example.com/projects/acme/repos/shop/pull-requests?create=&source",
        ),
        ("ssh://git@codeberg.org:2222/a/b.git", "https://codeberg.org/a/b/compare/main...fix/a"),
        ("http://token@git.lan:3000/a/b", "http://git.lan:3000/a/b/compare/main...fix/a"),
    ],
)
def test_each_forge_gets_its_page_without_credentials(remote, start):
    assert page(remote).url.startswith(start)


@pytest.mark.parametrize(
    "remote",
    [
        "/srv/a.git",
        "../a:b",
        "file:///a",
        "ext::sh -c x",
        "https://me:1/2@h.io/a",
        "https://[/a",
        "",
    ],
)
def test_what_is_no_site_has_no_address(remote):
    assert parse_address(remote) is None


def test_a_long_body_stays_out_of_the_address():
    found = page("git@github.com:acme/shop", "x" * 9000)
    assert not found.is_filled and found.url.endswith("?expand=1")
