"""Turns a server's tool into a spec that every provider accepts, the same bytes every time.

The schema only guides the model, and the server checks the arguments against its own. So a
constraint that some provider rejects can move into the description.
"""

import hashlib
import json
import re
from collections.abc import Mapping
from typing import Any
from urllib.parse import unquote

from muxdesk.base.records import record
from muxdesk.conversation.requests import ToolSpec

_MAX_NAME = 64
_MAX_DESCRIPTION = 12_000
_MAX_NOTE = 4000
_MAX_DEPTH = 10
_MAX_NODES = 2000
_TYPES = ("string", "number", "integer", "boolean", "array", "object", "null")
_HOLD_SCHEMAS = (
    *("additionalProperties", "patternProperties", "propertyNames", "prefixItems", "contains"),
    *("not", "if", "then", "else", "dependentSchemas", "dependencies"),
)
_DESCRIBED = (
    *("enum", "default", "format", "pattern", "minimum", "maximum", "exclusiveMinimum"),
    *("exclusiveMaximum", "minLength", "maxLength", "minItems", "maxItems", "multipleOf"),
    *("uniqueItems", "minProperties", "maxProperties", "dependentRequired", "deprecated"),
    *("contentEncoding", "contentMediaType", "examples", *_HOLD_SCHEMAS),
)

Schema = dict[str, Any]


@record
class RemoteTool:
    # As the server knows it.
    name: str
    spec: ToolSpec
    # The server's own name for each parameter in the spec.
    parameter_names: Mapping[str, str]


def remote_tool(server: str, name: str, description: str, schema: Mapping[str, Any]) -> RemoteTool:
    simple = _Simplifier(schema).root()
    names = {_portable(key): key for key in simple["properties"]}
    simple["properties"] = {new: simple["properties"][old] for new, old in names.items()}
    if "required" in simple:
        simple["required"] = [_portable(key) for key in simple["required"]]
    # Without this, server `a__b` with tool `c` and server `a` with tool `b__c` would collide.
    salt = server if "__" in f"{server}_" else ""
    about = _clipped(description.strip()) or f"{name}, from the MCP server {server}."
    if (more := simple.pop("description", "")) not in about:
        about += f"\n\n{more}"
    spec = ToolSpec(_portable(f"mcp__{server}__{name}", salt), about, simple)
    return RemoteTool(name, spec, names)


def _portable(name: str, salt: str = "") -> str:
    plain = re.sub(r"[^A-Za-z0-9_-]", "_", name)
    if name and plain == name and len(name) <= _MAX_NAME and not salt:
        return name
    suffix = hashlib.sha256(ascii((salt, name)).encode()).hexdigest()[:8]
    return f"{plain[: _MAX_NAME - 9]}_{suffix}"


