"""What the request bodies of more than one protocol have in common."""

from collections.abc import Mapping
from pathlib import PurePath
from typing import Any

from muxdesk.conversation.parts import Attachment, Image, Part
from muxdesk.conversation.repair import well_formed
from muxdesk.conversation.requests import ToolSpec
from muxdesk.providers.json_values import Json
from muxdesk.providers.media import data_of
from muxdesk.providers.plan import Plan

PDF = "application/pdf"
# Anthropic rejects these, so whoever reads the answer has to check them.
_BOUNDS = {
    "minimum",
    "maximum",
    "exclusiveMinimum",
    "exclusiveMaximum",
    "multipleOf",
    "minLength",
    "maxLength",
    "minItems",
    "maxItems",
}


def misplaced(part: Part) -> TypeError:
    """For a part that `project` never puts there. Leaving it out would hide the bug."""
    return TypeError(f"A part of kind {part.kind} cannot be sent in this place")


def data_url(image: Image) -> str:
    return f"data:{image.media_type};base64,{image.data}"


def pdf_file(document: Attachment) -> Json:
    # OpenAI tells the format by the name.
    name = well_formed(PurePath(document.name).stem)
    return {"filename": f"{name}.pdf", "file_data": f"data:{PDF};base64,{data_of(document)}"}


def function(tool: ToolSpec) -> Json:
    # Strict mode is Responses' default, and would forbid optional arguments.
    described = {"name": tool.name, "description": tool.description}
    return {**described, "parameters": tool.parameters, "strict": False}


def template_thinking(plan: Plan) -> Json:
    """llama.cpp heeds only this, whichever protocol it is spoken to in."""
    thinks = plan.level != "off"
    effort = {"reasoning_effort": plan.effort} if thinks else {}
    return {"chat_template_kwargs": {"enable_thinking": thinks, **effort}}


def named_schema(schema: Mapping[str, Any]) -> Json:
    return {"name": "answer", "schema": enforceable(schema), "strict": True}


def enforceable(schema: Mapping[str, Any]) -> Json:
    """The schema as all providers take it: closed objects, nothing optional, no bounds."""
    result = {name: value for name, value in schema.items() if name not in _BOUNDS}
    for name in result.keys() & {"properties", "$defs"}:
        result[name] = {key: enforceable(each) for key, each in result[name].items()}
    if "items" in result:
        result["items"] = enforceable(result["items"])
    if "anyOf" in result:
        result["anyOf"] = [enforceable(each) for each in result["anyOf"]]
    if result.get("type") == "object":
        result |= {"additionalProperties": False, "required": list(result.get("properties", ()))}
    return result
