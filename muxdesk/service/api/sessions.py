"""Making, finding, reading and organising sessions."""

from __future__ import annotations

import asyncio
import builtins
import io
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal, assert_never

from muxdesk.base.errors import MuxdeskError
from muxdesk.base.files import replacing
from muxdesk.conversation.approvals import AccessMode, Grant
from muxdesk.conversation.events import SessionChanged, SessionRemoved
from muxdesk.conversation.live import LiveState
from muxdesk.conversation.messages import Message
from muxdesk.conversation.outline import outline_of
from muxdesk.conversation.parts import (
    Attachment,
    Image,
    Reasoning,
    Text,
    ToolCall,
    ToolResult,
    UserPart,
)
from muxdesk.conversation.sessions import Activity, Draft, Page, SearchHit, Session, WorktreeStart
from muxdesk.conversation.thinking import ThinkingLevel
from muxdesk.protocol.files import PIECE_BYTES, Sink
from muxdesk.protocol.tool_displays import display_for, shown_request
from muxdesk.service.api import session_options
from muxdesk.service.api.titles import fork_title
from muxdesk.service.client_files import ClientFile
from muxdesk.service.compaction.amendments import amendments_after, repeat_amendments
from muxdesk.service.core import Core
from muxdesk.service.runtime import Runtimes
from muxdesk.service.turn.todos import follow_branch

# What a sub-agent must never have more of than its parent.
_INHERITED = ("access", "tools", "mcp_servers")
_COUNTED_AT_ONCE = 100
# Markup may stand in the middle of what reads as one phrase, so a miss is tried without it.
_MARKUP = re.compile(r"[*_~`\\\[]|\]\([^()\s]{0,2000}\)|\]")


