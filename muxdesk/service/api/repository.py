"""The repository that a chat works in: its branch, and committing chosen files."""

import asyncio
import re
import tempfile
from collections.abc import Collection
from contextlib import aclosing
from dataclasses import replace
from pathlib import Path

from muxdesk.base.errors import MuxdeskError
from muxdesk.base.resources import prompt
from muxdesk.conversation.messages import Message
from muxdesk.conversation.parts import Text
from muxdesk.conversation.projection import project
from muxdesk.conversation.requests import Reply
from muxdesk.conversation.thinking import clamp_level
from muxdesk.protocol.repository import Committed, FileStatus, Head
from muxdesk.service.core import Core
from muxdesk.service.runtime import Runtimes
from muxdesk.workplace.checkout import Checkout, checkout_at, find_checkout
from muxdesk.workplace.committing import commit_script, describe_change
from muxdesk.workplace.workplace import Workplace

COMMIT_JOB = "git commit"
_DIFF_CHARS = 24_000
_REQUESTS, _REQUEST_CHARS = 3, 600
_LONE_WORD = re.compile(r"^[+-]?([^\s+-]\S*)$", re.MULTILINE)
_DRAFT_TOKENS = 2000
_TAIL_BYTES, _TAIL_LINES = 2048, 4


class Repository:
    def __init__(self, core: Core, runtimes: Runtimes) -> None:
        self._core = core
        self._runtimes = runtimes

    async def head_in(self, folder: str) -> Head | None:
        """None outside a repository."""
        checkout = await asyncio.to_thread(find_checkout, Path(folder))
        return await asyncio.to_thread(checkout.head) if checkout else None

    async def uncommitted(self, session_id: str) -> list[FileStatus]:
        return await asyncio.to_thread((await self._checkout(session_id)).status)

    async def draft_message(self, session_id: str, paths: Collection[str]) -> str:
        """The chat's model words it, from the files' differences and the user's last requests."""
        from muxdesk.tools.denials import Denials

        checkout = await self._checkout(session_id)
        facts = self._core.facts(self._core.store.session(session_id).model)
        if facts.scripted:
            return ""
        chars = min(_DIFF_CHARS, facts.context_window)
        session, masker = self._core.store.session(session_id), self._core.masker(session_id)
        from_home = self._core.settings.tools.set_up_from_home
        denials = Denials(Workplace.of(session, self._core.home), from_home=from_home)

        def shown_as(path: Path, difference: str) -> str:
            # The file may hold nothing but a secret, as it was and as it is.
            for word in _LONE_WORD.findall(difference)[:2]:
                masker.recognise(str(path), word)
            return "" if denials.against_file(path) else masker.mask(difference)

        change = await asyncio.to_thread(describe_change, checkout, paths, chars, shown_as)
        asked = [
            each.text for each in self._core.journal.history(session_id) if each.role == "user"
        ]
        requests = "\n\n".join(masker.mask(text)[:_REQUEST_CHARS] for text in asked[-_REQUESTS:])
        question = Message("user", (Text(f"<requests>\n{requests}\n</requests>\n\n{change}"),))
        thinking = clamp_level("off", facts.levels)
        request = project([question], facts, system=prompt("commit"), thinking=thinking)
        request = replace(request, max_output_tokens=_DRAFT_TOKENS)
        async with aclosing(self._core.stream(request, session_id, "main")) as stream:
            replies = [item.text async for item in stream if isinstance(item, Reply)]
        return _unfenced(replies[-1])

    async def commit(self, session_id: str, paths: Collection[str], message: str) -> Committed:
        """Only these files, named from the root. It is a job of the chat; cancelling ends it."""
        from muxdesk.logs.access import last_lines
        from muxdesk.service.own_commands import start_own_command

        checkout, runtime = await self._checkout(session_id), self._runtimes[session_id]
        with tempfile.TemporaryDirectory(prefix="muxdesk-") as spare:
            script = await asyncio.to_thread(commit_script, checkout, paths, message, Path(spare))
            task = await start_own_command(runtime, COMMIT_JOB, script, checkout.root, {})
            try:
                await task.wait_until(lambda: task.shell_ended)
            except asyncio.CancelledError:
                task.end()
                await task.wait_until_gone()
                raise
        succeeded = task.report.exit_code == 0
        commit = await asyncio.to_thread(checkout.resolve, "HEAD") if succeeded else None
        tail = last_lines(task.log, task.report.size, _TAIL_BYTES)[-_TAIL_LINES:]
        return Committed(task.job.log_id, commit, "\n".join(tail) or task.report.problem)

    async def _checkout(self, session_id: str) -> Checkout:
        folder = self._core.store.session(session_id).folder
        if not folder:
            raise MuxdeskError("This chat has no folder, so it is not in a git repository.")
        return await asyncio.to_thread(checkout_at, Path(folder))


def _unfenced(reply: str) -> str:
    lines = reply.strip().split("\n")
    is_fenced = lines[0].startswith("```") and lines[-1] == "```"
    return "\n".join(lines[1:-1] if is_fenced else lines).strip()
