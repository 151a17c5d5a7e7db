"""Everything that decides how one model is spoken to. The defaults are safe for any model."""

from collections.abc import Mapping
from dataclasses import fields
from typing import Any, Literal, get_args, get_origin

from muxdesk.base.records import record
from muxdesk.conversation.thinking import LEVELS, ThinkingLevel
from muxdesk.providers.optional_fields import OPTIONAL_FIELDS

# How a thinking level is spelt in a request.
Control = Literal["none", "adaptive", "budget", "effort", "template", "deepseek", "openrouter"]
# Some of a Profile's fields, by name.
Facts = dict[str, Any]
ASSUMED_WINDOW = 32_768
_ASSUMED_OUTPUT = 8192
# Below this, the prompt and the tools leave little room for any work.
SMALL_WINDOW = 16_000


@record
class Profile:
    # 0 until someone has reported it.
    context_window: int = 0
    # The most that the model can take, whatever window is asked for. 0 is unknown.
    trained_window: int = 0
    # 0 leaves it to the window.
    max_output_tokens: int = 0
    levels: tuple[ThinkingLevel, ...] = ("off",)
    control: Control = "none"
    # What the server calls these two levels.
    off: str = "none"
    xhigh: str = "xhigh"
    accepts_images: bool = False
    accepts_documents: bool = False
    accepts_tools: bool = True
    structured_output: bool = True
    prefix_bound: bool = False
    thinks_with_tools: bool = True
    summarises_thinking: bool = True
    signs_calls: bool = False
    marks_cache: bool = False
    # Whether the marker goes on the request as a whole, or on its last block.
    cache_marker: Literal["request", "block", "both"] = "request"
    limit_field: Literal["max_tokens", "max_completion_tokens"] = "max_tokens"
    # Claude's notes between calls are asked for, in place of summaries of its reasoning.
    shows_notes: bool = False
    streams_arguments: bool = False
    # Anthropic's header, if the SDK's own is too new for the server.
    api_version: str = ""
    temperature: float | None = None
    top_p: float | None = None
    # Ollama's own API takes the place of Chat Completions.
    ollama_api: bool = False
    # What some servers insist on.
    takes_empty_schemas: bool = True
    takes_system_prompt: bool = True
    short_call_ids: bool = False
    alternates_roles: bool = False
    plain_content: bool = False
    # Optional fields that the server refuses, and the keys of media that it could not read.
    omit: tuple[str, ...] = ()
    unreadable: tuple[str, ...] = ()
    # The known model that this deployment serves.
    same_as: str = ""
    # US dollars for a million tokens. Without the first two, the price list decides.
    input_price: float | None = None
    output_price: float | None = None
    cached_price: float | None = None
    cache_write_price: float | None = None
    # A request with more input than this costs more for every token. 0 is no such step.
    price_tier_tokens: int = 0
    # How long an unused prompt cache lasts. 0 is unknown.
    cache_secs: int = 0
    # Its provider searches the web for it, at this many dollars a search.
    searches: bool = False
    search_price: float = 0.01

    @property
    def output_limit(self) -> int:
        return self.max_output_tokens or max(_ASSUMED_OUTPUT, self.context_window // 2)

    def effort(self, level: ThinkingLevel) -> str:
        return {"off": self.off, "xhigh": self.xhigh}.get(level, level)


_TYPES = {each.name: each.type for each in fields(Profile)}


def checked_facts(plain: Mapping[str, object]) -> tuple[Facts, list[str]]:
    """The facts that are valid, and what is wrong with each of the others."""
    facts, problems = {}, []
    for name, value in plain.items():
        try:
            facts[name] = _checked(name, value)
        except ValueError as error:
            problems.append(f"{name} {error}")
    return facts, problems


def _checked(name: str, value: object) -> object:
    kind = _TYPES.get(name)
    if kind is None:
        raise ValueError(f"is not one of {', '.join(_TYPES)}")
    if name == "levels":
        given = {str(each).strip().lower() for each in value} if isinstance(value, list) else set()
        if not given or not given <= set(LEVELS):
            raise ValueError(f"must be a list of some of {', '.join(LEVELS)}")
        return tuple(level for level in LEVELS if level in given)
    if get_origin(kind) is tuple:
        if not (isinstance(value, list) and all(isinstance(each, str) for each in value)):
            raise ValueError("must be a list of names")
        if name == "omit" and not set(value) <= set(OPTIONAL_FIELDS):
            raise ValueError(f"must be a list of some of {', '.join(OPTIONAL_FIELDS)}")
        return tuple(value)
    if get_origin(kind) is Literal:
        if (choice := str(value).strip().lower()) not in get_args(kind):
            raise ValueError(f"must be one of {', '.join(get_args(kind))}")
        return choice
    if kind is int:
        if type(value) is not int or value <= 0:
            raise ValueError("must be a whole number above 0")
    elif kind in (bool, str):
        if type(value) is not kind:
            raise ValueError("must be true or false" if kind is bool else "must be text")
    elif isinstance(value, bool) or not isinstance(value, int | float) or not 0 <= value < 1e9:
        raise ValueError("must be a number, 0 or above")
    return value
