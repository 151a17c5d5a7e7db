"""The `ask_user` tool."""

from collections.abc import Sequence
from dataclasses import replace

from muxdesk.base.errors import MuxdeskError
from muxdesk.base.records import record
from muxdesk.conversation.approvals import Question
from muxdesk.conversation.parts import ToolResult
from muxdesk.tools.builtin import BuiltinTool
from muxdesk.tools.tool import CallContext

MAX_CHOICES = 12


class AskUser(BuiltinTool):
    effect = "none"
    is_core = False
    never_shelved = True
    name = "ask_user"
    description = (
        "Ask the user one question that only they can decide, and wait. They pick a choice or "
        "type their own answer."
    )

    @record
    class Arguments:
        question: str
        choices: Sequence[str] = ()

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
