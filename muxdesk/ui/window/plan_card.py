"""Above the composer: the answers to a plan that the chat in view has proposed."""

from functools import partial

from PySide6.QtCore import Qt

from muxdesk.base.errors import MuxdeskError
from muxdesk.conversation.approvals import AccessMode
from muxdesk.conversation.parts import Text
from muxdesk.ui.chats import NEW_CHAT, Chats
from muxdesk.ui.composer.composer import Composer
from muxdesk.ui.theme import Space
from muxdesk.ui.widgets.access_modes import access_modes
from muxdesk.ui.widgets.buttons import Button
from muxdesk.ui.widgets.labels import ElidedLabel, IconLabel
from muxdesk.ui.widgets.layout import Panel, row
from muxdesk.ui.widgets.popup import ChoicePopup

# A chat's id and its plan.
_Plan = tuple[str, str]


class PlanCard(Panel):
    def __init__(self, chats: Chats, composer: Composer) -> None:
        self._edit, reject = Button("Edit", "ghost"), Button("Reject", "ghost")
        self._accept = Button("Accept…", "primary")
        self._title = ElidedLabel(role="strong")
        icon = IconLabel("book", "accent_text", 14)
        line = row(icon, self._title, self._edit, reject, self._accept, margins=(Space.M, Space.S))
        line.setStretchFactor(self._title, 1)
        super().__init__("card", line)
        self.setAccessibleName("Proposed plan")
        self._chats, self._composer = chats, composer
        self._shown: _Plan | None = None
        # Those whose text is their chat's draft.
        self._being_edited: set[_Plan] = set()
        self._edit.clicked.connect(self.edit)
        reject.clicked.connect(self.reject)
        self._accept.clicked.connect(self.accept)
        composer.plan_edited.connect(self.accept)
        composer.editor.restarted.connect(lambda _: self._end_edit(self._shown))
        self.hide()

    def refresh(self) -> None:
        chats, chat = self._chats, self._chats.current
        may_have_one = chat.id != NEW_CHAT and chat.access == "plan" and chats.activity == "idle"
        if not may_have_one or (self._shown and self._shown[0] != chat.id):
            self._show(chat.id, None)
        if may_have_one:
            work = chats.bridge.service.plans.proposed(chat.id)
            chats.bridge.run(work, partial(self._show, chat.id), owner=self)

    def focus_request(self) -> None:
        self._accept.setFocus(Qt.FocusReason.TabFocusReason)

    def answer(self, *, yes: bool) -> None:
        (self.accept if yes else self.reject)()

    def accept(self) -> None:
        bridge, waiting = self._chats.bridge, self._waiting()
        bridge.run(bridge.here.config.sandbox_problem(), partial(self._offer_modes, waiting))

    def edit(self) -> None:
        waiting, editor = self._waiting(), self._composer.editor
        self._composer.setFocus()
        if not editor.text.strip():
            editor.set_text(waiting[1])
            self._being_edited.add(waiting)
            self._arrange()
        elif waiting not in self._being_edited:
            self._chats.bridge.alert(
                "The plan is edited in the composer. Send or clear your draft first."
            )

    def reject(self) -> None:
        bridge, waiting = self._chats.bridge, self._waiting()
        self._composer.setFocus()
        self._end_edit(waiting)
        bridge.run(bridge.service.plans.reject(waiting[0]), lambda _: self.refresh(), owner=self)

    def _waiting(self) -> _Plan:
        if self._shown is None:
            raise MuxdeskError("No plan is waiting for an answer. Ask for one with /plan.")
        return self._shown

    def _offer_modes(self, waiting: _Plan, sandbox_problem: str | None) -> None:
        known = access_modes(sandbox_problem, allow_reads=self._chats.settings.tools.allow_reads)
        modes = [each for each in known if each.value not in ("plan", "chat")]
        if waiting == self._shown:
            popup = ChoicePopup(self._accept, modes, name="Carry it out with", width=340)
            popup.chosen.connect(partial(self._carry_out, waiting))
            popup.open()

    def _carry_out(self, waiting: _Plan, access: AccessMode) -> None:
        bridge, composer, edited = self._chats.bridge, self._composer, None
        composer.setFocus()
        if waiting == self._shown and waiting in self._being_edited and composer.editor.text:
            edited = composer.editor.text
            composer.editor.clear()

        def give_back(error: MuxdeskError) -> None:
            composer.drafts.add(waiting[0], (Text(edited),) if edited else ())
            bridge.show_error(error)

        work = bridge.service.plans.accept(waiting[0], access, edited)
        bridge.run(work, lambda _: self._end_edit(waiting), give_back, owner=self)

    def _end_edit(self, plan: _Plan | None) -> None:
        if plan in self._being_edited:
            self._being_edited.remove(plan)
            self._arrange()

    def _show(self, session_id: str, plan: str | None) -> None:
        if session_id == self._chats.current_id:
            self._shown = (session_id, plan) if plan else None
            self._arrange()

    def _arrange(self) -> None:
        edited = self._shown in self._being_edited
        self._title.setText("Go ahead as edited below?" if edited else "Go ahead with this plan?")
        self._edit.setVisible(not edited)
        self.setVisible(self._shown is not None)
        self._composer.show_plan("edited" if edited else "proposed" if self._shown else None)
