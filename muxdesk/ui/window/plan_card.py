"""Above the composer: the answers to a plan that the chat in view has proposed."""

from functools import partial

from PySide6.QtWidgets import QWidget

from muxdesk.base.errors import MuxdeskError
from muxdesk.conversation.approvals import AccessMode
from muxdesk.ui.chats import NEW_CHAT, Chats
from muxdesk.ui.theme import Space
from muxdesk.ui.transcript.editor import MessageEditor
from muxdesk.ui.widgets.access_modes import access_modes
from muxdesk.ui.widgets.buttons import Button
from muxdesk.ui.widgets.labels import ElidedLabel, IconLabel
from muxdesk.ui.widgets.layout import Panel, column, row
from muxdesk.ui.widgets.popup import ChoicePopup


class PlanCard(Panel):
    def __init__(self, chats: Chats, composer: QWidget) -> None:
        edit, reject = Button("Edit plan", "ghost"), Button("Reject plan", "ghost")
        self._accept = Button("Accept plan…", "primary")
        title = ElidedLabel("Go ahead with this plan?", "strong")
        line = row(IconLabel("book", "accent_text", 14), title, edit, reject, self._accept)
        line.setStretchFactor(title, 1)
        self._question = QWidget()
        self._question.setLayout(line)
        self._content = column(self._question, margins=(Space.M, Space.S))
        super().__init__("card", self._content)
        self.setAccessibleName("Proposed plan")
        self._chats, self._composer = chats, composer
        # The chat's id and its plan. An edit of one is kept while the user looks elsewhere.
        self._shown: tuple[str, str] | None = None
        self._editors: dict[tuple[str, str], MessageEditor] = {}
        edit.clicked.connect(self.edit)
        reject.clicked.connect(self.reject)
        self._accept.clicked.connect(self.accept)
        self.hide()

    def refresh(self) -> None:
        chats, chat = self._chats, self._chats.current
        may_have_one = chat.id != NEW_CHAT and chat.access == "plan" and chats.activity == "idle"
        if not may_have_one or (self._shown and self._shown[0] != chat.id):
            self._show(chat.id, None)
        if may_have_one:
            work = chats.bridge.service.plans.proposed(chat.id)
            chats.bridge.run(work, partial(self._show, chat.id), owner=self)

    def accept(self) -> None:
        bridge, waiting = self._chats.bridge, self._waiting()
        bridge.run(bridge.service.config.sandbox_problem(), partial(self._offer_modes, waiting))

    def edit(self) -> None:
        waiting = self._waiting()
        if waiting not in self._editors:
            editor = MessageEditor(waiting[1], "Plan", "Accept plan…", self, enter_submits=False)
            editor.submitted.connect(self.accept)
            editor.cancelled.connect(partial(self._drop_edit, waiting))
            editor.grown.connect(lambda: editor.setFixedHeight(editor.fit(self.width())))
            editor.grown.emit()
            self._content.addWidget(editor)
            self._editors[waiting] = editor
        self._arrange()
        self._editors[waiting].setFocus()

    def reject(self) -> None:
        bridge, waiting = self._chats.bridge, self._waiting()
        self._answered(waiting)
        bridge.run(bridge.service.plans.reject(waiting[0]), lambda _: self.refresh(), owner=self)

    def _waiting(self) -> tuple[str, str]:
        if self._shown is None:
            raise MuxdeskError("No plan is waiting for an answer. Ask for one with /plan.")
        return self._shown

    def _offer_modes(self, waiting: tuple[str, str], sandbox_problem: str | None) -> None:
        known = access_modes(sandbox_problem, allow_reads=self._chats.settings.tools.allow_reads)
        modes = [each for each in known if each.value not in ("plan", "chat")]
        editor = self._editors.get(waiting)
        anchor = editor.confirm if editor else self._accept
        popup = ChoicePopup(anchor, modes, name="Carry it out with", width=340)
        popup.chosen.connect(partial(self._carry_out, waiting))
        popup.open()

    def _carry_out(self, waiting: tuple[str, str], access: AccessMode) -> None:
        bridge, editor = self._chats.bridge, self._editors.get(waiting)
        work = bridge.service.plans.accept(waiting[0], access, editor.text if editor else None)
        bridge.run(work, lambda _: self._answered(waiting), owner=self)

    def _answered(self, waiting: tuple[str, str]) -> None:
        self._composer.setFocus()
        self._drop_edit(waiting)

    def _drop_edit(self, waiting: tuple[str, str]) -> None:
        if editor := self._editors.pop(waiting, None):
            self._composer.setFocus()
            editor.hide()
            editor.deleteLater()
        self._arrange()

    def _show(self, session_id: str, plan: str | None) -> None:
        if session_id == self._chats.current_id:
            self._shown = (session_id, plan) if plan else None
            self._arrange()

    def _arrange(self) -> None:
        for waiting, editor in self._editors.items():
            editor.setVisible(waiting == self._shown)
        self._question.setVisible(self._shown not in self._editors)
        self.setVisible(self._shown is not None)
