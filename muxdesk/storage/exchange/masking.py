"""Masks what an export holds, in every field and on every branch."""

import dataclasses
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar, cast

from muxdesk.base.errors import MuxdeskError
from muxdesk.base.home import Home
from muxdesk.base.secrets.masker import Masker
from muxdesk.base.secrets.masks import MASK
from muxdesk.base.terminal import decode_line, render_line
from muxdesk.conversation.masking import as_sent, hidden_values
from muxdesk.conversation.messages import Message, Notice
from muxdesk.conversation.outputs import Filtering
from muxdesk.storage.store import Store

T = TypeVar("T")
# Base64 and ciphertext, which a mask could only spoil.
_OPAQUE = ("data", "metadata", "signature")
_MAX_LINE_CHARS = 2000


def without_secrets(record: T, masker: Masker) -> T:
    return cast(T, _masked(record, masker)) if masker.enabled else record


def _masked(value: Any, masker: Masker) -> Any:
    if isinstance(value, str):
        return masker.mask(value)
    if isinstance(value, tuple | list):
        return type(value)(_masked(item, masker) for item in value)
    if isinstance(value, dict):
        return {key: _masked(item, masker) for key, item in value.items()}
    if isinstance(value, Message):
        value = as_sent(value)
    if isinstance(value, Notice):
        # Its places are those of the unmasked text.
        value = dataclasses.replace(value, secrets=None, text_secrets=None)
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        names = (field.name for field in dataclasses.fields(value) if field.name not in _OPAQUE)
        return dataclasses.replace(value, **{n: _masked(getattr(value, n), masker) for n in names})
    return value


def learn_from_chat(store: Store, home: Home, session_id: str, masker: Masker) -> None:
    """Before a masked export, teaches the masker every value that the chat holds or once hid.

    A chat that was imported, or stored by 0.2.0, has no memory of its masks. What they stood for
    can still be read from the text that they were made from.
    """
    for value, mask in _once_hidden(store, home, session_id, masker):
        masker.memory.add(value.encode(errors="replace"), mask)
    for message in store.all_messages(session_id):
        without_secrets(message, masker)


def _once_hidden(
    store: Store, home: Home, session_id: str, masker: Masker
) -> Iterator[tuple[str, str]]:
    yield from _hidden_by_notices(store.branch(session_id))
    for message in store.all_messages(session_id):
        yield from hidden_values(message)
        for result in message.results:
            names = (each[0] for each in MASK.finditer(result.content) if not each["tag"])
            if not all(map(masker.memory.has_mask, names)):
                for output in result.outputs:
                    with suppress(OSError, MuxdeskError):
                        log = home.log_path(session_id, output.log_id)
                        yield from _hidden_in_log(result.content, log, output)


def _hidden_by_notices(branch: Iterable[Message]) -> Iterator[tuple[str, str]]:
    sent: dict[int, Message] = {}
    for message in branch:
        sent[message.depth] = as_sent(message)
        for depth, secrets in (message.notice and message.notice.secrets) or ():
            if depth in sent:
                yield from hidden_values(earlier := replace(sent[depth], secrets=secrets))
                sent[depth] = as_sent(earlier)


def _hidden_in_log(content: str, log: Path, output: Filtering) -> Iterator[tuple[str, str]]:
    """Lays each line that has a mask over the kept lines that did not arrive as they are."""
    sent = set(content.split("\n"))
    kept = {number for first, last in output.kept for number in range(first, last + 1)}
    with log.open("rb") as file:
        lines = (raw for number, raw in enumerate(file, 1) if number in kept)
        changed = {render_line(decode_line(raw))[:_MAX_LINE_CHARS] for raw in lines} - sent
    for line in sent:
        masks = [each[0] for each in MASK.finditer(line)]
        if 0 < len(masks) <= 3:
            pattern = re.compile(r"(\S.*?)".join(map(re.escape, MASK.split(line)[::3])))
            for match in filter(None, map(pattern.fullmatch, changed)):
                yield from zip(match.groups(), masks, strict=True)
