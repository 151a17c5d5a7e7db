"""The only way from stored messages to a request.

It is pure, and a longer branch projects to a longer request with the same beginning. Prompt
caches and reasoning signatures both rest on that.
"""

import hashlib
import json
import re
from collections import Counter
from collections.abc import Callable, Sequence
from copy import copy
from itertools import accumulate, pairwise, takewhile
from typing import assert_never

from muxdesk.base.records import record
from muxdesk.conversation.history import InContext, after_steps, in_context
from muxdesk.conversation.messages import Message, Remark, Role
from muxdesk.conversation.models import ModelFacts
from muxdesk.conversation.parts import (
    Attachment,
    Image,
    Part,
    Pdf,
    Reasoning,
    Text,
    ToolCall,
    ToolResult,
    pdfs_in,
)
from muxdesk.conversation.repair import (
    clip_middle,
    object_arguments,
    portable_call_id,
    portable_tool_name,
    well_formed,
)
from muxdesk.conversation.requests import Request, ToolSpec
from muxdesk.conversation.shelves import shelved
from muxdesk.conversation.thinking import ThinkingLevel, clamp_level
from muxdesk.conversation.tokens import (
    PDF_PAGE_TOKENS,
    fixed_shares,
    most_pdf_pages,
    part_tokens,
    scans_for,
    share_of,
)

CONTINUE = "Continue."
NO_RESULT = "This call has no result: it was stopped before it finished."
SUMMARY_HEADING = "The earlier part of this conversation was replaced by this summary."
# Past 20 images Anthropic rejects any over 2,000 px, and it takes 32 MB a request.
MAX_IMAGES = 20
MAX_IMAGE_CHARS = 24_000_000
MAX_PDF_CHARS = 20_000_000
_BRIEFING_TAG = re.compile(r"<(/?muxdesk)", re.IGNORECASE)


def project(
    branch: Sequence[Message],
    target: ModelFacts,
    *,
    system: str,
    tools: Sequence[ToolSpec] = (),
    thinking: ThinkingLevel,
    strip_reasoning: bool = False,
    strip_media: bool = False,
    tool_output_max_chars: int | None = None,
    shorten: Callable[[str, int], str] = clip_middle,
) -> Request:
    def cap(content: str) -> str:
        if tool_output_max_chars is None or len(content) <= tool_output_max_chars:
            return content
        return shorten(content, tool_output_max_chars)

    projector = Projector(strip_reasoning=strip_reasoning, strip_media=strip_media, cap=cap)
    return projector.project(branch, target, system=system, tools=tools, thinking=thinking)[0]


@record
class _Settled:
    """The start of a request that no later message can change, and what it was made from."""

    basis: tuple[object, ...]
    batches: tuple[Message, ...]
    messages: tuple[Message, ...]
    draft: "_Draft"


class Projector:
    """Projects a branch again and again as it grows, at the cost of only what is new."""

    def __init__(
        self,
        *,
        strip_reasoning: bool = False,
        strip_media: bool = False,
        cap: Callable[[str], str] = lambda content: content,
    ) -> None:
        self._strip_reasoning = strip_reasoning
        self._strip_media = strip_media
        self._cap = cap
        # Replaced whole and never changed, so that several threads may project at once.
        self._settled: _Settled | None = None
        self._read: tuple[tuple[Message, ...], InContext] | None = None

    def project(
        self,
        branch: Sequence[Message],
        target: ModelFacts,
        *,
        system: str,
        tools: Sequence[ToolSpec] = (),
        thinking: ThinkingLevel,
    ) -> tuple[Request, Counter[str]]:
        """The request, and the estimated tokens of each of its shares."""
        context, system = self._in_context(tuple(branch)), well_formed(system)
        messages, settled = context.messages, self._settled
        batches = context.shelvings
        if settled and (settled.batches, settled.messages) != (
            batches,
            messages[: len(settled.messages)],
        ):
            settled = None
        # A batch holds only what was settled before it.
        later = messages[len(settled.messages) :] if settled else shelved(messages, batches)
        images = [*(settled.draft.images if settled else ()), *_images(later, target)]
        blind = self._strip_media or not target.accepts_images
        omitted = sum(map(len, images)) if blind else _oldest_to_omit(images)
        summary = summary_text(context) if context.compaction else None
        replay_from = None if self._strip_reasoning else context.reasoning_from
        basis = (target, system, tuple(tools), summary, replay_from, omitted)
        if settled and settled.basis == basis:
            draft, start = settled.draft.copy(), len(settled.messages)
            shown: Sequence[Message] = messages
        else:
            draft = _Draft(target, system, tools, omitted, self._cap, self._strip_media)
            start, shown = 0, shelved(messages, batches)
            if summary:
                draft.add_user((Text(summary),))
        end = max(start, _last_step(messages))
        draft.add(shown, range(start, end), replay_from)
        self._settled = _Settled(basis, batches, messages[:end], draft.copy())
        draft.add(shown, range(end, len(messages)), replay_from)
        draft.let_the_model_speak()
        level = clamp_level(thinking, target.levels)
        sent = tuple(draft.messages)
        return Request(
            target.id, level, system, tuple(tools), sent, draft.fingerprint
        ), draft.shares

    def _in_context(self, branch: tuple[Message, ...]) -> InContext:
        # The last message is the reply to come, which is another one each time.
        stored, read, context = branch[:-1], self._read, None
        if not stored or stored[-1].role != "tool":
            return in_context(branch)
        if read and stored[: len(read[0])] == read[0]:
            context = after_steps(read[1], stored[len(read[0]) :])
        context = context or in_context(stored)
        self._read = stored, context
        return after_steps(context, branch[-1:]) or in_context(branch)


