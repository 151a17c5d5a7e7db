"""The user's terminals, and a view of the ones that interactive commands run on.

Nothing here is stored or logged. `attachment` is the only way from a terminal to a model.
"""

import asyncio
import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from muxdesk.base import platform
from muxdesk.base.errors import MuxdeskError
from muxdesk.base.ids import new_id
from muxdesk.conversation.events import Alert, Event, SessionRemoved
from muxdesk.conversation.parts import Attachment
from muxdesk.protocol.file_lines import FileLine
from muxdesk.protocol.terminals import (
    Colours,
    EditorWaiting,
    Found,
    Input,
    TerminalDrawn,
    TerminalInfo,
    TerminalsChanged,
)
from muxdesk.service.core import Core
from muxdesk.service.runtime import Runtimes

if TYPE_CHECKING:
    from muxdesk.shell.terminal.terminal import Terminal

_MOST_TERMINALS = 64
_MAX_ATTACHMENT_BYTES = 256 * 1024
# How soon after activity, and then how often while one runs, a terminal's program is looked up.
_FIRST_LOOK_SECS, _NEXT_LOOK_SECS = 0.15, 1.0
# They describe the terminal that muxdesk itself was started from.
_OTHER_TERMINAL = (
    *("TERM_", "TERMCAP", "TMUX_PANE", "VTE_", "KITTY_", "WEZTERM_", "GHOSTTY_", "ALACRITTY_"),
    *("KONSOLE_", "GNOME_TERMINAL_", "ITERM_", "ZELLIJ", "WINDOWID", "COLORFGBG", "GPG_TTY"),
)


@dataclass
class _Opened:
    info: TerminalInfo
    terminal: "Terminal"
    gone: asyncio.Event
    was_typed_into: bool = False
    next_look: asyncio.TimerHandle | None = None


