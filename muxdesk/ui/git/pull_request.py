"""Opening a pull request, with a title and a body that the model drafts and the user can edit."""

from concurrent.futures import Future
from functools import partial

from PySide6.QtGui import QGuiApplication, QHideEvent, QKeySequence, QShortcut, QTextCursor
from PySide6.QtWidgets import QCheckBox, QCompleter, QLineEdit, QPlainTextEdit, QWidget

from muxdesk.base.amounts import format_count
from muxdesk.base.errors import MuxdeskError
from muxdesk.protocol.repository import ComparePage, Proposal, PullRequest
from muxdesk.ui.chats import Chats
from muxdesk.ui.git.branch_menu import remember
from muxdesk.ui.git.checks import ChecksDialog, watch_checks
from muxdesk.ui.git.syncing import Syncing
from muxdesk.ui.theme import Space, current_theme
from muxdesk.ui.transcript.links import open_link
from muxdesk.ui.widgets.buttons import Button
from muxdesk.ui.widgets.labels import ElidedLabel, Label
from muxdesk.ui.widgets.layout import STRETCH, column, row
from muxdesk.ui.widgets.popup import Popup
from muxdesk.ui.widgets.toast import Toasts

# By chat and branch, the title and the body, which outlast a closed dialog or a refusal.
_unfinished: dict[tuple[str, str | None], tuple[str, str]] = {}


def show_pull_request(window: QWidget, chats: Chats, toasts: Toasts, syncing: Syncing) -> None:
    """Its checks if the branch has one, and otherwise the form."""
    chat_id, bridge = chats.current_id, chats.bridge
    # It holds the keys meanwhile, so that none meant for the composer can answer what follows.
    waiting = Popup(
        window, column(Label("Looking for a pull request…", "muted"), margins=Space.L), 520
    )

    def failed(error: MuxdeskError) -> None:
        waiting.dismiss()
        bridge.show_error(error)

    def show(found: Proposal) -> None:
        waiting.dismiss()
        standing, existing = found.standing, found.existing
        remember(chats, chat_id, standing.head.branch, existing)
        if chat_id != chats.current_id:
            return
        form = partial(PullRequestDialog, window, chats, toasts, syncing, found)
        if existing:
            another = (lambda: form().open()) if standing.proposed else None
            ChecksDialog(window, chats, existing, another).open()
        elif standing.base and standing.proposed:
            form().open()
        elif standing.base:
            toasts.show(f"{standing.base.name} has every commit of this branch. Commit first.")
        else:
            toasts.show(f"{standing.head.label} has no branch to go into. Create a new one first.")

    bridge.run(bridge.service.pull_requests.proposal(chat_id), show, failed, owner=waiting)
    waiting.open()


