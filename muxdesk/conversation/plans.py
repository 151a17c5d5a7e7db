"""A plan is the reply with which a model ends a turn in plan mode."""

import re

from muxdesk.conversation.messages import Message

_HEADING = re.compile(r"^(?:#{1,3} |\*\*).*\bplan\b", re.IGNORECASE | re.MULTILINE)
_STEP = re.compile(r"^ {0,3}\d+[.)] ", re.MULTILINE)


def proposed_plan(last: Message | None) -> str | None:
    """None for an answer or a question. Small models leave the heading out, so steps will do."""
    if last is None or last.role != "assistant" or last.stop != "end" or last.calls:
        return None
    if heading := _HEADING.search(last.text):
        return last.text[heading.start() :].strip()
    return last.text.strip() if len(_STEP.findall(last.text)) > 1 else None
