"""What the tools of one session can ask of the service."""

from collections.abc import Sequence
from functools import cached_property

from muxdesk.conversation.approvals import Question
from muxdesk.conversation.sessions import Job, Todo
from muxdesk.conversation.web_search import Findings, SearchService
from muxdesk.service import web_search
from muxdesk.service.api.chat import Chat
from muxdesk.service.api.subagents import MAX_DEPTH, Subagents
from muxdesk.service.runtime import Runtime
from muxdesk.tools.host import Assignment, ChildChat


class ToolHost:
    def __init__(self, runtime: Runtime, chat: Chat, subagents: Subagents) -> None:
        self._runtime = runtime
        self._core = runtime.core
        self._chat = chat
        self._subagents = subagents

    @property
    def can_ask(self) -> bool:
        is_heard = self._core.answers_questions or self._core.events.has_client_for("questions")
        return is_heard and self._depth == 0

    @property
    def can_delegate(self) -> bool:
        return self._depth < MAX_DEPTH

    @property
    def can_wake(self) -> bool:
        # A sub-agent's jobs end with its work.
        return self._core.settings.tools.wake_limit > 0 and self._runtime.delegation is None

    async def ask(self, question: Question) -> str | None:
        return await self._runtime.ask_question(question)

    def show_todos(self, todos: Sequence[Todo]) -> None:
        self._core.journal.update(self._runtime.session_id, todos=tuple(todos))

    def wake(self, job: Job, line: str | None) -> None:
        self._runtime.job_book.change(job, wakes=True, line=line)
        self._chat.wake_if_wanted(self._runtime)

    async def start_child(self, assignment: Assignment) -> ChildChat:
        return await self._subagents.start(self._runtime, assignment)

    def search_service(self, model: str) -> SearchService:
        return web_search.search_service(self._core, model)

    async def search_with_model(self, service: SearchService, query: str) -> Findings:
        session_id = self._runtime.session_id
        return await web_search.search_with_model(self._core, session_id, service, query)

    @cached_property
    def _depth(self) -> int:
        depth, session = 0, self._core.store.session(self._runtime.session_id)
        while session.parent_id and depth < MAX_DEPTH:
            depth, session = depth + 1, self._core.store.session(session.parent_id)
        return depth
