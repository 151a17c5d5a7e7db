import pytest

from muxdesk.base.errors import MuxdeskError
from muxdesk.protocol.mcp import McpPrompt
from muxdesk.tools.mcp.elicitation import OPEN, elicit
from muxdesk.tools.mcp.prompts import prompt_arguments

TITLED = [{"const": "r", "title": "Red"}, {"const": "g", "title": "Green"}]
REVIEW = McpPrompt("s", "review", "", (("product", True), ("tone", False)))


async def answered(request, *answers):
    left = list(answers)

    async def ask(text, choices):
        return left.pop(0)

    result = await elicit("s", request, ask)
    assert not left
    return result


@pytest.mark.parametrize(
    ("field", "answers", "value"),
    [
        ({"type": "boolean"}, ["maybe", "no"], False),
        ({"type": "number", "maximum": 5}, ["nan", "6", "2.5"], 2.5),
        ({"type": "integer"}, ["1.5", " 0 "], 0),
        ({"type": "string", "format": "email"}, ["me", "me@a.test"], "me@a.test"),
        ({"type": "string", "oneOf": TITLED}, ["Green"], "g"),
        ({"type": "string", "enum": ["a"], "enumNames": ["First"]}, ["First"], "a"),
        ({"type": "array", "items": {"anyOf": TITLED}, "minItems": 2}, ["r", "red, g"], ["r", "g"]),
    ],
)
async def test_a_field_is_asked_until_the_answer_fits(field, answers, value):
    schema = {"properties": {"x": field, "optional": {"type": "string"}}, "required": ["x"]}
    result = await answered({"requestedSchema": schema}, *answers, None)
    assert result == {"action": "accept", "content": {"x": value}}


async def test_a_form_without_fields_is_a_confirmation():
    assert (await answered({"requestedSchema": {}}, "Accept"))["action"] == "accept"
    assert (await answered({"requestedSchema": {}}, "no, don't"))["action"] == "decline"


async def test_only_a_web_page_is_offered():
    assert (await answered({"mode": "url", "url": "https://a.test"}, OPEN))["action"] == "accept"
    for url in ("file:///etc/hosts", "https://a.test/\u202emoc.b", "--help"):
        assert (await answered({"mode": "url", "url": url}))["action"] == "decline"


@pytest.mark.parametrize(
    ("typed", "expected"),
    [
        ("tea", {"product": "tea"}),
        ('"green tea" dry, isn\'t it?', {"product": "green tea", "tone": "dry, isn't it?"}),
        ("tone=dry green tea", {"product": "green tea", "tone": "dry"}),
        ("a=b", {"product": "a=b"}),
    ],
)
def test_a_prompts_arguments(typed, expected):
    assert prompt_arguments(REVIEW, typed) == expected


def test_a_missing_argument_is_named():
    with pytest.raises(MuxdeskError, match=r"needs product: product \[tone\]"):
        prompt_arguments(REVIEW, "tone=dry")
