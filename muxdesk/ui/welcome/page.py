"""The page that a user without a key sees first."""

from PySide6.QtCore import Qt, Signal
from PySide6.QtWidgets import QLabel, QScrollArea, QWidget

from muxdesk.conversation.sessions import Session
from muxdesk.ui.bridge import Bridge
from muxdesk.ui.theme import Space, app_icon, current_theme
from muxdesk.ui.welcome.agent_card import AgentCard
from muxdesk.ui.welcome.card import Card
from muxdesk.ui.welcome.import_card import ImportCard
from muxdesk.ui.welcome.key_card import KeyCard
from muxdesk.ui.welcome.local_card import LocalCard
from muxdesk.ui.widgets.buttons import Button
from muxdesk.ui.widgets.labels import Label
from muxdesk.ui.widgets.layout import STRETCH, column, row

_WIDTH = 560
_LOGO = 48


class WelcomePage(QScrollArea):
    ready = Signal()
    import_requested = Signal()
    session_requested = Signal(str)
    settings_requested = Signal(str)

    def __init__(self, bridge: Bridge) -> None:
        super().__init__()
        self._bridge = bridge
        key, agent, local = KeyCard(bridge), AgentCard(bridge), LocalCard(bridge)
        found = ImportCard(bridge)
        start_tour = Button("Take the tour")
        about_tour = "No key needed: a scripted assistant runs real commands."
        tour = Card("play", "Look around first", about_tour, start_tour)
        settings, skip = Button("Provider settings", "ghost"), Button("Skip for now", "ghost")

        self._content = QWidget()
        self._content.setLayout(
            column(
                self._heading(),
                Space.S,
                key,
                found,
                agent,
                local,
                tour,
                row(STRETCH, settings, skip, STRETCH),
                spacing=Space.M,
            )
        )
        canvas = QWidget()
        canvas.setObjectName("scrolled")
        canvas.setLayout(
            column(STRETCH, row(STRETCH, self._content, STRETCH), STRETCH, margins=Space.L)
        )
        self.setWidget(canvas)
        self.setWidgetResizable(True)
        self.setAccessibleName("Welcome")
        self.setFocusProxy(key.key)
        self._fit()

        current_theme().changed.connect(self._fit)
        for signal in (key.ready, agent.ready, local.ready, skip.clicked):
            signal.connect(self.ready)
        found.button.clicked.connect(self.import_requested)
        start_tour.clicked.connect(self._start_tour)
        settings.clicked.connect(lambda: self.settings_requested.emit("providers"))

    def _heading(self) -> QWidget:
        logo = QLabel()
        logo.setPixmap(app_icon().pixmap(_LOGO, _LOGO))
        title = Label("Welcome to muxdesk", "title")
        pitch = Label(
            "Chat with models that run real commands.\n"
            "They read the lines that matter; you keep the full log.",
            "muted",
            wrap=True,
        )
        for label in (logo, title, pitch):
            label.setAlignment(Qt.AlignmentFlag.AlignHCenter)
        heading = QWidget()
        heading.setLayout(column(logo, Space.XS, title, pitch, spacing=Space.XS))
        return heading

    def _fit(self) -> None:
        self._content.setFixedWidth(current_theme().px(_WIDTH))

    def _start_tour(self) -> None:
        self._bridge.run(self._bridge.service.first_run.start_tour(), self._on_tour_started)

    def _on_tour_started(self, session: Session) -> None:
        self.session_requested.emit(session.id)