class _Simplifier:
    def __init__(self, document: Mapping[str, Any]) -> None:
        self._document = document
        self._nodes = 0

    def root(self) -> Schema:
        """One object, since providers take no union at the top. Its description says the rest."""
        simple = self._simplify(self._document, ("#",))
        options = [each for each in simple.get("anyOf", [simple]) if "properties" in each]
        variants: dict[str, list[Schema]] = {}
        for option in options:
            for key, schema in option["properties"].items():
                variants.setdefault(key, []).append(schema)
        required = [key for key in variants if all(key in o.get("required", ()) for o in options)]
        merged = _object({key: _union(each) for key, each in variants.items()}, required)
        shapes = " or ".join(map(_shape, options)) if len(options) > 1 else ""
        return _described(merged, simple, shapes and f"(The arguments are one of: {shapes})")

    def _simplify(self, node: object, trail: tuple[str, ...]) -> Schema:
        self._nodes += 1
        if self._nodes > _MAX_NODES:
            return {}
        if len(trail) > _MAX_DEPTH:
            return _described({}, {}, _note("schema", node))
        schema, trail = self._flatten(node, trail)
        options = self._options(schema, trail)
        if options is not None:
            if len(options) == 1 and "description" in options[0]:
                return options[0]
            return _described(_union(options), schema)
        if "const" in schema:
            schema["enum"] = [schema.pop("const")]
        simple = self._typed(schema, trail)
        notes = [
            _note(key, self._inlined(schema[key], trail) if key in _HOLD_SCHEMAS else schema[key])
            for key in _DESCRIBED
            if key in schema and key not in simple and not _goes_without_saying(key, schema[key])
        ]
        return _described(simple, schema, *notes)

    def _inlined(self, value: object, trail: tuple[str, ...]) -> object:
        """For a note, in which a reference would lead nowhere."""
        self._nodes += 1
        if isinstance(value, list):
            return [self._inlined(each, trail) for each in value]
        if not isinstance(value, dict) or len(trail) > _MAX_DEPTH or self._nodes > _MAX_NODES:
            return value
        if isinstance(value.get("$ref"), str):
            return self._simplify(value, (*trail, ""))
        return {key: self._inlined(value[key], trail) for key in sorted(value)}

    def _options(self, schema: Schema, trail: tuple[str, ...]) -> list[Schema] | None:
        """The members of a union. Null is one, unless leaving the value out says the same."""
        if schema.pop("nullable", None) is True and isinstance(schema.get("type"), str):
            schema["type"] = [schema["type"], "null"]
        keyword = next(
            (k for k in ("anyOf", "oneOf", "type") if isinstance(schema.get(k), list)), ""
        )
        if not keyword:
            return None
        members = [{"type": each} if keyword == "type" else each for each in schema[keyword]]
        members = [each for each in members if isinstance(each, dict)]
        others = [each for each in members if each.get("type") != "null"]
        needs_null = len(others) < len(members) and schema.get("default", "") is not None
        shared = {key: value for key, value in schema.items() if key != keyword}
        if len(others) + needs_null > 1:
            shared.pop("description", None)
        simple = [self._simplify(_merged(shared, each), (*trail, "")) for each in others]
        return [*simple, *[{"type": "null"}] * needs_null]

    def _typed(self, schema: Schema, trail: tuple[str, ...]) -> Schema:
        kind, values = schema.get("type"), schema.get("enum")
        if isinstance(values, list) and values and all(isinstance(each, str) for each in values):
            return {"type": "string", "enum": list(dict.fromkeys(values))}
        if kind not in _TYPES:
            is_object = "properties" in schema or bool(_required(schema))
            kind = "object" if is_object else "array" if "items" in schema else None
        if kind == "array":
            if isinstance(schema.get("items"), list):
                schema["prefixItems"] = schema.pop("items")
            first, rest = schema.get("prefixItems"), schema.get("items")
            if isinstance(first, list):
                rest = {"anyOf": [*first, rest]}
            return {"type": "array", "items": self._simplify(rest, (*trail, ""))}
        if kind == "object":
            required = [each for each in _required(schema) if isinstance(each, str)]
            given = {**{key: {} for key in required}, **_table(schema, "properties")}
            # A value that must be given needs its null, whatever its default.
            given |= {key: _without_null_default(given[key]) for key in required}
            properties = {key: self._simplify(given[key], (*trail, "")) for key in sorted(given)}
            return _object(properties, required)
        return {"type": kind} if kind else {}

    def _flatten(self, node: object, trail: tuple[str, ...]) -> tuple[Schema, tuple[str, ...]]:
        """Inlines `$ref` and `allOf`. A reference to one of its own ancestors keeps its type."""
        schema = dict(node) if isinstance(node, Mapping) else {}
        self._nodes += 1
        if len(trail) > _MAX_DEPTH or self._nodes > _MAX_NODES:
            return {}, trail
        if isinstance(reference := schema.pop("$ref", None), str):
            target = self._follow(reference)
            if reference in trail:
                fields = ", ".join(sorted(_table(target, "properties")))
                again = f"(the same again as the value that holds it{fields and ': '}{fields})"
                target = {"type": target.get("type"), "description": again}
            target, trail = self._flatten(target, (*trail, reference))
            schema = _merged(target, schema)
        if isinstance(parts := schema.pop("allOf", None), list):
            outer = trail
            for part in parts:
                flat, inner = self._flatten(part, (*outer, ""))
                schema, trail = _merged(flat, schema), max(trail, inner, key=len)
        return schema, trail

    def _follow(self, reference: str) -> Mapping[str, Any]:
        target: Any = self._document if reference.startswith("#") else {}
        for step in reference.split("/")[1:]:
            step = unquote(step).replace("~1", "/").replace("~0", "~")
            if isinstance(target, list):
                target = {str(index): each for index, each in enumerate(target)}
            target = target.get(step) if isinstance(target, Mapping) else None
        return target if isinstance(target, Mapping) else {}


