"""The `read_log` tool."""

from collections.abc import AsyncIterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Annotated

from muxdesk.base.errors import MuxdeskError
from muxdesk.base.ids import is_id
from muxdesk.base.lookalikes import loose_pattern, name_unusual
from muxdesk.base.records import record
from muxdesk.conversation.omissions import pattern_of
from muxdesk.conversation.outputs import Filtering
from muxdesk.conversation.parts import ToolResult
from muxdesk.logs.access import LogAccess
from muxdesk.shell.tasks import process_id_of
from muxdesk.storage.known_secrets import masker_for
from muxdesk.system1.ranges import merge_ranges
from muxdesk.tools.arguments import Count, quote
from muxdesk.tools.builtin import BuiltinTool
from muxdesk.tools.commands.background import compile_pattern
from muxdesk.tools.commands.log_page import PageRequest, read_page
from muxdesk.tools.needs import Need, ReadFile
from muxdesk.tools.tool import CallContext


class ReadLog(BuiltinTool):
    effect = "reads"
    is_core = True
    name = "read_log"
    description = (
        "Read or search a command's full log as numbered lines (`N| text`), unfiltered, a page "
        "at a time. Use it to see omitted lines instead of running the command again."
    )

    @record
    class Arguments:
        log_id: Annotated[str, "From a result, such as log_ab12."]
        start_line: Annotated[int, "From 1; -20 is the last 20."] = 1
        end_line: Annotated[int | None, "Inclusive."] = None
        pattern: Annotated[str, "Only the lines that match: a regular expression, or a kind."] = ""
        context: Annotated[Count, "Lines around each."] = 0
        offset: Annotated[
            Count, "Bytes to skip in start_line, to read inside a very long line."
        ] = 0

    async def needs(self, arguments: Arguments, context: CallContext) -> AsyncIterator[Need]:
        yield ReadFile(_find_log(arguments.log_id, context).resolve())

    async def run(self, arguments: Arguments, context: CallContext) -> ToolResult:
        path = context.allowed(ReadFile).path
        sizes, pattern = context.settings.output, arguments.pattern
        end_line = arguments.end_line or None
        request = PageRequest(
            start_line=arguments.start_line or 1,
            end_line=end_line,
            offset=arguments.offset,
            query=None,
            context_lines=arguments.context,
            # A range that the model spelled out is a deliberate read.
            budget=sizes.asked_bytes if end_line else sizes.unfiltered_bytes,
            masker=masker_for(context.settings),
        )
        if not pattern:
            return await page_of_log(self.kit.logs, path, request, context)

        async def search(expression: str) -> ToolResult:
            query = await compile_pattern(expression)
            return await page_of_log(self.kit.logs, path, replace(request, query=query), context)

        async def matches(expression: str) -> ToolResult | None:
            with suppress(MuxdeskError):
                if expression != pattern and (found := await search(expression)).outputs:
                    return found
            return None

        # The template of a kind of omitted line is rarely a regular expression that matches.
        try:
            result = await search(pattern)
        except MuxdeskError:
            if of_kind := await matches(pattern_of(pattern)):
                return of_kind
            raise
        if result.outputs:
            return result
        if of_kind := await matches(pattern_of(pattern)):
            return of_kind
        if alike := await matches(loose_pattern(pattern)):
            named = name_unusual(alike.content, pattern) or "plain spaces, quotes or dashes"
            note = f"[No exact match. These lines look the same, and have {named}]"
            return replace(alike, content=f"{note}\n{alike.content}")
        return result


async def page_of_log(
    logs: LogAccess, path: Path, request: PageRequest, context: CallContext
) -> ToolResult:
    page = await logs.work_on(path, partial(read_page, request))
    result = context.result(page.text)
    if not page.lines:
        return result
    size = len(page.text.encode())
    record = Filtering(
        log_id=path.stem,
        method="asked",
        reason="The model asked for these lines",
        first_line=page.lines[0],
        total_lines=page.lines[-1] - page.lines[0] + 1,
        kept=merge_ranges((line, line) for line in page.lines),
        original_bytes=size,
        sent_bytes=size,
    )
    return replace(result, outputs=(record,))


def _find_log(given: str, context: CallContext) -> Path:
    """Only among this session's logs. A task's id, or the path from a note, will do."""
    name = given.strip().rpartition("/")[2].removesuffix(".log")
    for log_id in filter(is_id, (name, f"log_{process_id_of(name)}")):
        path = context.home.log_path(context.session.id, log_id)
        if path.is_file():
            return path
    raise MuxdeskError(
        f"This session has no log {quote(given)}. A log's id is in the note under a filtered "
        "result and in task_list; the user may have deleted old logs."
    )