class Sessions:
    def __init__(self, core: Core, runtimes: Runtimes) -> None:
        self._core = core
        self._store = core.store
        self._runtimes = runtimes

    async def list(self) -> builtins.list[Session]:
        return self._store.sessions()

    async def get(self, session_id: str) -> Session:
        return self._store.session(session_id)

    async def activities(self) -> dict[str, Activity]:
        return {each.session_id: each.live.activity for each in self._runtimes if each.busy}

    async def live(self) -> dict[str, LiveState]:
        """Of all sessions that this service has touched, for a client that joins late."""
        return {each.session_id: each.live for each in self._runtimes}

    async def defaults(self) -> Session:
        """What `create` would make, unsaved. Its model is empty if no provider is set up."""
        return session_options.defaults(self._core)

    async def create(
        self,
        *,
        model: str | None = None,
        thinking: ThinkingLevel | None = None,
        folder: str | Path | None = None,
        access: AccessMode | None = None,
        worktree: WorktreeStart | None = None,
        worktree_name: str = "",
        worktree_base: str = "",
        **others: Any,
    ) -> Session:
        """With `worktree`, it works in a new one of the folder, named after these words."""
        chosen = {"model": model, "thinking": thinking, "folder": folder, "access": access}
        given = {name: value for name, value in chosen.items() if value} | others
        session = await session_options.new_session(self._core, given)
        if worktree:
            name = worktree_name or session.title
            options = await session_options.in_new_worktree(
                self._core, session, worktree, name, worktree_base
            )
            session = replace(session, **options)
        self._store.add_session(session)
        return self._announce(session)

    async def update(self, session_id: str, **changes: Any) -> Session:
        """A running turn keeps its model, level, folder and tools. Access changes at once."""
        checked = await session_options.checked(self._core, changes)
        session = self._store.session(session_id)
        if session.parent_id and checked.get("access", session.access) != session.access:
            raise MuxdeskError("A sub-agent has the access of its parent. Change it there.")
        if checked.keys() & {"access", "folder"}:
            await self.revoke_grants(session_id)
        if inherited := {key: checked[key] for key in _INHERITED if key in checked}:
            for child in self._below(session_id, self._store.sessions()):
                self._core.journal.update(child.id, **inherited)
        return self._core.journal.update(session_id, **checked)

    async def revoke_grants(self, session_id: str, grant: Grant | None = None) -> None:
        """Takes back one of the grants in `GrantsChanged`, or all of them."""
        if (runtime := self._runtimes[session_id]).has_tools:
            runtime.toolbox.revoke_grants(grant)

    async def update_if_idle(self, session_id: str, **changes: Any) -> Session:
        """Refused while any process drives the session, whose options then stay as they are."""
        with self._runtimes[session_id].driving():
            return await self.update(session_id, **changes)

    async def delete(self, session_id: str) -> None:
        """Stops its turn and jobs. `restore` undoes it."""
        runtime = self._runtimes[session_id]
        await runtime.close()
        for child in self._store.sessions():
            if child.parent_id == session_id:
                await self.delete(child.id)
        # Deleting is how room is made, so it must not wait for room.
        self._core.journal.drop_held(session_id)
        with runtime.driving():
            self._store.delete(session_id)
        self._runtimes.discard(session_id)
        self._core.events.emit(SessionRemoved(session_id))

    async def restore(self, session_id: str) -> Session:
        session = self._announce(self._store.restore(session_id))
        for child in self._below(session_id, self._store.sessions(deleted_too=True)):
            self._announce(self._store.restore(child.id))
        return session

    async def open(
        self, session_id: str, count: int = 60, around: int | None = None
    ) -> tuple[Page, LiveState]:
        """The end of the branch and what is going on. Every later event builds on the two.

        With `around`, the page also holds as many messages around that depth.
        """
        runtime = self._runtimes[session_id]
        runtime.refresh()
        page = self._store.page(session_id, None, count)
        if around is not None and around - count // 2 < page.total - len(page.entries):
            near = self._store.page(session_id, max(0, around - count // 2), count)
            page = replace(page, entries=near.entries + page.entries)
        return page, runtime.live

    async def page(self, session_id: str, start: int | None, count: int) -> Page:
        return self._store.page(session_id, start, count)

    async def outline(self, session_id: str, start: int, count: int) -> Page:
        """A page without the bulk of its messages."""
        page = await asyncio.to_thread(self._store.page, session_id, start, count)
        return replace(page, entries=tuple(map(outline_of, page.entries)))

    async def last_message(self, session_id: str, role: str) -> Message | None:
        async for message in self._core.journal.newest_first(session_id):
            if message.role == role:
                return message
        return None

    async def count_matches(self, session_id: str, query: str) -> dict[int, int]:
        """On the branch, by the depth of the row that shows them. Close, but not exact."""
        counts = Counter[int]()
        start = caller = 0
        while entries := self._store.page(session_id, start, _COUNTED_AT_ONCE).entries:
            for message in (entry.message for entry in entries):
                caller = caller if message.role == "tool" else message.depth
                counts[caller] += _matches_in(message, query.lower())
            start += _COUNTED_AT_ONCE
            await asyncio.sleep(0)
        return dict(+counts)

    async def switch_branch(self, session_id: str, message_id: str) -> None:
        """Shows the newest branch that holds this message."""
        with self._runtimes[session_id].driving():
            self._core.journal.move_head(
                session_id, self._store.latest_leaf(session_id, message_id)
            )
        await follow_branch(self._core, session_id)

    async def reveal(self, session_id: str, message_id: str) -> int:
        """Brings a message into the branch in view, and returns its depth."""
        if not self._store.is_on_branch(session_id, message_id):
            await self.switch_branch(session_id, message_id)
        return self._store.message(session_id, message_id).depth

    async def fork(self, session_id: str, message_id: str) -> Session:
        amendments = await amendments_after(self._core, session_id, message_id)
        fork = await asyncio.to_thread(self._store.fork, session_id, message_id)
        taken = {each.title for each in self._store.sessions()}
        self._core.journal.update(fork.id, title=fork.title and fork_title(fork.title, taken))
        repeat_amendments(self._core, fork.id, amendments)
        await follow_branch(self._core, fork.id)
        return self._store.session(fork.id)

    async def search(
        self, query: str, session_id: str | None = None, limit: int = 50
    ) -> builtins.list[SearchHit]:
        return await asyncio.to_thread(
            self._store.search, query, session_id=session_id, limit=limit
        )

    async def draft(self, session_id: str) -> Draft | None:
        return self._store.draft(session_id)

    async def save_draft(self, session_id: str, draft: Draft | None) -> None:
        self._store.save_draft(session_id, draft)

    async def add_to_draft(self, session_id: str, parts: Sequence[UserPart]) -> None:
        """They go before what is there."""
        stored = await self.draft(session_id)
        await self.save_draft(session_id, Draft((*parts, *(stored.parts if stored else ()))))

    async def export(
        self,
        session_id: str,
        path: str | Path,
        format: Literal["md", "json"],
        *,
        mask_secrets: bool = False,
    ) -> bool:
        """`send_export` to a file on the service's machine."""

        async def write(piece: bytes) -> None:
            await asyncio.to_thread(file.write, piece)

        try:
            with replacing(Path(path)) as file:
                return await self.send_export(session_id, format, mask_secrets, write)
        except OSError as error:
            raise MuxdeskError(
                f"Cannot write {path}: {error.strerror}. Choose another place."
            ) from error

    async def send_export(
        self, session_id: str, format: Literal["md", "json"], mask_secrets: bool, sink: Sink
    ) -> bool:
        """True if it holds secrets, as JSON may unless they are to be masked."""
        self._runtimes[session_id].refresh()
        await self._core.learn_stored_keys()
        home, settings, file = self._core.home, self._core.stored_settings, ClientFile(sink)

        def write() -> bool:
            from muxdesk.storage.exchange.exporting import write_export

            with io.BufferedWriter(file, PIECE_BYTES) as out:
                return write_export(
                    self._store, home, session_id, out, format, settings, mask_secrets=mask_secrets
                )

        return await file.used_by(write)

    async def import_file(self, path: str | Path) -> Session:
        """From an export of muxdesk's own, on the service's machine."""
        from muxdesk.storage.exchange.json_import import import_json

        home = self._core.home
        return self._announce(await asyncio.to_thread(import_json, self._store, home, Path(path)))

    async def state(self, key: str) -> str | None:
        return self._store.state(key)

    async def set_state(self, key: str, value: str) -> None:
        self._store.set_state(key, value)

    def _below(self, session_id: str, sessions: Sequence[Session]) -> Iterator[Session]:
        """Its sub-agents and theirs, parents first."""
        for each in sessions:
            if each.parent_id == session_id:
                yield each
                yield from self._below(each.id, sessions)

    def _announce(self, session: Session) -> Session:
        self._core.events.emit(SessionChanged(session.id, session))
        return session


def _matches_in(message: Message, query: str) -> int:
    return sum(
        text.lower().count(query) or (is_markdown and _MARKUP.sub("", text).lower().count(query))
        for text, is_markdown in _shown_texts(message)
    )


def _shown_texts(message: Message) -> Iterator[tuple[str, bool]]:
    """Each with whether it is Markdown."""
    for part in message.parts:
        match part:
            case Text() | Reasoning() | Attachment():
                yield part.text, message.role in ("assistant", "compaction")
            case ToolCall(name="todo_write") | ToolResult(name="todo_write", status="ok"):
                pass
            case ToolCall():
                if display_for(part.name).body != "diff":
                    yield shown_request(part)[0], False
            case ToolResult():
                yield "".join(part.diffs) or part.content, False
            case Image():
                pass
            case _:
                assert_never(part)
    if message.failure is not None:
        yield message.failure.message, False
