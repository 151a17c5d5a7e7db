"""The state of the settings and of muxdesk's own files."""

from pathlib import Path

from muxdesk.base.records import record
from muxdesk.conversation.sessions import Session
from muxdesk.protocol.settings.tables import Settings


@record
class Troubles:
    """What stops all work until the user acts."""

    settings_faults: tuple[str, ...]
    is_disk_full: bool


@record
class DiskUse:
    folder: str
    database_bytes: int
    log_bytes: int
    log_count: int
    # Snapshots of edited files, scratch folders, backups, files set aside and the app's own log.
    other_bytes: int
    # The part of that which undo needs.
    checkpoint_bytes: int = 0

    @property
    def total_bytes(self) -> int:
        return self.database_bytes + self.log_bytes + self.other_bytes


@record
class Configuration:
    settings: Settings
    # What a new chat would be. Its model is empty if no provider is set up.
    defaults: Session
    # A key may still come from the user's shell. `SettingsChanged` follows once that is read.
    awaits_shell: bool


@record
class OwnFiles:
    """Where the service keeps the files that a user may want to open."""

    data: Path
    settings: Path
    model_overrides: Path
    # None until something has been logged.
    app_log: Path | None
