import inspect
import typing

import pytest

from muxdesk.base.errors import MuxdeskError
from muxdesk.conversation.sessions import Session
from muxdesk.protocol import screening
from muxdesk.protocol.routing import bare, host_of, names_at, route
from muxdesk.service.server import find_call
from muxdesk.service.service import Service
from tests.protocol.test_wire import hints_of

NAMES = {"session_id", "session_ids", "afresh", "terminal_id", "terminal_ids", "folder"}
NAMES |= {"where", "which", "unsaved", "chat", "to"}
DRAFTS = {"sessions.draft", "sessions.save_draft", "sessions.add_to_draft"}


async def test_the_tables_agree_with_the_calls(home):
    service = Service(home)
    names = [f"{part}.{name}" for part in dir(service) for name in dir(getattr(service, part))]
    calls = {name: call for name in names if (call := find_call(service, name))}
    await service.close()
    for name, call in calls.items():
        given = inspect.signature(call).parameters.values()
        placed = [each.name for each in given if each.kind == each.POSITIONAL_OR_KEYWORD]
        wanted = {"start"} if name == "files.find_folder" else set() if name in DRAFTS else NAMES
        routed = [at for at in names_at(name) if at < len(placed)]
        assert routed == [at for at, each in enumerate(placed) if each in wanted], name
    for name, result in screening.RESULTS.items():
        assert hints_of(calls[name])["return"] == result, name
    # Whatever a host's call returns, the types of its fields can be looked up.
    for call in calls.values():
        for kind in (hint := hints_of(call).get("return"), *typing.get_args(hint)):
            if isinstance(kind, type):
                screening._fields_of(kind)


@pytest.mark.parametrize(
    ("name", "host", "there"),
    [
        ("ses_1", "", "ses_1"),
        ("/srv/a:b", "", "/srv/a:b"),
        ("me@dev:/srv/a:/b", "me@dev", "/srv/a:/b"),
        ("dev:ses_1/4", "dev", "ses_1/4"),
        ("dev:a:b", "dev", "a:b"),
    ],
)
def test_a_name_tells_its_machine(name, host, there):
    assert (host_of(name), bare(name)) == (host, there)


def test_text_that_looks_like_a_name_is_left_alone():
    assert route("sessions.search", ("dev:ses_1",), {}, "dev", None) == ("", ("dev:ses_1",), {})
    sent = route("chat.run_command", ("dev:ses_1", "dev:/bin/x"), {}, "", None)
    assert sent == ("dev", ("ses_1", "dev:/bin/x"), {})


def test_a_new_chat_starts_where_its_folder_is():
    host, (chat,), _ = route("chat.start", (Session("m", id="", folder="dev:/a"),), {}, "", None)
    assert (host, chat.id, chat.folder) == ("dev", "", "/a")


@pytest.mark.parametrize(
    ("call", "first"), [("config.set_key", "x"), ("logs.copy", b"x"), ("viewer.read", "ses_1")]
)
def test_this_computers_matters_stay_here_while_a_host_is_in_view(call, first):
    assert route(call, (first,), {}, "dev", None)[0] == ""


@pytest.mark.parametrize(("chat", "folder"), [("ses_1", "a:/x"), ("a:s", "/x"), ("a:s", "b:/x")])
def test_a_chat_cannot_move_to_another_machine(chat, folder):
    with pytest.raises(MuxdeskError, match="stays on its machine"):
        route("sessions.update", (chat,), {"folder": folder}, "", None)