def _last_step(messages: Sequence[Message]) -> int:
    """Where the last reply starts, with the user message that its briefing would go into."""
    index = len(messages) - 1
    while index > 0 and messages[index].role == "tool":
        index -= 1
    return index - 1 if index > 0 and messages[index - 1].role == "user" else index


def briefing_text(remarks: Sequence[Remark]) -> str:
    """The tag sets the app's words apart from the user's, so nothing inside may close it."""
    lines = (_BRIEFING_TAG.sub(r"<\\\1", remark.text) for remark in remarks)
    return "\n".join(["<muxdesk>", *lines, "</muxdesk>"])


def summary_text(context: InContext) -> str:
    compaction = context.compaction and context.compaction.compaction
    kept = [compaction.references, *(s.text for s in compaction.skills or ())] if compaction else []
    references = "\n\n".join(filter(None, kept))
    return f"{SUMMARY_HEADING}\n\n<summary>\n{context.summary}\n</summary>\n\n{references}".strip()


class _Draft:
    """The request so far, with a running fingerprint of everything in it."""

    def __init__(
        self,
        target: ModelFacts,
        system: str,
        tools: Sequence[ToolSpec],
        images_to_omit: int,
        cap: Callable[[str], str],
        strip_media: bool,
    ) -> None:
        self.messages: list[Message] = []
        self.images: list[list[Image]] = []
        self.shares = fixed_shares(system, tools)
        self._target = target
        self._images_to_omit = images_to_omit
        self._pdf_pages_left = 0 if strip_media else most_pdf_pages(target)
        self._pdf_chars = 0
        self._cap = cap
        self._call_ids: set[str] = set()
        described = [(tool.name, tool.description, tool.parameters) for tool in tools]
        self._digest = hashlib.sha256(json.dumps([system, described], default=dict).encode())

    @property
    def fingerprint(self) -> str:
        return self._digest.hexdigest()[:32]

    def copy(self) -> "_Draft":
        twin = copy(self)
        twin.messages, twin.images = self.messages.copy(), self.images.copy()
        twin.shares, twin._call_ids = self.shares.copy(), self._call_ids.copy()
        twin._digest = self._digest.copy()
        return twin

    def add(self, messages: Sequence[Message], indexes: range, replay_from: int | None) -> None:
        self.images += _images(messages[indexes.start : indexes.stop], self._target)
        for index in indexes:
            message = messages[index]
            later = (messages[i] for i in range(index + 1, len(messages)))
            if message.role == "user":
                # The briefing goes first, so that the user has the last word.
                self.add_user((*_briefing(next(later, None)), *message.parts))
            elif message.role == "assistant":
                if index == 0 or messages[index - 1].role != "user":
                    self.add_user(_briefing(message))
                answers = takewhile(lambda each: each.role == "tool", later)
                results = [result for answer in answers for result in answer.results]
                self.add_reply(message, results, replay_from is not None and index >= replay_from)

    def add_user(self, parts: Sequence[Part]) -> None:
        sent: list[Part] = []
        for part in parts:
            match part:
                case Text():
                    sent += [Text(well_formed(part.text))] if _has_text(part) else []
                case Attachment():
                    whole = self._whole(part)
                    note, scans = self._beside(part, is_whole=bool(whole))
                    sent.append(whole or Text(well_formed(part.as_text)))
                    sent += [*[Text(note)] * bool(note), *scans]
                case Image():
                    sent.append(Text(_placeholder(part)) if self._omit_next_image() else part)
                case Reasoning() | ToolCall() | ToolResult():
                    raise TypeError(f"A user message cannot hold {part.kind}")
                case _:
                    assert_never(part)
        if sent:
            self._add("user", sent)

    def add_reply(self, reply: Message, results: list[ToolResult], may_replay: bool) -> None:
        spoken = [part for part in reply.parts if isinstance(part, ToolCall) or _has_text(part)]
        if not spoken:
            return
        self.let_the_model_speak()
        replay = may_replay and self._can_replay(reply)
        same_model = reply.model == self._target.id
        sent: list[Part] = []
        answers: list[ToolResult] = []
        for part in reply.parts:
            match part:
                case Reasoning():
                    sent += [part] if replay else []
                case Text():
                    # Responses rejects an item id whose reasoning item is gone.
                    item_id, phase = part.item_id if replay else None, part.phase
                    text = Text(well_formed(part.text), item_id, phase if same_model else None)
                    sent += [text] if _has_text(part) else []
                case ToolCall():
                    sent.append(call := self._call(part, replay))
                    answers.append(self._answer(call, _take_result(results, part.id)))
                case Image() | Attachment() | ToolResult():
                    raise TypeError(f"A reply cannot hold {part.kind}")
                case _:
                    assert_never(part)
        self._add("assistant", sent)
        for answer in answers:
            self._add("tool", [answer])

    def let_the_model_speak(self) -> None:
        """Anthropic rejects a request that starts or ends with the assistant."""
        if not self.messages or self.messages[-1].role == "assistant":
            self._add("user", [Text(CONTINUE)])

    def _can_replay(self, reply: Message) -> bool:
        """All of a reply's reasoning goes back or none: a partial set counts as tampering."""
        if reply.model != self._target.id or reply.stop not in ("end", "tool_use"):
            return False
        for part in reply.parts:
            if isinstance(part, Reasoning) and not (
                part.model == self._target.id
                and part.fingerprint
                and part.text == well_formed(part.text)
                and (not self._target.prefix_bound or part.fingerprint == self.fingerprint)
            ):
                return False
        return self._target.protocol == "chat" or _reasoning_stays_in_place(reply.parts)

    def _call(self, call: ToolCall, replay: bool) -> ToolCall:
        name, arguments = portable_tool_name(call.name), object_arguments(call.arguments)
        # Gemini's signature may cover the call as it was made.
        as_made = (name, arguments) == (call.name, call.arguments)
        return ToolCall(
            portable_call_id(call.id, self._call_ids),
            name,
            arguments,
            item_id=call.item_id if replay else None,
            signature=call.signature if replay and as_made else None,
        )

    def _answer(self, call: ToolCall, result: ToolResult | None) -> ToolResult:
        if result is None:
            return ToolResult(call.id, call.name, NO_RESULT, "stopped")
        content, file = result.content, file_in(result)
        document = self._whole(file) if file else None
        if document:
            content = content.replace(document.text, "", 1)
        lines = [self._cap(content) if content.strip() else "(no output)"]
        images = []
        for image in result.images:
            if self._omit_next_image():
                lines.append(_placeholder(image))
            else:
                images.append(image)
        if file:
            note, scans = self._beside(file, is_whole=bool(document))
            lines += [note] * bool(note)
            images += scans
        content = well_formed("\n".join(lines))
        return ToolResult(
            call.id, call.name, content, result.status, tuple(images), document=document
        )

    def _whole(self, part: Attachment) -> Attachment | None:
        """A PDF, if there is room for it. The earliest keep theirs, so what was sent stays."""
        pdf = part.pdf
        if pdf is None or pdf.pages > self._pdf_pages_left:
            return None
        size = self._pdf_chars + len(pdf.data)
        if size > MAX_PDF_CHARS:
            return None
        self._pdf_pages_left, self._pdf_chars = self._pdf_pages_left - pdf.pages, size
        self.shares["chat"] += pdf.pages * PDF_PAGE_TOKENS
        return Attachment(well_formed(part.name), well_formed(part.text), pdf=pdf)

    def _beside(self, file: Attachment, *, is_whole: bool) -> tuple[str, list[Image]]:
        """What the form in which a PDF is sent lacks: its notes, or else its scanned pages."""
        if (pdf := file.pdf) is None:
            return "", []
        scans = [scan for scan in scans_for(pdf, self._target) if not self._omit_next_image()]
        return (well_formed(pdf.notes), []) if is_whole else (scans_note(pdf, scans), scans)

    def _omit_next_image(self) -> bool:
        self._images_to_omit -= 1
        return self._images_to_omit >= 0

    def _add(self, role: Role, parts: Sequence[Part]) -> None:
        depth = len(self.messages)
        self.messages.append(Message(role, tuple(parts), id=str(depth), depth=depth, created_at=0))
        self._digest.update(role.encode())
        for part in parts:
            self.shares[share_of(part)] += part_tokens(part)
            for piece in _wire_content(part):
                self._digest.update(f"{len(piece)}:{piece}".encode())


