"""The choice of how much a chat may do unasked, and what it has been allowed."""

from dataclasses import replace

from muxdesk.conversation.approvals import Grant
from muxdesk.ui.chats import Chats
from muxdesk.ui.shortcuts import with_own_keys
from muxdesk.ui.widgets.access_modes import access_mode, access_modes
from muxdesk.ui.widgets.buttons import Chip
from muxdesk.ui.widgets.labels import plain_tooltip
from muxdesk.ui.widgets.options import Option
from muxdesk.ui.widgets.popup import ChoicePopup

_LABEL_CHARS = 24
_KEYS = "Ctrl+Shift+E chooses. Shift+Tab in the composer steps."
_READ_ONLY = Option(
    "read-only", "Read-only", about="This sub-agent can change nothing.", icon="book"
)


class AccessChip(Chip):
    def __init__(self, chats: Chats) -> None:
        super().__init__("Access mode", "shield-check")
        self._chats = chats
        self.clicked.connect(self.open)
        chats.changed.connect(self._refresh)
        chats.settings_changed.connect(self._refresh)
        self._refresh()

    def open(self) -> None:
        bridge = self._chats.bridge
        bridge.run(bridge.here.config.sandbox_problem(), self._offer)

    def step(self) -> None:
        """Ask, Plan, the sandbox, and round again. Full access is never one stray key away."""
        chats, chat = self._chats, self._chats.current

        def leave_plan(sandbox_problem: str | None) -> None:
            if chats.current_id == chat.id:
                chats.change(access="ask" if sandbox_problem else "sandbox")

        if chat.parent_id:
            self.open()
        elif chat.access == "plan":
            chats.bridge.run(chats.bridge.here.config.sandbox_problem(), leave_plan, owner=self)
        else:
            chats.change(access="plan" if chat.access == "ask" else "ask")

    @property
    def _grants(self) -> tuple[Grant, ...]:
        return (
            () if self._chats.current.read_only else self._chats.bridge.live[self._owner_id].grants
        )

    @property
    def _owner_id(self) -> str:
        """A sub-agent has the mode and the grants of the chat at the top."""
        chat_id, chat = self._chats.current_id, self._chats.current
        while chat.parent_id and (parent := self._chats.sessions.get(chat.parent_id)):
            chat_id, chat = parent.id, parent
        return chat_id

    def _offer(self, sandbox_problem: str | None) -> None:
        chats, current = self._chats, self._mode()
        chat_id, grants = self._owner_id, {each.covers: each for each in self._grants}
        revoking = [
            Option(covers, f"Revoke {grant.label}", about=_allowed(grant), icon="close")
            for covers, grant in grants.items()
        ]
        modes = [
            replace(current, checked=True) if mode.value == current.value else mode
            for mode in access_modes(sandbox_problem, allow_reads=chats.settings.tools.allow_reads)
        ]

        if chats.current.parent_id:
            modes = [replace(current, checked=True, detail="Set by its parent")]

        def choose(value: str) -> None:
            if value in grants:
                chats.bridge.run(
                    chats.bridge.service.sessions.revoke_grants(chat_id, grants[value])
                )
            elif not chats.current.parent_id:
                chats.change(access=value)

        popup = ChoicePopup(self, [*revoking, *modes], name="Access modes", width=340)
        popup.chosen.connect(choose)
        popup.open()

    def _mode(self) -> Option:
        if self._chats.current.read_only:
            return _READ_ONLY
        allow_reads = self._chats.settings.tools.allow_reads
        mode = access_mode(self._chats.current.access, allow_reads=allow_reads)
        if mode.value == "ask" and self._grants:
            return replace(mode, about="You approve what you have not allowed.")
        return mode

    def _refresh(self) -> None:
        mode, grants = self._mode(), self._grants
        if grants:
            # "all commands" and "all edits" are the widest, and sort first.
            labels = sorted((each.label for each in grants), key=lambda it: (it[:4] != "all ", it))
            text = f"Allows {labels[0]}" if len(labels[0]) <= _LABEL_CHARS else "Allows some calls"
            more = f" +{len(labels) - 1}" if len(labels) > 1 else ""
            self.show_text(text + more, "unlock", "warning")
        else:
            colour = {"full": "warning", "plan": "accent_text"}.get(mode.value, "text_muted")
            self.show_text(mode.label, mode.icon, colour)
        lines = (f"{mode.label}: {mode.about}", *map(_allowed, grants), with_own_keys(_KEYS))
        self.setToolTip(plain_tooltip("\n".join(lines)))


def _allowed(grant: Grant) -> str:
    return f"You have allowed {grant.covers}."
