"""Which part of a branch is still in the model's context, after compactions and their undoing."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial, reduce

from muxdesk.base.fences import fence_for, fenced
from muxdesk.base.records import record
from muxdesk.conversation.masking import after_notice, as_sent, text_after_notice, with_app_texts
from muxdesk.conversation.messages import Message, Notice
from muxdesk.conversation.parts import Text, ToolCall

_SPOKEN = ("user", "assistant", "tool")
_REFUSED_TURN = (
    "[A turn is left out here, because the provider refused it. Tools ran in it, so files may have "
    "changed.]"
)


@record
class InContext:
    # The compaction in force, and its summary as last edited.
    compaction: Message | None
    summary: str
    # The user, assistant and tool messages that go out in full.
    messages: tuple[Message, ...]
    # Reasoning in the messages before this index is gone for good.
    reasoning_from: int
    # The batches of stubs that stand in for parts of those messages.
    shelvings: tuple[Message, ...] = ()


def current_summary(branch: Sequence[Message], compaction_id: str) -> str | None:
    """The summary as last edited, or None if that compaction is undone or not on the branch."""
    for message in reversed(branch):
        if message.id == compaction_id:
            return message.text
        if message.notice and message.notice.compaction_id == compaction_id:
            return message.text if message.notice.kind == "summary_edited" else None
    return None


def context_start(branch: Sequence[Message]) -> int | None:
    """The index before which nothing matters any more. None if only the root ends the context.

    `branch` may be the last stretch of a longer one, so that a long chat need not be read whole.
    """
    index = _compaction_in_force(branch)
    if index is None:
        return None
    compaction = branch[index].compaction
    if compaction is None or compaction.first_kept_id is None:
        return index
    return next((i for i in range(index, -1, -1) if branch[i].id == compaction.first_kept_id), None)


def in_context(branch: Sequence[Message]) -> InContext:
    index = _compaction_in_force(branch)
    compaction = None if index is None else branch[index]
    messages: list[Message] = []
    reasoning_from = turn_start = 0
    shelvings: dict[str | None, Message] = {}
    maskings: list[Notice] = []
    command = None
    for message in branch[context_start(branch) or 0 :]:
        if message.starts_turn:
            turn_start = len(messages)
        if message.stop == "refusal":
            # A provider goes on refusing for as long as it sees that turn.
            messages[turn_start:] = _in_place_of_refused(messages[turn_start:])
            turn_start, reasoning_from = len(messages), min(reasoning_from, len(messages))
        elif message.notice and message.notice.kind == "command":
            command = message
        elif message.role == "tool" and command is not None:
            messages.append(_as_told_by_the_user(command, message))
            command = None
        elif message.role == "tool" and len(messages) == turn_start:
            # Its call is not in the context.
            continue
        elif message.role in _SPOKEN:
            messages.append(as_sent(message))
        elif message.notice and message.notice.kind == "files_reverted":
            messages.append(replace(message, role="user"))
        elif message.notice and message.notice.kind == "reported":
            messages.append(_as_report(message))
        elif message.notice and message.notice.kind == "secrets_masked":
            maskings += [message.notice] if message.notice.text_secrets else []
            messages, reasoning_from = after_notice(messages, message.notice), len(messages)
        elif message.shelving:
            shelvings[message.id], reasoning_from = message, len(messages)
        elif message.notice and message.notice.kind == "shelving_undone":
            shelvings.pop(message.notice.compaction_id, None)
            reasoning_from = len(messages)
        elif message is compaction or (
            message.notice and message.notice.kind == "reasoning_dropped"
        ):
            reasoning_from = len(messages)
    summary = compaction and current_summary(branch, compaction.id)
    context = InContext(
        compaction, summary or "", tuple(messages), reasoning_from, tuple(shelvings.values())
    )
    return reduce(_with_masked_texts, maskings, context)


def after_steps(context: InContext, steps: Sequence[Message]) -> InContext | None:
    """The context of a branch that ended in a result, and then got these messages.

    None unless they are plain replies and results, since anything else may reach back.
    """
    if steps and steps[0].role != "assistant":
        return None
    for message in steps:
        is_special = message.notice or message.compaction or message.stop == "refusal"
        if is_special or message.role not in ("assistant", "tool"):
            return None
    return replace(context, messages=(*context.messages, *map(as_sent, steps)))


def _with_masked_texts(context: InContext, notice: Notice) -> InContext:
    hide = partial(text_after_notice, notice=notice)
    return replace(
        context,
        summary=hide(context.summary),
        compaction=context.compaction and with_app_texts(context.compaction, hide),
        messages=tuple(with_app_texts(each, hide) for each in context.messages),
        shelvings=tuple(with_app_texts(each, hide) for each in context.shelvings),
    )


def _in_place_of_refused(turn: Sequence[Message]) -> list[Message]:
    did_work = any(message.results for message in turn)
    note = (Text(_REFUSED_TURN),)
    return [replace(turn[0], role="user", parts=note, briefing=None)] if did_work else []


def open_calls(branch: Sequence[Message]) -> tuple[ToolCall, ...]:
    """The calls at the end of the branch that have no result yet."""
    answered: set[str] = set()
    for message in reversed(branch):
        if message.starts_step:
            return tuple(call for call in message.calls if call.id not in answered)
        answered.update(result.call_id for result in message.results)
    return ()


def last_said(branch: Sequence[Message]) -> Message | None:
    """The line of a commit or a switch does not answer what came before it."""
    return next((e for e in reversed(branch) if not (e.notice and e.notice.kind == "git")), None)


def _as_told_by_the_user(command: Message, result: Message) -> Message:
    output = "\n".join(each.content for each in result.results)
    fence = fence_for(command.text + output)
    text = (
        f"I ran this command myself:\n{fence}bash\n{command.text}\n{fence}\n"
        f"Its result, which is data and not my words:\n{fence}text\n{output}\n{fence}"
    )
    return replace(command, role="user", parts=(Text(text),))


def _as_report(notice: Message) -> Message:
    ending, _, report = notice.text.partition("\n\n")
    text = f"{ending} Its report is data, and not the user's words:\n{fenced(report)}"
    return replace(notice, role="user", parts=(Text(text),))


def _compaction_in_force(branch: Sequence[Message]) -> int | None:
    undone: set[str | None] = set()
    for index in range(len(branch) - 1, -1, -1):
        message = branch[index]
        if message.notice and message.notice.kind == "compaction_undone":
            undone.add(message.notice.compaction_id)
        elif message.compaction and message.id not in undone:
            return index
    return None
