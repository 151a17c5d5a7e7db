"""Which machine a call is for.

In the window, a host's chats, terminals and folders carry its name, as in `dev:ses_1f` and
`dev:/srv/app`. The host never sees that prefix. A call goes where the names in it belong.
"""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from muxdesk.base.errors import MuxdeskError
from muxdesk.conversation.sessions import Session
from muxdesk.protocol.ports import Listener

THIS_COMPUTER = ""
# The places of the arguments that are names, by call or else by part. Other text is never read.
_NAMES_AT: dict[str, tuple[int, ...]] = {
    **dict.fromkeys(("changes", "chat", "compaction", "context", "files", "jobs", "plans"), (0,)),
    **dict.fromkeys(("pull_requests", "repository", "sessions", "terminals", "titles"), (0,)),
    **dict.fromkeys(("worktrees", "ports.find", "ports.connect", "viewer.read"), (0,)),
    **dict.fromkeys(("viewer.picture", "mcp.prompts", "mcp.expand_prompt"), (0,)),
    **dict.fromkeys(("mcp.offered_servers", "experiments.effect_in"), (0,)),
    **dict.fromkeys(("experiments.quote_for_log", "experiments.filter_log"), (0,)),
    **dict.fromkeys(("context.guidance", "terminals.open", "terminals.move"), (0, 1)),
    **dict.fromkeys(("terminals.attachment", "worktree_summaries"), (0, 1)),
    **dict.fromkeys(("editor.open", "editor.locate", "files.find_folder", "sessions.search"), (1,)),
    "repository.draft_message": (0, 3),
    "repository.commit": (0, 4),
    **dict.fromkeys(("chat.warm_up", "terminals.open_editor"), ()),
    **dict.fromkeys(("sessions.import_file", "sessions.state", "sessions.set_state"), ()),
    # Drafts stay on this computer, so that they are kept while their host is offline.
    **dict.fromkeys(("sessions.draft", "sessions.save_draft", "sessions.add_to_draft"), ()),
}
_NAMED = ("session_id", "folder")
# Without a name, these are about the machine of the chat in view.
_IN_VIEW = {"logs", "viewer", "chat.review_text", "chat.warm_up", "terminals.open_editor"}


def host_of(name: str | None) -> str:
    """Of a chat, a terminal or a folder. Ids hold no colon, and folders start with a slash."""
    host, colon, _ = (name or "").partition("/")[0].partition(":")
    return host if colon else THIS_COMPUTER


def on_host(host: str, name: str) -> str:
    return f"{host}:{name}" if host else name


def bare(name: str) -> str:
    """As its own machine knows it."""
    return name.removeprefix(f"{host}:") if (host := host_of(name)) else name


def names_at(call: str) -> tuple[int, ...]:
    return _NAMES_AT.get(call, _NAMES_AT.get(call.partition(".")[0], ()))


def route(
    call: str, arguments: tuple[Any, ...], named: Mapping[str, Any], in_view: str, to: str | None
) -> tuple[str, tuple[Any, ...], dict[str, Any]]:
    """The call's host, and its arguments as that knows them. `to` is the caller's own choice."""
    hosts = set() if to is None else {to}

    def stripped(value: Any) -> Any:
        match value:
            case str() if value:
                hosts.add(host_of(value))
                return bare(value)
            case list() | tuple():
                return type(value)(map(stripped, value))
            case Listener():
                return replace(value, session_id=stripped(value.session_id))
            case Session():
                names = ("id", "folder", "project", "parent_id")
                return replace(value, **{each: stripped(getattr(value, each)) for each in names})
        return value

    places = names_at(call)
    given = tuple(stripped(each) if at in places else each for at, each in enumerate(arguments))
    by_name = {key: stripped(each) if key in _NAMED else each for key, each in named.items()}
    if len(hosts) > 1:
        raise MuxdeskError("A chat stays on its machine. Start a new chat to work in that folder.")
    # Bytes are a text that the window holds, which may be any chat's.
    is_own_text = bool(arguments) and isinstance(arguments[0], bytes)
    if not hosts and not is_own_text and {call, call.partition(".")[0]} & _IN_VIEW:
        hosts.add(in_view)
    return next(iter(hosts), THIS_COMPUTER), given, by_name
