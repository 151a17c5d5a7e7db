"""The window's two dialogs: the question before quitting, and About."""

import sys
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, NamedTuple

from PySide6.QtCore import qVersion
from PySide6.QtWidgets import QWidget

from muxdesk import __version__
from muxdesk.base.labels import listed as in_words
from muxdesk.protocol.routing import THIS_COMPUTER, host_of
from muxdesk.ui.chats import Chats, title_of
from muxdesk.ui.theme import Space
from muxdesk.ui.widgets.buttons import Button
from muxdesk.ui.widgets.labels import ElidedLabel, IconLabel, Label
from muxdesk.ui.widgets.layout import STRETCH, column, row
from muxdesk.ui.widgets.popup import Popup

if TYPE_CHECKING:
    from muxdesk.protocol.terminals import TerminalInfo

_MOST_LISTED = 6


class Work(NamedTuple):
    icon: str
    name: str
    host: str


def unfinished_work(chats: Chats, terminals: "Iterable[TerminalInfo]" = ()) -> list[Work]:
    """Each command, program and turn that quitting could stop."""
    jobs = [
        Work(
            "terminal", f"{job.name} · {title_of(chats.sessions[session_id])}", host_of(session_id)
        )
        for session_id, job in chats.running_jobs
        if session_id in chats.sessions
    ]
    jobs += [
        Work("terminal", f"{each.program} in a terminal", host_of(each.id))
        for each in terminals
        if each.program
    ]
    busy = filter(None, map(chats.sessions.get, chats.activities))
    return [*jobs, *(Work("chat", title_of(session), host_of(session.id)) for session in busy)]


def ask_to_quit(
    window: QWidget,
    work: list[Work],
    online_hosts: list[str],
    stop: Callable[[], object],
    go_on: Callable[[], object],
) -> None:
    stay, leave = Button("Cancel"), Button("Stop and quit", "danger")
    background = Button("Keep working in the background")
    explanation = (
        "Work can continue in the background, where approvals wait until you open muxdesk again. "
        "If you stop it, messages and logs so far are kept."
    )
    hosts = {each.host for each in work} - {THIS_COMPUTER}
    if hosts:
        explanation += f" Work on {in_words(sorted(hosts))} does not need this computer to stay on."
    if away := sorted(hosts - {*online_hosts}):
        explanation += f" It cannot be stopped on {in_words(away)} while there is no connection."
    listed = [
        row(IconLabel(icon), ElidedLabel(name), STRETCH, Label(host and f"on {host}", "small"))
        for icon, name, host in work[:_MOST_LISTED]
    ]
    if len(work) > _MOST_LISTED:
        listed.append(row(Label(f"and {len(work) - _MOST_LISTED} more", "small")))
    content = column(
        Label("Quit while work is running?", "heading"),
        Label(explanation, "muted", wrap=True),
        column(*listed, margins=(0, Space.S)),
        row(STRETCH, stay, background, leave),
        margins=Space.L,
    )
    popup = Popup(window, content, 520)
    popup.setFocusProxy(stay)
    stay.clicked.connect(popup.dismiss)
    leave.clicked.connect(lambda: stop())
    background.clicked.connect(lambda: go_on())
    popup.open()


def show_about(window: QWidget) -> None:
    versions = f"Version {__version__} · Python {sys.version.split()[0]} · Qt {qVersion()}"
    text = column(
        Label("muxdesk", "title"),
        Label("Chat with models that run real commands.", "muted", wrap=True),
        Label(versions, "small", selectable=True),
        spacing=Space.XS,
    )
    content = row(IconLabel("muxdesk", size=64), text, spacing=Space.L, margins=Space.XL)
    Popup(window, content, 420).open()
