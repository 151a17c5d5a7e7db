"""What the model can still see of a chat: not what was shelved, summarised or left on a branch."""

import re
from collections.abc import Callable, Iterator, Sequence
from itertools import takewhile

from muxdesk.base.terminal import render_line
from muxdesk.conversation.history import in_context
from muxdesk.conversation.messages import Message
from muxdesk.conversation.parts import Attachment, Text, ToolCall
from muxdesk.conversation.shelves import shelved
from muxdesk.tools.tool import CallContext

# With these, the text is in the call and not in its result.
_WRITERS = ("file_write", "file_edit", "apply_patch")
_LINE_NUMBER = re.compile(r"^ *\d+\t", re.MULTILINE)
# A shorter text could be there by chance, so the file must be named too.
_UNMISTAKABLE_CHARS = 200


def source_of(context: CallContext) -> str:
    """Names a call. Some providers use one call id again and again."""
    return f"{context.branch[-1].id if context.branch else ''} {context.call.id}"


class View:
    def __init__(self, branch: Sequence[Message]) -> None:
        context = in_context(branch)
        self._message_ids = {message.id for message in context.messages}
        self._hidden: set[str] = set()
        # Each with its source, and the words that may name the file that it came from.
        self._texts: list[tuple[str, str, str]] = []
        shown = shelved(context.messages, context.shelvings)
        for index, message in enumerate(context.messages):
            later = range(index + 1, len(shown))
            answers = takewhile(lambda at: shown[at].role == "tool", later)
            results = {
                result.call_id: result.content
                for at in answers
                for result, sent in zip(
                    context.messages[at].results, shown[at].results, strict=True
                )
                if result == sent
            }
            for part, sent in zip(message.parts, shown[index].parts, strict=True):
                if isinstance(part, ToolCall):
                    source = f"{message.id} {part.id}"
                    if not (part == sent if part.name in _WRITERS else part.id in results):
                        self._hidden.add(source)
                    elif part.name == "bash":
                        self._texts.append((source, results[part.id], part.arguments))
                elif message.role == "user" and isinstance(part, Text | Attachment):
                    name = part.name if isinstance(part, Attachment) else part.text
                    self._texts.append((f"{message.id} ", part.text, name))

    def has(self, source: str) -> bool:
        return source.partition(" ")[0] in self._message_ids and source not in self._hidden

    def whole_file(self, name: str, text: str, mask: Callable[[str], str]) -> str | None:
        """The source of a result or an attachment that shows every line of this text, in order."""
        lines = text.count("\n")
        long_enough = [each for each in self._texts if each[1].count("\n") + 1 >= lines / 4]
        named = [each for each in long_enough if name in each[2] or len(text) > _UNMISTAKABLE_CHARS]
        wanted = _comparable(mask(text)) if named else ""
        for source, shown, _ in reversed(named):
            if any(wanted in _comparable(form) for form in _with_and_without_numbers(shown)):
                return source
        return None


def _with_and_without_numbers(text: str) -> Iterator[str]:
    yield text
    if "\t" in text:
        yield _LINE_NUMBER.sub("", text)


def _comparable(text: str) -> str:
    lines = (render_line(line).rstrip() for line in text.split("\n"))
    return "\n".join(["", *filter(None, lines), ""])
