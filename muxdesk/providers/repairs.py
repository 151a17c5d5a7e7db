"""Finds a form of a rejected request that its server takes.

A repair is a guess until a request succeeds with it. One that leaves the error as it was is
withdrawn before the next is tried, so that only what helped is remembered.
"""

import json
import re
from collections.abc import Callable, Iterator
from dataclasses import field
from itertools import pairwise

from muxdesk.base.records import record
from muxdesk.conversation.parts import Image
from muxdesk.conversation.thinking import LEVELS
from muxdesk.providers.catalog.lessons import counted_input
from muxdesk.providers.catalog.profile import ASSUMED_WINDOW, Facts
from muxdesk.providers.errors import ProviderError
from muxdesk.providers.json_values import Json, follow
from muxdesk.providers.meanings import OUTPUT_LIMIT, any_of
from muxdesk.providers.media import Medium, data_of, media_in, media_key
from muxdesk.providers.optional_fields import fields_in
from muxdesk.providers.plan import LEAST_ROOM, Plan, Room
from muxdesk.providers.wire.cache_markers import marks_blocks

MAX_REPAIRS = 8
_MAX_TRIED_ALONE = 3
_LEAST_AFFORDABLE = 1024
_FALLBACK_WINDOWS = (32_768, 16_384, 8192, 4096)

_AFFORDABLE = re.compile(r"(?:afford|covers only|enough for) (\d{1,9})")
_TOO_HIGH = any_of(
    r"too (large|high|big)|exceed|range|at most|must be|maximum|[<>]|up to|limit|above|capped",
    r"(less|more|greater|larger|higher) than|between",
)
# What an error may name in place of the field that is sent.
_ALSO_CALLED = {"chat_template_kwargs": "chat_template", "stream_options": "include_usage"}
_UNWANTED = any_of(
    r"unknown|unrecogni[sz]ed|unsupported|not (currently )?(supported|permitted|allowed|accepted)",
    r"extra|unexpected|additional propert|does not support|cannot find|invalid",
)
_THINKING_TYPE = any_of(r"thinking\W+type|adaptive thinking|input tag 'adaptive'|budget_tokens")
_THINKING_OPTION = any_of(
    r"reasoning[_. ]?effort|reasoning value|support (thinking|reasoning)|reasoning is mandatory",
    r"thinking cannot be|support effort",
)
_SUPPORTED = any_of(
    r"\b(?:(?:supported|valid|allowed) (?:values|levels|efforts)|one of|must be|should be)(.*)"
)
_THINKING_NEEDED = any_of(r"mandatory|cannot be (disabled|turned off)")
_SCHEMA_OPTION = any_of(
    r"response_format|json_schema|text\.format|output_config\.format|structured output"
)
_CALL_ID = any_of(
    r"(tool|call|use)s?[_ .]?(\[?\d+\]?\.)?(ids?|identifiers?)\b",
    r"\b(ids?|identifiers?) (of|for|in) (\w+ )?(tool|function)",
)
_ROLE_ORDER = any_of(r"\broles?\b|alternat|consecutive|message order")
_SYSTEM_ROLE = any_of(r"\b(system|developer)\b")
_CONTENT_FORM = any_of(r"content\b.*\b(string|str|null|none)\b|concatenate (str|list)")
# The last version before the SDK's, which older models on Bedrock and many gateways stop at.
_OLDER_VERSION = "2023-06-01"


@record
class Repair:
    # What the user is told, if it makes a difference to them.
    warning: str = ""
    facts: Facts = field(default_factory=dict)
    # It holds for this request alone.
    room: Room | None = None


