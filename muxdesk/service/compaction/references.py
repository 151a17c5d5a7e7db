"""What must survive a compaction exactly, and so is not left to a model: ids, words and skills."""

from collections.abc import Iterator, Sequence

from muxdesk.base.labels import short_line
from muxdesk.conversation.history import InContext, in_context
from muxdesk.conversation.masking import as_sent
from muxdesk.conversation.messages import Message, Remark
from muxdesk.conversation.parts import Attachment
from muxdesk.conversation.repair import clip_middle
from muxdesk.conversation.tokens import text_tokens
from muxdesk.protocol.context import SKILL_HEADING
from muxdesk.service.runtime import Runtime

_RECENT_LOGS = 10
_RECENT_STEERING = 3
_SEARCH_HINT = (
    "Whatever the summary leaves out is still there: search_history finds it. "
    "Read a file again before you rewrite it."
)
_LOGS_HEADING = "Recent logs, which read_log can show:"
_REQUEST_HEADING = "The user's latest message, word for word:"
_STEERING_HEADING = "While you worked, the user added:"
_SKILL = "skill:"


async def references(
    runtime: Runtime,
    history: Sequence[Message],
    older: Sequence[Message],
    tail: Sequence[Message],
    can_search: bool,
) -> str:
    sections = [_SEARCH_HINT] * can_search
    jobs = runtime.toolbox.jobs()
    if running := [job for job in jobs if job.status == "running"]:
        lines = (f"- bash:{j.process_id}, log {j.log_id}: {_one_line(j.name)}" for j in running)
        sections.append("\n".join(["Tasks running when the summary was written:", *lines]))
    if logs := _recent_logs(history, older):
        sections.append("\n".join([_LOGS_HEADING, *logs]))
    kept = {message.id for message in tail}
    said = [each for each in await _said_in_this_turn(runtime) if each.text and each.id not in kept]
    for each in said:
        heading = _REQUEST_HEADING if each.starts_turn else _STEERING_HEADING
        sections.append(f"{heading}\n{clip_middle(as_sent(each).text, 1500)}")
    return "\n\n".join(sections)


async def _said_in_this_turn(runtime: Runtime) -> list[Message]:
    """In a long turn it lies behind an earlier summary."""
    said: list[Message] = []
    async for message in runtime.core.journal.newest_first(runtime.session_id):
        if message.starts_turn:
            return [message, *reversed(said)]
        if message.role == "user" and len(said) < _RECENT_STEERING:
            said.append(message)
    return said[::-1]


def _recent_logs(history: Sequence[Message], older: Sequence[Message]) -> list[str]:
    previous = in_context(history).compaction
    references = previous.compaction.references if previous and previous.compaction else ""
    # Those listed by the last summary are still recent if few commands have run since.
    carried = references.partition(_LOGS_HEADING + "\n")[2].partition("\n\n")[0]
    lines = carried.splitlines()
    arguments = {}
    for message in older:
        arguments.update({call.id: call.arguments for call in message.calls})
        lines += [
            f"- {result.log_id}: {result.name} {_one_line(arguments.get(result.call_id, ''))}"
            for result in message.results
            if result.log_id
        ]
    return lines[-_RECENT_LOGS:]


def _one_line(text: str) -> str:
    return short_line(text, 100)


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
