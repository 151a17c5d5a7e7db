"""The middle column: header, transcript and composer."""

from collections.abc import Callable
from functools import cached_property, partial
from typing import TYPE_CHECKING

from PySide6.QtCore import Qt, QTimer, Signal
from PySide6.QtGui import QDragEnterEvent, QDropEvent, QKeyEvent, QResizeEvent, QShowEvent
from PySide6.QtWidgets import QSizePolicy, QStackedWidget, QWidget

from muxdesk.conversation.sessions import Page, SearchHit
from muxdesk.ui.chats import NEW_CHAT, Chats
from muxdesk.ui.command_registry import CommandRegistry
from muxdesk.ui.composer.composer import Composer
from muxdesk.ui.composer.intake import local_files
from muxdesk.ui.composer.mcp_prompts import McpPrompts
from muxdesk.ui.composer.skills import offer_skills
from muxdesk.ui.theme import PROSE_WIDTH, Space, current_theme
from muxdesk.ui.widgets.layout import Divider, Panel, column
from muxdesk.ui.window.header import Header
from muxdesk.ui.window.new_chat import NewChatPage
from muxdesk.ui.window.setup_bar import SetupBar

if TYPE_CHECKING:
    from muxdesk.protocol.changes import UndoPreview
    from muxdesk.ui.hosts.bar import HostBar
    from muxdesk.ui.transcript.view import TranscriptView
    from muxdesk.ui.window.plan_card import PlanCard
    from muxdesk.ui.window.question_card import QuestionCard
    from muxdesk.ui.window.todo_card import TodoCard

MIN_WIDTH = 380
_Modifier = Qt.KeyboardModifier
_SHORTCUT_MODIFIERS = _Modifier.ControlModifier | _Modifier.AltModifier | _Modifier.MetaModifier


