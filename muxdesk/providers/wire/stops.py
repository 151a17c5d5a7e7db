"""Why a reply ended. The reasons are an open set, and each server spells them its own way."""

import re

from muxdesk.conversation.requests import WINDOW_FULL
from muxdesk.providers.errors import GarbledReplyError, StreamError
from muxdesk.providers.wire.reply_builder import ReplyBuilder

_FINISHED = re.compile(r"stop|stop_sequence|end|end_turn|eos|eos_token|completed?|finished")
_CALLED = re.compile(r"tool_calls?|tool_use|function_calls?")
_CUT_OFF = re.compile(r"length|max_(\w+_)?tokens|context_window")
_BROKEN_CALL = re.compile(r"malformed|(unexpected|too_many)_tool_call|function_call_filter")
_WITHHELD = re.compile(
    r"refusal|content_filter|safety|recitation|blocklist|prohibited|spii|sensitive|guardrail"
)
_FAILED = re.compile(r"error|abort|cancel|timeout|insufficient_system_resource|failed")


def note_stop(builder: ReplyBuilder, reason: str) -> None:
    """Raises if the reply is to be thrown away and asked for again."""
    word = re.sub(r"[ -]", "_", reason.strip().lower())
    if _BROKEN_CALL.search(word):
        raise GarbledReplyError(f"could not put a tool call together ({reason[:80]})")
    if _WITHHELD.search(word):
        builder.stop = "refusal"
        if word not in ("refusal", "content_filter"):
            builder.warn(f"The provider stopped this reply with “{reason[:80]}”.")
    elif _FAILED.search(word):
        raise StreamError({"message": f"The reply ended in {reason}"})
    elif _CUT_OFF.search(word):
        builder.stop = "length"
        if "context_window" in word or word == "model_length":
            builder.warn(WINDOW_FULL)
    else:
        # A second, blander reason must not hide the first.
        builder.stop = builder.stop or "end"
        builder.promises_calls |= bool(_CALLED.fullmatch(word))
        if not (_FINISHED.fullmatch(word) or _CALLED.fullmatch(word)):
            builder.warn(
                f"This reply may be incomplete: it ended with “{reason[:80]}”, "
                "which muxdesk does not know."
            )
