"""Puts a server's form, or its wish to open a page, to the user as one question after another."""

import math
import re
from collections.abc import Mapping
from typing import Any

from muxdesk.base.browser import open_in_browser
from muxdesk.tools.mcp.replies import Ask

OPEN, ACCEPT, DECLINE = "Open in the browser", "Accept", "Decline"
_MAX_FIELDS = 40
_MAX_TEXT = 2000
_FORMATS = {
    "email": (r"[^@\s]+@[^@\s]+", "an email address"),
    "uri": (r"[A-Za-z][\w+.-]*:\S+", "an address such as https://example.com"),
    "date": (r"\d{4}-\d\d-\d\d", "a date such as 2026-01-31"),
    "date-time": (r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\S+", "a time such as 2026-01-31T09:00:00Z"),
}


async def elicit(server: str, request: Mapping[str, Any], ask: Ask) -> dict[str, Any]:
    """Takes and returns the protocol's JSON."""
    message = str(request.get("message", ""))[:_MAX_TEXT]
    if request.get("mode") == "url":
        opened = await offer_page(server, str(request.get("url", "")), message, ask)
        return {"action": "accept" if opened else "decline"}
    heading, schema = f"The MCP server {server} asks: {message}", request.get("requestedSchema", {})
    fields, required = schema.get("properties") or {}, schema.get("required") or ()
    if not fields:
        accepted = await ask(heading, (ACCEPT, DECLINE)) == ACCEPT
        return {"action": "accept", "content": {}} if accepted else {"action": "decline"}
    content: dict[str, Any] = {}
    for number, (name, field) in enumerate(list(fields.items())[:_MAX_FIELDS], 1):
        count = f" ({number} of {len(fields)})" if len(fields) > 1 else ""
        label = _label(name, field, name in required)
        value = await _fill_in(f"{heading}\n\n{label}{count}", field, ask)
        if value is not None:
            content[name] = value
        elif name in required:
            break
    complete = content and all(name in content for name in required)
    return {"action": "accept", "content": content} if complete else {"action": "decline"}


async def offer_page(server: str, url: str, reason: str, ask: Ask) -> bool:
    """The user sees the whole address first. Anything but a web page is refused."""
    if not re.fullmatch(r"https?://[!-~]+", url, re.IGNORECASE):
        return False
    question = f"The MCP server {server} asks you to open a page: {reason}\n\n{url}"
    if await ask(question, (OPEN, DECLINE)) != OPEN:
        return False
    await open_in_browser(url)
    return True


def _label(name: str, field: Mapping[str, Any], required: bool) -> str:
    words = [f"{field.get('title') or name}{'' if required else ' (optional)'}"]
    if field.get("description"):
        words.append(str(field["description"])[:_MAX_TEXT])
    if field.get("type") == "array":
        words.append("Pick one, or type several with commas between.")
    return ". ".join(words)


async def _fill_in(question: str, field: Mapping[str, Any], ask: Ask) -> object:
    """Asks until the answer fits. None if it is skipped."""
    options = _options(field.get("items") or field)
    default = field.get("default")
    suggested = () if options or default in (None, "") else (str(default),)
    problem = ""
    while (answer := await ask(question + problem, (*options, *suggested))) is not None:
        try:
            return _value(answer.strip(), field, options)
        except ValueError as error:
            problem = f"\n\nThat must be {error}."
    return None


def _options(field: Mapping[str, Any]) -> dict[str, Any]:
    """Each value by its label."""
    if field.get("type") == "boolean":
        return {"Yes": True, "No": False}
    values = field.get("enum") or []
    pairs = list(zip(field.get("enumNames") or values, values, strict=False))
    titled = field.get("oneOf") or field.get("anyOf") or []
    pairs += [
        (each.get("title", each["const"]), each["const"]) for each in titled if "const" in each
    ]
    return {str(label): value for label, value in pairs}


def _value(answer: str, field: Mapping[str, Any], options: Mapping[str, Any]) -> object:
    kind = field.get("type")
    if kind == "array":
        words = [answer] if answer in options else [each.strip() for each in answer.split(",")]
        values = list(dict.fromkeys(_value(each, {}, options) for each in words if each))
        _check_range(len(values), field.get("minItems"), field.get("maxItems"), " of them")
        return values
    if options:
        for label, value in options.items():
            if answer == label or answer.casefold() in (label.casefold(), str(value).casefold()):
                return options.get(answer, value)
        raise ValueError("one of the choices")
    if kind in ("number", "integer"):
        number = _number(answer, whole=kind == "integer")
        _check_range(number, field.get("minimum"), field.get("maximum"), "")
        return number
    _check_range(len(answer), field.get("minLength"), field.get("maxLength"), " characters long")
    pattern, example = _FORMATS.get(str(field.get("format")), (r"(?s).*", ""))
    if not re.fullmatch(pattern, answer):
        raise ValueError(example)
    return answer


def _number(answer: str, *, whole: bool) -> float:
    try:
        number = int(answer) if whole or answer.isdigit() else float(answer)
        if math.isfinite(number):
            return number
    except (ValueError, OverflowError):
        pass
    raise ValueError("a whole number" if whole else "a number")


def _check_range(amount: float, low: float | None, high: float | None, unit: str) -> None:
    if low is not None and amount < low:
        raise ValueError(f"at least {low:g}{unit}")
    if high is not None and amount > high:
        raise ValueError(f"at most {high:g}{unit}")
