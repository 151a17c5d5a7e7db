"""Keeps the skills that were loaded, word for word, when their messages are summarised."""

from collections.abc import Iterator, Sequence

from muxdesk.conversation.history import InContext
from muxdesk.conversation.messages import Message, Remark
from muxdesk.conversation.parts import Attachment
from muxdesk.conversation.tokens import text_tokens
from muxdesk.protocol.context import SKILL_HEADING

_SKILL = "skill:"


def kept_skills(
    context: InContext, cut: int, turn_id: str, tokens: int
) -> tuple[Remark, ...] | None:
    """The latest come first for the room. A custom command is kept only while its turn lasts."""
    previous = context.compaction and context.compaction.compaction
    earlier = (previous.skills if previous else None) or ()
    older, tail = context.messages[:cut], context.messages[cut:]
    still_seen = {each.topic for each in _loaded(tail)}
    kept: dict[str, Remark] = {}
    for each in reversed([*earlier, *_loaded(older)]):
        is_skill = each.topic.startswith(_SKILL)
        if (
            each.topic in kept
            or each.topic in still_seen
            or not (is_skill or each.topic == turn_id)
        ):
            continue
        if text_tokens(each.text) <= tokens:
            tokens -= text_tokens(each.text)
            kept[each.topic] = each
        elif is_skill:
            text = (
                f"The skill {each.topic.removeprefix(_SKILL)} was in use. Load it again if needed."
            )
            kept[each.topic] = Remark(each.topic, text)
    return tuple(reversed(kept.values())) or None


def _loaded(messages: Sequence[Message]) -> Iterator[Remark]:
    for message in messages:
        for result in message.results:
            if result.details and "skill" in result.details:
                yield Remark(f"{_SKILL}{result.details['skill']}", result.content)
        for part in message.parts:
            if isinstance(part, Attachment) and part.name == f"/{part.command}":
                is_skill = part.text.startswith(SKILL_HEADING.format(part.command))
                yield Remark(f"{_SKILL}{part.command}" if is_skill else message.id, part.as_text)
