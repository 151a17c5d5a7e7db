"""An export in either format, with or without the secrets that a chat holds."""

from typing import BinaryIO, Literal

from muxdesk.base.home import Home
from muxdesk.base.secrets.masker import Masker
from muxdesk.storage.exchange.json_export import export_json, holds_secrets
from muxdesk.storage.exchange.markdown import export_markdown
from muxdesk.storage.exchange.masking import learn_from_chat
from muxdesk.storage.known_secrets import known_secrets, memory_of
from muxdesk.storage.settings import Settings
from muxdesk.storage.store import Store


def write_export(
    store: Store,
    home: Home,
    session_id: str,
    out: BinaryIO,
    format: Literal["md", "json"],
    settings: Settings,
    *,
    mask_secrets: bool,
) -> bool:
    """True if it wrote JSON with secrets in it, which the user should hear of."""
    is_on = format == "json" or mask_secrets or settings.tools.mask_secrets
    masker = Masker(
        known_secrets(settings), enabled=is_on, memory=memory_of(store, home, session_id)
    )
    if is_on:
        learn_from_chat(store, home, session_id, masker)
    if format == "md":
        out.write(export_markdown(store, session_id, masker).encode(errors="replace"))
        return False
    export_json(store, home, session_id, out, masker if mask_secrets else None)
    return not mask_secrets and holds_secrets(store, home, session_id, masker)
