"""One host's service, as the bridge reaches it. Nothing that it says is taken on trust."""

import time
from collections import Counter, deque
from collections.abc import Awaitable, Callable, Coroutine
from dataclasses import replace
from functools import partial
from queue import SimpleQueue
from typing import Any, Protocol

from PySide6.QtCore import SignalInstance

from muxdesk.base.errors import MuxdeskError
from muxdesk.base.home import Home
from muxdesk.conversation import events
from muxdesk.protocol.channel import Channel
from muxdesk.protocol.client import SERVICE, Client, Request, ServiceStoppedError
from muxdesk.protocol.hosts import HostQuestion, HostState
from muxdesk.protocol.screening import result_of, screen
from muxdesk.protocol.terminals import EditorWaiting, TerminalDrawn, TerminalsChanged
from muxdesk.remote.link import HostLink

_PASSED_ON = (
    *(events.SessionEvent, events.RepositoryChanged, events.McpChanged),
    *(events.SettingsChanged, TerminalDrawn),
)
# The user is waiting for these, so they fail as soon as the host is offline. Other reading waits.
_URGENT = {
    *("files.read", "files.find_folder", "files.folders", "terminals.open", "worktrees.status"),
    *("config.sandbox_problem", "mcp.offered_servers", "sessions.reveal", "editor.locate"),
    *("repository.standing", "repository.branches", "repository.uncommitted", "ports.find"),
    *("changes.preview", "changes.preview_rewind", "changes.last_turn", "changes.last_undo"),
}
# These are refused too, or they would happen hours later. One that was sent waits for its answer.
_ACTS = _URGENT | {
    *("chat", "editor", "plans.accept", "plans.reject", "changes.undo", "pull_requests.create"),
    *("compaction.compact", "jobs.terminate", "jobs.restart", "sessions.delete", "sessions.fork"),
    *("repository.switch", "repository.pull", "repository.push", "repository.commit"),
    *("worktrees.bring_back", "worktrees.undo_merge", "worktrees.remove", "sessions.send_export"),
    *("worktrees.carry_on_in_one", "terminals.send", "ports", "mcp.sign_in"),
}
_MOST_UNREAD = 2000
Answer = Callable[[Any], object]


class _Bridge(Protocol):
    home: Home
    host_in_view: Callable[[], str]
    host_changed: SignalInstance
    host_started: SignalInstance
    page_offered: SignalInstance

    def run(self, work: Coroutine[Any, Any, Any], then: Answer, failed: Answer) -> object: ...
    def deliver(self, event: events.Event) -> None: ...


class _Mailbox(Protocol):
    letters: deque[Callable[[], object]]

    def post(self, letter: Callable[[], object]) -> None: ...


