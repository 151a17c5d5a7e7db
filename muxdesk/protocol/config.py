"""The state of the settings and of muxdesk's own files."""

from muxdesk.base.records import record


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
