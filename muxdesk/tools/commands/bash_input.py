"""The `bash_input` tool."""

import sys
import time
from collections.abc import AsyncIterator, Collection
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from muxdesk.base.errors import MuxdeskError
from muxdesk.base.records import record
from muxdesk.conversation.events import ToolProgress
from muxdesk.conversation.parts import ToolResult
from muxdesk.conversation.sessions import Session
from muxdesk.shell.task import Task
from muxdesk.shell.tasks import one_line
from muxdesk.shell.terminal import attended, keys
from muxdesk.tools.arguments import Seconds, quote
from muxdesk.tools.builtin import BuiltinTool
from muxdesk.tools.commands.aliases import BASH_INPUT
from muxdesk.tools.commands.background import OUTPUT_WAIT_SECS, result_of
from muxdesk.tools.commands.delivery import OutputAmount
from muxdesk.tools.commands.nearby_secrets import learn_nearby_secrets
from muxdesk.tools.needs import Need, TypeInput
from muxdesk.tools.tool import CallContext

if TYPE_CHECKING:
    from muxdesk.shell.terminal.dialogue import Dialogue

# How long a call waits for a program on a terminal to end or to ask for input.
TERMINAL_WAIT_SECS = 30
# A terminal that gathers lines drops what is beyond this.
_LINE_BYTES = 4095 if sys.platform == "linux" else 1023


class BashInput(BuiltinTool):
    effect = "runs"
    name = "bash_input"
    aliases = BASH_INPUT
    description = (
        "Type into an interactive task. Returns what is new, or its full screen, "
        "once it ends or waits again."
    )

    @record
    class Arguments:
        process_id: Annotated[str, "The task's id."]
        text: Annotated[
            str,
            "End a line with \\n. Keys: <C-c> <C-d> <Esc> <Tab> <Up> <Down> and so on; <lt> is <. "
            "Empty: only wait.",
        ] = ""
        timeout_secs: Annotated[
            Seconds | None, f"The longest wait. Default {TERMINAL_WAIT_SECS}."
        ] = None
        output: Annotated[OutputAmount, "As in bash."] = "auto"

        @property
        def looking_for(self) -> str:
            return ""

    @property
    def is_available(self) -> bool:
        return attended.is_available()

    def is_offered(self, session: Session, tools: Collection[str]) -> bool:
        return "bash" in tools

    async def needs(self, arguments: Arguments, context: CallContext) -> AsyncIterator[Need]:
        task, dialogue = self._find(arguments.process_id)
        strokes = [] if task.shell_ended else keys.strokes(arguments.text)
        lines = keys.as_lines([*dialogue.unfinished, *strokes])
        longest = max(len(line.encode(errors="replace")) for line in lines.split("\n"))
        if strokes and longest > _LINE_BYTES and dialogue.terminal.pty.modes[0]:
            raise MuxdeskError(
                f"Nothing was typed: this program's terminal takes lines of at most {_LINE_BYTES} "
                "bytes. Split the line, or put the text in a file."
            )
        # An Enter runs all that is on the line, so the user must see that too.
        before = keys.as_lines(dialogue.unfinished)
        if not (strokes and dialogue.terminal.screen.line_at_cursor().endswith(before)):
            before = ""
        yield TypeInput(
            task.job.process_id,
            one_line(task.job.script),
            shown=before + keys.spelled(strokes),
            lines=f"{lines}\n{keys.as_lines(strokes)}",
            is_harmless=set(strokes) <= {keys.INTERRUPT},
            sandboxed=task.sandboxed,
            read_only=task.read_only,
        )

    async def run(self, arguments: Arguments, context: CallContext) -> ToolResult:
        task, dialogue = self._find(arguments.process_id)
        job, started, strokes = task.job, time.time(), keys.strokes(arguments.text)
        progress = ToolProgress(context.session.id, context.call, started, log_id=job.log_id)
        context.emit(progress)
        seconds = arguments.timeout_secs
        if seconds is None:
            seconds = TERMINAL_WAIT_SECS if strokes else _wait_without_typing(dialogue, context)
        notes = []
        if strokes and task.shell_ended:
            notes.append("Nothing was typed, because it has ended.")
        elif strokes and dialogue.user_inputs != task.user_inputs_delivered:
            notes.append("Nothing was typed, because the user has typed since you last looked.")
        else:
            folder = Path(dialogue.folder)
            await learn_nearby_secrets(keys.as_lines(strokes), folder, context.settings)
            if left := await dialogue.type(strokes, seconds):
                notes.append(f"It did not ask for the rest, which was not typed: {_brief(left)}")
            await task.wait_for_prompt(started + seconds - time.time())
        context.emit(replace(progress, phase="filtering"))
        delivered = await self.kit.delivery.deliver([task], context, arguments, notes=notes)
        return result_of(delivered, context)

    def _find(self, process_id: str) -> tuple[Task, "Dialogue"]:
        task = self.kit.tasks.find(process_id)
        if task.dialogue is None:
            raise MuxdeskError(
                f"Task {task.id} has no terminal to type into. Read it with bash_output, or end it "
                "with task_terminate and run it again with interactive: true."
            )
        return task, task.dialogue


def _wait_without_typing(dialogue: "Dialogue", context: CallContext) -> float:
    if not dialogue.is_waiting:
        return TERMINAL_WAIT_SECS
    # Only the user can move it on, which for a password is what is expected.
    return context.settings.tools.timeout_secs if dialogue.wants_a_secret else OUTPUT_WAIT_SECS


def _brief(strokes: list[str]) -> str:
    return quote(keys.spelled(strokes))
