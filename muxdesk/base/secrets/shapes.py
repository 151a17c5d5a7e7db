"""The secrets that can be told by their looks: well-known tokens and private keys."""

import re
import string
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

KEY_MARK = "PRIVATE KEY"
KEY_LABEL = "private-key"

# Each starts with plain text, which makes a search many times faster than one joint pattern.
# Where there is a group, it is the secret and the rest is context.
_TOKENS = (
    ("anthropic-key", r"sk-ant-[\w-]{24,}"),
    ("api-key", r"sk-(?!ant-)(?:(?:proj|svcacct|admin|or-v1)-[\w-]{24,}|[A-Za-z0-9]{32,})"),
    ("stripe-key", r"sk_(?:live|test)_[A-Za-z0-9]{20,}"),
    ("stripe-key", r"rk_(?:live|test)_[A-Za-z0-9]{20,}"),
    ("stripe-key", r"whsec_[A-Za-z0-9+/]{24,}"),
    ("github-token", r"gh[pousr]_[A-Za-z0-9]{30,}"),
    ("github-token", r"github_pat_\w{40,}"),
    ("gitlab-token", r"gl(?:pat|dt|rt|ptt)-[\w-]{20,}(?:\.\w+\.\w+)?"),
    ("google-key", r"AIza[\w-]{35}"),
    ("google-key", r"GOCSPX-[\w-]{24,}"),
    ("google-token", r"ya29\.[\w.-]{30,}"),
    # In a signed download link, the id is public.
    ("aws-key-id", r"A[KS]IA(?<!Credential=A.IA)(?<!AccessKeyId=A.IA)[A-Z0-9]{16}\b"),
    # The file of credentials that AWS offers for download.
    ("aws-secret", r"AKIA[A-Z0-9]{16},([A-Za-z0-9/+]{40})"),
    ("slack-token", r"x(?:ox[abeprs]|app)-\d[A-Za-z0-9-]{20,}"),
    ("slack-webhook", r"hooks\.slack\.com/services/T\w+/B\w+/(\w{20,})"),
    ("discord-webhook", r"discord(?:app)?\.com/api/webhooks/\d+/([\w-]{60,})"),
    ("npm-token", r"npm_[A-Za-z0-9]{36,}"),
    ("pypi-token", r"pypi-AgE[\w-]{50,}"),
    ("huggingface-token", r"hf_[A-Za-z0-9]{34,}"),
    ("groq-key", r"gsk_[A-Za-z0-9]{40,}"),
    ("xai-key", r"xai-[A-Za-z0-9]{40,}"),
    ("sendgrid-key", r"SG\.[\w-]{22}\.[\w-]{43}"),
    ("docker-token", r"dckr_pat_[\w-]{24,}"),
    ("digitalocean-token", r"do[opr]_v1_[a-f0-9]{64}"),
    ("vault-token", r"hv[sb]\.[\w-]{24,}"),
    ("jwt", r"eyJ[\w-]{10,500}+\.eyJ[\w-]{10,}\.[\w-]{16,}"),
    (KEY_LABEL, r"AGE-SECRET-KEY-1[A-Z0-9]{58}"),
)
# These have no prefix, so only the name before them tells.
_AWS_NAMES = (
    *("secret_access_key", "SECRET_ACCESS_KEY", "SecretAccessKey", "secretAccessKey"),
    *("session_token", "SESSION_TOKEN", "SessionToken"),
)
_AWS_VALUE = r"""[\\"']{0,2}[ \t]{0,24}[:= ][ \t]{0,8}[\\"']{0,2}([A-Za-z0-9/+]{40,}=*)"""
# Every token is a long run of these. Looking for one costs a tenth of trying the patterns.
_IN_TOKENS = (string.ascii_letters + string.digits + "_-+/.").encode()
_AS_RUNS, _LONG_RUN = bytes.maketrans(_IN_TOKENS, b"x" * len(_IN_TOKENS)), b"x" * 20
# A token is no part of a longer word, but may follow `\n`, `%20` or a colour code.
_MID_WORD = re.compile(r"(?<=[A-Za-z0-9])(?<!\\[nrt])(?<!%[0-9A-F]{2})(?<![\d\[]m)(?<!\[K)")
_PLACEHOLDER = re.compile(r"EXAMPLE|(?i:your[-_])")