def _wire_content(part: Part) -> tuple[str, ...]:
    match part:
        case Reasoning():
            return part.kind, part.text, json.dumps(part.metadata, sort_keys=True, default=dict)
        case ToolCall():
            return part.kind, part.id, part.name, part.arguments
        case ToolResult():
            images = (image.data for image in part.images)
            document = _wire_content(part.document) if part.document else ()
            return part.kind, part.call_id, part.content, part.status, *images, *document
        case Image():
            return part.kind, part.data
        case Attachment(pdf=Pdf() as pdf):
            return part.kind, pdf.data
        case Text() | Attachment():
            return part.kind, part.text
        case _:
            assert_never(part)


def _has_text(part: Part) -> bool:
    return isinstance(part, Text) and bool(part.text.strip())


def _reasoning_stays_in_place(parts: Sequence[Part]) -> bool:
    """False if dropping blank text would leave reasoning last, or join two blocks of it."""
    kept = [
        (index, isinstance(part, Reasoning))
        for index, part in enumerate(parts)
        if not isinstance(part, Text) or _has_text(part)
    ]
    joined = any(a and b and j - i > 1 for (i, a), (j, b) in pairwise(kept))
    return not joined and not kept[-1][1]


def _take_result(results: list[ToolResult], call_id: str) -> ToolResult | None:
    for index, result in enumerate(results):
        if result.call_id == call_id:
            return results.pop(index)
    return None


