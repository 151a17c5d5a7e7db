"""Handing a file to the user's editor."""

import asyncio

from muxdesk.base import user_environment
from muxdesk.protocol.file_lines import FileLine
from muxdesk.service.api.terminals import Terminals
from muxdesk.service.core import Core
from muxdesk.shell.environment import command_environment
from muxdesk.workplace.editor import editor_command, find_file, start_editor
from muxdesk.workplace.workplace import Workplace


class Editor:
    def __init__(self, core: Core, terminals: Terminals) -> None:
        self._core, self._terminals = core, terminals

    async def open(self, place: FileLine, session_id: str | None = None) -> None:
        """A relative path is looked for in that chat's folder and repository."""
        session = self._core.store.session(session_id) if session_id else None
        workplace = Workplace.of(session, self._core.home) if session else None
        file = await asyncio.to_thread(find_file, workplace, place.path)
        # The rest of a command's environment would tell the editor that it has no user.
        search_path = (await command_environment())["PATH"]
        environment = {**user_environment.variables(), "PATH": search_path}
        setting = self._core.settings.editor
        place = place._replace(path=str(file))
        command, needs_terminal = editor_command(setting, place, environment)
        if needs_terminal:
            is_inside = workplace is not None and file.is_relative_to(workplace.root)
            folder = workplace.folder if workplace and is_inside else file.parent
            self._terminals.hold_editor(command, folder, environment)
        else:
            await asyncio.to_thread(start_editor, command, file.parent, environment)
