"""What the window knows about sessions, and which one is in view. It holds no widgets."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

from PySide6.QtCore import QObject, QTimer, Signal

from muxdesk.base.errors import MuxdeskError
from muxdesk.conversation import events
from muxdesk.conversation.live import LiveState
from muxdesk.conversation.sessions import Activity, Draft, Job, SearchHit, Session, WorktreeStart
from muxdesk.protocol.config import Configuration
from muxdesk.protocol.errors import NoSessionError
from muxdesk.protocol.repository import Head
from muxdesk.protocol.routing import THIS_COMPUTER, host_of
from muxdesk.ui.bridge import Bridge
from muxdesk.ui.snapshot import HOSTS_KEY, Snapshot, dump_hosts

# The id of the chat that has no message yet, and so is not stored.
NEW_CHAT = ""
_SAVE_HOSTS_MS = 2000


def title_of(session: Session) -> str:
    return session.title or "New chat"


class Chats(QObject):
    # The service is up. Nothing may ask for it before, or the first paint would wait.
    started = Signal()
    # It may follow `started`, since a key can come from the user's shell.
    started_without_model = Signal()
    listed = Signal()
    # Another chat came into view. Carries the search hit to show in it, or None.
    switched = Signal(object)
    # The chat in view was switched, or its fields, activity or jobs changed.
    changed = Signal()
    # The new chat in view became the session with this id. `switched` follows.
    stored = Signal(str)
    # Another process has added to the chat in view, and sent no events here.
    outdated = Signal()
    settings_changed = Signal()
    head_read = Signal()

    def __init__(self, bridge: Bridge, snapshot: Snapshot, parent: QObject) -> None:
        super().__init__(parent)
        self.bridge = bridge
        self.settings = settings = snapshot.settings
        model = settings.model or snapshot.layout.default_model
        self.defaults = Session(model, settings.thinking, access=settings.tools.access)
        self.sessions = {session.id: session for session in snapshot.sessions}
        self.sessions |= {each.id: each for chats in snapshot.hosts.values() for each in chats}
        # The hosts whose chats are in the list, also after a restart.
        self.listed_hosts = set(snapshot.hosts)
        self._saved_hosts = snapshot.hosts
        # Of a host's defaults only the model counts. It has no say in what a chat may do.
        self._host_models: dict[str, str] = {}
        self._save_soon: QTimer | None = None
        # By the draft's id: what gives back a message that its host has yet to confirm.
        self._unconfirmed: dict[str, Callable[[MuxdeskError], object]] = {}
        self.current_id = NEW_CHAT
        # What the user has picked for the new chat. The rest follows the defaults.
        self._choices: dict[str, Any] = {}
        if snapshot.layout.picked_model and not settings.model:
            self._choices["model"] = snapshot.layout.picked_model
        self._worktree_start: WorktreeStart | None = None
        # The branch that this worktree starts from, if not the one that is checked out.
        self.worktree_base = ""
        # By the folder of each chat that is being made. They are given its id.
        self._sends_waiting: dict[str | None, list[Callable[[str], None]]] = {}
        self._before_start, self._has_started = True, False
        self._heads: dict[str | None, Head | None] = {}
        self._head_read_for: object = None
        bridge.event.connect(self._on_event)
        bridge.live.changed.connect(self._announce)
        bridge.host_in_view = lambda: self.host

    @property
    def current(self) -> Session:
        if self.current_id == NEW_CHAT:
            model = self._host_models.get(self.host) or self.defaults.model
            return replace(self.defaults, id=NEW_CHAT, **{"model": model, **self._choices})
        return self.sessions[self.current_id]

    @property
    def host(self) -> str:
        """Of the chat in view."""
        return host_of(self.current_id or self._choices.get("folder"))

    @property
    def live(self) -> LiveState:
        return self.bridge.live[self.current_id]

    @property
    def activity(self) -> Activity:
        return self.live.activity

    @property
    def activities(self) -> dict[str, Activity]:
        """Of the chats that are not idle."""
        states = self.bridge.live.by_chat.items()
        return {chat_id: each.activity for chat_id, each in states if each.activity != "idle"}

    @property
    def running_jobs(self) -> list[tuple[str, Job]]:
        """Of all chats, each with its chat's id."""
        states = self.bridge.live.by_chat.items()
        return [(chat_id, job) for chat_id, each in states for job in each.running_jobs]

    @property
    def head(self) -> Head | None:
        """Of the repository that the chat in view works in. None outside one, or until read."""
        return self._heads.get(self.current.folder)

    @property
    def worktree_start(self) -> WorktreeStart | None:
        """The worktree that the new chat in view will get with its first message."""
        return self._worktree_start if self.current_id == NEW_CHAT else None

    @property
    def picked_model(self) -> str:
        return str(self._choices.get("model", ""))

    def background_jobs(self, session_id: str) -> list[Job]:
        return [job for job in self.bridge.live[session_id].running_jobs if job.background]

    def start(self) -> None:
        self.changed.connect(self._read_head)
        self.bridge.restarted.connect(self._catch_up)
        self.bridge.host_started.connect(self._catch_up_with)
        self.bridge.host_changed.connect(self._on_host_changed)
        self.bridge.start(self._catch_up)
        for name in self.listed_hosts:
            with suppress(MuxdeskError):
                self.bridge.add_host(name).connect(quietly=True)

    def before_quitting(self) -> None:
        for give_back in list(self._unconfirmed.values()):
            give_back(MuxdeskError("The message may not have reached its host."))
        self._unconfirmed.clear()
        self._save_hosts()

    def open(self, session_id: str, hit: SearchHit | None = None) -> None:
        if session_id != NEW_CHAT and session_id not in self.sessions:
            found = self.bridge.service.sessions.get(session_id)
            self.bridge.run(found, partial(self._open_found, hit), self._on_missing, owner=self)
        elif session_id != self.current_id or hit is not None:
            self.current_id = session_id
            self._give_a_model()
            self.switched.emit(hit)
            self.changed.emit()

    def new_chat(self, folder: str | None) -> None:
        self._choices["folder"], self._worktree_start = folder, None
        self.open(NEW_CHAT)
        self.changed.emit()

    def choose_worktree(self, start: WorktreeStart | None, base: str = "") -> None:
        self._worktree_start, self.worktree_base = start, base
        self.changed.emit()

    def change(self, **changes: Any) -> None:
        """Change fields of the chat in view."""
        if self.current_id == NEW_CHAT:
            self._choices.update(changes)
            if "folder" in changes:
                self._worktree_start = None
            self.changed.emit()
        else:
            self.update(self.current_id, **changes)

    def update(self, session_id: str, **changes: Any) -> None:
        work = self.bridge.service.sessions.update(session_id, **changes)
        self.bridge.run(work, failed=self._on_refused)

    def send(
        self,
        draft: Draft,
        sent: Callable[[], object],
        failed: Callable[[MuxdeskError], object],
    ) -> None:
        def settled(then: Callable[..., object], *outcome: MuxdeskError) -> None:
            self._unconfirmed.pop(draft.id, None)
            then(*outcome)

        if self.host:
            self._unconfirmed[draft.id] = failed
            sent, failed = partial(settled, sent), partial(settled, failed)
        self._send_to(self.current_id, self.current, draft, sent, failed)

    def _send_to(
        self,
        chat_id: str,
        chat: Session,
        draft: Draft,
        sent: Callable[[], object],
        failed: Callable[[MuxdeskError], object],
    ) -> None:
        if chat_id != NEW_CHAT:
            work = self.bridge.service.chat.submit(chat_id, draft)
            self.bridge.run(work, lambda _: sent(), failed, owner=self)
        elif (waiting := self._sends_waiting.get(chat.folder)) is not None:
            # A second message typed this quickly belongs to the session that is being made.
            waiting.append(lambda made: self._send_to(made, chat, draft, sent, failed))
        else:
            self._send_first(chat, draft, sent, failed)

    def stop(self) -> None:
        if self.activity != "idle":
            self.bridge.run(self.bridge.service.chat.stop(self.current_id))

    def refresh(self) -> None:
        """Catch up with what another process, such as the CLI, has changed."""
        self._head_read_for = None
        for host in (THIS_COMPUTER, *self.bridge.online_hosts):
            self._list(host)
        self._read_settings()

    def _list(self, host: str) -> None:
        self.bridge.run(self.bridge.on(host).sessions.list(), partial(self._on_listed, host))

    def _catch_up_with(self, host: str) -> None:
        work = self.bridge.on(host).sessions.live()
        self.bridge.run(work, partial(self.bridge.live.set_all, host=host))
        self._list(host)
        self._read_default_model(host)
        if host == self.host and self._has_started:
            self._head_read_for = None
            self.outdated.emit()

    def _read_default_model(self, host: str) -> None:
        def keep(defaults: Session) -> None:
            self._host_models[host] = defaults.model
            self.changed.emit()

        self.bridge.run(self.bridge.on(host).sessions.defaults(), keep, lambda _: None, owner=self)

    def _on_host_changed(self, host: str) -> None:
        if host not in self.bridge.hosts:
            if self.host == host:
                self.new_chat(None)
            elif host_of(self._choices.get("folder")) == host:
                del self._choices["folder"]
            self.bridge.live.set_all({}, host)
            self._on_listed(host, ())
        self.listed.emit()
        self.changed.emit()

    def _save_hosts_soon(self) -> None:
        if self._save_soon is None:
            self._save_soon = QTimer(self, singleShot=True, interval=_SAVE_HOSTS_MS)
            self._save_soon.timeout.connect(self._save_hosts)
        if not self._save_soon.isActive():
            self._save_soon.start()

    def _save_hosts(self) -> None:
        hosts = {
            host: [each for each in self.sessions.values() if host_of(each.id) == host]
            for host in self.listed_hosts
        }
        if hosts != self._saved_hosts:
            self._saved_hosts = hosts
            work = self.bridge.service.sessions.set_state(HOSTS_KEY, dump_hosts(hosts))
            self.bridge.run(work, failed=lambda _: setattr(self, "_saved_hosts", {}))

    def _catch_up(self) -> None:
        """The service is new, or has been at work since an earlier window."""

        def on_read() -> None:
            was_started, self._has_started = self._has_started, True
            (self.outdated if was_started else self.started).emit()
            self._list(THIS_COMPUTER)

        self.bridge.run(self.bridge.service.sessions.live(), self.bridge.live.set_all)
        self._read_settings(on_read)

    def _send_first(
        self,
        chat: Session,
        draft: Draft,
        sent: Callable[[], object],
        failed: Callable[[MuxdeskError], object],
    ) -> None:
        def on_ended(outcome: Session | MuxdeskError) -> None:
            waiting = self._sends_waiting.pop(chat.folder)
            if isinstance(outcome, MuxdeskError):
                failed(outcome)
            elif self._choices.get("folder") != chat.folder:
                # A host was slow, and the user has begun another new chat.
                sent()
            else:
                # The model carries over to the next new chat. Wider access must be chosen again.
                kept = ("model", "thinking", "folder")
                self._choices = {key: self._choices[key] for key in kept if key in self._choices}
                self._worktree_start = None
                if self.current_id == NEW_CHAT:
                    self.stored.emit(outcome.id)
                    self.open(outcome.id)
                sent()
            for send in waiting:
                send(NEW_CHAT if isinstance(outcome, MuxdeskError) else outcome.id)

        self._sends_waiting[chat.folder] = []
        work = self.bridge.service.chat.start(
            chat, draft.parts, self.worktree_start, draft.kind, self.worktree_base
        )
        self.bridge.run(work, on_ended, on_ended, owner=self)

    def _open_found(self, hit: SearchHit | None, session: Session) -> None:
        self.sessions[session.id] = session
        self.listed.emit()
        self.open(session.id, hit)

    def _on_missing(self, error: MuxdeskError) -> None:
        is_gone = isinstance(error, NoSessionError)
        self.bridge.show_error(MuxdeskError("That chat no longer exists.") if is_gone else error)

    def _on_refused(self, error: MuxdeskError) -> None:
        self.bridge.show_error(error)
        # A control may already show the value that was refused.
        self.changed.emit()

    def _on_listed(self, host: str, listed: Sequence[Session]) -> None:
        sessions = {key: each for key, each in self.sessions.items() if host_of(key) != host}
        sessions |= {session.id: session for session in listed}
        if host:
            (self.listed_hosts.add if host in self.bridge.hosts else self.listed_hosts.discard)(
                host
            )
            self._save_hosts_soon()
        if self.current_id != NEW_CHAT and self.current_id not in sessions:
            self.new_chat(self.current.project_folder)
        head_id, self.sessions = self.current.head_id, sessions
        if self.current.head_id != head_id and self.activity == "idle":
            self.outdated.emit()
        self.listed.emit()
        self.changed.emit()

    def _read_head(self) -> None:
        """Again after each message, since any command may have switched branches."""
        chat = self.current

        def keep(head: Head | None) -> None:
            self._heads[chat.folder] = head
            self.head_read.emit()

        now = (chat.folder, chat.head_id, self.activity, len(self.running_jobs))
        if chat.folder and now != self._head_read_for:
            self._head_read_for = now
            work = self.bridge.service.repository.head_in(chat.folder)
            self.bridge.run(work, keep, lambda _: None, owner=self)

    def _read_settings(self, then: Callable[[], object] = lambda: None) -> None:
        work = self.bridge.service.config.current(wait_for_a_model=not self.defaults.model)
        self.bridge.run(work, partial(self._on_settings, then), owner=self)

    def _on_settings(self, then: Callable[[], object], loaded: Configuration) -> None:
        previous, self.settings = self.settings, loaded.settings
        defaults, awaits_shell = loaded.defaults, loaded.awaits_shell
        # The key may be in the shell's start-up files. Reading them ends with another event.
        last_model = self.defaults.model if awaits_shell else ""
        self.defaults = replace(defaults, model=defaults.model or last_model)
        for name in ("model", "thinking"):
            if getattr(previous, name) != getattr(self.settings, name):
                self._choices.pop(name, None)
        if not self.defaults.model and self._before_start:
            # Its key was kept only for the run in which it was picked.
            self._choices.pop("model", None)
            if not self.current.model:
                self.started_without_model.emit()
        self._before_start &= awaits_shell
        self._give_a_model()
        self.settings_changed.emit()
        self.changed.emit()
        then()

    def _give_a_model(self) -> None:
        """A chat that was imported before any model was set up has none."""
        if (chat := self.sessions.get(self.current_id)) and self.defaults.model and not chat.model:
            self.update(chat.id, model=self.defaults.model)

    def _on_event(self, event: events.Event) -> None:
        match event:
            case events.SettingsChanged():
                self._read_settings()
                for host in self.bridge.online_hosts:
                    self._read_default_model(host)
                return
            case events.RepositoryChanged():
                self._head_read_for = None
                self._read_head()
                return
            case events.SessionChanged():
                self.sessions[event.session_id] = event.session
            case events.SessionRemoved():
                if event.session_id == self.current_id:
                    self.new_chat(self.current.project_folder)
                self.sessions.pop(event.session_id, None)
            case _:
                return
        if host_of(event.session_id):
            self._save_hosts_soon()
        self._announce(event.session_id)

    def _announce(self, session_id: str) -> None:
        self.listed.emit()
        if session_id == self.current_id:
            self.changed.emit()
