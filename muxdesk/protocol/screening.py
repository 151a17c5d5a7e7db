"""What a host may say. Each value must have its declared type, and each name gets the host's."""

import dataclasses
from collections.abc import Callable, Mapping
from functools import cache
from types import UnionType
from typing import Any, Literal, Union, get_args, get_origin, get_type_hints

from muxdesk.base.errors import MuxdeskError
from muxdesk.base.ids import is_id
from muxdesk.conversation import events
from muxdesk.conversation.live import LiveState
from muxdesk.conversation.parts import ToolResult
from muxdesk.conversation.sessions import Page, SearchHit, Session
from muxdesk.protocol import wire
from muxdesk.protocol.errors import NoSessionError
from muxdesk.protocol.file_lines import FileLine
from muxdesk.protocol.files import FileContent
from muxdesk.protocol.ports import Listener
from muxdesk.protocol.routing import on_host
from muxdesk.protocol.terminals import TerminalInfo
from muxdesk.protocol.viewing import PdfPage, ViewedFile
from muxdesk.protocol.worktree_summary import WorktreeSummary
from muxdesk.protocol.worktrees import WorktreeStatus

_COLLECTIONS = (list, tuple, set, frozenset)
_LARGEST = 2**63
_LATEST_TIME = 2**33
# The fields that hold a name: of any record, and of some.
_IDS = ("session_id", "terminal_id")
_OWN_IDS: dict[type, tuple[str, ...]] = {Session: ("id", "parent_id"), TerminalInfo: ("id",)}
_FOLDERS: dict[type, tuple[str, ...]] = {
    Session: ("folder", "project"),
    TerminalInfo: ("folder",),
    WorktreeStatus: ("path", "source"),
    events.FolderShared: ("folder",),
    events.RepositoryChanged: ("root",),
}
# The results that the window takes names from, or hands to a decoder or a program.
RESULTS: dict[str, Any] = {
    **dict.fromkeys(("chat.start", "sessions.get", "sessions.fork", "sessions.restore"), Session),
    "sessions.defaults": Session,
    "sessions.list": list[Session],
    "sessions.search": list[SearchHit],
    "sessions.live": dict[str, LiveState],
    "sessions.open": tuple[Page, LiveState],
    "worktree_summaries.read": dict[str, WorktreeSummary],
    "worktrees.status": WorktreeStatus,
    "worktrees.all": list[WorktreeStatus],
    **dict.fromkeys(("terminals.open", "terminals.open_editor"), TerminalInfo),
    "terminals.list": tuple[TerminalInfo, ...],
    "ports.find": Listener | None,
    "editor.locate": FileLine,
    "files.find_folder": str,
    "files.folders": list[str],
    "files.read": FileContent,
    "viewer.read": ViewedFile | None,
    "viewer.picture": bytes,
    "viewer.pdf_page": PdfPage,
    "changes.versions": list[bytes | None],
}


def screen(message: object, host: str) -> object:
    """For a message fresh from `wire.decode`, which it changes. None if it is to be dropped."""
    try:
        match message:
            case wire.Reply(error=MuxdeskError() as error):
                _admit(list(vars(error).values()), host)
                if isinstance(error, NoSessionError):
                    error.session_id = _id(host, error.session_id)
                _admit(wire.Reply(message.id), host)
            case events.SessionChanged() if message.session_id != message.session.id:
                return None
            case events.SessionEvent(session_id="") | wire.Call():
                return None
            case _:
                _admit(message, host)
    except (ValueError, TypeError, AttributeError, RecursionError):
        if not isinstance(message, wire.Reply) or type(message.id) is not int:
            return None
        message = wire.Reply(message.id, error=_unusable(host))
    # Ids below zero are those of the client's own work.
    return None if isinstance(message, wire.Reply | wire.Progress) and message.id < 1 else message