_KEY_EDGE = re.compile(rf"-{{4}} ?(BEGIN|END) [A-Z0-9 ]{{0,24}}{KEY_MARK}(?: BLOCK)? ?-")
# The `n` of an escaped line feed is no part of the next line.
_KEY_LINE = re.compile(r"(?<!\\)(?:[A-Za-z0-9+/]|\\/){60,}={0,2}")
_LAST_KEY_LINE = re.compile(r"""(?<!\\)[A-Za-z0-9+/=]{4,}(?=["',;\r ]*(?:\n|\\[rn])| ?-{3})""")
# Room for a header such as `DEK-Info`, and for the time or file name that starts each line.
_MAX_GAP = 400
MAX_KEY_CHARS = 32 * 1024


class Found(NamedTuple):
    start: int
    end: int
    label: str
    # The label is the name that the value stands under, and not its kind.
    is_named: bool = False


def find_tokens(text: str) -> Iterator[Found]:
    if _LONG_RUN not in text.encode("ascii", "replace").translate(_AS_RUNS):
        return
    for label, pattern in _token_patterns():
        for match in pattern.finditer(text):
            start, end = match.span(pattern.groups)
            if not (_MID_WORD.match(text, start) or _is_placeholder(text[start:end])):
                yield Found(start, end, label)


def find_keys(text: str) -> Iterator[Found]:
    """Each line of each key's body. Either of the two marker lines may have been cut off."""
    if KEY_MARK not in text:
        return
    done = 0
    for edge in _KEY_EDGE.finditer(text):
        if edge[1] == "BEGIN":
            lines = _chain(text, edge.end(), _KEY_LINE.finditer(text, *_after(edge)))
        else:
            before = _KEY_LINE.finditer(text, max(done, edge.start() - MAX_KEY_CHARS), edge.start())
            lines = _chain(text, edge.start(), reversed(list(before)))[::-1]
            if lines:
                lines += list(_LAST_KEY_LINE.finditer(text, lines[-1].end(), edge.end()))[:2]
        done = edge.end()
        for line in lines:
            # In a diff, the sign that starts the line is also a Base64 digit.
            yield Found(line.start() + line[0].startswith("+"), line.end(), KEY_LABEL)


def _after(edge: re.Match[str]) -> tuple[int, int]:
    limit = edge.end() + MAX_KEY_CHARS
    following = _KEY_EDGE.search(edge.string, edge.end(), limit)
    return edge.end(), following.start() if following else limit


def _chain(text: str, position: int, runs: Iterator[re.Match[str]]) -> list[re.Match[str]]:
    """The runs of Base64 that follow each other closely, leading away from a marker line."""
    chained = []
    for run in runs:
        forwards = run.start() >= position
        gap = text[position : run.start()] if forwards else text[run.end() : position]
        if len(gap) > _MAX_GAP or re.search("BEGIN |END ", gap):
            break
        # That would be a hash.
        if not run[0].islower():
            chained.append(run)
            position = run.end() if forwards else run.start()
    return chained


def _is_placeholder(token: str) -> bool:
    return bool(_PLACEHOLDER.search(token)) or set(token[-16:]) <= set("xX0*_-")


@cache
def _token_patterns() -> list[tuple[str, re.Pattern[str]]]:
    shapes = (*_TOKENS, *(("aws-secret", name + _AWS_VALUE) for name in _AWS_NAMES))
    return [(label, re.compile(shape, re.ASCII)) for label, shape in shapes]