class Repairs:
    """Those that one request has been through."""

    def __init__(
        self, make_plan: Callable[[Facts, Room], Plan], make_body: Callable[[Plan], Json]
    ) -> None:
        self._make_plan = make_plan
        self._make_body = make_body
        self._kept: list[Repair] = []
        self._tried: set[int] = set()
        self._last_said: str | None = None
        self.plan = make_plan({}, Room())

    @property
    def facts(self) -> Facts:
        return _facts(self._kept)

    @property
    def warnings(self) -> list[str]:
        return [repair.warning for repair in self._kept if repair.warning]

    def mend(self, error: ProviderError, *, keeps_crashing: bool = False) -> bool:
        """True if `plan` is now one that has not been tried and may well succeed."""
        is_mendable = error.failure.kind in ("rejected", "overflow", "quota")
        if not (is_mendable or keeps_crashing or error.cause == "no_api"):
            return False
        self._tried.add(self._identity(self.plan))
        if len(self._tried) > MAX_REPAIRS:
            return False
        kept, plan = self._kept, self.plan
        # A lack of memory is the same error, whatever figures come with it.
        said = error.cause if error.cause == "memory" else error.said
        if said == self._last_said:
            kept = kept[:-1]
            plan = self._plan_with(kept)
        for repair in _candidates(error, plan, self._make_body(plan)):
            revised = self._plan_with([*kept, repair])
            if self._identity(revised) not in self._tried:
                self._kept, self.plan, self._last_said = [*kept, repair], revised, said
                return True
        return False

    def _plan_with(self, repairs: list[Repair]) -> Plan:
        rooms = [repair.room for repair in repairs if repair.room]
        return self._make_plan(_facts(repairs), rooms[-1] if rooms else Room())

    def _identity(self, plan: Plan) -> int:
        return hash((json.dumps(self._make_body(plan), default=dict), plan.profile.api_version))


def _facts(repairs: list[Repair]) -> Facts:
    return {name: value for repair in repairs for name, value in repair.facts.items()}


def _candidates(error: ProviderError, plan: Plan, body: Json) -> Iterator[Repair]:
    """Likeliest first."""
    if error.failure.kind == "quota":
        yield from _affordable(error.said)
    elif error.failure.kind == "overflow":
        yield from _less_room(error, plan)
    elif error.failure.kind == "server":
        if error.cause == "memory" and plan.profile.ollama_api:
            yield from _smaller_windows(plan)
        if unanswered := _unanswered_media(plan):
            yield _leaving_out(unanswered, plan)
    elif error.cause == "no_api":
        yield _COMPATIBLE_API
    elif error.cause == "blind":
        yield Repair(f"{plan.model} cannot see images, so they are left out.")
    elif error.cause == "media":
        yield from _without_media(error, plan, body)
    elif not error.cause:
        said = f"{error.said} {error.param}"
        yield from _options(said, plan)
        yield from _output_cap(said, plan)
        yield from _without_fields(error, plan, body)
        yield from _history_forms(said, plan)
        yield from _guesses(plan)


def _affordable(said: str) -> Iterator[Repair]:
    """OpenRouter checks the credit against the longest reply that is allowed."""
    if (found := _AFFORDABLE.search(said)) and (tokens := int(found[1])) >= _LEAST_AFFORDABLE:
        warning = f"Your credit is running low, so this reply was limited to {tokens:,} tokens."
        yield Repair(warning, room=Room(most_output=tokens))


