"""Asks a model for the summary, in stages when the history does not fit its window."""

import asyncio
import re
from collections.abc import Callable, Sequence
from contextlib import aclosing
from dataclasses import replace

from muxdesk.base.errors import MuxdeskError
from muxdesk.base.resources import prompt
from muxdesk.conversation.events import ActivityChanged
from muxdesk.conversation.messages import Message, Remark
from muxdesk.conversation.models import ModelFacts, normalize_model
from muxdesk.conversation.parts import Text, ToolCall, ToolResult
from muxdesk.conversation.projection import CONTINUE, project
from muxdesk.conversation.repair import clip_middle
from muxdesk.conversation.requests import Reply, Retrying
from muxdesk.conversation.thinking import clamp_level
from muxdesk.conversation.tokens import text_tokens
from muxdesk.conversation.usage import BYTES_PER_TOKEN, Usage
from muxdesk.providers.errors import ProviderError
from muxdesk.service.runtime import Runtime
from muxdesk.service.turn_setup import TurnSetup

# Token counts are estimates here, and the model may think before it writes.
_USABLE_SHARE = 0.8
_MIN_STAGE_TOKENS = 200
_MAX_OVERFLOWS = 4
_UNCHANGED = "Compaction failed, and nothing changed."
# Output that could pass for the user's words would come back as a standing requirement.
_MARKUP = re.compile(
    r"^(?=[ \t]*\[(?:user\]|assistant\]|call of |result of ))|(?<=<)(?=/?transcript>)",
    re.MULTILINE | re.IGNORECASE,
)


class Summarizer:
    def __init__(
        self, runtime: Runtime, setup: TurnSetup, model: str | None, focus: str, target_tokens: int
    ) -> None:
        self._runtime = runtime
        self._focus = focus.strip()
        self._settings = setup.settings.compaction
        chosen = normalize_model(model or self._settings.model or setup.facts.id)
        self.facts = setup.facts if chosen == setup.facts.id else runtime.core.facts(chosen)
        self.thinking = clamp_level(
            self._settings.thinking or setup.session.thinking, self.facts.levels
        )
        self.usage = Usage()
        # The summary so far goes back in with every stage, so it must be small for this model too.
        self._target_tokens = min(target_tokens, self.facts.context_window // 8)

    async def summarize(self, summary: str, messages: Sequence[Message]) -> str:
        """A new summary that covers `summary` and then `messages`."""
        mask, limit = self._runtime.core.masker().mask, self._settings.tool_output_max_chars
        rest = await asyncio.to_thread(transcript_of, messages, self.facts, mask, limit)
        window = self.facts.context_window
        overflows = 0
        while True:
            fixed = text_tokens(prompt("compaction") + self._question(summary, ""))
            room = int(window * _USABLE_SHARE) - fixed - 2 * self._target_tokens
            stage = _first_stage(rest, max(room, _MIN_STAGE_TOKENS))
            try:
                summary = await self._ask(self._question(summary, stage))
            except ProviderError as error:
                overflows += 1
                if error.failure.kind != "overflow" or overflows > _MAX_OVERFLOWS:
                    raise ProviderError(error.failure.kind, f"{_UNCHANGED} {error}") from error
                sent = fixed + text_tokens(stage) + 2 * self._target_tokens
                window = min(error.context_window or window, sent * 2 // 3)
                self._target_tokens = min(self._target_tokens, window // 8)
                continue
            rest = rest[len(stage) :]
            if not rest:
                return summary

    def _question(self, summary: str, transcript: str) -> str:
        sections = [f"<summary_so_far>\n{summary}\n</summary_so_far>"] if summary else []
        sections.append(f"<transcript>\n{transcript}\n</transcript>")
        if self._focus:
            sections.append(f"The user wants the summary to focus on this: {self._focus}")
        sections.append(f"Write the summary now, in at most {self._target_tokens // 2} words.")
        return "\n\n".join(sections)

    async def _ask(self, question: str) -> str:
        core, session_id = self._runtime.core, self._runtime.session_id
        request = project(
            [Message("user", (Text(question),))],
            self.facts,
            system=prompt("compaction"),
            thinking=self.thinking,
        )
        request = replace(request, max_output_tokens=2 * self._target_tokens)
        async with aclosing(core.stream(request, session_id, "compaction")) as stream:
            async for item in stream:
                if isinstance(item, Retrying):
                    self._runtime.announce_retry(item)
                    continue
                if self._runtime.live.retry is not None:
                    # No reply streams into the transcript, so nothing else would end the countdown.
                    core.events.emit(ActivityChanged(session_id, "compacting"))
                if isinstance(item, Reply):
                    reply = item
        self.usage += reply.usage
        if reply.stop == "end" and reply.text.strip():
            return reply.text.strip()
        problem = {"length": "was cut off", "refusal": "was refused"}.get(
            reply.stop, "came back empty"
        )
        raise MuxdeskError(
            f"{_UNCHANGED} The summary from {self.facts.id} {problem}. "
            "Try again, or choose another Compaction Model in Settings."
        )


def transcript_of(
    messages: Sequence[Message], facts: ModelFacts, mask: Callable[[str], str], limit: int
) -> str:
    """As text, so that any model can read any stretch of it and none tries to carry it on."""
    from muxdesk.system1.excerpt import shorten

    # An older chat may hold a secret, which must be masked before anything is cut.
    projected = project(
        [replace(message, briefing=_told_once(message)) for message in messages],
        facts,
        system="",
        thinking="off",
        strip_reasoning=True,
        strip_media=True,
        tool_output_max_chars=limit,
        shorten=lambda content, most: shorten(mask(content), most),
    ).messages
    blocks: list[tuple[str, str]] = []
    for message in projected:
        for part in message.parts:
            if isinstance(part, Text) and part.text != CONTINUE:
                blocks.append((message.role, part.text))
            elif isinstance(part, ToolCall):
                blocks.append((f"call of {part.name}", clip_middle(mask(part.arguments), limit)))
            elif isinstance(part, ToolResult):
                blocks.append((f"result of {part.name}: {part.status}", part.content))
    quoted = (f"[{label}]\n" + _MARKUP.sub(r"\\", mask(text)) for label, text in blocks)
    return "\n\n".join(quoted)


def _first_stage(transcript: str, tokens: int) -> str:
    """The longest start that fits, ending between two messages if one ends in its second half."""
    stage = transcript.encode()[: int(tokens * BYTES_PER_TOKEN)].decode(errors="ignore")
    if len(stage) == len(transcript):
        return stage
    boundary = stage.rfind("\n\n[", len(stage) // 2)
    return stage[:boundary] if boundary > 0 else stage


def _told_once(message: Message) -> tuple[Remark, ...] | None:
    """How jobs ended. The app says again whatever else still holds."""
    return tuple(each for each in message.briefing or () if each.topic.startswith("job ")) or None
