import json
import re

import jsonschema
import pytest
from hypothesis import given
from hypothesis import strategies as st

from muxdesk.tools.mcp.specs import remote_tool

KEYWORDS = ["type", "properties", "items", "required", "anyOf", "oneOf", "allOf", "$ref", "$defs"]
KEYWORDS += ["enum", "const", "description", "default", "prefixItems", "a", "b c"]
LEAVES = [None, True, 1, "a", "object", "array", "string", "null", "#", "#/$defs/a", "#/anyOf/0"]
values = st.recursive(
    st.sampled_from(LEAVES),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(KEYWORDS), inner, max_size=4)
    ),
    max_leaves=25,
)


def parameters(schema):
    return remote_tool("s", "t", "", schema).spec.parameters


def check_portable(node):
    assert set(node) <= {"type", "description", "properties", "required", "items", "enum", "anyOf"}
    assert ("items" in node) == (node.get("type") == "array")
    assert all(isinstance(each, str) for each in node.get("enum", ()))
    assert set(node.get("required", ())) <= set(node.get("properties", ()))
    children = [*node.get("properties", {}).values(), *node.get("anyOf", ())]
    for child in children + ([node["items"]] if "items" in node else []):
        check_portable(child)


@given(st.dictionaries(st.sampled_from(KEYWORDS), values), values)
def test_any_schema_becomes_a_valid_portable_object_whatever_its_key_order(schema, inner):
    for given_schema in (schema, {"properties": {"x": schema, "y": inner}, "$defs": {"a": schema}}):
        simple = parameters(given_schema)
        jsonschema.Draft202012Validator.check_schema(simple)
        check_portable(simple)
        assert simple["type"] == "object"
        reordered = json.loads(json.dumps(given_schema, sort_keys=True))
        assert json.dumps(parameters(reordered)) == json.dumps(simple)


@given(st.sets(st.tuples(*[st.text("a_.é/", min_size=1, max_size=70)] * 2), min_size=2))
def test_names_are_portable_and_distinct(pairs):
    pairs |= {("a__b", "c"), ("a", "b__c"), ("a_", "b"), ("a", "_b"), ("a", "b.c"), ("a", "b_c")}
    names = {remote_tool(server, tool, "", {}).spec.name for server, tool in pairs}
    assert len(names) == len(pairs)
    assert all(re.fullmatch(r"[a-zA-Z][a-zA-Z0-9_-]{0,63}", name) for name in names)


def test_references_are_inlined_and_constraints_move_into_the_description():
    node = {"type": "object", "properties": {"next": {"$ref": "#/$defs/Node"}}}
    tree = {"anyOf": [{"$ref": "#/$defs/Node"}, {"type": "null"}], "default": None}
    schema = {
        "$defs": {"Node": node},
        "properties": {
            "tree": {**tree, "description": "Top"},
            "size": {"type": "integer", "enum": [1, 2], "default": 1},
            "mode": {"const": "fast"},
        },
        "required": ["mode", "undeclared"],
    }
    again = "(the same again as the value that holds it: next)"
    inner = {"next": {"type": "object", "properties": {}, "description": again}}
    assert parameters(schema) == {
        "type": "object",
        "properties": {
            "mode": {"type": "string", "enum": ["fast"]},
            "size": {"type": "integer", "description": "(enum: [1, 2]) (default: 1)"},
            "tree": {"type": "object", "properties": inner, "description": "Top"},
            "undeclared": {},
        },
        "required": ["mode", "undeclared"],
    }


@pytest.mark.parametrize(
    ("field", "values"),
    [
        ({"type": ["string", "null"]}, [None, "a"]),
        ({"anyOf": [{"type": "string"}, {"type": "null"}], "default": None}, [None, "a"]),
        ({"type": "string", "nullable": True}, [None]),
        ({"enum": ["a", None]}, [None, "a"]),
        ({"type": ["string", "null"], "enum": ["a", None]}, [None, "a"]),
        ({"type": "array", "prefixItems": [{"type": "string"}], "items": {}}, [["a", 1]]),
    ],
)
def test_what_the_server_accepts_can_still_be_said(field, values):
    simple = parameters({"properties": {"x": field}, "required": ["x"]})
    for value in values:
        jsonschema.validate({"x": value}, simple)


@pytest.mark.parametrize(
    ("field", "words"),
    [
        ({"type": "object", "additionalProperties": {"$ref": "#/$defs/a"}}, "Hours worked"),
        ({"type": "array", "items": [{"title": "lat"}, {"title": "lon"}]}, "lon"),
        ({"type": "number", "multipleOf": 0.25, "description": "x" * 20_000}, "0.25"),
        ({"allOf": [{"properties": {"a": {"minimum": 77}}}, {"properties": {"a": {}}}]}, "77"),
        ({"type": "string", "not": {"const": "root"}}, "root"),
        ({"oneOf": [{"const": "p1", "title": "Drop everything"}, {"const": "p2"}]}, "Drop"),
    ],
)
def test_what_a_schema_says_is_still_said(field, words):
    schema = {"properties": {"x": field}, "$defs": {"a": {"description": "Hours worked"}}}
    assert words in json.dumps(parameters(schema))


def test_a_union_at_the_top_keeps_every_kind_and_what_goes_with_it():
    def member(kind, name):
        return {"properties": {"kind": {"const": kind}, name: {}}, "required": ["kind", name]}

    spec = remote_tool(
        "s", "t", "Open", {"anyOf": [member("file", "path"), member("web", "url")]}
    ).spec
    assert spec.parameters["properties"]["kind"]["enum"] == ["file", "web"]
    assert '{kind="file", path} or {kind="web", url}' in spec.description


def test_a_union_at_the_top_requires_only_what_every_member_does():
    def member(*names):
        return {"properties": {name: {"type": "string"} for name in names}, "required": list(names)}

    simple = parameters({"oneOf": [member("id", "name"), member("id", "url")]})
    assert (list(simple["properties"]), simple["required"]) == (["id", "name", "url"], ["id"])


def test_references_that_multiply_stay_small():
    def level(n):
        return {"properties": {key: {"$ref": f"#/$defs/{n + 1}"} for key in "abcdefghij"}}

    schema = {**level(0), "$defs": {str(n): level(n) for n in range(50)}}
    assert len(json.dumps(parameters(schema))) < 100_000
