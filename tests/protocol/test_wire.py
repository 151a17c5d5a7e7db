import ast
import collections.abc
import dataclasses
import inspect
import sys
import types
import typing
from datetime import date
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from muxdesk.base.errors import MuxdeskError
from muxdesk.conversation import events
from muxdesk.conversation.parts import Text
from muxdesk.conversation.sessions import Draft
from muxdesk.protocol import wire
from muxdesk.service.server import find_call
from muxdesk.service.service import Service

CONTAINERS = (
    *(collections.abc.Sequence, collections.abc.Mapping, collections.abc.Collection),
    *(collections.abc.Set, typing.Union, types.UnionType),
)
keys = st.none() | st.integers() | st.sampled_from(["$", "value", "\n", "\udc80é"]) | st.text()
values = st.recursive(
    keys | st.booleans() | st.floats(allow_nan=False) | st.binary() | st.builds(Text, st.text()),
    lambda inner: (
        st.lists(inner) | st.tuples(inner, inner) | st.dictionaries(keys, inner) | st.sets(keys)
    ),
    max_leaves=8,
)


@settings(derandomize=True, max_examples=100, deadline=None)
@given(values)
def test_a_value_comes_back_as_it_was_from_one_line(value):
    line = wire.encode(value)
    assert line.count(b"\n") == 1
    assert wire.decode(line) == value


def test_paths_dates_and_records_keep_their_types():
    sent = [Path("/a\udcff"), date(2026, 1, 31), frozenset({1}), Draft((Text("a"),))]
    assert repr(wire.decode(wire.encode(sent))) == repr(sent)


def test_an_error_of_an_unknown_kind_arrives_with_its_text():
    class PrivateError(MuxdeskError):
        pass

    error = PrivateError("No room.")
    error.handle = object()
    arrived = wire.decode(wire.encode(error))
    assert (type(arrived), str(arrived)) == (MuxdeskError, "No room.")


@pytest.mark.parametrize(
    "tag", ["os.system", "service.service.Service", "protocol.wire.Path", "protocol.wire.encode", 3]
)
def test_only_the_protocols_types_can_be_named(tag):
    with pytest.raises(ValueError, match="not a message"):
        wire.decode(wire.encode({"tag": tag}).replace(b'"tag"', b'"$"'))


def hints_of(thing):
    """Also those whose names are imported only for the type checker."""
    module = sys.modules[thing.__module__]
    names = dict(vars(module))
    for node in ast.parse(inspect.getsource(module)).body:
        if isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING":
            exec(ast.unparse(node.body), names)
    return typing.get_type_hints(thing, names)


def strangers_in(hint, seen):
    """The classes in an annotation, at any depth, that cannot cross."""
    origin, inner = typing.get_origin(hint), typing.get_args(hint)
    if hint in (typing.Any, object, ...) or origin is typing.Literal or hint in seen:
        return []
    if origin is None:
        seen.append(hint)
        if not wire.crosses(hint):
            return [hint]
        has_fields = dataclasses.is_dataclass(hint) or hasattr(hint, "_fields")
        inner = hints_of(hint).values() if has_fields else ()
    elif origin not in CONTAINERS and not wire.crosses(origin):
        return [origin]
    return [stranger for each in inner for stranger in strangers_in(each, seen)]


async def test_every_call_and_event_crosses(home):
    service = Service(home)
    names = [f"{part}.{name}" for part in dir(service) for name in dir(getattr(service, part))]
    calls = {name: call for name in names if (call := find_call(service, name))}
    await service.close()
    assert {"sessions.page", "changes.undo"} <= calls.keys()
    assert not {"core.close", "core.learn_stored_keys", "chat.wake_if_wanted"} & calls.keys()
    found, seen = {}, []
    for name, call in calls.items():
        hints = list(hints_of(call).values())
        reporters = [each for each in hints if typing.get_origin(each) is collections.abc.Callable]
        assert len(reporters) <= 1, name
        sent = [each for each in hints if each not in reporters]
        sent += [each for reporter in reporters for each in typing.get_args(reporter)[0]]
        found[name] = [stranger for each in sent for stranger in strangers_in(each, seen)]
    for name, kind in vars(events).items():
        if isinstance(kind, type) and issubclass(kind, events.Event):
            found[name] = strangers_in(kind, seen)
    assert {name: strangers for name, strangers in found.items() if strangers} == {}