def _less_room(error: ProviderError, plan: Plan) -> Iterator[Repair]:
    """Some servers count the room for the answer, and the input alone may fit."""
    counted = counted_input(error)
    if counted and "at least" in error.said:
        # vLLM stops counting once it is over, so the true size is unknown.
        yield Repair(room=Room(counted, max(plan.max_tokens // 4, LEAST_ROOM)))
    elif counted:
        yield Repair(room=Room(counted))
    elif error.context_window and OUTPUT_LIMIT.search(error.said):
        # The window has just been learnt, and any new plan is fitted to it.
        yield Repair()


def _smaller_windows(plan: Plan) -> Iterator[Repair]:
    for window in _FALLBACK_WINDOWS:
        if window < (plan.profile.context_window or ASSUMED_WINDOW):
            warning = (
                f"Ollama has too little memory for a larger window, so {plan.model} gets "
                f"{window:,} tokens. To get more, free some memory and restart muxdesk."
            )
            yield Repair(warning, {"context_window": window})


def _options(said: str, plan: Plan) -> Iterator[Repair]:
    profile = plan.profile
    if "anthropic-version" in said.replace("_", "-"):
        yield Repair(
            f"The server gets version {_OLDER_VERSION} of the API.", {"api_version": _OLDER_VERSION}
        )
    if "reasoning summaries" in said or "reasoning.summary" in said:
        warning = "This account gets no summaries of the reasoning, so none is shown."
        yield Repair(warning, {"summarises_thinking": False})
    if profile.limit_field in said and _UNWANTED.search(said):
        others = {"max_tokens", "max_completion_tokens"} - {profile.limit_field}
        if "max_completion_tokens" in said:
            yield Repair(facts={"limit_field": others.pop()})
    if plan.schema is not None and _SCHEMA_OPTION.search(said):
        yield Repair(facts={"structured_output": False})
    if profile.control in ("adaptive", "budget") and _THINKING_TYPE.search(said):
        yield from _claude_thinking(plan)
    elif profile.ollama_api and "think value" in said:
        # Older versions take a level for gpt-oss alone.
        yield Repair(facts={"control": "template", "levels": ("off", "medium")})
    elif _THINKING_OPTION.search(said):
        yield from _thinking_levels(said, plan)


def _claude_thinking(plan: Plan) -> Iterator[Repair]:
    """A deployment's name does not tell which Claude is behind it."""
    profile = plan.profile
    if plan.level == "off":
        levels = tuple(level for level in profile.levels if level != "off") or ("low",)
        warning = f"{plan.model} cannot stop thinking, so it thinks a little."
        yield Repair(warning, {"control": "adaptive", "levels": levels})
    elif profile.control == "budget":
        yield Repair(f"{plan.model} is given a thinking effort.", {"control": "adaptive"})
    else:
        yield Repair(f"{plan.model} is given a thinking budget.", {"control": "budget"})


def _thinking_levels(said: str, plan: Plan) -> Iterator[Repair]:
    profile = plan.profile
    if "tools" in said.lower():
        yield Repair(f"{plan.model} cannot think while it has tools.", {"thinks_with_tools": False})
    others = tuple(level for level in profile.levels if level != plan.level)
    if listed := _SUPPORTED.search(said):
        named = tuple(level for level in LEVELS if _is_named(profile.effort(level), listed[1]))
        others = named if named and plan.level not in named else others
    if others and (listed or _is_named(plan.effort, said) or _THINKING_NEEDED.search(said)):
        warning = f"{plan.model} has no thinking level “{plan.level}”, so it gets the nearest."
        yield Repair(warning, {"levels": others})
    # Left out, Claude's option means "think", which "off" would misreport.
    elif profile.control not in ("adaptive", "budget"):
        warning = f"{plan.model} takes no thinking level, so none is sent."
        yield Repair(warning, {"levels": ("off",), "control": "none"})


def _output_cap(said: str, plan: Plan) -> Iterator[Repair]:
    if not (OUTPUT_LIMIT.search(said) and _TOO_HIGH.search(said)):
        return
    numbers = (int(each.replace(",", "")) for each in re.findall(r"\d{1,3}(?:,\d{3})+|\d+", said))
    named = [each - ("exclusive" in said) for each in numbers if each < plan.max_tokens]
    for cap in (*sorted(named, reverse=True)[:1], 8192, 4096, 2048):
        if 2 * LEAST_ROOM <= cap < plan.max_tokens:
            warning = f"Replies of {plan.model} are limited to {cap:,} tokens."
            yield Repair(warning, {"max_output_tokens": cap})


def _without_fields(error: ProviderError, plan: Plan, body: Json) -> Iterator[Repair]:
    def is_blamed(name: str) -> bool:
        # A field that is also a plain word needs more evidence.
        is_meant = "_" in name or _UNWANTED.search(error.said)
        is_said = any(_is_named(each, error.said) for each in (name, _ALSO_CALLED.get(name, name)))
        return _is_named(name, error.param) or bool(is_meant and is_said)

    blamed = [name for name in fields_in(body) if is_blamed(name)]
    if "cache_control" in blamed:
        yield from _OTHER_MARKERS
    for names in filter(None, (blamed[:1], blamed)):
        warning = f"The server refuses {' and '.join(names)}, which muxdesk no longer sends."
        if "cache_control" in names:
            warning += " Without a prompt cache, each step can cost ten times as much."
        yield Repair(warning, {"omit": (*plan.profile.omit, *names)})


def _history_forms(said: str, plan: Plan) -> Iterator[Repair]:
    ids = {call.id for message in plan.request.messages for call in message.calls}
    if _CALL_ID.search(said) or not ids.isdisjoint(re.findall(r"[\w-]{6,}", said)):
        yield _SHORT_IDS
    if _SYSTEM_ROLE.search(said) and (_UNWANTED.search(said) or _ROLE_ORDER.search(said)):
        warning = f"{plan.model} takes no system prompt, so that opens the first message."
        yield Repair(warning, {"takes_system_prompt": False})
    if _ROLE_ORDER.search(said):
        yield _ALTERNATING
    if _CONTENT_FORM.search(said):
        yield _PLAIN_CONTENT


def _guesses(plan: Plan) -> Iterator[Repair]:
    """The error names nothing that is known, so whatever is unusual in the request is suspect."""
    messages = plan.request.messages
    if any((a.role, b.role) == ("tool", "user") for a, b in pairwise(messages)):
        yield _ALTERNATING
    if marks_blocks(plan):
        yield from _OTHER_MARKERS
    if unanswered := _unanswered_media(plan):
        yield _leaving_out(unanswered, plan)


def _without_media(error: ProviderError, plan: Plan, body: Json) -> Iterator[Repair]:
    """As few as will do."""
    media = media_in(plan.request.messages)
    blocks = json.dumps([follow(body, path) for path in error.paths], default=dict)
    named = [each for each in media if data_of(each) in blocks]
    unanswered = _unanswered_media(plan)
    # The format that servers most often lack.
    gifs: list[Medium] = [
        each for each in media if isinstance(each, Image) and each.media_type == "image/gif"
    ]
    alone = [[each] for each in reversed((unanswered or media)[-_MAX_TRIED_ALONE:])]
    for suspects in filter(None, (named, gifs, *alone, unanswered, media)):
        yield _leaving_out(suspects, plan)


def _unanswered_media(plan: Plan) -> list[Medium]:
    messages = plan.request.messages
    replies = [index for index, message in enumerate(messages) if message.role == "assistant"]
    return media_in(messages[replies[-1] if replies else 0 :])


def _leaving_out(media: list[Medium], plan: Plan) -> Repair:
    names = ", ".join(dict.fromkeys(each.name or "an image" for each in media))
    is_text = not any(isinstance(each, Image) for each in media)
    outcome = "got the text alone" if is_text else "answered without seeing that"
    warning = f"{plan.model} could not read {names}, and {outcome}."
    return Repair(warning, {"unreadable": (*plan.profile.unreadable, *map(media_key, media))})


def _is_named(name: str, said: str) -> bool:
    """Also in camel case."""
    return bool(re.search(rf"\b{re.escape(name).replace('_', '_?')}\b", said, re.IGNORECASE))


_OTHER_MARKERS = [Repair(facts={"cache_marker": place}) for place in ("block", "request")]
_COMPATIBLE_API = Repair(
    "Ollama's own API, /api/chat, cannot be reached at this address, so muxdesk cannot set the "
    "window. Let your proxy pass /api, or start Ollama with OLLAMA_CONTEXT_LENGTH=32768.",
    {"ollama_api": False},
)
_SHORT_IDS = Repair(
    "The server wants short ids for tool calls, and gets them from now on.",
    {"short_call_ids": True},
)
_ALTERNATING = Repair(
    "The server wants a reply between tool results and your next message, so a line is put there.",
    {"alternates_roles": True},
)
_PLAIN_CONTENT = Repair(
    "The server wants each message as one text, and gets it so from now on.",
    {"plain_content": True},
)
