"""Find a local server when asked, pick one of its models, or have Ollama download one."""

from concurrent.futures import Future

from PySide6.QtCore import Signal
from PySide6.QtWidgets import QLineEdit, QProgressBar, QWidget

from muxdesk.base.errors import MuxdeskError
from muxdesk.conversation.models import split_model
from muxdesk.protocol.providers import LocalServer, PullProgress
from muxdesk.ui.bridge import Bridge
from muxdesk.ui.welcome.card import Card
from muxdesk.ui.widgets.buttons import Button
from muxdesk.ui.widgets.dropdown import Dropdown
from muxdesk.ui.widgets.formatting import format_bytes
from muxdesk.ui.widgets.layout import column, row
from muxdesk.ui.widgets.options import Option

_BAR_STEPS = 1000


class LocalCard(Card):
    ready = Signal()

    def __init__(self, bridge: Bridge) -> None:
        self._find = Button("Find servers")
        super().__init__(
            "server",
            "Use a local model",
            "Ollama, llama.cpp, LM Studio or vLLM on this machine.",
            self._find,
        )
        self._bridge = bridge
        self._pulling: Future[None] | None = None
        self._models = Dropdown("Local model")
        use = Button("Use this model", "primary")
        self._name = QLineEdit(placeholderText="A model for Ollama to download, such as qwen3")
        self._name.setAccessibleName("Model to download")
        self._pull = Button("Download")
        self._bar = QProgressBar()
        self._bar.setAccessibleName("Download progress")
        choice = row(self._models, use)
        choice.setStretchFactor(self._models, 1)
        self._choice, self._download = QWidget(), QWidget()
        self._choice.setLayout(choice)
        self._download.setLayout(column(row(self._name, self._pull), self._bar))
        for part in (self._choice, self._download):
            self.body.addWidget(part)
        for hidden in (self._choice, self._download, self._bar):
            hidden.hide()
        self._find.clicked.connect(self._search)
        use.clicked.connect(lambda: self._use(self._models.value))
        self._name.returnPressed.connect(self._pull.click)
        self._pull.clicked.connect(self._start_or_cancel_pull)

    def _search(self) -> None:
        self.say("Looking…")
        self._bridge.run(
            self._bridge.service.first_run.find_local_servers(), self._on_found, self.say_error
        )

    def _on_found(self, servers: tuple[LocalServer, ...]) -> None:
        options = [
            Option(model, split_model(model)[1], server.title)
            for server in servers
            for model in server.models
        ]
        self._models.set_options(options)
        if options:
            self._models.set_value(options[0].value)
        self._choice.setVisible(bool(options))
        self._download.setVisible(any(server.provider == "ollama" for server in servers))
        found = ", ".join(server.title for server in servers)
        if not servers:
            self.say(
                "No server answered on the usual ports. Start one, for instance with "
                "“ollama serve”, and look again. Another address goes in the provider settings."
            )
        else:
            self.say("" if options else f"Found {found}, with no models yet.")

    def _use(self, model: str) -> None:
        work = self._bridge.service.first_run.use_local_model(model)
        self._bridge.run(work, lambda _: self.ready.emit(), self.say_error, owner=self)

    def _start_or_cancel_pull(self) -> None:
        if self._pulling is not None:
            self._pulling.cancel()
            self._end_pull()
            self.say("Stopped. Downloading again resumes where it left off.")
            return
        work = self._bridge.service.first_run.pull_ollama_model(
            self._name.text(), self._on_progress
        )
        self._pulling = self._bridge.run(work, self._on_pulled, self._on_pull_failed)
        self._pull.set_text("Cancel")
        self._on_progress(PullProgress("starting", 0, 0))
        self._bar.show()

    def _on_progress(self, progress: PullProgress) -> None:
        if self._pulling is None:
            return
        done, total = progress.done_bytes, progress.total_bytes
        self._bar.setRange(0, _BAR_STEPS)
        self._bar.setValue(done * _BAR_STEPS // total if total else 0)
        downloading = done < total
        self.say(
            f"{format_bytes(done)} of {format_bytes(total)}"
            if downloading
            else f"{progress.status.capitalize()}…"
        )

    def _on_pulled(self, model: str) -> None:
        self._end_pull()
        self.say("")
        self._use(model)

    def _on_pull_failed(self, error: MuxdeskError) -> None:
        self._end_pull()
        self.say_error(error)

    def _end_pull(self) -> None:
        self._pulling = None
        self._pull.set_text("Download")
        self._bar.hide()
