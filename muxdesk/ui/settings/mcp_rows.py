"""One MCP server in Settings: one that is set up, or one that a repository suggests."""

import shlex
from concurrent.futures import Future

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QPlainTextEdit, QWidget

from muxdesk.base.amounts import format_count
from muxdesk.base.errors import MuxdeskError
from muxdesk.base.labels import format_path
from muxdesk.protocol.mcp import ConfiguredServer, OfferedServer
from muxdesk.protocol.settings.tables import McpServerConfig
from muxdesk.ui.bridge import Bridge
from muxdesk.ui.settings.form import Note
from muxdesk.ui.theme import Space, current_theme
from muxdesk.ui.widgets.buttons import Button, IconButton
from muxdesk.ui.widgets.labels import ElidedLabel, IconLabel, Label
from muxdesk.ui.widgets.layout import STRETCH, column, row

_LOOKS = {
    "stopped": ("dot", "text_faint", "Starts when a chat uses it"),
    "starting": ("spinner", "accent_text", "Starting…"),
    "running": ("dot", "success", "Running"),
    "failed": ("error", "danger", "Failed"),
}
_SIGNED_OUT = ("key", "warning", "Sign-in needed")


class TextBox(QPlainTextEdit):
    """Monospaced text, as tall as its lines within the given bounds."""

    def __init__(self, name: str, min_lines: int = 1, max_lines: int = 10) -> None:
        super().__init__()
        self._bounds = min_lines, max_lines
        self.setAccessibleName(name)
        self.setTabChangesFocus(True)
        self.document().documentLayout().documentSizeChanged.connect(self._fit)
        current_theme().changed.connect(self._restyle)
        self._restyle()

    def show_text(self, text: str, *, follow: bool = False) -> None:
        self.setReadOnly(True)
        bar = self.verticalScrollBar()
        position, at_end = bar.value(), bar.value() == bar.maximum()
        if text != self.toPlainText():
            self.setPlainText(text)
            bar.setValue(bar.maximum() if follow and at_end else position)

    def _restyle(self) -> None:
        self.setFont(current_theme().font("mono"))
        self._fit()

    def _fit(self) -> None:
        lines = sorted((*self._bounds, int(self.document().size().height())))[1]
        self.setFixedHeight(lines * self.fontMetrics().lineSpacing() + current_theme().px(20))


