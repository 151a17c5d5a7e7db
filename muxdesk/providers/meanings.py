"""What a server's error means: by its code if it has one that is known, else by its wording."""

import re
from typing import Literal

from muxdesk.conversation.failures import FailureKind

# Finer than the kind of failure, where that changes the advice or the repair.
Cause = Literal[
    "",
    "workspace",
    "daily",
    "capped",
    "policy",
    "misaligned",
    "retention",
    "memory",
    "no_api",
    "no_tools",
    "blind",
    "media",
    "garbled",
    "lost_call",
    "unreachable",
]
Meaning = tuple[FailureKind, Cause]


def any_of(*patterns: str) -> re.Pattern[str]:
    return re.compile("|".join(patterns), re.IGNORECASE)


_BY_CODE: tuple[tuple[re.Pattern[str], Meaning], ...] = (
    (any_of(r"authentication_error|invalid_api_key|api_key_invalid"), ("auth", "")),
    (any_of(r"spend_limit|hard_limit|budget_exceeded"), ("quota", "capped")),
    (any_of(r"insufficient_quota|credit_balance|billing_"), ("quota", "")),
    (any_of(r"PerDay"), ("quota", "daily")),
    (any_of(r"data_retention"), ("rejected", "retention")),
    (any_of(r"misalignment_policy"), ("rejected", "misaligned")),
    (
        any_of(r"(\b|_)(image|media|document|pdf)(\b|_(?!rate))|invalid_file"),
        ("rejected", "media"),
    ),
    (
        any_of(r"(bio|cyber|content)_policy|content_filter|invalid_prompt|ResponsibleAIPolicy"),
        ("rejected", "policy"),
    ),
    (
        any_of(
            r"(context|prompt|input|request|payload)_?(\w+_)?(too_?(long|large)|overflow)",
            r"(context_?(length|window|size|limit)|\btoken_?limit)_?exceeded|exceed_context_size",
            r"json_values_limit|model_max_prompt_tokens",
        ),
        ("overflow", ""),
    ),
    (any_of(r"invalid_encrypted_content"), ("reasoning_rejected", "")),
    (any_of(r"model_not_found|DeploymentNotFound|unknown_model"), ("model_not_found", "")),
    (
        any_of(r"data_residency|region_not_supported|on_hold|ip_not_in_allowed|geo_required"),
        ("rejected", ""),
    ),
    (any_of(r"request_body_timeout"), ("server", "")),
)

_BAD_KEY = any_of(r"api[_ ]key[_ ](not valid|invalid)")
_QUOTA = any_of(
    r"insufficient[_ ](quota|balance|credits?|funds)|credit balance|usage limits",
    r"out of (credits?|funds)|balance is (too low|exhausted)|\btop[- ]up\b|\brecharge\b",
)
_CAPPED = any_of(
    r"spend(ing)? (limit|cap)|(week|month)ly (usage )?(limit|quota|budget)",
    r"budget (has been |is )(exceeded|exhausted|reached)",
)
_PER_MINUTE = any_of(r"per[- ](min|sec)|\b[TR]PM\b")
_THROTTLED = any_of(
    r"rate.?limit|throttl|resource_exhausted|too many requests|wait before (re)?trying",
    _PER_MINUTE.pattern,
)
_POLICY = any_of(
    r"content (management |usage )?policy|content exists risk|(was|been) flagged",
    r"inappropriate content|content filtering policy",
)
_OVERFLOW = any_of(
    r"context_length_exceeded|maximum (context|prompt|model) length|context length of only",
    r"exceeds? (the )?(available )?context (size|window|limit|length)",
    r"exceeds the maximum number of tokens|>=? n_ctx|`inputs` tokens|range of input length",
)
# Any sentence in which the input is said to be more than something.
_INPUT = (
    r"(?:context|prompt|inputs?|conversation|messages?|request|payload|sequence|history|tokens?)"
)
_BOUND = r"(?:at most|only (?:supports|accepts|allows|takes)|limit(?:ed)?|above|max(?:imum)?|>)"
_TOO_MUCH = any_of(
    rf"\b{_INPUT}\b[^.]{{0,80}}\b(too (long|large|big)|overflow(s|ed)?|(\w*not|\w+n't) fit)",
    r"\b(exceed\w*|over|beyond|(longer|larger|greater|more) than)\b[^.]{0,60}"
    r"(context|window|\btokens?\b|(input|prompt|sequence) (length|size)|max_(seq|model)_len)",
    r"\b(context|prompt|input|sequence|tokens?)\b[^.]{0,60}\bexceed",
    r"too many (input |prompt )?tokens|reduce the length|context (window |size |length )?is full",
    rf"\btokens?\b[^.]{{0,40}}{_BOUND}[^.]{{0,15}}\d{{3}}|{_BOUND}\D{{1,8}}[\d,]{{4,}} tokens",
    r"(context|token) (\w+ )?limit (\w+ ){0,2}reached|out of context|kv cache is full",
    rf"shorten (the|your) {_INPUT}|shorter than the context|too many total text bytes",
    r"context overflow|超[出过].{0,20}(长度|上下文|token)|(长度|上下文).{0,20}超",
)
OUTPUT_LIMIT = any_of(
    r"max_?(new_|output_?|completion_)?tokens|(completion|output) tokens|num_predict"
)
_ONE_FIELD = any_of(OUTPUT_LIMIT.pattern, r"\b(string|array|description|name|ids?|budget_tokens)\b")
_NAMES_INPUT = any_of(r"context|prompt\b|(?<!invalid )\b(inputs?|messages)\b(?![.\[]\d)|total")
# The server's own trouble, which may be put in the words of an overflow or of a bad image.
# Go calls any time-out "context deadline exceeded".
_STRAINED = any_of(
    r"deadline|time[d ]*out|took too long|token has expired|queue|out of memory|memory exceeded",
    r"failed to allocate",
)
# Ollama's, when a model and its window do not fit.
_NO_MEMORY = any_of(
    r"requires more system memory|memory layout cannot be allocated|due to resource limitations",
    r"process has terminated.*(out of memory|allocate|signal: killed)",
)
_REASONING = any_of(
    r"`signature`|thinking` blocks?|expected `thinking`|thought[_ ]signature",
    r"encrypted[_ ]content\b.*\b(verified|decrypt|parsed)|invalid[_ ]encrypted",
    r"required (following|'reasoning') item|items are not persisted|reasoning_content.*passed back",
)
_NO_MODEL = any_of(
    r"model_not_found|not a valid model|(invalid|unknown|no such) model",
    r"\bmodel (\S+ )?(does |was |is )?not (exist|found)",
)
_RETENTION = any_of(r"data[-_ ]retention|\bZDR\b")
_NO_TOOLS = any_of(
    r"(not|n't|that) support (tools?|function call)|requires --(jinja|enable-auto-tool-choice)",
    r"(tools?|tool (use|calling)|function calling) (is|are) (not |un)(supported|enabled|available)",
)
_BLIND = any_of(
    r"(not|n't|that) (support|accept) (image(?! (format|type|/))|vision|multi-?modal)",
    r"(image inputs?|images|vision) (is|are) (not |un)(supported|enabled)|not a multimodal model",
    r"model is text[- ]only|text[- ]only model|\bno vision",
    r"required for image input|unknown variant `image_url`|image_url is only supported",
)
_MEDIUM = r"(?:image|image_url|picture|pdf|document|gif|png|jpe?g|webp)s?"
_TROUBLE = (
    r"(?:invalid|unsupported|corrupt\w*|fail\w*|cannot|can't|could not|unable|unknown"
    r"|bad|broken|malformed|error decoding|not (represent )?(a )?valid"
    r"|not supported|exceed\w*|too (large|small|many|big)|truncated|at most)"
)
_MEDIA = any_of(rf"\b{_MEDIUM}\b.{{0,80}}\b{_TROUBLE}", rf"\b{_TROUBLE}\b.{{0,60}}\b{_MEDIUM}\b")
# Local servers and gateways give the status 500 to what their template or their parser refuses.
_MALFORMED = any_of(
    r"jinja|raise_exception|roles must alternate|system role not supported",
    r"(unknown|unrecogni[sz]ed|unexpected|unsupported) (field|param|argument|keyword|property)",
    r"does not support param",
)
_TRANSIENT = any_of(r"overloaded|server_error|api_error|timeout_error")
_DAILY = any_of(r"per[- ]day|daily")


