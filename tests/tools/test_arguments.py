import contextlib
import json
from collections.abc import Sequence
from typing import Annotated, Literal

import pytest
from hypothesis import given
from hypothesis import strategies as st

from muxdesk.base.errors import MuxdeskError
from muxdesk.base.records import record
from muxdesk.conversation.requests import ToolSpec
from muxdesk.tools.arguments import Count, parse_arguments, schema_of, validate_arguments

PROPERTIES = {
    "script": {"type": "string"},
    "secs": {"type": "number", "minimum": 0},
    "line": {"type": "integer"},
    "flag": {"type": "boolean"},
    "task_ids": {"type": "array", "items": {"type": "string"}},
}
SPEC = ToolSpec("tool", "", {"type": "object", "properties": PROPERTIES, "required": ["script"]})


def checked(text):
    return validate_arguments(parse_arguments(text), SPEC)


@pytest.mark.parametrize(
    ("sent", "meant"),
    [
        ({"secs": "2.5", "line": "3", "flag": "False"}, {"secs": 2.5, "line": 3, "flag": False}),
        ({"line": 3.0}, {"line": 3}),
        ({"secs": None, "line": "", "cwd": None, "description": "why"}, {}),
        ({"task_ids": "bash:1"}, {"task_ids": ["bash:1"]}),
        ({"task_ids": '["a", 12]'}, {"task_ids": ["a", "12"]}),
    ],
)
def test_harmless_slips_are_repaired(sent, meant):
    assert repr(checked(json.dumps({"script": "007"} | sent))) == repr({"script": "007"} | meant)


def test_twice_encoded_arguments_and_raw_line_breaks_are_read():
    assert checked(json.dumps('{"script": "a\nb"}')) == {"script": "a\nb"}
    assert parse_arguments(" ") == parse_arguments("null") == {}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('{"script": "rm -r build/o', "cut off"),
        ('{"script": "a"}{"script": "b"}', "not valid JSON"),
        ("[" * 100_000, "not valid JSON"),
        ('["ls"]', "must be a JSON object"),
        ('{"command": "ls"}', '`script` is required. There is no argument "command". Usage: tool('),
        ('{"script": "ls", "cwd": "/"}', 'no argument "cwd"'),
        ('{"script": ["ls"]}', "`script` must be a string"),
        ('{"script": "", "secs": NaN}', "`secs` must be a number"),
        ('{"script": "", "secs": true}', "`secs` must be a number"),
        ('{"script": "", "secs": -1}', "at least 0"),
        ('{"script": "", "line": 1.5}', "a whole number"),
        ('{"script": "", "flag": "maybe"}', "true or false"),
        ('{"script": "", "task_ids": [{}]}', "each item is a string"),
    ],
    ids=lambda value: value[:30],
)
def test_anything_else_is_refused_with_its_cause(text, cause):
    with pytest.raises(MuxdeskError) as refusal:
        checked(text)
    assert cause in str(refusal.value)


values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(), st.lists, max_leaves=4
)


@given(st.dictionaries(st.sampled_from(list(PROPERTIES)), values))
def test_what_passes_has_the_types_of_the_schema(arguments):
    types = {"script": str, "secs": int | float, "line": int, "flag": bool, "task_ids": list}
    with contextlib.suppress(MuxdeskError):
        for name, value in checked(json.dumps({"script": ""} | arguments)).items():
            assert isinstance(value, types[name])


def test_a_schema_comes_from_a_records_fields_in_their_order():
    @record
    class Arguments:
        path: str
        lines: Annotated[Count | None, "How many."] = None
        modes: Sequence[Literal["a", "b"]] = ()

    properties = {
        "path": {"type": "string"},
        "lines": {"type": "integer", "minimum": 0, "description": "How many."},
        "modes": {"type": "array", "items": {"type": "string", "enum": ["a", "b"]}},
    }
    expected = {"type": "object", "properties": properties, "required": ["path"]}
    assert json.dumps(schema_of(Arguments)) == json.dumps(expected)
    with pytest.raises(TypeError, match="cannot be"):
        schema_of(bytes)
