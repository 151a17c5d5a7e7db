"""Where muxdesk keeps its state."""

import os
from pathlib import Path

from muxdesk.base.errors import MuxdeskError
from muxdesk.base.ids import is_id
from muxdesk.base.records import record


@record
class Home:
    config: Path
    data: Path
    # Holds new worktrees and scratch folders, if `data` should not.
    work: Path | None = None

    @classmethod
    def at(cls, folder: Path) -> "Home":
        return cls(config=folder, data=folder)

    @classmethod
    def from_environment(cls) -> "Home":
        if chosen := os.environ.get("MUXDESK_HOME", "").strip():
            return cls.at(Path(chosen).expanduser().absolute())
        import platformdirs

        data, work = platformdirs.user_data_path("muxdesk"), None
        # Many Makefiles and scripts fail in a folder that has a space in its path.
        if data.parent == Path.home() / "Library/Application Support":
            work = Path.home() / ".local/share/muxdesk-work"
        return cls(platformdirs.user_config_path("muxdesk"), data, work)

    @property
    def stores(self) -> tuple[Path, ...]:
        """All that holds its data. Each may have worktrees and scratch folders."""
        return (self.data, self.work) if self.work else (self.data,)

    @property
    def settings_file(self) -> Path:
        return self.config / "settings.toml"

    @property
    def model_overrides(self) -> Path:
        return self.config / "models.toml"

    @property
    def database(self) -> Path:
        return self.data / "muxdesk.db"

    @property
    def logs(self) -> Path:
        return self.data / "logs"

    @property
    def worktrees(self) -> Path:
        """Where new ones are made."""
        return self.worktree_folders[-1]

    @property
    def worktree_folders(self) -> list[Path]:
        return [store / "worktrees" for store in self.stores]

    @property
    def agents(self) -> Path:
        """Where agents start, and reach muxdesk's tools."""
        return self.data / "agents"

    @property
    def service_socket(self) -> Path:
        """Where a service in the background listens. The sandbox hides all of `data`."""
        return self.data / "background" / "socket"

    @property
    def only_linked(self) -> Path:
        """It exists while only copies that another computer installed have used this home."""
        return self.data / "only-linked"

    def create(self) -> None:
        for folder in (self.config, *self.stores, self.logs):
            try:
                folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            except OSError as error:
                raise MuxdeskError(
                    f"Cannot create {folder}: {error.strerror}. "
                    "Fix its permissions, or set MUXDESK_HOME to a folder that you can write to."
                ) from error

    def session_logs(self, session_id: str) -> Path:
        return self.logs / session_id

    def mask_memory(self, session_id: str) -> Path:
        return self.session_logs(session_id) / "masks"

    def scratch(self, session_id: str) -> Path:
        """Where a session without a folder runs its commands."""
        *earlier, new = (store / "scratch" / session_id for store in self.stores)
        return next(filter(os.path.isdir, earlier), new)

    def log_path(self, session_id: str, log_id: str) -> Path:
        if not is_id(log_id):
            raise MuxdeskError(f"{log_id!r} is not a log id. Ids look like log_3f9a1c07b2e4.")
        return self.session_logs(session_id) / f"{log_id}.log"

    def find_log(self, log_id: str) -> Path:
        """The log with this id, in whichever session holds it."""
        found = next(self.logs.glob(f"*/{log_id}.log"), None) if is_id(log_id) else None
        if found is None:
            raise MuxdeskError(
                f"There is no log {log_id!r}. Its id is in the note under a filtered result; "
                "logs of deleted sessions and logs past the retention period are gone."
            )
        return found
