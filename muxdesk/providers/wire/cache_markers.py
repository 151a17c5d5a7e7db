"""Claude caches a prompt only up to a marker, and servers differ in where they take one."""

from muxdesk.providers.json_values import Json
from muxdesk.providers.plan import Plan

_MARKER = {"cache_control": {"type": "ephemeral"}}


def with_cache_markers(body: Json, plan: Plan) -> Json:
    """Changes `body`, which must be fresh."""
    if not (plan.request.cache_key and plan.profile.marks_cache):
        return body
    # A marker of its own keeps the tools and the system prompt cached across a compaction.
    for block in body.get("system", ()):
        block.update(_MARKER)
    if marks_blocks(plan) and (messages := body.get("messages")):
        for message in [each for each in messages[:1] if each["role"] == "system"] + messages[-1:]:
            if isinstance(message["content"], str):
                message["content"] = [{"type": "text", "text": message["content"]}]
            message["content"][-1].update(_MARKER)
    return body if plan.profile.cache_marker == "block" else _MARKER | body


def marks_blocks(plan: Plan) -> bool:
    """If so, the last message of one request is written differently in the next."""
    profile = plan.profile
    return profile.marks_cache and profile.cache_marker != "request" and not profile.plain_content
