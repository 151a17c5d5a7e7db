"""What the window shows before the service is up.

The service's process takes longer to start than the window does. This one read, straight from
storage, covers the time until then.
"""

import json
import os
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing, suppress
from functools import partial
from typing import NamedTuple

from muxdesk.base.errors import MuxdeskError
from muxdesk.base.home import Home
from muxdesk.conversation.codec import to_plain, trusted_fields
from muxdesk.conversation.sessions import Page, Session
from muxdesk.protocol.config import DiskUse
from muxdesk.protocol.routing import host_of
from muxdesk.protocol.settings.tables import Settings
from muxdesk.storage.log_files import delete_logs, disk_use
from muxdesk.storage.settings.file import SettingsFile
from muxdesk.storage.store import Store

LAYOUT_KEY = "layout"
HOSTS_KEY = "hosts"
# Enough for a screen. The service sends the rest.
_LAST_MESSAGES = 20


class SavedLayout(NamedTuple):
    """What the window remembers between runs."""

    # QWidget.saveGeometry, in base64.
    geometry: str = ""
    sidebar_shown: bool = True
    sidebar_width: int = 248
    # Empty while the inspector is closed.
    inspector_tab: str = ""
    inspector_width: int = 480
    collapsed_groups: Sequence[str] = ["archived"]
    chat_id: str = ""
    # Of the new chat, if that was in view.
    folder: str = ""
    # Shown until the service has worked it out afresh.
    default_model: str = ""
    # The last one picked for a new chat. It stands in while Settings names no default.
    picked_model: str = ""
    # Of the chat's column, in percent.
    terminal_share: int = 50

    @classmethod
    def parse(cls, stored: str | None) -> "SavedLayout":
        """Whatever is missing or of the wrong type keeps its default."""
        try:
            values = dict(json.loads(stored or "{}"))
        except (ValueError, TypeError):
            return cls()
        usable = {
            name: values[name]
            for name, default in cls._field_defaults.items()
            if type(values.get(name)) is type(default)
        }
        return cls(**usable)

    def dump(self) -> str:
        return json.dumps(self._asdict())


class Snapshot(NamedTuple):
    settings: Settings
    sessions: Sequence[Session]
    layout: SavedLayout
    # A damaged file is set aside by whoever opens it first, so the service will not know.
    notices: Sequence[str]
    # The end of the chat that was left open, if any.
    last_messages: Page | None
    has_faulty_settings: bool = False
    # Each host's chats, as they were last listed.
    hosts: Mapping[str, Sequence[Session]] = {}


def dump_hosts(hosts: Mapping[str, Sequence[Session]]) -> str:
    return json.dumps(to_plain(hosts))


def _parse_hosts(stored: str | None) -> dict[str, list[Session]]:
    try:
        return {
            host: [Session(**trusted_fields(Session, each)) for each in chats]
            for host, chats in json.loads(stored or "{}").items()
        }
    except (ValueError, TypeError, AttributeError):
        return {}


def read_snapshot(home: Home) -> Snapshot:
    settings = SettingsFile(home)
    with closing(Store(home)) as store:
        layout = SavedLayout.parse(store.state(LAYOUT_KEY))
        hosts = _parse_hosts(store.state(HOSTS_KEY))
        if host_of(layout.folder) not in hosts and not os.path.isdir(layout.folder):
            layout = layout._replace(folder="")
        notices = [*store.notices, *settings.warnings]
        page = None
        # The chat may be gone. Anything else that is wrong with it, the service reports.
        with suppress(MuxdeskError):
            if not host_of(layout.chat_id):
                page = store.page(layout.chat_id, None, _LAST_MESSAGES, validate=False)
        return Snapshot(
            settings.current, store.sessions(), layout, notices, page, bool(settings.faults), hosts
        )


def clean_up_for(home: Home) -> tuple[DiskUse, Callable[[int], int]]:
    """For a disk too full to start on: its use, and what deletes logs older than some days."""
    return disk_use(home), partial(delete_logs, home)
