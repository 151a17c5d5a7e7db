"""The web site behind a remote, and its page for proposing a branch."""

import re
from urllib.parse import quote, urlencode, urlsplit

from muxdesk.base.records import record
from muxdesk.protocol.repository import ComparePage

_SCP = re.compile(r"(?:[^/]+@)?([^/:@]+):(?![/:]{2}|:)(.+)")
_HOST = re.compile(r"\w[\w.-]*")
# Where these take ssh on port 443.
_SSH_HOSTS = re.compile(r"^(?:ssh|altssh)\.(?=github\.com$|gitlab\.com$|bitbucket\.org$)")
# GitHub and most proxies refuse an address of over 8 KB.
_MAX_URL = 7000


@record
class Address:
    """It has no user name or password."""

    host: str
    # Such as `owner/name`.
    path: str
    scheme: str = "https"
    is_ssh: bool = False

    @property
    def url(self) -> str:
        return f"{self.scheme}://{self.host}/{quote(self.path, safe='/~%')}"

    @property
    def owner(self) -> str:
        return self.path.partition("/")[0]


def parse_address(url: str) -> Address | None:
    """None for a folder, and for what only a remote helper understands."""
    try:
        if "://" not in url and (scp := _SCP.fullmatch(url)):
            url = f"ssh://{scp[1]}/{scp[2]}"
        parts = urlsplit(url)
        host, port = parts.hostname or "", parts.port
    except ValueError:
        return None
    path = parts.path.strip("/").removesuffix(".git")
    # An `@` there is the end of a password that holds a slash.
    if not (_HOST.fullmatch(host) and path) or "@" in path:
        return None
    if parts.scheme in ("http", "https"):
        return Address(f"{host}:{port}" if port else host, path, parts.scheme)
    is_known = parts.scheme in ("ssh", "git", "git+ssh", "ssh+git")
    return Address(_SSH_HOSTS.sub("", host), path, is_ssh=True) if is_known else None


def compare_page(
    into: Address, base: str, own: Address, branch: str, title: str, body: str
) -> ComparePage:
    """A server whose name does not tell its kind gets the form that GitHub and Gitea share."""
    if "gitlab" in own.host:
        page = f"{own.url}/-/merge_requests/new"
        fields = {"merge_request[source_branch]": branch, "merge_request[target_branch]": base}
        words = {"merge_request[title]": title, "merge_request[description]": body}
    elif own.host == "bitbucket.org":
        target = base if into == own else f"{into.path}::{base}"
        page, fields, words = f"{own.url}/pull-requests/new", {"source": branch, "dest": target}, {}
    elif "bitbucket" in own.host and "/" in own.path:
        *root, project, name = own.path.split("/")
        site = "/".join((f"{own.scheme}://{own.host}", *root[:-1]))
        page, words = f"{site}/projects/{quote(project)}/repos/{quote(name)}/pull-requests", {}
        fields = {"create": "", "sourceBranch": branch, "targetBranch": base}
    else:
        head = branch if into == own else f"{own.owner}:{branch}"
        page = f"{into.url}/compare/{quote(base)}...{quote(head, safe='/:')}"
        fields, words = {"expand": "1"}, {"title": title, "body": body}
    filled = f"{page}?{urlencode(fields | words, errors='replace')}"
    if words and len(filled) <= _MAX_URL:
        return ComparePage(filled, True)
    return ComparePage(f"{page}?{urlencode(fields)}", False)
