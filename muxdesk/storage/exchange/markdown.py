"""The branch in view as a Markdown document.

Nothing in a session can change the document around it. What users and tools wrote is escaped or
fenced. A model's Markdown is quoted as it is, unless it holds HTML, images or unsafe links.
"""

import json
import re
import time
from collections.abc import Iterator
from dataclasses import replace

from muxdesk.base.fences import fenced
from muxdesk.base.secrets.masker import Masker
from muxdesk.conversation.messages import Message
from muxdesk.conversation.parts import (
    Attachment,
    Image,
    Part,
    Reasoning,
    Text,
    ToolCall,
    ToolResult,
)
from muxdesk.storage.exchange.masking import without_secrets
from muxdesk.storage.store import Store

_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")
_MARKUP = re.compile(r"[\\`*\[\]<>&~|$#]|(?<![^\W_])_|_(?![^\W_])")
_SAFE_LINK = re.compile(r"(?i)https?:|mailto:|[^:]*$")
_NOTICE_HEADINGS = {
    "command": "User's command",
    "woken": "Background job",
    "reported": "Sub-agent",
}
_STOP_NOTES = {
    "length": "Cut off at the token limit.",
    "refusal": "The model refused.",
    "stopped": "Stopped.",
    "interrupted": "Interrupted.",
}


def export_markdown(store: Store, session_id: str, masker: Masker | None = None) -> str:
    masker = masker or Masker()
    session = without_secrets(store.session(session_id), masker)
    started = time.strftime("%Y-%m-%d %H:%M UTC", time.gmtime(session.created_at))
    facts = filter(None, (session.model, session.folder, started))
    blocks = [f"# {_inline(session.title) or 'Untitled session'}", _inline(" · ".join(facts))]
    speaker = ""
    for message in _with_results(without_secrets(store.branch(session_id), masker)):
        heading = _heading(message) or speaker
        if heading != speaker or message.role not in ("assistant", "tool"):
            blocks.append(f"## {heading}")
        speaker = heading
        for part in _shown_parts(message):
            blocks += _part(part, message)
        blocks += [f"*{_inline(warning)}*" for warning in message.warnings or ()]
        if message.failure:
            blocks.append(f"**Error:** {_inline(message.failure.message)}")
        elif message.stop in _STOP_NOTES:
            blocks.append(f"*{_STOP_NOTES[message.stop]}*")
    return "\n\n".join(blocks) + "\n"


def _with_results(branch: list[Message]) -> list[Message]:
    """Each result follows its call. They are stored in the order in which the calls ended."""
    shown: list[Message] = []
    for message in branch:
        if shown and len(results := message.results) == 1:
            parts = shown[-1].parts
            ids = [part.id if isinstance(part, ToolCall) else None for part in parts]
            if results[0].call_id in ids:
                after = ids.index(results[0].call_id) + 1
                shown[-1] = replace(shown[-1], parts=(*parts[:after], *results, *parts[after:]))
                continue
        shown.append(message)
    return shown


def _shown_parts(message: Message) -> tuple[Part, ...]:
    if message.notice is None:
        return message.parts
    if message.notice.kind == "command":
        # Its text only repeats the call's script.
        return tuple(part for part in message.parts if not isinstance(part, Text))
    return (Text(message.notice.shown),) if message.notice.shown else message.parts


def _heading(message: Message) -> str:
    if message.compaction:
        before, after = message.compaction.tokens_before, message.compaction.tokens_after
        return f"Compacted from {before:,} to {after:,} tokens"
    if message.notice:
        kind = message.notice.kind
        return _NOTICE_HEADINGS.get(kind) or f"Note: {kind.replace('_', ' ')}"
    if message.role == "assistant":
        return f"Assistant ({_inline(message.model)})" if message.model else "Assistant"
    return "User" if message.role == "user" else ""


def _part(part: Part, message: Message) -> Iterator[str]:
    match part:
        case Text() if part.text.strip():
            yield _literal(part.text) if message.role == "user" else _prose(part.text)
        case Reasoning() if part.text.strip():
            yield from ("**Reasoning**", _fenced(part.text))
        case Image():
            yield f"**Image** {_inline(part.name)} ({_inline(part.media_type)})"
        case Attachment():
            yield from (f"**Attachment** {_inline(part.name)}", _fenced(part.text))
        case ToolCall():
            yield from (f"**Call** {_inline(part.name)}", _arguments(part.arguments))
        case ToolResult():
            yield f"**Result** {_inline(' · '.join(_result_facts(part)))}"
            yield _fenced(part.content)
            if part.diffs:
                yield _fenced("".join(part.diffs), "diff")
            for image in part.images:
                yield from _part(image, message)


def _result_facts(result: ToolResult) -> Iterator[str]:
    yield result.name
    yield result.status if result.exit_code is None else f"exit {result.exit_code}"
    for output in result.outputs:
        if output.kept_lines < output.total_lines:
            yield f"kept {output.kept_lines:,} of {output.total_lines:,} lines of {output.log_id}"


def _arguments(raw: str) -> str:
    try:
        arguments = json.loads(raw)
        if isinstance(arguments, dict) and isinstance(arguments.get("script"), str):
            script = _fenced(arguments.pop("script"), "bash")
            return f"{script}\n\n{_arguments(json.dumps(arguments))}" if arguments else script
        return _fenced(json.dumps(arguments, indent=2, ensure_ascii=False), "json")
    except (ValueError, RecursionError):
        return _fenced(raw)


def _printable(text: str) -> str:
    return _UNPRINTABLE.sub("\ufffd", re.sub("\r\n?", "\n", text))


def _inline(text: str) -> str:
    return _MARKUP.sub(r"\\\g<0>", " ".join(_printable(text).split()))


def _fenced(text: str, language: str = "text") -> str:
    return fenced(_printable(text).removesuffix("\n"), language)


def _literal(text: str) -> str:
    """One line reads best as a paragraph. More lines need a fence to keep their layout."""
    text = _printable(text).strip("\n")
    is_sentence = "\n" not in text and text[:1].isalpha()
    return _inline(text) if is_sentence else _fenced(text)


def _prose(text: str) -> str:
    """The quote's end also ends a fence that a cut-off reply left open."""
    quoted = "\n".join(f"> {line}" if line else ">" for line in _printable(text).split("\n"))
    return quoted if _is_inert(quoted) else _fenced(text, "markdown")


def _is_inert(markdown: str) -> bool:
    from markdown_it import MarkdownIt

    parser = MarkdownIt("commonmark")
    # Every link is wanted as a token, the unsafe ones most of all.
    parser.validateLink = lambda url: True  # type: ignore[method-assign]
    definitions: dict[str, object] = {}
    # A table splits a code span at each bar, so renderers with and without tables differ.
    blocks = parser.parse(markdown, definitions) + parser.enable("table").parse(markdown)
    tokens = [each for block in blocks for each in (block, *(block.children or ()))]
    return not definitions.get("references") and not any(
        token.type in ("html_block", "html_inline", "image")
        # The parser skips whatever lies deeper than its limit.
        or token.level >= parser.options["maxNesting"] - 1
        or not _SAFE_LINK.match(str(token.attrs.get("href", "")))
        for token in tokens
    )
