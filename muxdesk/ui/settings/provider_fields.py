"""The parts of a provider's form: its key, and the lines of its table in the settings."""

from muxdesk.base.errors import MuxdeskError
from muxdesk.conversation.models import ProviderConfig
from muxdesk.protocol.addresses import parse_address
from muxdesk.protocol.providers import ProviderStatus
from muxdesk.protocol.settings.schema import show_key
from muxdesk.ui.bridge import Bridge
from muxdesk.ui.settings.form import Field, TextEntry
from muxdesk.ui.settings.live_settings import LiveSettings
from muxdesk.ui.widgets.buttons import IconButton
from muxdesk.ui.widgets.options import Option

ENTRY_WIDTH = 280
PROTOCOLS = (
    Option("chat", "OpenAI Chat Completions"),
    Option("responses", "OpenAI Responses"),
    Option("anthropic", "Anthropic Messages"),
)


def address_problem(text: str) -> str:
    try:
        parse_address(text, "chat")
    except ValueError:
        return "That is not a web address. Use one such as http://localhost:8080/v1."
    return ""


def is_variable_name(text: str) -> bool:
    name = text.strip().removeprefix("$")
    return name.isidentifier() and name.isascii() and name.isupper()


def provider_key(provider: str, *fields: str) -> str:
    return show_key(("providers", provider, *fields))


class KeyField(Field):
    """A key goes to the keyring and is never shown again."""

    def __init__(self, bridge: Bridge, provider: str) -> None:
        self._bridge, self._provider = bridge, provider
        # The key on its way to a keyring, which may take a while to unlock.
        self.unsaved: str | None = None
        self._entry = TextEntry("API key", width=ENTRY_WIDTH)
        self._entry.setEchoMode(TextEntry.EchoMode.Password)
        self._remove = IconButton("trash", "Remove key")
        super().__init__("API key", "", self._remove, self._entry)
        self._entry.editingFinished.connect(self.commit)
        self._remove.clicked.connect(self._delete)

    def show_status(self, status: ProviderStatus) -> None:
        otherwise = f" Or set {status.key_env}." if status.key_env else ""
        about = {
            "environment": f"From {status.key_env}, which comes before any key typed here.",
            "keyring": "Kept in your system's keyring.",
            "run": "Kept only until muxdesk quits.",
            "lent": "Lent by your computer when it is needed.",
            None: f"Never saved in settings.{otherwise}",
        }
        self.about.say(about[status.key_source])
        empty = "Paste a key" if status.needs_key else "Only if the server wants one"
        self._entry.setPlaceholderText("Paste to replace it" if status.key_source else empty)
        self._remove.setVisible(status.key_source in ("keyring", "run"))

    def commit(self) -> None:
        key = self._entry.text()
        if key.strip() and key != self.unsaved:
            self.unsaved = key
            work = self._bridge.service.config.set_key(self._provider, key)
            self._bridge.run(work, self._on_saved, self._on_failed)

    def _delete(self) -> None:
        work = self._bridge.service.config.delete_key(self._provider)
        self._bridge.run(work, failed=self._on_failed)

    def _on_saved(self, _in_keyring: bool) -> None:
        if self._entry.text() == self.unsaved:
            self._entry.clear()
        self._show_problem("")

    def _on_failed(self, error: MuxdeskError) -> None:
        self._show_problem(str(error))

    def _show_problem(self, problem: str) -> None:
        self.unsaved = None
        self._entry.show_verdict(problem)
        self.problem.say(problem)


class ConfigField(Field):
    """One line of text in a provider's table. Left empty, it comes from the preset."""

    def __init__(
        self, live: LiveSettings, provider: str, name: str, label: str, about: str
    ) -> None:
        self._live, self._provider, self._name = live, provider, name
        self._entry = TextEntry(label, width=ENTRY_WIDTH)
        super().__init__(label, about, self._entry)
        self._entry.editingFinished.connect(self.commit)

    def show_config(self, config: ProviderConfig, in_force: str) -> None:
        self._entry.show_value(getattr(config, self._name))
        self._entry.setPlaceholderText(in_force)

    def commit(self) -> None:
        if not self._entry.isModified():
            return
        text = self._entry.text().strip()
        if text and (problem := self._check(text)):
            self._show_problem(problem)
        else:
            self._entry.setModified(False)
            key = provider_key(self._provider, self._name)
            self._live.save(key, text or None, self._show_problem, self)

    def _check(self, text: str) -> str:
        if self._name == "base_url":
            return address_problem(text)
        # This is written to the settings file, so a key pasted here by mistake must not pass.
        advice = "Type a variable's name in capitals, such as MY_API_KEY, not a key."
        return "" if is_variable_name(text) else advice

    def _show_problem(self, problem: str) -> None:
        self._entry.show_verdict(problem)
        self.problem.say(problem)


class WorkspaceField(Field):
    """Anthropic's header for keys that can act on several workspaces."""

    HEADER = "anthropic-workspace-id"

    def __init__(self, bridge: Bridge, provider: str) -> None:
        self._bridge, self._provider = bridge, provider
        self._entry = TextEntry("Workspace ID", "wrkspc_…", ENTRY_WIDTH)
        about = "Only for a key that is not tied to one workspace."
        super().__init__("Workspace ID", about, self._entry)
        self._entry.editingFinished.connect(self.commit)

    def show_config(self, config: ProviderConfig) -> None:
        self._entry.show_value(config.headers.get(self.HEADER, ""))

    def commit(self) -> None:
        if not self._entry.isModified():
            return
        self._entry.setModified(False)
        providers, name, text = self._bridge.service.providers, self._provider, self._entry.text()
        if text.strip().startswith("sk-"):
            self.problem.say("That is a key. A workspace's ID starts with wrkspc_.")
            return
        work = (
            providers.set_header(name, self.HEADER, text, secret=False)
            if text.strip()
            else providers.remove_header(name, self.HEADER)
        )
        self.problem.say("")
        self._bridge.run(work, failed=lambda error: self.problem.say(str(error)), owner=self)
