"""What the calls that commit, merge, pull and push have in common."""

import asyncio
import re
from collections.abc import Callable
from contextlib import aclosing, suppress
from dataclasses import replace
from pathlib import Path

from muxdesk.base.errors import MuxdeskError
from muxdesk.base.resources import prompt
from muxdesk.conversation.events import RepositoryChanged
from muxdesk.conversation.messages import Message
from muxdesk.conversation.parts import Text
from muxdesk.conversation.projection import project
from muxdesk.conversation.requests import Reply
from muxdesk.conversation.thinking import clamp_level
from muxdesk.protocol.errors import StorageError
from muxdesk.service.core import Core
from muxdesk.service.runtime import Runtime, Runtimes
from muxdesk.service.turn.shared_folder import folder_lock
from muxdesk.workplace.as_user import AsUser
from muxdesk.workplace.checkout import Checkout, checkout_at
from muxdesk.workplace.git import without_git_variables
from muxdesk.workplace.workplace import Workplace
from muxdesk.workplace.worktrees.records import find_worktree

# From a budget of characters, and what a file's text may be shown as, to the model's material.
Describe = Callable[[int, Callable[[Path, str], str]], str]

_DIFF_CHARS = 24_000
_REQUESTS, _REQUEST_CHARS = 3, 600
_LONE_WORD = re.compile(r"^[+-]?([^\s+-]\S*)$", re.MULTILINE)
_DRAFT_TOKENS = 2000
# gh, also as git's credential helper, needs them even if a provider or an MCP server shares them.
_GH_TOKENS = {"GH_TOKEN", "GITHUB_TOKEN", "GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN"}
_waiting_notes: set[asyncio.Task[None]] = set()


class GitWork:
    """`where` is a chat's id, or a folder for a chat that is not stored yet."""

    def __init__(self, core: Core, runtimes: Runtimes) -> None:
        self._core = core
        self._runtimes = runtimes

    async def _checkout(self, where: str) -> Checkout:
        folder = where if Path(where).is_absolute() else self._core.store.session(where).folder
        if not folder:
            raise MuxdeskError("This chat has no folder, so it is not in a git repository.")
        return await asyncio.to_thread(checkout_at, Path(folder))

    def _started_from(self, checkout: Checkout) -> str:
        worktree = find_worktree(self._core.home, checkout.root)
        return worktree.base if worktree else ""

    async def _as_user(self, checkout: Checkout) -> AsUser:
        from muxdesk.shell.project_environment import project_environment
        from muxdesk.tools.provider_keys import secret_names

        secrets = await secret_names(self._core.settings) - _GH_TOKENS
        found = await project_environment(checkout.root, secrets)
        return AsUser(checkout.root, without_git_variables(found.variables))

    def _refuse_under_a_turn(self, root: Path) -> None:
        """Also one in another process."""
        core, lock, is_free = self._core, folder_lock(self._core.home, root), True
        with suppress(StorageError):
            is_free = lock.take()
            lock.release()
        busy = (core.store.session(each.session_id) for each in self._runtimes if each.busy)
        if not is_free or any(Workplace.of(each, core.home).root == root for each in busy):
            raise MuxdeskError(f"A chat is working in {root.name}. Stop it, or wait for it.")

    def _tell(self, where: str, text: str, *changed: Path | str) -> None:
        """Leaves a line in the transcript, after the turn if one is running."""
        for root in changed:
            self._core.events.emit(RepositoryChanged(str(root)))
        if not text or Path(where).is_absolute():
            return
        with suppress(MuxdeskError):
            if not (runtime := self._runtimes[where]).busy:
                _note(runtime, text)
                return
            task = asyncio.create_task(_note_when_idle(runtime, text))
            _waiting_notes.add(task)
            task.add_done_callback(_waiting_notes.discard)

    async def _draft(self, session_id: str, prompt_name: str, describe: Describe) -> str:
        """The chat's model words it, from the material and the user's last requests."""
        from muxdesk.tools.denials import Denials

        core = self._core
        session, masker = core.store.session(session_id), core.masker(session_id)
        facts = core.facts(session.model)
        if facts.scripted or "requests" in facts.lacks:
            return ""
        from_home = core.settings.tools.set_up_from_home
        denials = Denials(Workplace.of(session, core.home), from_home=from_home)

        def shown_as(path: Path, difference: str) -> str:
            # The file may hold nothing but a secret, as it was and as it is.
            for word in _LONE_WORD.findall(difference)[:2]:
                masker.recognise(str(path), word)
            return "" if denials.against_file(path) else masker.mask(difference)

        change = await asyncio.to_thread(describe, min(_DIFF_CHARS, facts.context_window), shown_as)
        asked = [each.text for each in core.journal.history(session_id) if each.role == "user"]
        requests = "\n\n".join(masker.mask(text)[:_REQUEST_CHARS] for text in asked[-_REQUESTS:])
        question = Message("user", (Text(f"<requests>\n{requests}\n</requests>\n\n{change}"),))
        thinking = clamp_level("off", facts.levels)
        request = project([question], facts, system=prompt(prompt_name), thinking=thinking)
        request = replace(request, max_output_tokens=_DRAFT_TOKENS)
        async with aclosing(core.stream(request, session_id, "main")) as stream:
            replies = [item.text async for item in stream if isinstance(item, Reply)]
        lines = replies[-1].strip().split("\n")
        is_fenced = lines[0].startswith("```") and lines[-1] == "```"
        return "\n".join(lines[1:-1] if is_fenced else lines).strip()


def _note(runtime: Runtime, text: str) -> None:
    with runtime.driving():
        runtime.core.journal.note(runtime.session_id, "git", text)


async def _note_when_idle(runtime: Runtime, text: str) -> None:
    """A message between a call and its result would break the turn."""
    while runtime.busy:
        await runtime.wait()
    with suppress(MuxdeskError):
        _note(runtime, text)
