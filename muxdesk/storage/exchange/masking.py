"""Masks what an export holds, in every field and on every branch."""

import dataclasses
from typing import Any, TypeVar, cast

from muxdesk.base.secrets.masker import Masker
from muxdesk.conversation.masking import as_sent
from muxdesk.conversation.messages import Message, Notice

T = TypeVar("T")
# Base64 and ciphertext, which a mask could only spoil.
_OPAQUE = ("data", "metadata", "signature")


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