def meaning_of(
    status: int, codes: str, said: str, *, about_a_model: bool, names_a_wait: bool
) -> Meaning:
    """An error that came as an event has the status 200."""
    if "anthropic-workspace-id" in said.lower():
        return "setup", "workspace"
    if status == 401:
        return "auth", ""
    for code, meaning in _BY_CODE:
        if code.search(codes):
            return meaning
    if _BAD_KEY.search(said):
        return "auth", ""
    is_throttled = status == 429 or _THROTTLED.search(f"{codes} {said}")
    # A limit that passes by itself often comes with an offer of more for money.
    passes = is_throttled and (names_a_wait or _PER_MINUTE.search(said))
    if _CAPPED.search(said) and not passes:
        return "quota", "capped"
    if status == 402 or (_QUOTA.search(said) and not passes):
        return "quota", ""
    # A request above the whole allowance for a minute would be refused after any wait.
    if "Request too large for" in said:
        return "overflow", ""
    if is_throttled:
        is_final = _DAILY.search(said) and not names_a_wait
        return ("quota", "daily") if is_final else ("rate_limit", "")
    return _by_wording(said) or _by_status(status, f"{codes} {said}", about_a_model)


def _by_wording(said: str) -> Meaning | None:
    if _OVERFLOW.search(said):
        return "overflow", ""
    if _REASONING.search(said):
        return "reasoning_rejected", ""
    if _NO_MEMORY.search(said):
        return "server", "memory"
    if _STRAINED.search(said):
        return None
    causes: dict[Cause, re.Pattern[str]] = {
        "retention": _RETENTION,
        "no_tools": _NO_TOOLS,
        "blind": _BLIND,
        "media": _MEDIA,
        "policy": _POLICY,
        "": _MALFORMED,
    }
    if _NO_MODEL.search(said):
        return "model_not_found", ""
    for cause, wording in causes.items():
        if wording.search(said):
            return "rejected", cause
    is_one_field = _ONE_FIELD.search(said) and not _NAMES_INPUT.search(said)
    return ("overflow", "") if _TOO_MUCH.search(said) and not is_one_field else None


def _by_status(status: int, clues: str, about_a_model: bool) -> Meaning:
    if status == 413:
        return "overflow", ""
    if status == 404 and about_a_model and re.search(r"(?i)model|no endpoints found", clues):
        return "model_not_found", ""
    if status in (404, 405):
        return "setup", "no_api"
    if status == 403:
        return "auth", ""
    if status == 200:
        return "rejected" if "invalid" in clues and not _TRANSIENT.search(clues) else "server", ""
    return "server" if status >= 500 or status in (408, 409) else "rejected", ""