def _table(schema: Mapping[str, Any], key: str) -> Schema:
    return schema[key] if isinstance(schema.get(key), dict) else {}


def _required(schema: Mapping[str, Any]) -> list[Any]:
    return schema["required"] if isinstance(schema.get("required"), list) else []


def _merged(base: Mapping[str, Any], over: Mapping[str, Any]) -> Schema:
    merged = {**base, **over, "required": _required(base) + _required(over)}
    if "properties" in merged:
        ours, theirs = _table(base, "properties"), _table(over, "properties")
        both = {key: {"allOf": [theirs[key], ours[key]]} for key in ours.keys() & theirs.keys()}
        merged["properties"] = {**ours, **theirs, **both}
    return merged


def _union(schemas: list[Schema]) -> Schema:
    options = [option for each in schemas for option in each.get("anyOf", [each])]
    options = [option for index, option in enumerate(options) if option not in options[:index]]
    if len(schemas) == 1 or not options:
        return schemas[0] if schemas else {}
    if all(each.keys() == {"type", "enum"} for each in options):
        values = dict.fromkeys(value for each in options for value in each["enum"])
        return {"type": "string", "enum": list(values)}
    union = options[0] if len(options) == 1 else {"anyOf": options}
    return _described(union, next((each for each in schemas if "anyOf" in each), {}))


def _shape(option: Schema) -> str:
    """Such as `{kind="file", path, mode?}`."""
    words = []
    for key, schema in option["properties"].items():
        only = f"={json.dumps(schema['enum'][0])}" if len(schema.get("enum", ())) == 1 else ""
        words.append(f"{key}{'' if key in option.get('required', ()) else '?'}{only}")
    return f"{{{', '.join(words)}}}"


def _described(simple: Schema, source: Mapping[str, Any], *notes: str) -> Schema:
    about, title = source.get("description"), source.get("title")
    # A generated title only repeats the name, word by word, with capitals.
    is_telling = isinstance(title, str) and " " in title and not title.istitle()
    about = about if isinstance(about, str) else title if is_telling else ""
    words = dict.fromkeys((_clipped(str(about)), simple.get("description", ""), *notes))
    text = " ".join(filter(None, words)).strip()
    return {**simple, "description": text} if text else simple


def _note(key: str, value: object) -> str:
    return f"({key}: {_clipped(json.dumps(value, ensure_ascii=False, sort_keys=True), _MAX_NOTE)})"


def _goes_without_saying(key: str, value: object) -> bool:
    return value is None or (value is False and key not in ("default", "if", "then", "else"))


def _without_null_default(schema: object) -> object:
    if not isinstance(schema, dict):
        return schema
    return {key: value for key, value in schema.items() if (key, value) != ("default", None)}


def _clipped(text: str, limit: int = _MAX_DESCRIPTION) -> str:
    return text if len(text) <= limit else f"{text[:limit]}… [cut]"


def _object(properties: Schema, required: list[Any]) -> Schema:
    schema: Schema = {"type": "object", "properties": dict(sorted(properties.items()))}
    if names := [key for key in schema["properties"] if key in required]:
        schema["required"] = names
    return schema
