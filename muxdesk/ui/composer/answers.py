"""What the chat in view waits for, and whether the composer's text is meant as the answer."""

from collections.abc import Callable, Coroutine
from functools import partial
from typing import Any

from PySide6.QtCore import QObject, Signal

from muxdesk.base.records import record
from muxdesk.conversation.approvals import Decision
from muxdesk.conversation.events import ApprovalClosed, ApprovalRequested, Event
from muxdesk.ui.chats import Chats
from muxdesk.ui.composer.editor import Editor
from muxdesk.ui.shortcuts import with_own_keys


@record
class Request:
    id: str
    placeholder: str
    # On the button that gives the text.
    label: str
    # Gives the text, and says whether the request was still open.
    answer: Callable[[str], Coroutine[Any, Any, bool]]


class Answers(QObject):
    """Text is an answer only if the user began it while that very request was open."""

    changed = Signal()

    def __init__(self, chats: Chats, editor: Editor) -> None:
        super().__init__(editor)
        self._chats = chats
        # By chat: the request that its draft was begun for.
        self._begun_for: dict[str, str | None] = {}
        editor.restarted.connect(self._on_restarted)
        chats.bridge.event.connect(self._on_event)

    @property
    def request(self) -> Request | None:
        """A question comes first, since its card is the nearest."""
        live, chat_id = self._chats.live, self._chats.current_id
        if live.questions:
            question, chat = live.questions[0], self._chats.bridge.service.chat
            hint = "Pick one, or type your own answer" if question.choices else "Type your answer"
            answer = partial(chat.answer_question, chat_id, question.id)
            return Request(question.id, hint, "Answer", answer)
        if live.approvals:
            asked, chat = live.approvals[0].id, self._chats.bridge.service.chat
            return Request(
                asked,
                with_own_keys("Type a reason to deny, or Alt+Y to allow"),
                "Deny with reason",
                lambda reason: chat.answer(chat_id, asked, Decision("deny", reason)),
            )
        return None

    @property
    def is_meant(self) -> bool:
        request = self.request
        return request is not None and self._begun_for.get(self._chats.current_id) == request.id

    def _on_restarted(self, is_typed: bool) -> None:
        request = self.request
        self._begun_for[self._chats.current_id] = request.id if request and is_typed else None

    def _on_event(self, event: Event) -> None:
        if isinstance(event, ApprovalRequested | ApprovalClosed):
            self.changed.emit()
