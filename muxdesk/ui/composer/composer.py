"""The composer: the text field, its attachments, and the model, level and meter on its edge."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Literal

from PySide6.QtCore import Qt, Signal
from PySide6.QtGui import QKeyEvent
from PySide6.QtWidgets import QWidget

from muxdesk.base.errors import MuxdeskError
from muxdesk.conversation.models import Ability, ModelFacts
from muxdesk.conversation.parts import Image, Text, pdfs_in
from muxdesk.conversation.sessions import Draft, DraftKind
from muxdesk.conversation.thinking import LEVELS
from muxdesk.conversation.tokens import most_pdf_pages, scans_for
from muxdesk.ui.chats import NEW_CHAT, Chats
from muxdesk.ui.command_registry import CommandRegistry
from muxdesk.ui.composer import slash
from muxdesk.ui.composer.answers import Answers
from muxdesk.ui.composer.attachment_strip import AttachmentStrip
from muxdesk.ui.composer.completion import Completion
from muxdesk.ui.composer.drafts import Drafts, Parts
from muxdesk.ui.composer.editor import Editor
from muxdesk.ui.composer.intake import Intake
from muxdesk.ui.composer.meter import ContextMeter
from muxdesk.ui.composer.queue import QueueView
from muxdesk.ui.shortcuts import with_own_keys
from muxdesk.ui.theme import Space
from muxdesk.ui.widgets.buttons import ENTER_KEYS, Button, Chip, IconButton
from muxdesk.ui.widgets.dialogs import choose_files
from muxdesk.ui.widgets.dropdown import LevelDropdown
from muxdesk.ui.widgets.labels import Label
from muxdesk.ui.widgets.layout import STRETCH, Panel, column, restyle, row
from muxdesk.ui.widgets.model_picker import ModelPicker

if TYPE_CHECKING:
    from muxdesk.ui.composer.agent_options import AgentOptions

_OFFER_COMPACT_SHARE = 0.5
_EARLIER = "You began this before the request. Enter sends a message, Ctrl+Enter answers with it."
# While it is being edited, the text is the plan itself.
PlanState = Literal["proposed", "edited"] | None


class Composer(QWidget):
    sent = Signal()
    model_needed = Signal()
    edit_requested = Signal()
    next_access_requested = Signal()
    plan_edited = Signal()

    def __init__(self, chats: Chats, commands: CommandRegistry) -> None:
        super().__init__()
        self._chats, self._commands = chats, commands
        self._facts: ModelFacts | None = None
        self._send_when_read: Callable[[], None] | None = None
        self._plan: PlanState = None
        # Why that very text was not sent.
        self._refused: dict[str, str] = {}
        self.editor = Editor("Message")
        self._host = chats.host
        self._answers = Answers(chats, self.editor)
        self._strip = AttachmentStrip()
        self.drafts = Drafts(chats.bridge, chats.current_id, self.editor, self._strip)
        self.intake = Intake(chats, self.drafts)
        self._queue = QueueView(chats, self.drafts)
        self.model = ModelPicker(chats.bridge, "Model", framed=False)
        self.level = LevelDropdown("Reasoning level", framed=False)
        self._choices = QWidget()
        self._choices_row = row(self.model, self.level, spacing=2)
        self._choices.setLayout(self._choices_row)
        # Made when a chat first has an agent.
        self.agent_options: AgentOptions | None = None
        self._attach = IconButton("attach", "Attach files", shortcut="Ctrl+U")
        self._meter = ContextMeter(chats)
        self._compact = Chip("Compact", "compact")
        self._compact.show_text("Compact")
        self._stop = IconButton("stop", "Stop", shortcut="Esc", primary=True)
        self._send = IconButton("arrow-up", "Send", shortcut="Enter", primary=True)
        self._answer = Button("Answer", "primary")
        self._warning = Label("", "warning", wrap=True)
        self._lay_out()
        self._connect()
        self._show_chat()

    def submit(self) -> None:
        """During a turn, the model gets the message with its next request."""
        self._submit("steering")

    def queue(self) -> None:
        """During a turn, the message waits for its end."""
        self._submit("message")

    def send_task(self, chat_id: str, task: str) -> None:
        """Sends the words that followed a command, with the attachments that were beside them."""
        if task and chat_id == self._chats.current_id:
            parts = (Text(task), *self._strip.parts)
            self._strip.set_parts(())
            self._send_draft(Draft(parts), parts)
        elif task:
            bridge = self._chats.bridge
            failed = partial(self._on_failed, chat_id, (Text(task),))
            bridge.run(bridge.service.chat.send(chat_id, [Text(task)]), failed=failed, owner=self)

    def answer_if_meant(self, request_id: str) -> bool:
        """Gives the text if it was typed for that request, so that Deny does not drop a reason."""
        request = self._answers.request if self._answers.is_meant and self._could_answer() else None
        if is_given := request is not None and request.id == request_id:
            self._give_answer()
        return is_given

    def show_plan(self, state: PlanState) -> None:
        self._plan = state
        self._show_chat()

    def _submit(self, kind: DraftKind) -> None:
        if self.intake.busy:
            self._send_when_read = partial(self._submit, kind)
            return
        try:
            command = slash.parse(self.editor.text, self._commands.by_slash_name)
        except MuxdeskError as error:
            self._refused = {self.editor.text: str(error)}
            self._refresh_buttons()
            return
        if command:
            self.editor.clear()
            self._commands.run(*command)
        elif self._plan == "edited":
            self.plan_edited.emit()
        elif kind == "steering" and self._answers.is_meant and self._could_answer():
            self._give_answer()
        elif self._message() and not self._chats.current.model:
            self.model_needed.emit()
        elif parts := self._message():
            # The editor empties at once, so that the next keys start the next message.
            self.drafts.clear()
            self._send_draft(_draft(parts, "message" if self._lacks("steering") else kind), parts)

    def _send_draft(self, draft: Draft, typed: Parts) -> None:
        failed = partial(self._on_failed, self._chats.current_id, typed)
        self._chats.send(draft, self.drafts.save, failed)
        self.sent.emit()

    def _could_answer(self) -> bool:
        text = self.editor.text
        is_message = _draft((Text(text),), "message").kind == "message"
        return self._answers.request is not None and bool(text.strip()) and is_message

    def _give_answer(self) -> None:
        if (request := self._answers.request) is None:
            return
        text, attachments = self.editor.text.strip(), self._strip.parts
        failed = partial(self._on_failed, self._chats.current_id, (Text(text),))

        def check(was_open: bool) -> None:
            if not was_open:
                failed(MuxdeskError("That request had already closed. Your words are kept."))

        self.drafts.clear()
        if attachments:
            # An answer is text. Sent first, these reach the model in the same request as it.
            self._send_draft(Draft(attachments, kind="steering"), attachments)
        self._chats.bridge.run(request.answer(text), check, failed, owner=self)
        self.setFocus()
        self.sent.emit()

    def choose_files(self) -> None:
        choose_files(self, "Attach files", self._chats.current.folder, self.intake.add_files)

    def _lay_out(self) -> None:
        bar = row(
            *(self._attach, self._choices, STRETCH),
            *(
                self._compact,
                self._meter,
                Space.XS,
                row(self._answer, self._send, self._stop, spacing=Space.XS),
            ),
            spacing=2,
        )
        body = column(self._strip, self._warning, self.editor, spacing=Space.XS, margins=(2, 0))
        self._frame = Panel("composer", column(body, bar, spacing=2, margins=Space.S))
        # The window opens with the keyboard here.
        self._frame.setProperty("active", True)
        self._frame.setFocusPolicy(Qt.FocusPolicy.ClickFocus)
        self._frame.setFocusProxy(self.editor)
        self.setFocusProxy(self.editor)
        self.setLayout(column(self._queue, self._frame, spacing=Space.XS))

    def _connect(self) -> None:
        chats, editor = self._chats, self.editor
        completion = Completion(chats, self._commands, editor, self._frame)
        completion.file_mentioned.connect(self.intake.add_mentioned)
        self._complete_key, editor.take_key = editor.take_key, self._take_key
        editor.take_paste = self.intake.take_paste
        editor.submitted.connect(self.submit)
        editor.focus_changed.connect(partial(restyle, self._frame, "active"))
        editor.textChanged.connect(self._refresh_buttons)
        self._strip.changed.connect(self._refresh_buttons)
        self._meter.measured.connect(self._refresh_buttons)
        self.intake.refused.connect(self._hold_send)
        self.intake.finished.connect(self._on_read)
        self._attach.clicked.connect(self.choose_files)
        self._send.clicked.connect(self.submit)
        self._answer.clicked.connect(self._give_answer)
        self._answers.changed.connect(self._show_chat)
        self._stop.clicked.connect(chats.stop)
        self._meter.clicked.connect(self._commands.runner("show_context"))
        self._compact.clicked.connect(self._commands.runner("compact"))
        self.model.changed.connect(lambda model: chats.change(model=model))
        self.level.changed.connect(lambda level: chats.change(thinking=level))
        chats.stored.connect(partial(self.drafts.show, carry=True))
        chats.started.connect(self.drafts.load)
        chats.switched.connect(self._on_switched)
        chats.changed.connect(self._refresh)
        chats.settings_changed.connect(self._load_facts)

    def _message(self) -> Parts:
        text = self.editor.text.rstrip().lstrip("\n")
        return (*([Text(text)] if text else []), *self._strip.parts)

    def _take_key(self, event: QKeyEvent) -> bool:
        if event.key() in ENTER_KEYS and event.modifiers() & Qt.KeyboardModifier.AltModifier:
            self.queue()
            return True
        if (
            event.key() in ENTER_KEYS
            and event.modifiers() & Qt.KeyboardModifier.ControlModifier
            and self._answer.isVisible()
        ):
            self._give_answer()
            return True
        if event.key() == Qt.Key.Key_Backtab:
            self.next_access_requested.emit()
            return True
        if event.key() != Qt.Key.Key_Up or self.editor.text:
            return self._complete_key(event)
        if self._queue.queue:
            self._queue.edit(self._queue.queue[-1])
        elif self._chats.activity == "idle" and self._chats.current_id != NEW_CHAT:
            self.edit_requested.emit()
        return True

    def _on_failed(self, chat_id: str, parts: Parts, error: MuxdeskError) -> None:
        self.drafts.add(chat_id, parts)
        self._chats.bridge.alert(str(error), "error")

    def _hold_send(self) -> None:
        self._send_when_read = None

    def _on_read(self) -> None:
        if send := self._send_when_read:
            self._send_when_read = None
            send()

    def _on_switched(self) -> None:
        self._hold_send()
        self.drafts.show(self._chats.current_id)

    def _refresh(self) -> None:
        host, self._host = self._host, self._chats.host
        if self._facts is None or self._facts.id != self._chats.current.model or host != self._host:
            self._load_facts()
        self._show_chat()

    def _show_chat(self) -> None:
        chat, activity = self._chats.current, self._chats.activity
        self.model.set_value(chat.model)
        levels = self._facts.levels if self._facts else LEVELS
        self.level.show_level(chat.thinking, levels)
        self.level.setVisible(bool(chat.model) and any(level != "off" for level in levels))
        if request := self._answers.request:
            # One line, to leave the request its room.
            self.editor.set_placeholder(request.placeholder, lines=1)
        elif self._plan:
            self.editor.set_placeholder(
                with_own_keys("Type what to change in the plan, or Alt+Y to accept it")
            )
        elif activity == "idle":
            self.editor.set_placeholder(
                "Ask anything. Type @ for files, / for actions, ! for a command"
            )
        elif self._lacks("steering"):
            self.editor.set_placeholder("Enter queues, Esc stops")
        else:
            self.editor.set_placeholder(with_own_keys("Enter steers, Alt+Enter queues, Esc stops"))
        self._refresh_buttons()

    def _refresh_buttons(self) -> None:
        idle, parts = self._chats.activity == "idle", self._message()
        self._send.setEnabled(bool(parts))
        is_command = _draft(parts, "message").kind == "command"
        while_busy = "Queue" if self._lacks("steering") else "Steer"
        label = "Run command" if is_command else "Send" if idle else while_busy
        self._send.set_icon("terminal" if is_command else "arrow-up", label, "Enter")
        request = self._answers.request if self._could_answer() else None
        is_answer = request is not None and self._answers.is_meant
        self._answer.setVisible(request is not None)
        # They have no say in an answer, and its button needs their room.
        self._choices.setVisible(request is None)
        if request:
            self._answer.set_text(request.label)
            restyle(self._answer, "kind", "primary" if is_answer else "default")
        self._send.setVisible((idle or bool(parts)) and not is_answer and self._plan != "edited")
        self._stop.setVisible(not idle)
        is_full = self._meter.share >= _OFFER_COMPACT_SHARE and not self._lacks("compaction")
        self._compact.setVisible(idle and is_full)
        earlier = with_own_keys(_EARLIER) if request and not is_answer else ""
        self._warning.say(
            self._refused.get(self.editor.text) or self._what_is_lost(parts) or earlier
        )

    def _what_is_lost(self, parts: Parts) -> str:
        if (facts := self._facts) is None:
            return ""
        if not facts.accepts_images and any(isinstance(part, Image) for part in parts):
            return "This model cannot see images, so it will not get them."
        if sum(pdf.pages for pdf in pdfs_in(parts)) > most_pdf_pages(facts):
            if any(scans_for(pdf, facts) for pdf in pdfs_in(parts)):
                return (
                    "This model will get the PDF's text, and its first scanned pages as pictures."
                )
            return "This model will get the PDF's text, without its pictures."
        return ""

    def _load_facts(self) -> None:
        if model := self._chats.current.model:
            bridge = self._chats.bridge
            # A provider that was removed is reported when a message is sent.
            bridge.run(bridge.here.config.facts(model), self._on_facts, lambda _: None)

    def _on_facts(self, facts: ModelFacts) -> None:
        if facts.id == self._chats.current.model:
            self._facts = facts
            self._show_chat()
            if facts.agent and self.agent_options is None:
                from muxdesk.ui.composer.agent_options import AgentOptions

                self.agent_options = AgentOptions(self._chats, self._commands, self.editor)
                self._choices_row.addWidget(self.agent_options)
                QWidget.setTabOrder(self.level, self.agent_options)
            if self.agent_options:
                self.agent_options.follow(facts.id if facts.agent else "")

    def _lacks(self, ability: Ability) -> bool:
        return self._facts is not None and ability in self._facts.lacks


def _draft(parts: Parts, kind: DraftKind) -> Draft:
    """A leading `!` makes a command of it, unless it begins a Markdown image."""
    match parts:
        case [Text(text), *rest] if text.startswith("!") and not text.startswith("!["):
            return Draft((Text(text[1:]), *rest), kind="command")
    return Draft(parts, kind=kind)
