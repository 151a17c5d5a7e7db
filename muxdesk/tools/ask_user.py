"""The `ask_user` tool."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Annotated, Any

from muxdesk.base.errors import MuxdeskError
from muxdesk.base.records import record
from muxdesk.conversation.approvals import Question
from muxdesk.conversation.parts import ToolResult
from muxdesk.tools.aliases import Aliases, Arguments
from muxdesk.tools.builtin import BuiltinTool
from muxdesk.tools.tool import CallContext

MAX_CHOICES = 12


def _options(value: Any, given: Arguments) -> Arguments:
    options = value if isinstance(value, list) else [value]
    return {"choices": [each.get("label") if isinstance(each, dict) else each for each in options]}


def _questions(value: Any, given: Arguments) -> Arguments:
    match value:
        case [{"question": question, **rest}]:
            return {"question": question, **_options(rest.get("options") or [], given)}
    raise MuxdeskError("Ask one question in each call, as ask_user(question, choices?).")


class AskUser(BuiltinTool):
    effect = "none"
    never_shelved = True
    name = "ask_user"
    description = (
        "Ask the user one question that only they can decide, and wait. They pick a choice or "
        "type their own answer."
    )
    aliases = Aliases(
        names=("ask_user_question", "question", "request_user_input"),
        arguments={"questions": _questions, "options": _options},
    )

    @record
    class Arguments:
        question: Annotated[str, "Clear by itself."]
        choices: Annotated[Sequence[str], "Short answers to pick from."] = ()

    @property
    def is_available(self) -> bool:
        return self.kit.host.can_ask

    async def run(self, arguments: Arguments, context: CallContext) -> ToolResult:
        text = arguments.question.strip()
        lines = (" ".join(choice.split()) for choice in arguments.choices)
        choices = tuple(dict.fromkeys(filter(None, lines)))
        if not text or len(choices) > MAX_CHOICES:
            raise MuxdeskError(f"Give a question, with at most {MAX_CHOICES} choices.")
        with context.waiting():
            answer = await self.kit.host.ask(Question(context.call.id, text, choices))
        if answer is None:
            skipped = context.result("The user skipped the question. Use your own judgement.")
            return replace(skipped, details={"remark": "You skipped this question."})
        answered = context.result(f"The user answered: {answer}")
        return replace(answered, details={"remark": f"You answered: {answer}"})