class ServerRow(QWidget):
    def __init__(self, bridge: Bridge, name: str) -> None:
        super().__init__()
        self.setAccessibleName(f"MCP server {name}")
        self._mark = IconLabel("dot")
        self._state = Label("", "small")
        self._target = ElidedLabel("", "small", mode=Qt.TextElideMode.ElideMiddle)
        self._problem = Note("", "danger")
        self._tools, self._stderr = TextBox(f"Tools of {name}"), TextBox(f"Error output of {name}")
        self._tools.setLineWrapMode(QPlainTextEdit.LineWrapMode.NoWrap)
        self._tools.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self._details = QWidget()
        captions = Label("Tools", "caption"), Label("Error output", "caption")
        self._details.setLayout(
            column(captions[0], self._tools, Space.XS, captions[1], self._stderr, spacing=Space.XS)
        )
        self._details.hide()
        details = IconButton("log", f"Details of {name}", checkable=True)
        self._restart = IconButton("refresh", f"Restart {name}")
        remove = IconButton("trash", f"Remove {name}")
        confirm, keep = Button("Remove", "danger"), Button("Cancel", "ghost")
        self._removal = QWidget()
        question = Label("Remove it, with its variables and headers?", "small")
        self._removal.setLayout(row(question, STRETCH, keep, confirm))
        self._removal.hide()
        words = column(
            row(ElidedLabel(name, "strong"), self._state, STRETCH), self._target, spacing=2
        )
        self._sign_in, self._sign_out = Button("Sign in", "primary"), Button("Sign out", "ghost")
        self._signing_in: Future[None] | None = None
        signing = (self._sign_in, self._sign_out, Space.XS)
        line = row(
            self._mark, Space.S, Space.S, *signing, details, self._restart, remove, spacing=2
        )
        line.insertLayout(2, words, 1)
        self.setLayout(
            column(line, self._problem, self._removal, self._details, margins=(Space.L, 10))
        )
        mcp = bridge.here.mcp
        details.toggled.connect(self._details.setVisible)
        self._restart.clicked.connect(lambda: bridge.run(mcp.restart_server(name)))
        self._sign_in.clicked.connect(lambda: self._start_signing_in(bridge, name))
        self._sign_out.clicked.connect(lambda: bridge.run(mcp.sign_out(name)))
        remove.clicked.connect(self._removal.show)
        keep.clicked.connect(self._removal.hide)
        confirm.clicked.connect(lambda: bridge.run(mcp.remove_server(name)))

    def show_server(self, server: ConfiguredServer) -> None:
        status = server.status
        icon, colour, words = _SIGNED_OUT if status.needs_sign_in else _LOOKS[status.state]
        self._sign_in.setVisible(status.needs_sign_in)
        self._sign_out.setVisible(status.signed_in and not status.needs_sign_in)
        self._mark.set_icon(icon, colour)
        count = f" · {format_count(len(status.tools), 'tool')}" if status.state == "running" else ""
        self._state.setText(words + count)
        self._target.setText(_target(server.config))
        last_words = [line[:300] for line in status.stderr.splitlines()[-1:]]
        problem = "" if status.needs_sign_in else status.problem
        self._problem.say("\n".join([problem, *last_words]) if problem else "")
        icon, verb = ("play", "Start") if status.state == "stopped" else ("refresh", "Restart")
        self._restart.set_icon(icon, f"{verb} {server.name}")
        width = max((len(name) for name, _ in status.tools), default=0)
        tools = [f"{name:{width}}  {' '.join(about.split())[:200]}" for name, about in status.tools]
        self._tools.show_text("\n".join(tools) or "None so far.")
        self._stderr.show_text(status.stderr or "None so far.", follow=True)

    def _start_signing_in(self, bridge: Bridge, name: str) -> None:
        """A second click starts over, as after closing the browser's tab."""
        if self._signing_in is not None:
            self._signing_in.cancel()
        self._state.setText("Waiting for you in the browser…")
        self._signing_in = bridge.run(bridge.here.mcp.sign_in(name), failed=self._on_refused)

    def _on_refused(self, error: MuxdeskError) -> None:
        self._state.setText(_SIGNED_OUT[2])
        self._problem.say(str(error))


class OfferRow(QWidget):
    """Shows all that would run, since variables and headers can do as much as the command."""

    def __init__(self, bridge: Bridge, offer: OfferedServer) -> None:
        super().__init__()
        config = offer.config
        lines = [
            _target(config),
            *(f"{name}={shlex.quote(value)}" for name, value in config.env.items()),
            *(f"{name}: {value}" for name, value in config.headers.items()),
            *(f"oauth.{name}: {value}" for name, value in config.oauth.items()),
            *[f"with the variables in {config.env_file}"] * bool(config.env_file),
            *([] if config.url else [f"in {config.cwd}"]),
        ]
        shown = TextBox(f"What {offer.name} would run", max_lines=40)
        # A line break or a right-to-left mark could push the telling part out of sight.
        shown.show_text("\n".join(line if line.isprintable() else ascii(line) for line in lines))
        trust = Button("Trust and add")
        trust.setAccessibleName(f"Trust and add {offer.name}")
        source = ElidedLabel(format_path(offer.file), "small", mode=Qt.TextElideMode.ElideMiddle)
        line = row(Space.L, trust)
        line.insertLayout(0, column(ElidedLabel(offer.name, "strong"), source, spacing=2), 1)
        self.setLayout(column(line, shown, margins=(Space.L, 10)))
        mcp = bridge.here.mcp
        trust.clicked.connect(lambda: bridge.run(mcp.accept_server(offer)))


def _target(config: McpServerConfig) -> str:
    return config.url or shlex.join([config.command, *config.args])
