"""Full-text search over messages: the user's words, then replies, then the rest, each newest first.

The index holds trigrams, which find any substring of three characters or more. To reach shorter
ones, text and query are both spaced out: a word stays whole, while each symbol and each character
of a script without spaces stands alone. One such character with its two spaces is a trigram.
"""

import json
import re
import sqlite3
import unicodedata
from collections.abc import Iterator
from functools import cache

from muxdesk.base.records import record
from muxdesk.conversation.messages import Message
from muxdesk.conversation.parts import Attachment, Text, ToolCall, ToolResult
from muxdesk.conversation.sessions import SearchHit
from muxdesk.protocol.errors import StorageError
from muxdesk.storage.rows import load, unpack

# Thai, Lao, Myanmar, Khmer, then the Chinese, Japanese and Korean blocks.
_UNSPACED = (
    r"\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff"
    r"\u2e80-\u9fff\uac00-\ud7af\uf900-\ufaff\U00020000-\U0003ffff"
)
_LETTER = rf"[^\W_{_UNSPACED}]"
# What `_token` finds in folded ASCII, but faster.
_ASCII_TOKEN = re.compile(r"[a-z0-9]+|[^ ]")
_TERM = re.compile(r'(?<!\S)["“„]([^"“”]+)["“”](?!\S)|(\S+)')
# Past this, a message's words are indexed once each, which keeps a huge paste quick to store.
_WHOLE_CHARS = 100_000
_MAX_QUERY_CHARS = 300
_CHARS_BEFORE, _CHARS_AFTER = 40, 120
# Ranking has to look at each message, so it takes only this many of the newest that match.
_MOST_RANKED = 1000


class _Folding(dict[int, str]):
    """Drops case, accents and width, one character for one, so that positions carry over."""

    def __missing__(self, code: int) -> str:
        char = chr(code)
        if unicodedata.category(char) in ("Cc", "Cs"):
            folded = " "
        else:
            plain = unicodedata.normalize("NFKD", char)
            folded = plain[0] if all("\u0300" <= mark <= "\u036f" for mark in plain[1:]) else char
            folded = folded.casefold() if len(folded.casefold()) == 1 else folded.lower()[0]
        self[code] = folded
        return folded


_FOLDING = _Folding()


@record
class _Term:
    tokens: tuple[str, ...]

    @property
    def phrase(self) -> str:
        """As FTS5 wants it. Two letters match the start of a word, and one a whole word."""
        spaced = " ".join(self.tokens)
        padded = spaced if len(spaced) >= 3 else f" {spaced} "[:3]
        return '"' + padded.replace('"', '""') + '"'

    @property
    def pattern(self) -> str:
        """Finds in folded text what `phrase` finds in the index."""
        pattern = r"\s*".join(map(re.escape, self.tokens))
        word = self.tokens[0]
        if len(self.tokens) > 1 or len(word) >= 3 or not re.match(_LETTER, word):
            return pattern
        return f"(?<!{_LETTER}){pattern}" + (f"(?!{_LETTER})" if len(word) == 1 else "")


def index_text(message: Message) -> str:
    text = _searchable(message).translate(_FOLDING)
    if len(text) > _WHOLE_CHARS:
        cut = text.rfind(" ", 0, _WHOLE_CHARS) + 1
        text = text[:cut] + " ".join(dict.fromkeys(text[cut:].split()))
    token = _ASCII_TOKEN if text.isascii() else _token()
    return f" {' '.join(token.findall(text))} "