def result_of(call: str, result: Any, host: str) -> Any:
    """`result` has been screened. Raises MuxdeskError if it is not what that call returns."""
    try:
        if not _test_for(RESULTS.get(call, Any))(result):
            raise ValueError(call)
        if call in ("sessions.live", "worktree_summaries.read"):
            return {_id(host, key): each for key, each in result.items()}
        return _folder(host, result) if call == "files.find_folder" else result
    except ValueError:
        raise _unusable(host) from None


def _unusable(host: str) -> MuxdeskError:
    return MuxdeskError(f"{host} sent an answer that muxdesk cannot use.")


def _admit(value: Any, host: str) -> None:
    kind: type = type(value)
    if kind in (int, float):
        if not abs(value) < _LARGEST:
            raise ValueError(value)
    elif kind in _COLLECTIONS or kind is dict:
        for each in (*value, *value.values()) if kind is dict else value:
            if each is not None and type(each) is not str:
                _admit(each, host)
    elif isinstance(value, Exception):
        # It can have any attributes, and so pass for any record.
        raise ValueError(value)
    elif fields := _fields_of(kind):
        for name, fits, qualified in fields:
            if not fits(held := getattr(value, name)):
                raise ValueError(name)
            if type(held) is not str:
                _admit(held, host)
            # An empty name stands for a new chat, which no stored one may claim to be.
            elif qualified and (held or name == "id"):
                object.__setattr__(value, name, qualified(host, held))
        _finish(value, host)


def _finish(value: object, host: str) -> None:
    if isinstance(value, Session):
        for name in ("created_at", "updated_at", "listed_at"):
            object.__setattr__(value, name, min(max(getattr(value, name), 0), _LATEST_TIME))
    elif isinstance(value, ToolResult) and value.details and (chat := value.details.get("chat")):
        # A sub-agent's. An import may hold anything there, and must still open.
        object.__setattr__(value, "details", {**value.details, "chat": f"{host}:{chat}"})


def _id(host: str, name: str) -> str:
    # A command's terminal is named by its chat, a slash and its process.
    if not is_id(name.partition("/")[0]):
        raise ValueError(name)
    return on_host(host, name)


def _folder(host: str, path: str) -> str:
    return on_host(host, path if path.startswith("/") else f"/{path}")


@cache
def _fields_of(
    kind: type,
) -> list[tuple[str, Callable[[Any], bool], Callable[[str, str], str] | None]]:
    if not dataclasses.is_dataclass(kind) and not hasattr(kind, "_fields"):
        return []
    try:
        hints = get_type_hints(kind)
    except NameError as error:
        raise ValueError(kind) from error
    names = dict.fromkeys((*_IDS, *_OWN_IDS.get(kind, ())), _id)
    folders = dict.fromkeys(_FOLDERS.get(kind, ()), _folder)
    return [
        (name, _test_for(hint), names.get(name) or folders.get(name))
        for name, hint in hints.items()
    ]


@cache
def _test_for(hint: Any) -> Callable[[Any], bool]:
    """It looks into collections, but not into records."""
    origin, inner = get_origin(hint), get_args(hint)
    if hint in (Any, object):
        return lambda _: True
    if origin is None:
        kinds = (int, float) if hint in (int, float) else hint or type(None)
        return lambda value: isinstance(value, kinds)
    if origin is Literal:
        return lambda value: isinstance(value, type(inner[0]))
    tests = [_test_for(each) for each in inner if each is not Ellipsis]
    if origin in (Union, UnionType):
        if all(isinstance(each, type) and each is not float for each in inner):
            return lambda value: isinstance(value, inner)
        return lambda value: any(fits(value) for fits in tests)
    if issubclass(origin, Mapping):
        return lambda value: (
            type(value) is dict and all(map(tests[0], value)) and all(map(tests[1], value.values()))
        )
    if origin is tuple and Ellipsis not in inner:
        return lambda value: (
            isinstance(value, list | tuple)
            and len(value) == len(tests)
            and all(fits(each) for fits, each in zip(tests, value, strict=True))
        )
    return lambda value: type(value) in _COLLECTIONS and all(map(tests[0], value))
