"""Keeps what is typed but not sent, for each chat and across restarts."""

from collections.abc import Sequence
from functools import partial

from PySide6.QtCore import QObject, QTimer

from muxdesk.base.errors import MuxdeskError
from muxdesk.conversation.parts import Text, UserPart
from muxdesk.conversation.sessions import Draft
from muxdesk.protocol.client import ServiceStoppedError
from muxdesk.ui.bridge import Bridge
from muxdesk.ui.composer.attachment_strip import AttachmentStrip
from muxdesk.ui.composer.editor import Editor

_SAVE_DELAY_MS = 400
Parts = tuple[UserPart, ...]


def text_of(parts: Sequence[UserPart]) -> str:
    return "\n\n".join(part.text for part in parts if isinstance(part, Text))


class Drafts(QObject):
    """Moves drafts between the store and the editor with its attachments."""

    def __init__(
        self, bridge: Bridge, chat_id: str, editor: Editor, strip: AttachmentStrip
    ) -> None:
        super().__init__(editor)
        self._bridge, self._editor, self._strip = bridge, editor, strip
        self._chat_id = chat_id
        # Until the stored draft has arrived, saving would overwrite it.
        self._loaded = False
        self._dirty = False
        # What the store refused, on a full disk for instance, stays here until it takes it.
        self._refused: dict[str, Parts] = {}
        self._timer = QTimer(self, singleShot=True, interval=_SAVE_DELAY_MS)
        self._timer.timeout.connect(self.save)
        editor.textChanged.connect(self._on_edited)
        strip.changed.connect(self._on_edited)

    @property
    def parts(self) -> Parts:
        text = self._editor.text
        return (*([Text(text)] if text else []), *self._strip.parts)

    def show(self, chat_id: str, *, carry: bool = False) -> None:
        """With `carry`, what is in the editor now belongs to that chat."""
        if carry and self._loaded:
            self._store(self._chat_id, ())
            self._chat_id, self._dirty = chat_id, True
            self.save()
        elif chat_id != self._chat_id:
            self.save()
            if not self._loaded and self.parts:
                self._add_to_stored(self._chat_id, self.parts)
            self._chat_id, self._loaded = chat_id, False
            self.clear()
            self.load()

    def load(self) -> None:
        stored = self._bridge.service.sessions.draft(self._chat_id)
        self._bridge.run(
            stored, partial(self._on_loaded, self._chat_id), self._on_not_loaded, owner=self
        )

    def clear(self) -> None:
        self._editor.clear()
        self._strip.set_parts(())

    def add(self, chat_id: str, parts: Parts) -> None:
        """Put parts into a chat's draft, with their text before any that is there."""
        if chat_id != self._chat_id:
            self._add_to_stored(chat_id, parts)
            return
        if text := text_of(parts):
            self._editor.set_text("\n\n".join(filter(None, (text, self._editor.text))))
        for part in parts:
            if not isinstance(part, Text):
                self._strip.add(part)

    def save(self) -> None:
        self._timer.stop()
        if self._loaded and self._dirty:
            self._dirty = False
            self._store(self._chat_id, self.parts)

    def _store(self, chat_id: str, parts: Parts) -> None:
        self._bridge.run(
            self._bridge.service.sessions.save_draft(chat_id, Draft(parts) if parts else None),
            lambda _: self._refused.pop(chat_id, None),
            partial(self._on_refused, chat_id, parts),
            owner=self,
        )

    def _add_to_stored(self, chat_id: str, parts: Parts) -> None:
        work = self._bridge.service.sessions.add_to_draft(chat_id, parts)
        self._bridge.run(work, failed=partial(self._on_not_added, chat_id, parts), owner=self)

    def _on_not_added(self, chat_id: str, parts: Parts, error: MuxdeskError) -> None:
        if isinstance(error, ServiceStoppedError):
            self.add(chat_id, parts)
        else:
            self._on_refused(chat_id, parts, error)

    def _on_edited(self) -> None:
        self._dirty = True
        # Not restarted by each key, so a crash in the middle of steady typing loses little.
        if not self._timer.isActive():
            self._timer.start()

    def _on_loaded(self, chat_id: str, draft: Draft | None) -> None:
        if chat_id == self._chat_id and not self._loaded:
            unsaved = bool(self.parts) or chat_id in self._refused
            self.add(chat_id, self._refused.get(chat_id, draft.parts if draft else ()))
            self._loaded, self._dirty = True, unsaved
            self.save()

    def _on_not_loaded(self, error: MuxdeskError) -> None:
        self._bridge.show_error(error)
        if isinstance(error, ServiceStoppedError):
            self.load()

    def _on_refused(self, chat_id: str, parts: Parts, error: MuxdeskError) -> None:
        if isinstance(error, ServiceStoppedError):
            # Lost calls fail in order, before any newer is made, and wait for the next service.
            self._store(chat_id, parts)
            return
        if parts and chat_id not in self._refused:
            self._bridge.alert(f"The draft is kept only until you quit. {error}", "error")
        self._refused[chat_id] = parts
