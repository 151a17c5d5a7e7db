"""What a model needs to word a pull request. It all blocks."""

import re
from collections.abc import Callable
from pathlib import Path

from muxdesk.base.files import decode_text
from muxdesk.workplace.checkout import Checkout
from muxdesk.workplace.committing import MOST_LISTED, MOST_SHOWN, PLAIN_DIFF, fitted, tagged

# GitHub's, Gitea's and Forgejo's, then a default among several, as GitLab has it too.
_TEMPLATE = re.compile(
    r"(?:(?:\.github|\.gitea|\.forgejo|\.bitbucket|docs)/)?pull_request_template(?:\.md|\.txt)?"
    r"|(?:\.gitlab/merge_request_templates|(?:\.github/|docs/)?pull_request_template)/[^/]+\.md",
    re.IGNORECASE,
)
_PLACES = (".", ".github/", ".gitea/", ".forgejo/", ".bitbucket/", "docs/")
_TEMPLATE_CHARS, _LOG_CHARS = 8000, 6000


def template_of(checkout: Checkout) -> str:
    """From the commit, so that a link cannot lead to a file outside the repository."""
    git = checkout.git
    found = git.fields("ls-tree", "-z", "HEAD", "--", *_PLACES)
    folders = [each.partition("\t")[2] for each in found if each.lower().endswith("_template")]
    found += git.fields("ls-tree", "-r", "-z", "HEAD", "--", ".gitlab", *folders)
    files = (each.partition("\t")[2] for each in found if each.startswith("100"))
    names = [name for name in dict.fromkeys(files) if _TEMPLATE.fullmatch(name)]
    usual = [n for n in names if Path(n).stem.lower() in ("pull_request_template", "default")]
    if not (usual or len(names) == 1):
        return ""
    text = decode_text(git.run("cat-file", "blob", f"HEAD:{(usual or names)[0]}").stdout)
    return text.replace("\r\n", "\n").strip()


def plain_words(checkout: Checkout, base: str) -> tuple[str, str]:
    """A title and a body from the commits alone."""
    messages = _messages(checkout, base) or [checkout.head().label]
    title, _, body = messages[0].partition("\n")
    if len(messages) > 1:
        body = "\n".join("- " + each.partition("\n")[0] for each in messages)
    return title, "\n\n".join(filter(None, (body.strip(), template_of(checkout))))


def describe_branch(
    checkout: Checkout, base: str, chars: int, shown_as: Callable[[Path, str], str]
) -> str:
    """As `describe_change`, for what the branch has committed since it left `base`."""
    git, span = checkout.git, f"{base}...HEAD"
    names = git.fields("diff", "-z", "--name-only", "--no-renames", span, "--")
    diffs = ((n, git.run("diff", *PLAIN_DIFF, span, "--", n).stdout) for n in names[:MOST_SHOWN])
    texts = [shown_as(git.folder / name, decode_text(data[: 4 * chars])) for name, data in diffs]
    return tagged(
        template=shown_as(git.folder, template_of(checkout))[:_TEMPLATE_CHARS],
        commits=shown_as(git.folder, "\n\n".join(_messages(checkout, base)))[:_LOG_CHARS],
        files="\n".join(names[:MOST_LISTED]),
        diff=fitted(texts, chars),
    )


def _messages(checkout: Checkout, base: str) -> list[str]:
    log = ("log", "-z", "--reverse", "--no-merges", f"-{MOST_LISTED}", "--format=%B")
    text = decode_text(checkout.git.run(*log, f"{base}..HEAD", "--").stdout.replace(b"\0", b"\x1e"))
    return [each.strip() for each in text.split("\x1e") if each.strip()]