class PullRequestDialog(Popup):
    def __init__(
        self, window: QWidget, chats: Chats, toasts: Toasts, syncing: Syncing, found: Proposal
    ) -> None:
        content = column(margins=Space.L)
        super().__init__(window, content, 620)
        standing = found.standing
        self._window, self._chats, self._toasts, self._syncing = window, chats, toasts, syncing
        self._found, self._key = found, (chats.current_id, standing.head.branch)
        self._service = chats.bridge.service.pull_requests
        self._must_push = bool(standing.unpushed) or not standing.is_published
        self._drafting: Future[None] | None = None
        title, body = _unfinished.get(self._key, ("", ""))
        base = standing.base
        self._base = QLineEdit(base.name.removeprefix(f"{base.remote}/") if base else "")
        self._base.setCompleter(QCompleter(found.bases, self._base))
        self._base.setFixedWidth(current_theme().px(150))
        self._title, self._body = QLineEdit(title), QPlainTextEdit(body, tabChangesFocus=True)
        self._body.setFixedHeight(min(current_theme().px(260), window.height() * 2 // 5))
        for field, name in ((self._base, "Base"), (self._title, "Title"), (self._body, "Body")):
            field.setAccessibleName(name)
        self._problem = Label(role="danger", wrap=True, selectable=True)
        self._again, self._is_draft = Button("Rewrite", "ghost", "sparkle"), QCheckBox("As a draft")
        verb = "continue in the browser" if found.without_gh else "open pull request"
        self._open = Button(
            (f"push and {verb}" if self._must_push else verb).capitalize(), "primary"
        )
        cancel, remark = Button("Close"), Label(role="small", wrap=True)
        branch = ElidedLabel(f"{standing.head.label} into", "muted")
        content.addLayout(row(Label("Pull request", "heading"), STRETCH, branch, self._base))
        for widget in (self._title, self._body, remark, self._problem):
            content.addWidget(widget)
        content.addLayout(row(self._again, self._is_draft, STRETCH, cancel, self._open))
        left = f"It leaves out {format_count(standing.uncommitted, 'uncommitted file')}."
        remark.say(f"{left * bool(standing.uncommitted)} {found.without_gh}".strip())
        self._is_draft.setVisible(not found.without_gh)
        self.setFocusProxy(self._title)
        for changed in (self._title.textChanged, self._body.textChanged, self._base.textChanged):
            changed.connect(self._refresh)
        self._again.clicked.connect(lambda: self._draft())
        self._open.clicked.connect(self._submit)
        cancel.clicked.connect(self.dismiss)
        QShortcut(QKeySequence("Ctrl+Return"), self, self._open.click)
        self._report("")
        if not title:
            self._draft()

    def hideEvent(self, event: QHideEvent) -> None:
        if self._drafting:
            self._drafting.cancel()
        # A draft that nobody touched would be stale by the next time.
        if self._title.isModified() or self._body.document().isModified():
            _unfinished[self._key] = self._words()

    def _words(self) -> tuple[str, str]:
        return self._title.text(), self._body.toPlainText()

    def _refresh(self) -> None:
        self._title.setPlaceholderText("Drafting…" if self._drafting else "Title")
        self._again.setEnabled(not self._drafting)
        self._open.setEnabled(bool(self._title.text().strip() and self._base.text().strip()))

    def _report(self, problem: str) -> None:
        self._problem.say(problem)
        self._refresh()
        self.place()

    def _draft(self, problem: str = "") -> None:
        """After a `problem` with the model, from the commits alone."""

        def failed(error: MuxdeskError) -> None:
            self._drafting = None
            self._report(problem) if problem else self._draft(f"Nothing was drafted. {error}")

        work = self._service.draft(self._key[0], self._base.text().strip(), by_model=not problem)
        drafted = partial(self._on_drafted, self._words())
        self.setFocus()
        self._drafting = self._chats.bridge.run(work, drafted, failed, owner=self)
        self._report(problem)

    def _on_drafted(self, before: tuple[str, str], draft: tuple[str, str]) -> None:
        """As edits, so that Undo brings back what they replace. Words typed meanwhile stay."""
        self._drafting = None
        if self._title.text() == before[0]:
            self._title.selectAll()
            self._title.insert(draft[0])
            self._title.setModified(bool(before[0]))
        if self._body.toPlainText() == before[1]:
            self._body.selectAll()
            self._body.insertPlainText(draft[1])
            self._body.moveCursor(QTextCursor.MoveOperation.Start)
            self._body.document().setModified(bool(before[1]))
        self._refresh()

    def _submit(self) -> None:
        chats, toasts, window, key = self._chats, self._toasts, self._window, self._key
        if (base := self._base.text().strip()) not in self._found.bases:
            self._report(f"The remote has no other branch named {base}.")
            return
        words = _unfinished[key] = self._words()
        service, in_browser, is_draft = (
            self._service,
            self._found.without_gh,
            self._is_draft.isChecked(),
        )

        def opened(made: PullRequest) -> None:
            _unfinished.pop(key, None)
            remember(chats, *key, made)
            view = "View", partial(open_link, made.url)
            toasts.show(f"Opened pull request #{made.number}", action=view)
            watch_checks(chats, toasts, key[0])

        def browse(page: ComparePage) -> None:
            open_link(page.url)
            if not page.is_filled:
                QGuiApplication.clipboard().setText("\n\n".join(words))
                toasts.show("The title and the body are on the clipboard.")

        def refused(error: MuxdeskError) -> None:
            toasts.show(f"No pull request was opened. Your text is kept. {error}", "error")

        def propose() -> None:
            if in_browser:
                chats.bridge.run(service.page(key[0], base, *words), browse, owner=window)
            else:
                work = service.create(key[0], base, *words, draft=is_draft)
                chats.bridge.run(work, opened, refused, owner=window)

        self.dismiss()
        self._syncing.push(propose) if self._must_push else propose()
