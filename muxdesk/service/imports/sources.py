"""Tells which program wrote a file, and finds the chats where the programs keep them."""

import os
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from glob import escape, iglob
from pathlib import Path

from muxdesk.base.errors import MuxdeskError
from muxdesk.base.files import UTF_8, sniff_unicode
from muxdesk.base.user_environment import variables
from muxdesk.service.imports import claude_code, codex, opencode, web_exports
from muxdesk.service.imports.form import Chat, seconds_of
from muxdesk.service.imports.json_files import ZSTD_MAGIC

HEAD_BYTES = 1 << 20
Reader = Callable[[Path], Iterator[Chat]]
# Quotes inside a JSON string are escaped, so these match only real members. The first one decides.
_SIGNS = re.compile(
    r'(?P<own>"format"\s*:\s*"muxdesk-session")'
    r'|(?P<claude>"(parentUuid|leafUuid|sessionId|isSidechain)"\s*:)'
    r'|(?P<codex>"type"\s*:\s*"(session_meta|response_item)"|"record_type"\s*:'
    r'|\A\s*\{\s*"id"\s*:\s*"[0-9a-f-]{36}"\s*,\s*"timestamp")'
    r'|(?P<opencode>"(projectID|sessionID)"\s*:|\A\s*\{\s*("info"\s*:\s*\{\s*)?"id"\s*:\s*"ses_)'
    r'|(?P<web>"(mapping|chat_messages|current_node)"\s*:)'
)
_READERS: dict[str, Reader] = {
    "claude": lambda path: iter([claude_code.read(path)]),
    "codex": lambda path: iter([codex.CodexChat(path)]),
    "opencode": lambda path: iter([opencode.in_file(path)]),
    "web": web_exports.in_list,
}


def reader_for(head: bytes) -> Reader | None:
    """From a file's first `HEAD_BYTES`. None for muxdesk's own export, and what is unknown."""
    if head.startswith(web_exports.ZIP_MAGIC):
        return web_exports.in_archive
    if head.startswith(opencode.SQLITE_MAGIC):
        return lambda path: iter(opencode.in_database(path))
    if head.startswith(ZSTD_MAGIC):
        return _READERS["codex"]
    sign = _SIGNS.search((sniff_unicode(head) or UTF_8).decode(head).removeprefix("\ufeff"))
    return _READERS.get(sign.lastgroup or "") if sign else None


def chats_at(program: str, path: Path, key: str) -> Iterable[Chat]:
    """One that `kept_chats` gave, if it is still there."""
    if program == claude_code.ClaudeCodeChat.program:
        return [claude_code.read(path)]
    if program == codex.CodexChat.program:
        return [codex.CodexChat(path)]
    return opencode.in_database(path, key) if path.suffix == ".db" else [opencode.in_file(path)]


def programs_with_chats() -> tuple[str, ...]:
    found = (program for program, pattern in _places() if next(iglob(pattern), None))
    return tuple(dict.fromkeys(found))


def kept_chats(problems: list[str]) -> Iterator[tuple[float, Path, Chat]]:
    """Newest first, without sub-agents. No file is opened before its turn."""
    readers: dict[str, Callable[[Path], Chat]] = {
        claude_code.ClaudeCodeChat.program: _titled,
        codex.CodexChat.program: partial(codex.CodexChat, titles=codex.titles_in(_homes()[1])),
        opencode.OpencodeChat.program: opencode.in_file,
    }
    found: list[tuple[float, str, Chat | Callable[[Path], Chat]]] = []
    # opencode's folders stay behind when their chats move into its database.
    moved: set[str] = set()
    for program, pattern in _places():
        for name in iglob(pattern):
            with _noted(name, problems):
                if not name.endswith(".db"):
                    found.append((os.stat(name).st_mtime, name, readers[program]))
                    continue
                for each in opencode.in_database(Path(name)):
                    found.append((seconds_of(each.updated) or 0, name, each))
                    moved.add(each.key)
    for at, name, source in sorted(found, key=lambda each: -each[0]):
        path, chat = Path(name), None
        if not (path.name.startswith("agent-") or path.stem in moved):
            with _noted(name, problems):
                chat = source if isinstance(source, Chat) else source(path)
        if chat and not chat.is_child:
            yield at, path, chat


@contextmanager
def _noted(name: str, problems: list[str]) -> Iterator[None]:
    try:
        yield
    except (OSError, MuxdeskError) as error:
        problems.append(f"Cannot read {name}. {cause_of(error)}")


def _homes() -> tuple[Path, Path, Path]:
    values, user = variables(), Path.home()
    return (
        Path(values.get("CLAUDE_CONFIG_DIR") or user / ".claude"),
        Path(values.get("CODEX_HOME") or user / ".codex"),
        Path(values.get("XDG_DATA_HOME") or user / ".local/share", "opencode"),
    )


def _places() -> Iterator[tuple[str, str]]:
    claude, rollouts, data = (escape(str(each)) for each in _homes())
    yield claude_code.ClaudeCodeChat.program, f"{claude}/projects/*/*.jsonl"
    for folder in ("sessions/*/*/*", "sessions", "archived_sessions"):
        yield codex.CodexChat.program, f"{rollouts}/{folder}/rollout-*.jsonl*"
    for pattern in ("opencode*.db", "storage/session/*/*.json", "project/*/storage/*/info/*.json"):
        yield opencode.OpencodeChat.program, f"{data}/{pattern}"


def cause_of(error: Exception) -> str:
    return f"{error.strerror or error}." if isinstance(error, OSError) else str(error)


def _titled(path: Path) -> Chat:
    chat = claude_code.read(path)
    chat.title = claude_code.latest_title(path)
    return chat
