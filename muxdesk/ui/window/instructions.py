"""An account of the instructions, skills and custom commands that a chat has."""

import os
from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING

from PySide6.QtCore import Signal

from muxdesk.base.amounts import format_count
from muxdesk.base.labels import format_path, short_line
from muxdesk.protocol.routing import bare
from muxdesk.ui.chats import Chats
from muxdesk.ui.desktop.opening import open_path
from muxdesk.ui.editor import open_in_editor
from muxdesk.ui.widgets.buttons import Chip
from muxdesk.ui.widgets.options import Option
from muxdesk.ui.widgets.popup import ChoicePopup

if TYPE_CHECKING:
    from muxdesk.protocol.context import InstructionFile, Skill


_SEARCH_FROM = 10


class InstructionsChip(Chip):
    settings_requested = Signal(str)
    skills_read = Signal(object)

    def __init__(self, chats: Chats) -> None:
        super().__init__("Instructions", "book")
        self._chats = chats
        self._files: Sequence[InstructionFile] = ()
        self._skills: Sequence[Skill] = ()
        self._read_for: object = None
        self.setToolTip("Instructions, skills and commands in this chat")
        self.hide()
        self.clicked.connect(self._open)
        self._host = chats.host
        chats.changed.connect(self.refresh)
        # This also follows a return to the window, perhaps from editing one of them.
        chats.settings_changed.connect(self._forget)

    def refresh(self) -> None:
        """The files are read again when a turn starts or ends, since it may have edited them."""
        chats = self._chats
        chat_id, folder = chats.current_id, chats.current.folder
        if (now := (chat_id, folder, chats.activity == "idle")) != self._read_for:
            self._read_for = now
            if self._host != chats.host:
                # Another machine's paths must not stay on offer until the answer comes.
                self._host = chats.host
                self._show(now, ((), ()))
            work = chats.bridge.service.context.guidance(folder, chat_id)
            # A chat that has just been deleted is no news to the user.
            chats.bridge.run(work, partial(self._show, now), lambda _: None, owner=self)

    def _forget(self) -> None:
        self._read_for = None

    def _show(
        self, read_for: object, found: "tuple[Sequence[InstructionFile], Sequence[Skill]]"
    ) -> None:
        if read_for != self._read_for:
            return
        self._files, self._skills = files, skills = found
        self.skills_read.emit(skills)
        names = [file.path.name for file in files]
        if self._chats.settings.instructions.strip():
            names.append("Instructions")
        if skills and not names:
            noun = "command" if all(skill.is_command for skill in skills) else "skill"
            names.append(format_count(len(skills), noun))
        text = names[0] if len(names) == 1 else f"{names[0]} +{len(names) - 1}" if names else ""
        # A skill that gives way to a nearer one is no fault.
        troubled = any(file.problem for file in files) or not all(each.body for each in skills)
        self.show_text(text, colour="warning" if troubled else "text_muted")
        self.setVisible(bool(names))

    def _open(self) -> None:
        folder = bare(self._chats.current.folder or "")
        options = [
            *(_file_option(file, folder) for file in self._files),
            *map(_skill_option, self._skills),
        ]
        if self._chats.settings.instructions.strip():
            options.insert(0, Option("", "Your instructions", "In Settings", icon="settings"))
        search = "Search" if len(options) >= _SEARCH_FROM else ""
        popup = ChoicePopup(
            self, options, name="Loaded instructions", width=380, placeholder=search
        )
        popup.chosen.connect(self._edit)
        popup.open()

    def _edit(self, path: str) -> None:
        if not path:
            self.settings_requested.emit("models")
        elif self._chats.host:
            open_in_editor(self._chats.bridge, path)
        elif not open_path(path):
            self._chats.bridge.alert(f"No program here opens it. The file is {path}")


def _file_option(file: "InstructionFile", folder: str | None) -> Option:
    inside = folder and file.path.is_relative_to(folder)
    place = "" if inside else format_path(file.path.parent)
    return Option(
        str(file.path),
        os.path.relpath(file.path, folder) if inside else file.path.name,
        format_count(len(file.text.splitlines()), "line") if file.text else "",
        about="\n".join(filter(None, (file.note, file.problem or place))),
        icon="warning" if file.problem else "file-text",
    )


def _skill_option(skill: "Skill") -> Option:
    kind, icon = ("Command", "command") if skill.is_command else ("Skill", "book")
    return Option(
        str(skill.path),
        f"/{skill.name}" if skill.for_user else skill.name,
        kind if skill.root else f"{kind}, from your home",
        about=skill.problem or short_line(skill.description, 110),
        icon="warning" if skill.problem else icon,
    )
