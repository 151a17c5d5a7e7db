"""Above the composer: a question that the chat in view waits on."""

from functools import partial

from PySide6.QtCore import QSize, Qt
from PySide6.QtGui import QResizeEvent
from PySide6.QtWidgets import QLineEdit, QSizePolicy

from muxdesk.conversation.approvals import Question
from muxdesk.ui.chats import Chats
from muxdesk.ui.composer.composer import Composer
from muxdesk.ui.theme import Space
from muxdesk.ui.widgets.buttons import Button
from muxdesk.ui.widgets.labels import IconLabel, Label
from muxdesk.ui.widgets.layout import Panel, Scrolled, clear_layout, column, row
from muxdesk.ui.widgets.speech import announce

# Of the pane's height. A longer question scrolls, so that the chat stays in view.
_MOST_SHARE = 0.4


class QuestionCard(Panel):
    def __init__(self, chats: Chats, composer: Composer) -> None:
        self._body = column(spacing=Space.XS)
        self._scrolled = Scrolled(self._body)
        self._scrolled.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        self.field = QLineEdit()
        self.field.setAccessibleName("Your answer")
        self._send, skip = Button("Answer", "primary"), Button("Skip", "ghost")
        foot = row(self.field, skip, self._send, spacing=Space.XS)
        super().__init__("card", column(self._scrolled, foot, margins=Space.M))
        self.setAccessibleName("Question")
        self.setFocusProxy(self.field)
        self._chats, self._composer = chats, composer
        self._question: Question | None = None
        # By question, for a user who looks at another chat before answering.
        self._typed: dict[str, str] = {}
        self.field.textChanged.connect(self._on_typed)
        self.field.returnPressed.connect(self._send.click)
        self._send.clicked.connect(lambda: self._answer(self.field.text()))
        skip.clicked.connect(lambda: self._answer(None))
        self.hide()

    def refresh(self) -> None:
        question = next(iter(self._chats.live.questions), None)
        if question == self._question:
            return
        self._question = question
        if self.isAncestorOf(self.window().focusWidget() or self.window()):
            self._composer.setFocus()
        self.setVisible(question is not None)
        if question is not None:
            self._show(question)

    def resizeEvent(self, event: QResizeEvent) -> None:
        self._fit()

    def _show(self, question: Question) -> None:
        clear_layout(self._body)
        text = Label(question.text, "strong", wrap=True, selectable=True)
        heading = row(IconLabel("help", "accent_text"), text, margins=(0, 0, 0, Space.XS))
        heading.setStretchFactor(text, 1)
        self._body.addLayout(heading)
        for choice in question.choices:
            button = _Choice(choice)
            button.clicked.connect(partial(self._answer, choice))
            self._body.addWidget(button)
            button.show()
        text.show()
        self.field.setPlaceholderText("Or type your own" if question.choices else "Your answer")
        self.field.setText(self._typed.get(question.id, ""))
        self._on_typed(self.field.text())
        self._fit()
        announce(self, question.text)
        # Not from a user who is in the middle of a sentence.
        if self._composer.editor.hasFocus() and not self._composer.editor.text:
            self.setFocus()

    def _fit(self) -> None:
        wanted = max(0, self._body.heightForWidth(self.width() - 2 * Space.M - 2))
        self._scrolled.setFixedHeight(min(wanted, int(self.window().height() * _MOST_SHARE)))

    def _on_typed(self, text: str) -> None:
        self._send.setEnabled(bool(text.strip()))
        if self._question is not None:
            self._typed[self._question.id] = text

    def _answer(self, text: str | None, _checked: bool = False) -> None:
        if (question := self._question) is not None:
            self._typed.pop(question.id, None)
            bridge = self._chats.bridge
            chat = bridge.service.chat
            bridge.run(chat.answer_question(self._chats.current_id, question.id, text))


class _Choice(Button):
    """A button whose text wraps, since a choice can be a sentence."""

    def __init__(self, text: str) -> None:
        super().__init__("")
        self.setAccessibleName(text)
        label = Label(text, wrap=True)
        label.setAttribute(Qt.WidgetAttribute.WA_TransparentForMouseEvents)
        self._content = row(label, margins=(Space.M, 6))
        self.setLayout(self._content)
        self.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Minimum)

    def sizeHint(self) -> QSize:
        return self._content.minimumSize()
