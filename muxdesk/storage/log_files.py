"""The files in sessions' log folders: sharing, measuring and deleting them."""

import os
import shutil
import stat
import time
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from muxdesk.base.home import Home
from muxdesk.base.ids import is_id
from muxdesk.conversation.messages import Message
from muxdesk.protocol.config import DiskUse
from muxdesk.storage.errors import explained

# An import gathers its logs in such a folder. No session's id starts with a dot.
STAGING_PREFIX = ".import-"
_SECONDS_PER_DAY = 86_400


def logs_of(home: Home, session_id: str) -> list[Path]:
    return sorted(path for path, _ in _files(home.session_logs(session_id)) if _is_log(home, path))


def share(home: Home, origin_id: str, fork_id: str, history: Iterable[Message]) -> None:
    """Gives a fork the logs that its history names and the records of files and masks, as links."""
    named: set[str | None] = set()
    for result in (result for message in history for result in message.results):
        named.update([result.log_id], (output.log_id for output in result.outputs))
    origin, fork = home.session_logs(origin_id), home.session_logs(fork_id)
    masks = home.mask_memory(origin_id)
    with explained(fork):
        for source, _ in _files(origin):
            is_record = source.is_relative_to(origin / "files") or source == masks
            # A result names the log of its decoded text, and the bytes as written belong with it.
            if is_record or not named.isdisjoint((source.stem, f"{source.stem}-text")):
                target = fork / source.relative_to(origin)
                for folder in reversed(target.relative_to(home.logs).parents):
                    (home.logs / folder).mkdir(mode=0o700, exist_ok=True)
                try:
                    os.link(source, target)
                except OSError:
                    shutil.copy2(source, target)


def remove_session(home: Home, session_id: str) -> None:
    if is_id(session_id):
        sandbox_temp = home.data / "sandbox" / session_id
        for folder in (home.session_logs(session_id), home.scratch(session_id), sandbox_temp):
            shutil.rmtree(folder, ignore_errors=True)


def remove_abandoned_imports(home: Home) -> None:
    for folder in home.logs.glob(f"{STAGING_PREFIX}*"):
        with suppress(OSError):
            if folder.stat().st_mtime < time.time() - _SECONDS_PER_DAY:
                shutil.rmtree(folder)


def delete_logs(home: Home, older_than_days: float, spared_ids: Collection[str] = ()) -> int:
    """Deletes logs that were last written before then, and returns the bytes that this freed."""
    cutoff = time.time() - older_than_days * _SECONDS_PER_DAY
    freed = {}
    for path, status in _files(home.logs):
        if _is_log(home, path) and status.st_mtime <= cutoff and path.stem not in spared_ids:
            with explained(path):
                path.unlink(missing_ok=True)
            freed[status.st_ino] = status.st_size
    return sum(freed.values())


def disk_use(home: Home) -> DiskUse:
    # By inode, because forks share their logs.
    database: dict[int, int] = {}
    logs: dict[int, int] = {}
    other: dict[int, int] = {}
    checkpoints: dict[int, int] = {}
    database_files = {Path(f"{home.database}{suffix}") for suffix in ("", "-wal", "-shm")}
    if home.work:
        other = {status.st_ino: status.st_size for _, status in _files(home.work)}
    for path, status in _files(home.data):
        kind = database if path in database_files else logs if _is_log(home, path) else other
        kind[status.st_ino] = status.st_size
        parts = path.relative_to(home.data).parts
        if parts[0] == "checkpoints" or (parts[0], *parts[2:3]) == ("logs", "files"):
            checkpoints[status.st_ino] = status.st_size
    return DiskUse(
        str(home.data),
        sum(database.values()),
        sum(logs.values()),
        len(logs),
        sum(other.values()),
        sum(checkpoints.values()),
    )


def _is_log(home: Home, path: Path) -> bool:
    return path.suffix == ".log" and path.parent.parent == home.logs and is_id(path.stem)


def _files(folder: Path) -> Iterator[tuple[Path, os.stat_result]]:
    """Regular files at any depth. Links are not followed, and files may vanish meanwhile."""
    for parent, _, names in os.walk(folder):
        for name in names:
            path = Path(parent, name)
            try:
                status = path.lstat()
            except OSError:
                continue
            if stat.S_ISREG(status.st_mode):
                yield path, status