class Terminals:
    def __init__(self, core: Core, runtimes: Runtimes) -> None:
        self._core, self._runtimes = core, runtimes
        self._opened: dict[str, _Opened] = {}
        # Closed, with processes that have yet to end.
        self._closing: dict[str, _Opened] = {}
        # Each command's terminal that is watched, with the size that it had before.
        self._borrowed: dict[str, tuple[Terminal, tuple[int, int]]] = {}
        self._editor: tuple[Sequence[str], Path, Mapping[str, str]] | None = None
        core.events.subscribe(self._on_event)

    async def list(self) -> tuple[TerminalInfo, ...]:
        return tuple(each.info for each in self._opened.values())

    async def open(
        self, session_id: str, folder: str | None, columns: int, rows: int
    ) -> TerminalInfo:
        """Starts the user's shell. `folder` counts only for a new chat, whose id is empty."""
        from muxdesk.shell.project_environment import terminal_environment
        from muxdesk.shell.start_up import login_shell
        from muxdesk.shell.terminal.terminal import load_emulator

        if session_id and not (folder := self._core.store.session(session_id).folder):
            folder = str(self._core.home.scratch(session_id))
            with suppress(OSError):
                os.makedirs(folder, 0o700, exist_ok=True)
        place = Path(folder or Path.home())
        if not os.path.isdir(place):
            raise MuxdeskError(f"The folder {place} does not exist. Choose another for this chat.")
        await load_emulator()
        # Terminals on macOS start login shells, and its users' start-up files count on that.
        command = [login_shell()] if platform.IS_LINUX else [login_shell(), "-l"]
        info = TerminalInfo(new_id("term"), session_id, str(place), Path(command[0]).name)
        self._start(info, command, await terminal_environment(place), columns, rows)
        return info

    def hold_editor(
        self, command: Sequence[str], folder: Path, environment: Mapping[str, str]
    ) -> None:
        """Until the client has said its size: Vim draws wrongly if that changes as it starts."""
        self._editor = command, folder, platform.without_bundle(environment)
        self._core.events.emit(EditorWaiting())

    async def open_editor(self, columns: int, rows: int) -> TerminalInfo:
        from muxdesk.shell.terminal.terminal import load_emulator

        held, self._editor = self._editor, None
        if held is None:
            raise MuxdeskError("No editor is waiting for a terminal. Open the file again.")
        command, folder, environment = held
        await load_emulator()
        name = Path(command[0]).name
        info = TerminalInfo(new_id("term"), None, str(folder), name, program=name)
        self._start(info, command, environment, columns, rows)
        return info

    async def move(self, terminal_ids: tuple[str, ...], session_id: str) -> None:
        """A new chat keeps its terminals when its first message stores it."""
        for opened in filter(None, map(self._opened.get, terminal_ids)):
            opened.info = replace(opened.info, session_id=session_id)
        self._announce()

    async def close(self, terminal_id: str) -> None:
        """Ends all that was started in it."""
        self._close(terminal_id)

    async def close_all(self) -> None:
        for terminal_id in tuple(self._opened):
            self._close(terminal_id)
        await asyncio.gather(*(each.gone.wait() for each in self._closing.values()))

    # A terminal may end while these are on their way. They then do nothing.

    async def watch(self, terminal_id: str, colours: Colours) -> None:
        """`TerminalDrawn` events follow, the first with every row, until `unwatch`."""
        if terminal := self._find(terminal_id):
            if terminal_id not in self._opened:
                self._borrowed.setdefault(terminal_id, (terminal, terminal.screen.size))
            terminal.screen.set_colours(colours)
            terminal.watch(lambda frame: self._core.events.emit(TerminalDrawn(terminal_id, frame)))

    async def unwatch(self, terminal_id: str) -> None:
        if terminal := self._find(terminal_id):
            terminal.unwatch()
        if terminal_id in self._borrowed:
            terminal, size = self._borrowed.pop(terminal_id)
            terminal.resize(*size)

    async def acknowledge(self, terminal_id: str) -> None:
        if terminal := self._find(terminal_id):
            terminal.acknowledge()

    async def resize(self, terminal_id: str, columns: int, rows: int) -> None:
        if terminal := self._find(terminal_id):
            terminal.resize(columns, rows)

    async def send(self, terminal_id: str, given: Input) -> None:
        if terminal := self._find(terminal_id):
            terminal.take(given)

    async def find(self, terminal_id: str, needle: str, older: bool = True) -> Found:
        """Selects and shows the next match. An empty needle ends the search."""
        terminal = self._find(terminal_id)
        return terminal.find(needle, older) if terminal else Found(0, 0)

    async def selection(self, terminal_id: str) -> str:
        """As it is, for the clipboard."""
        terminal = self._find(terminal_id)
        return terminal.screen.selected_text() if terminal else ""

    async def attachment(self, terminal_id: str, session_id: str) -> Attachment:
        """The selection, masked also where it holds only part of a secret."""
        from muxdesk.shell.environment import user_start_up
        from muxdesk.shell.project_environment import project_environment

        terminal = self._find(terminal_id)
        texts = terminal.screen.around_selection() if terminal else ("", "", "")
        before, selected, after = (text.encode() for text in texts)
        if not selected.strip():
            raise MuxdeskError("Select some text in the terminal first.")
        if len(selected) > _MAX_ATTACHMENT_BYTES:
            raise MuxdeskError("That is more than 256 KiB, too much for a message. Select less.")
        await user_start_up()
        opened = self._opened.get(terminal_id)
        # An editor's terminal belongs to no chat, and runs no hooks.
        if opened and opened.info.session_id is not None:
            # Its shell has the project's secrets, which no turn may have loaded yet.
            await project_environment(Path(opened.info.folder), ())
        await self._core.learn_stored_keys()
        whole, start = before + selected + after, len(before)
        masker = self._core.masker(session_id or None)
        masked = masker.read(lambda at, size: whole[at : at + size], start, start + len(selected))
        return Attachment("Terminal selection", masked.decode(errors="replace"))

    async def locate(self, terminal_id: str, place: FileLine) -> FileLine:
        """With its whole path, if the file is in the folder that the shell has gone to."""
        if terminal := self._find(terminal_id):
            for pid in filter(None, (terminal.pty.foreground, terminal.pty.report.pid)):
                folder = platform.process_folder(pid)
                if folder and os.path.isfile(path := os.path.join(folder, place.path)):
                    return place._replace(path=path)
        return place

    def _find(self, terminal_id: str) -> "Terminal | None":
        if terminal_id in self._opened:
            return self._opened[terminal_id].terminal
        if terminal_id in self._borrowed:
            return self._borrowed[terminal_id][0]
        session_id, _, process_id = terminal_id.partition("/")
        with suppress(MuxdeskError):
            if process_id and (runtime := self._runtimes[session_id]).has_tools:
                return runtime.toolbox.kit.tasks.find(process_id).terminal
        return None

    def _start(
        self,
        info: TerminalInfo,
        command: Sequence[str],
        inherited: Mapping[str, str],
        columns: int,
        rows: int,
    ) -> None:
        from muxdesk.shell.orders import terminal_order
        from muxdesk.shell.terminal.terminal import VARIABLES, Terminal

        if len(self._opened) >= _MOST_TERMINALS:
            raise MuxdeskError(f"{_MOST_TERMINALS} terminals are open. Close one first.")
        environment = {
            name: value
            for name, value in inherited.items()
            if not name.startswith(_OTHER_TERMINAL)
            and name not in ("TMUX", "STY", "COLUMNS", "LINES")
        }
        environment |= {**VARIABLES, "TERM_PROGRAM": "muxdesk"}

        def on_user_input(_: bytes) -> None:
            opened.was_typed_into = True
            self._look_soon(opened)

        terminal = Terminal(
            terminal_order(command, Path(info.folder), environment),
            columns,
            rows,
            on_output=lambda _: self._look_soon(opened),
            on_user_input=on_user_input,
            on_change=lambda: self._on_report(opened),
        )
        opened = self._opened[info.id] = _Opened(info, terminal, asyncio.Event())
        self._announce()

    def _look_soon(self, opened: _Opened, seconds: float = _FIRST_LOOK_SECS) -> None:
        loop, due = asyncio.get_running_loop(), opened.next_look
        if due is None or due.when() > loop.time() + seconds:
            if due is not None:
                due.cancel()
            opened.next_look = loop.call_later(seconds, partial(self._look_for_program, opened))

    def _look_for_program(self, opened: _Opened) -> None:
        from muxdesk.shell.terminal.programs import running_program

        opened.next_look, info = None, opened.info
        if info.id not in self._opened or info.session_id is None:
            return
        if program := running_program(opened.terminal.pty, info.name):
            self._look_soon(opened, _NEXT_LOOK_SECS)
        if program != info.program:
            opened.info = replace(info, program=program)
            self._announce()

    def _on_report(self, opened: _Opened) -> None:
        report, info = opened.terminal.pty.report, opened.info
        if (report.gone or report.exit_code is not None) and info.id in self._opened:
            # Its tab goes, and with it whatever it said about why it would not start.
            if report.problem or (report.exit_code and not opened.was_typed_into):
                said = opened.terminal.screen.contents().strip()[-300:]
                ending = report.problem or f"It ended with exit code {report.exit_code}."
                self._core.events.emit(Alert("error", f"{info.name}: {ending} {said}".strip()))
            self._close(info.id)
        if report.gone:
            self._closing.pop(info.id, None)
            opened.gone.set()

    def _close(self, terminal_id: str) -> None:
        if opened := self._opened.pop(terminal_id, None):
            self._closing[terminal_id] = opened
            opened.terminal.unwatch()
            opened.terminal.pty.end()
            self._announce()

    def _announce(self) -> None:
        terminals = tuple(each.info for each in self._opened.values())
        self._core.events.emit(TerminalsChanged(terminals))

    def _on_event(self, event: Event) -> None:
        if isinstance(event, SessionRemoved):
            for opened in tuple(self._opened.values()):
                if opened.info.session_id == event.session_id:
                    self._close(opened.info.id)