class ChatPane(Panel):
    log_requested = Signal(str, object)
    changes_requested = Signal(str)
    settings_requested = Signal(str)
    folder_requested = Signal()
    setup_requested = Signal()
    connect_requested = Signal(str)

    def __init__(self, chats: Chats, commands: CommandRegistry) -> None:
        super().__init__("background")
        self._chats = chats
        self._just_shown = False
        self.transcript_if_built: TranscriptView | None = None
        # The terminal panel, once it is built.
        self.below: QWidget | None = None
        self.header = Header(chats)
        self._pages = QStackedWidget()
        self._pages.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Ignored)
        self.composer = Composer(chats, commands)
        self.setup = SetupBar(chats)
        self._composer_row = column(self.composer, self.setup, spacing=Space.XS)
        self._column = column(self.header, Divider(), self._pages, self._composer_row, spacing=0)
        self._column.setStretchFactor(self._pages, 1)
        self.setLayout(self._column)
        self.setMinimumWidth(MIN_WIDTH)
        self.setAcceptDrops(True)
        self.setup.settings_requested.connect(self.settings_requested)
        McpPrompts(chats, commands, self.composer)
        self.setup.instructions.skills_read.connect(partial(offer_skills, commands, self.composer))
        self.composer.sent.connect(lambda: self.transcript.jump_to_latest())
        self.composer.edit_requested.connect(lambda: self.transcript.edit_last_message())
        self.composer.next_access_requested.connect(self.setup.access.step)
        chats.started.connect(self.show_current)
        chats.outdated.connect(self.show_current)
        chats.switched.connect(self.show_current)
        chats.started.connect(self._watch_for_cards)
        current_theme().changed.connect(self._centre_composer)
        if chats.current_id == NEW_CHAT:
            self.show_current()

    @property
    def transcript(self) -> "TranscriptView":
        if self.transcript_if_built is None:
            from muxdesk.ui.transcript.view import TranscriptView

            view = self.transcript_if_built = TranscriptView(self._chats.bridge)
            view.log_requested.connect(self.log_requested)
            view.changes_requested.connect(self.changes_requested)
            view.surface.flow.actions.undo_offered.connect(self._offer_undo)
            view.settings_requested.connect(self.settings_requested)
            view.deny_with_reason = self.composer.answer_if_meant
            view.answered.connect(self.composer.setFocus)
            view.session_requested.connect(self._chats.open)
            self._pages.addWidget(view)
            QWidget.setTabOrder(self.header.inspector_button, view)
        return self.transcript_if_built

    @cached_property
    def plan(self) -> "PlanCard":
        from muxdesk.ui.window.plan_card import PlanCard

        card = PlanCard(self._chats, self.composer)
        self._composer_row.insertWidget(0, card)
        return card

    @cached_property
    def host_bar(self) -> "HostBar":
        from muxdesk.ui.hosts.bar import HostBar

        bar = HostBar(self._chats)
        bar.connect_requested.connect(self.connect_requested)
        self._composer_row.insertWidget(self._composer_row.indexOf(self.composer), bar)
        return bar

    @cached_property
    def todos(self) -> "TodoCard":
        from muxdesk.ui.window.todo_card import TodoCard

        card = TodoCard(self._chats)
        self._composer_row.insertWidget(0, card)
        return card

    @cached_property
    def question(self) -> "QuestionCard":
        from muxdesk.ui.window.question_card import QuestionCard

        card = QuestionCard(self._chats, self.composer)
        self._composer_row.insertWidget(self._composer_row.indexOf(self.composer), card)
        return card

    @property
    def request(self) -> "TranscriptView | QuestionCard | PlanCard | None":
        """What shows the approval, question or plan that the chat in view waits on."""
        if self._chats.live.approvals:
            return self.transcript
        if self._chats.live.questions:
            return self.question
        return self.plan if "plan" in self.__dict__ and not self.plan.isHidden() else None

    def answer(self, *, yes: bool) -> None:
        if (request := self.request) and not self._just_shown:
            request.answer(yes=yes)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        """After a click in the transcript, typing still goes to the composer."""
        view, text = self.transcript_if_built, event.text().strip()
        is_typing = text and text.isprintable() and not event.modifiers() & _SHORTCUT_MODIFIERS
        if is_typing and view and view.hasFocus():
            self.composer.setFocus()
            self.composer.editor.keyPressEvent(event)
        else:
            super().keyPressEvent(event)

    def showEvent(self, event: QShowEvent) -> None:
        # A command first brings the chat into view, too late for the user to have seen it.
        self._just_shown = True
        QTimer.singleShot(0, self, lambda: setattr(self, "_just_shown", False))

    def _watch_for_cards(self) -> None:
        """Each card above the composer is built when it first has something to show."""

        def look() -> None:
            chat = self._chats.current
            if chat.access == "plan" or "plan" in self.__dict__:
                self.plan.refresh()
            if chat.todos or "todos" in self.__dict__:
                self.todos.refresh()
            if self._chats.live.questions or "question" in self.__dict__:
                self.question.refresh()
            if self._chats.host or "host_bar" in self.__dict__:
                self.host_bar.refresh()

        self._chats.changed.connect(look)
        self._chats.outdated.connect(look)
        look()

    @cached_property
    def _new_chat(self) -> NewChatPage:
        page = NewChatPage(self._chats)
        page.folder_requested.connect(self.folder_requested)
        page.setup_requested.connect(self.setup_requested)
        self._pages.addWidget(page)
        return page

    def share_with(self, below: QWidget, percent: int) -> None:
        """Puts a panel under the composer, with this much of the transcript's room."""
        if self.below is None:
            self.below = below
            self._column.addWidget(below)
        self._column.setStretchFactor(self._pages, 100 - percent)
        self._column.setStretchFactor(below, percent)

    def share_after_growing(self, below: QWidget, pixels: int) -> int:
        return round(
            100 * (below.height() + pixels) / max(self._pages.height() + below.height(), 1)
        )

    def preview(self, page: Page) -> None:
        """Paints the end of the chat in view at once, without the service."""
        self._pages.setCurrentWidget(self.transcript)
        self.transcript.preview(self._chats.current_id, page)

    def show_current(self, hit: SearchHit | None = None) -> None:
        if self._chats.current_id != NEW_CHAT:
            self._pages.setCurrentWidget(self.transcript)
            found = (hit.depth, hit.snippet[slice(*hit.span)]) if hit else (None, "")
            self.transcript.show_session(self._chats.current_id, *found)
            return
        self._pages.setCurrentWidget(self._new_chat)
        if self.transcript_if_built is not None:
            self.transcript_if_built.show_session(None)

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._centre_composer()

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        event.setAccepted(bool(local_files(event.mimeData())) or event.mimeData().hasImage())

    def dropEvent(self, event: QDropEvent) -> None:
        self.composer.intake.take_paste(event.mimeData())
        self.composer.setFocus()

    def _offer_undo(
        self, session_id: str, preview: "UndoPreview", go_on: Callable[[], None]
    ) -> None:
        from muxdesk.ui.review.undo_dialog import UndoDialog

        UndoDialog(self._chats.bridge, session_id, preview, self.transcript, go_on).open()

    def _centre_composer(self) -> None:
        side = max(Space.XL, (self.width() - current_theme().px(PROSE_WIDTH)) // 2)
        self._composer_row.setContentsMargins(side, Space.XS, side, Space.XS)