class Host:
    def __init__(self, bridge: _Bridge, name: str, mailbox: _Mailbox) -> None:
        """With a mailbox of its own, a flood from here holds up no other service's messages."""
        self.name, self._bridge, self.mailbox = name, bridge, mailbox
        self.state = HostState(name, "closed")
        # Set while a dialog can show its questions.
        self.asker: Callable[[HostQuestion, Answer], object] | None = None
        # It comes in the middle of a turn, so it waits beside the host's chats.
        self.lending_question = ""
        self._on_lending_answered: Answer = lambda _: None
        self.client = Client(self._post, self._on_event, ("questions", "browser"))
        self.client.screen, self.client.open_page = self._screen, self._on_page
        self._under_way: Counter[str] = Counter()
        self._awaited: set[SimpleQueue[Any]] = set()
        self._may_open_page = self._closed = self._has_tried = False
        self._link = HostLink(
            name,
            bridge.home,
            local=self._run_here,
            ask=self._ask,
            changed=lambda state: self._post(partial(self._on_changed, state)),
            opened=lambda channel: self._post(partial(self._on_opened, channel)),
            is_in_view=lambda: bridge.host_in_view() == name,
        )
        self.connect, self.settings_changed = self._link.connect, self._link.settings_changed
        self.recall_keys = self._link.recall_keys

    @property
    def is_online(self) -> bool:
        return self.state.status == "online"

    @property
    def is_connecting(self) -> bool:
        return self.state.status in ("connecting", "installing")

    @property
    def is_offline(self) -> bool:
        """Not while the first attempt is under way."""
        return self._has_tried and not self.is_online

    async def call(self, request: Request) -> Any:
        name = str(request.target)
        is_act = name != "chat.warm_up" and {name, name.partition(".")[0]} & _ACTS
        if self.is_offline and is_act:
            raise self._offline()
        given = (_bytes_only(each) if callable(each) else each for each in request.arguments)
        self._under_way[name] += 1
        self._may_open_page |= name == "mcp.sign_in"
        try:
            return result_of(name, await request._replace(arguments=tuple(given)), self.name)
        finally:
            self._under_way[name] -= 1

    def answer_lending(self, answer: str | None) -> None:
        self.lending_question = ""
        self._on_lending_answered(answer)
        self._bridge.host_changed.emit(self.name)

    def hang_up(self, *, stop: bool = False) -> Callable[[], object]:
        """Nothing more arrives. What it returns hands over the last calls, and blocks briefly."""
        self._closed = True
        self.mailbox.letters.clear()
        for outcomes in tuple(self._awaited):
            outcomes.put(ServiceStoppedError())
        return partial(self._link.close, stop=stop)

    def _offline(self) -> MuxdeskError:
        return MuxdeskError(f"{self.name} is offline. Try again when it is back.")

    def _post(self, letter: Callable[[], object]) -> None:
        if not self._closed:
            self.mailbox.post(letter)

    def _screen(self, message: object) -> object:
        while len(self.mailbox.letters) > _MOST_UNREAD and not self._closed:
            time.sleep(0.01)
        return screen(message, self.name)

    def _wait_for(self, begin: Callable[[Answer], object]) -> Any:
        """For the link's threads. `begin` runs on the UI thread, and may give an error."""
        outcomes: SimpleQueue[Any] = SimpleQueue()
        self._awaited.add(outcomes)
        self._post(partial(begin, outcomes.put))
        outcome = ServiceStoppedError() if self._closed else outcomes.get()
        self._awaited.discard(outcomes)
        if isinstance(outcome, MuxdeskError):
            raise outcome
        return outcome

    def _run_here(self, work: Callable[[Any], Coroutine[Any, Any, Any]]) -> Any:
        return self._wait_for(lambda give: self._bridge.run(work(SERVICE), give, give))

    def _ask(self, question: HostQuestion) -> Any:
        def begin(give: Answer) -> None:
            if question.kind == "lend":
                self.lending_question, self._on_lending_answered = question.text, give
                self._bridge.host_changed.emit(self.name)
                if self._bridge.host_in_view() != self.name:
                    text = f"A chat on {self.name} needs a key. Open it to answer."
                    self._bridge.deliver(events.Alert("warning", text))
            elif self.asker:
                self.asker(question, give)
            else:
                give(None)

        return self._wait_for(begin)

    def _on_changed(self, state: HostState) -> None:
        self.state = state
        self._has_tried |= not self.is_connecting
        if self.is_offline:
            self.client.give_up(self._offline(), _URGENT)
        self._bridge.host_changed.emit(self.name)

    def _on_opened(self, channel: Channel) -> None:
        started = partial(self._bridge.host_started.emit, self.name)
        self.client.connect(channel, started, lambda _: None)

    def _on_event(self, event: events.Event) -> None:
        if isinstance(event, events.Alert):
            level = event.level if event.level in ("info", "warning") else "error"
            event = events.Alert(level, f"{self.name}: {event.text}")
        elif isinstance(event, TerminalsChanged):
            event = replace(event, host=self.name)
        elif isinstance(event, EditorWaiting):
            # Its terminal takes the keyboard.
            if not self._under_way["editor.open"] or self._bridge.host_in_view() != self.name:
                return
        elif not isinstance(event, _PASSED_ON):
            return
        self._bridge.deliver(event)

    def _on_page(self, url: str) -> None:
        """A click on Sign in is good for one page. Any other waits for a click of its own."""
        is_expected, self._may_open_page = self._may_open_page, False
        is_sign_in = is_expected and self._under_way["mcp.sign_in"] > 0
        self._bridge.page_offered.emit(self.name, url, is_sign_in)


def _bytes_only(sink: Callable[[bytes], Awaitable[object]]) -> Callable[..., Awaitable[object]]:
    """A host is given no function but a `Sink`, and may use it for one piece at a time."""
    is_busy = False

    async def take(*arguments: object) -> None:
        nonlocal is_busy
        if is_busy or len(arguments) != 1 or not isinstance(arguments[0], bytes):
            raise MuxdeskError("The host sent data that muxdesk cannot use.")
        is_busy = True
        await sink(arguments[0])
        is_busy = False

    return take
