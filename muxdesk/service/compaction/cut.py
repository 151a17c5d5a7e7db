"""Where the summary ends and the verbatim tail begins."""

from collections.abc import Sequence

from muxdesk.conversation.messages import Message
from muxdesk.conversation.tokens import message_tokens

# Of the room under the threshold, and of a short chat.
TAIL_SHARE = 0.3
_KEPT_TURNS = 3


def choose_cut(messages: Sequence[Message], budget: int, unread_budget: int) -> int:
    """The index where the verbatim tail starts: never at a result, and leaving some to summarise.

    Whole turns are best, then the last steps of a long turn. A message that the model has yet
    to answer stays whatever its size. So do results that it has yet to read, within
    `unread_budget`: it would only ask for them again.
    """
    sizes = [message_tokens([message]) for message in messages]
    modest = sum(sizes) * TAIL_SHARE
    turns: list[int] = []
    steps: list[int] = []
    tokens = 0
    for index in range(len(messages) - 1, 0, -1):
        tokens += sizes[index]
        if tokens > budget or len(turns) == _KEPT_TURNS:
            break
        message = messages[index]
        starts = turns if message.starts_turn else steps if message.role == "assistant" else None
        # Past the very last turn or step, the tail must not be the bulk of a short chat.
        if starts is not None and sizes[index] and (not starts or tokens <= modest):
            starts.append(index)
    if messages and messages[-1].starts_turn and not turns:
        return len(messages) - 1
    if turns or steps:
        return (turns or steps)[-1]
    # After the last results there may be a steering message, or a command that the user ran.
    spoken = len(messages)
    while spoken and messages[spoken - 1].role == "user":
        spoken -= 1
    asked = max((i for i in range(spoken) if messages[i].role != "tool"), default=0)
    unread = 0 < asked < spoken - 1 and sum(sizes[asked:spoken]) <= unread_budget
    return asked if unread else spoken