def _briefing(reply: Message | None) -> tuple[Text, ...]:
    return (Text(briefing_text(reply.briefing)),) if reply and reply.briefing else ()


def scans_note(pdf: Pdf, shown: Sequence[Image]) -> str:
    lines = [f"[As pictures: {'; '.join(scan.name for scan in shown)}]"] * bool(shown)
    if missing := pdf.scanned_pages - len(shown):
        lines.append(f"[Scanned pages that are not shown: {missing} of {pdf.scanned_pages}]")
    return well_formed("\n".join(lines))


def file_in(part: Part) -> Attachment | None:
    if isinstance(part, ToolResult):
        # Where masking or a stub has changed the text, the file must not bring it back.
        return part.document if part.document and part.document.text in part.content else None
    return part if isinstance(part, Attachment) else None


def _images(messages: Sequence[Message], target: ModelFacts) -> list[list[Image]]:
    """Those that arrive together: with one message of the user, or as one reply's results."""
    groups: list[list[Image]] = [[]]
    for message in messages:
        if message.role != "tool" and groups[-1]:
            groups.append([])
        groups[-1] += [part for part in message.parts if isinstance(part, Image)]
        groups[-1] += [image for result in message.results for image in result.images]
        # Also those of a PDF that goes whole, since that is decided later.
        pdfs = pdfs_in(filter(None, map(file_in, message.parts)))
        groups[-1] += [scan for pdf in pdfs for scan in scans_for(pdf, target)]
    return [group for group in groups if group]


def _oldest_to_omit(groups: Sequence[Sequence[Image]]) -> int:
    """Half of the room is freed at once, since each omission voids the cache and the reasoning."""
    shown: list[Image] = []
    for group in groups:
        shown += group
        if (fitting := _newest_that_fit(shown, 1)) < len(shown):
            keep = max(_newest_that_fit(shown, 0.5), min(len(group), fitting))
            del shown[: len(shown) - keep]
    return sum(map(len, groups)) - len(shown)


def _newest_that_fit(images: Sequence[Image], share: float) -> int:
    sizes = accumulate(len(image.data) for image in images[::-1][: int(MAX_IMAGES * share)])
    return sum(size <= MAX_IMAGE_CHARS * share for size in sizes)


def _placeholder(image: Image) -> str:
    return well_formed(f"[An image is left out here: {image.name or image.media_type}]")
