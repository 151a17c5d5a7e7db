"""Keeps a file's secrets out of the lines that a comment quotes. It blocks."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from muxdesk.base.files import decode_text
from muxdesk.base.repositories import repository_root
from muxdesk.base.secrets.masker import Masker
from muxdesk.protocol.comments import QUOTED_CHARS, Comment
from muxdesk.protocol.viewing import MAX_TEXT_BYTES
from muxdesk.shell.guarded import CREDENTIALS, in_home
from muxdesk.workplace.git import ignored_among
from muxdesk.workplace.workplace import Workplace

_SECRET_NAME = re.compile(
    r"""\.env(?!.*\.(?:example|sample|template|dist)\Z)(?:rc|[._-].*)? | .*\.(?:env|pem|key|tfvars)
    | id_(?:rsa|dsa|ecdsa|ed25519) | \.(?:netrc|npmrc|pypirc|pgpass|htpasswd|git-credentials)
    | \.?(?:credentials|secrets?)(?:\.(?:json|ya?ml|toml|ini|txt))?""",
    re.IGNORECASE | re.VERBOSE,
)
# A key's block is told by its first line, which may be this far above a quoted one.
_CONTEXT_LINES = 200


def is_private(workplace: Workplace, path: Path) -> bool:
    """Whether it is ignored, outside the project, or by its name a store of secrets."""
    root = workplace.root
    if not path.is_relative_to(root) or ".git" in path.relative_to(root).parts:
        return True
    if _SECRET_NAME.fullmatch(path.name) or any(map(path.is_relative_to, in_home(CREDENTIALS))):
        return True
    repositories = {repository_root(path.parent), repository_root(root)}
    return any(ignored_among(each, [str(path)]) for each in repositories if each)


def without_secrets(
    workplace: Workplace | None, comments: Sequence[Comment], masker: Masker
) -> Iterator[Comment]:
    """A quote may hold too little of a secret to be masked by itself, so the file is asked."""
    for comment in comments:
        path = Path(comment.path)
        if comment.is_private or is_private(workplace or Workplace.at(path.parent), path):
            yield replace(comment, is_private=True)
            continue
        lines: list[str] = []
        with suppress(OSError):
            is_readable = path.is_file() and path.stat().st_size <= MAX_TEXT_BYTES
            text = decode_text(path.read_bytes()) if is_readable else ""
            masker.recognise(comment.path, text)
            first = max(comment.first - _CONTEXT_LINES, 0)
            lines = text.split("\n")[first : comment.last + _CONTEXT_LINES]
        pairs = zip(lines, masker.mask("\n".join(lines)).split("\n"), strict=False)
        masked = {line[: QUOTED_CHARS - 1]: safe for line, safe in pairs if safe != line}
        quoted = comment.quote.split("\n")
        safe = (line[:1] + masked.get(line[1:], line[1:]) for line in quoted)
        yield replace(comment, quote="\n".join(line[:QUOTED_CHARS] for line in safe))