def search(
    db: sqlite3.Connection, query: str, session_id: str | None, limit: int
) -> list[SearchHit]:
    """Messages that hold every word of the query, and every phrase that it puts in quotes."""
    terms = _terms(query)
    if not terms:
        return []
    rows = db.execute(
        """
        SELECT found.id, title, json FROM (
            SELECT s.id, s.title, m.body_id FROM search
            CROSS JOIN messages m INDEXED BY messages_by_body ON m.body_id = search.rowid
            CROSS JOIN sessions s ON s.id = m.session_id
            WHERE search MATCH :match AND search.rowid BETWEEN :low AND :high
                AND (:session IS NULL OR m.session_id = :session) AND s.deleted_at IS NULL
            ORDER BY search.rowid DESC LIMIT :ranked
        ) found CROSS JOIN bodies b ON b.id = body_id
        ORDER BY
            CASE substr(CAST(json AS TEXT), 1, 13)
                WHEN '{"role":"user' THEN 0 WHEN '{"role":"assi' THEN 1 ELSE 2
            END,
            body_id DESC
        LIMIT :limit
        """,
        {
            "match": " AND ".join(term.phrase for term in terms),
            "session": session_id,
            "limit": limit * 2,
            "ranked": max(limit, _MOST_RANKED),
            **_body_range(db, session_id),
        },
    ).fetchall()
    # The words side by side, as they were typed, make a better snippet than the longest alone.
    as_typed = _Term(tuple(token for term in terms for token in term.tokens))
    longest = max(terms, key=lambda term: len(term.phrase))
    patterns = [re.compile(term.pattern) for term in dict.fromkeys((as_typed, longest))]
    hits: list[list[SearchHit]] = [[], [], []]
    for found_in, title, body in rows:
        try:
            message = load(Message, body)
        except StorageError:
            # Opening its session will say so. It must not hide the hits in all the others.
            continue
        # The match may be in a file that was attached, or in a call.
        said = unicodedata.normalize("NFC", message.text)
        is_said = message.role in ("user", "assistant") and patterns[-1].search(
            said.translate(_FOLDING)
        )
        snippet, span = _snippet(said if is_said else _searchable(message), patterns)
        hits[message.role != "user" if is_said else 2].append(
            SearchHit(found_in, unpack(title), message.id, message.depth, snippet, span)
        )
    return [hit for rank in hits for hit in rank][:limit]


def _body_range(db: sqlite3.Connection, session_id: str | None) -> dict[str, int]:
    if session_id is None:
        return {"low": 0, "high": 2**63 - 1}
    low, high = db.execute(
        "SELECT min(body_id), max(body_id) FROM messages WHERE session_id = ?", (session_id,)
    ).fetchone()
    return {"low": low or 0, "high": high or 0}


@cache
def _token() -> re.Pattern[str]:
    # Compiling those wide ranges takes milliseconds, which start-up should not pay.
    return re.compile(rf"{_LETTER}+|\S")


def _terms(query: str) -> list[_Term]:
    folded = unicodedata.normalize("NFC", query.strip()[:_MAX_QUERY_CHARS]).translate(_FOLDING)
    found = (tuple(_token().findall(quoted or bare)) for quoted, bare in _TERM.findall(folded))
    return [_Term(tokens) for tokens in dict.fromkeys(found) if tokens]


def _searchable(message: Message) -> str:
    pieces: list[str] = []
    for part in message.parts:
        match part:
            case Text():
                pieces.append(part.text)
            case Attachment():
                pieces += [part.name, part.text]
            case ToolCall():
                pieces += _argument_texts(part.arguments)
            case ToolResult():
                pieces.append(part.content)
    return unicodedata.normalize("NFC", "\n".join(pieces))


def _argument_texts(arguments: str) -> list[str]:
    """A command is found as it reads, not as JSON escapes it."""
    try:
        return list(_strings_in(json.loads(arguments)))
    except (ValueError, RecursionError):
        return [arguments]


def _strings_in(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _strings_in(item)


def _snippet(text: str, patterns: list[re.Pattern[str]]) -> tuple[str, tuple[int, int]]:
    folded = text.translate(_FOLDING)
    found = next(filter(None, (pattern.search(folded) for pattern in patterns)), None)
    start, end = found.span() if found else (0, 0)
    before = _one_line(text[max(0, start - _CHARS_BEFORE) : start]).lstrip()
    match = _one_line(text[start:end])
    after = _one_line(text[end : end + _CHARS_AFTER]).rstrip()
    if start > _CHARS_BEFORE:
        before = "…" + re.sub(r"^\S{1,15} ", "", before)
    if end + _CHARS_AFTER < len(text):
        after = f"{after}…"
    return before + match + after, (len(before), len(before) + len(match))


def _one_line(text: str) -> str:
    return re.sub(r"[\s\x00-\x1f\x7f-\x9f\ud800-\udfff]+", " ", text)
