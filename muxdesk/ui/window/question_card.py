"""Above the composer: a question that the chat in view waits on."""

from functools import partial
from itertools import pairwise

from PySide6.QtCore import QSize, Qt
from PySide6.QtGui import QResizeEvent
from PySide6.QtWidgets import QSizePolicy, QWidget

from muxdesk.conversation.approvals import Question
from muxdesk.ui.chats import Chats
from muxdesk.ui.composer.composer import Composer
from muxdesk.ui.shortcuts import with_own_keys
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
        super().__init__("card", column(self._scrolled, margins=Space.M))
        self.setAccessibleName("Question")
        self._chats, self._composer = chats, composer
        self._question: Question | None = None
        self._choices: list[Button] = []
        self.hide()

    def focus_request(self) -> None:
        (self._choices[0] if self._choices else self._composer).setFocus(
            Qt.FocusReason.TabFocusReason
        )

    def answer(self, *, yes: bool) -> None:
        """No choice is the obvious yes, so that only puts the keyboard on the first."""
        if yes:
            self.focus_request()
        else:
            self._answer(None)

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
        skip = Button("Skip", "ghost")
        skip.setToolTip(with_own_keys("Leave it to the model  (Alt+N)"))
        skip.clicked.connect(partial(self._answer, None))
        heading = row(IconLabel("help", "accent_text"), text, skip)
        heading.setStretchFactor(text, 1)
        self._body.addLayout(heading)
        self._choices = [_Choice(choice) for choice in question.choices]
        for choice, button in zip(question.choices, self._choices, strict=True):
            button.clicked.connect(partial(self._answer, choice))
            self._body.addWidget(button)
        for widget in (text, skip, *self._choices):
            widget.show()
        for earlier, later in pairwise([*self._choices, skip]):
            QWidget.setTabOrder(earlier, later)
        self._fit()
        announce(self, question.text)

    def _fit(self) -> None:
        wanted = max(0, self._body.heightForWidth(self.width() - 2 * Space.M - 2))
        self._scrolled.setFixedHeight(min(wanted, int(self.window().height() * _MOST_SHARE)))

    def _answer(self, text: str | None, _checked: bool = False) -> None:
        if (question := self._question) is not None:
            self._composer.setFocus()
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
