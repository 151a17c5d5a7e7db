"""Which files a sandboxed chat may have written, so that nothing outside runs them unasked.

The periods in which it could write are kept for each folder. A command cannot forge a file's
change time, so a file that changed in none of them is not its work. Everything here blocks.
"""

import os
import re
import shutil
import sys
import threading
import time
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from itertools import accumulate, count
from pathlib import Path

from muxdesk.base.errors import MuxdeskError
from muxdesk.base.home import Home
from muxdesk.base.repositories import holds_home

_PERIODS, _MADE = "%periods", "%made"
# Linux stamps files by CLOCK_REALTIME_COARSE, which lags behind the usual clock.
_FILE_CLOCK = 5 if sys.platform == "linux" else time.CLOCK_REALTIME
_SECOND = 10**9
# Each is a mount. A folder with more is hidden whole.
_MAX_HIDDEN = 200
# Nothing runs these, and a hook that asks git needs them.
_GIT_DATA = frozenset(("HEAD", "index", "objects", "refs", "logs", "packed-refs"))
# The variables through which programs find code to run.
_LOADS_CODE = re.compile(
    r"(?<!_)PATH$|^(?:NODE|GEM|LUA|PKG_CONFIG)_PATH|LIB$|^(?:LD|DYLD|GIT|BUNDLE)_|^(?:BASH_)?ENV$"
    r"|OPT(?:ION)?S?$|STARTUP|CONFIG(?:_FILE)?$|(?<!S)RC$|COMMAND$|WRAPPER$|ZDOTDIR"
    r"|^(?:PYTHON|XDG_CONFIG_|CARGO_|GEM_|JAVA_)?HOME$|PYTHONUSERBASE|^VIRTUAL_ENV$"
)
_PATH_IN_VALUE = re.compile(r"(?:(?<![\w./-])\.{1,2})?/[^\s:;'\"]+")
_numbers = count()
_lock = threading.Lock()


def file_clock() -> int:
    """No file that is written from now on gets an earlier time."""
    return time.clock_gettime_ns(_FILE_CLOCK)


class WritingPeriod:
    """From now until `end`, a sandboxed chat may write in the folder. Other processes see it."""

    def __init__(self, folder: Path, since: int | None = None) -> None:
        self._file = _record_of(os.path.realpath(folder))
        self._name = f"{since or file_clock()} {os.getpid()} {next(_numbers)}"
        try:
            os.makedirs(os.path.dirname(self._file), mode=0o700, exist_ok=True)
            _append(self._file, self._name)
        except OSError as error:
            raise MuxdeskError(
                f"The sandbox needs to write {self._file}, and cannot: {error.strerror}. "
                "Free some disk space or fix the folder's permissions."
            ) from error

    def end(self, after_secs: int = 0) -> None:
        # Without this line it lasts until the process ends, which errs on the safe side.
        with suppress(OSError):
            _append(self._file, f"{self._name} {time.time_ns() + after_secs * _SECOND}")


@contextmanager
def writing_period(folder: Path) -> Iterator[None]:
    period = WritingPeriod(folder)
    try:
        yield
    finally:
        period.end()


class _Periods:
    """One folder's file. A line has a start, a process and a number, and then perhaps an end."""

    def __init__(self, file: str, first_line: bytes) -> None:
        self.file, self.first_line, self.offset = file, first_line, 0
        self._open: set[tuple[int, ...]] = set()
        self._ended: list[tuple[int, int]] = []
        self._latest_ends: list[int] = []

    def read(self, data: bytes) -> None:
        *lines, rest = data.split(b"\n")
        self.offset += len(data) - len(rest)
        for line in lines:
            with suppress(ValueError):
                start, pid, number, *end = map(int, line.split())
                (self._open.discard if end else self._open.add)((start, pid, number))
                self._ended += [(start, each) for each in end]
        for start, pid, number in [each for each in self._open if not _is_running(each[1])]:
            with suppress(OSError):
                _append(self.file, f"{start} {pid} {number} {time.time_ns()}")
            self._open.discard((start, pid, number))
            self._ended.append((start, time.time_ns()))
        if len(self._ended) > len(self._latest_ends):
            self._ended.sort()
            self._latest_ends = list(accumulate((end for _, end in self._ended), max))

    @property
    def is_open(self) -> bool:
        return bool(self._open) or max(self._latest_ends[-1:], default=0) > time.time_ns()

    def changed(self, status: os.stat_result) -> bool:
        """The second time still tells after a new link or mode has moved the first."""
        return self._holds(status.st_ctime_ns) or self._holds(status.st_mtime_ns)

    def _holds(self, moment: int) -> bool:
        # Some file systems round down to whole seconds.
        latest = moment + (0 if moment % _SECOND else 2 * _SECOND)
        before = bisect_right(self._ended, (latest, sys.maxsize))
        in_ended = before > 0 and self._latest_ends[before - 1] >= moment
        return in_ended or any(start <= latest for start, *_ in list(self._open))


_known: dict[str, _Periods] = {}


def exposed_folders(root: Path) -> list[str]:
    """Those above, at or below it in which a sandboxed chat could write."""
    real = os.path.realpath(root)
    top = _records()
    walk = os.walk(top + real)
    below = (folder.removeprefix(top) for folder, _, names in walk if _PERIODS in names)
    return list(dict.fromkeys([*_exposed_above(real), *below]))


def is_being_written(root: Path) -> bool:
    return any(periods.is_open for periods in _periods_of(exposed_folders(root)))


def was_written(path: Path) -> bool:
    above = [*_exposed_above(os.path.normpath(path)), *_exposed_above(os.path.realpath(path))]
    return any(_has_changed(str(path), each) for each in _periods_of(above))


def writer_among(file: Path, folders: Iterable[Path]) -> Path | None:
    """One of them in which a sandboxed chat was at work when the file changed."""
    periods = (
        (folder, each) for folder in folders for each in _periods_of(exposed_folders(folder))
    )
    return next((folder for folder, each in periods if _has_changed(str(file), each)), None)


def note_new_repository(git_dir: Path) -> None:
    """Call it within the period. The note lasts until the user trusts the project."""
    with suppress(OSError):
        os.makedirs(folder := f"{_records()}{git_dir}", mode=0o700, exist_ok=True)
        Path(folder, _MADE).touch()


def is_sandbox_made(git_dir: Path) -> bool:
    real = os.path.realpath(git_dir)
    # Git writes the description once. It tells of a repository below the chat's folder.
    traces = (f"{_records()}{real}/{_MADE}", f"{real}/description")
    periods = _periods_of(list(_exposed_above(real)))
    return any(_has_changed(trace, each) for trace in traces for each in periods)


def trust(root: Path) -> None:
    """The user vouches for the files there as they are now."""
    if is_being_written(root):
        raise MuxdeskError("A sandboxed command is still running there. End it, and try again.")
    for folder in exposed_folders(root):
        if Path(folder).is_relative_to(os.path.realpath(root)):
            os.unlink(_record_of(folder))
            Path(last_trust()).touch()


def last_trust() -> str:
    """A file that changes whenever the user trusts a project."""
    return f"{_records()}/%trusted"


def written_paths(*places: Path) -> list[str]:
    """What to hide from a program that reads in these places. A folder stands for all in it."""
    exposed = [(place, each) for place in places for each in exposed_folders(place)]
    periods = _periods_of([each for _, each in exposed])
    # A whole home folder would take too long to search.
    tops = sorted({str(place) if holds_home(Path(each)) else each for place, each in exposed})
    outermost = [each for each in tops if not any(each.startswith(f"{up}/") for up in tops)]
    return [path for top in outermost for path in _written_below(top, periods, is_top=True)]


def without_written(
    variables: Mapping[str, str], folder: Path | None, *, or_writable: bool = False
) -> tuple[dict[str, str], list[str]]:
    """The variables less what leads to code that a sandboxed chat wrote, and those paths.

    Relative paths start in `folder`. `or_writable` is for a program that runs on, and so could
    meet what is written later.
    """
    kept, left_out = dict(variables), []
    top = _records()
    if not os.path.isdir(top):
        return kept, []

    def is_unsafe(path: str) -> bool:
        if folder is None and not os.path.isabs(path):
            return True
        path = os.path.join(folder or "/", path)
        above = [*_exposed_above(os.path.normpath(path), top)]
        above += _exposed_above(os.path.realpath(path), top)
        # The user's own tools are below a home folder, and most of those are read-only there.
        if or_writable and any(not holds_home(Path(each)) for each in above):
            return True
        return any(each.is_open or _has_changed(path, each) for each in _periods_of(above))

    for name, value in variables.items():
        if not _LOADS_CODE.search(name) or name == "HOME":
            continue
        if name.endswith(("PATH", "LIB")):
            entries = value.split(os.pathsep)
            unsafe = [entry for entry in entries if entry and is_unsafe(entry)]
            kept[name] = os.pathsep.join(each for each in entries if each and each not in unsafe)
        else:
            paths = [value] if os.path.isabs(value) else []
            unsafe = list(filter(is_unsafe, {*paths, *_PATH_IN_VALUE.findall(value)}))
            kept[name] = ""
        if not unsafe:
            kept[name] = value
        elif not kept[name]:
            del kept[name]
        left_out += unsafe
    return kept, list(dict.fromkeys(left_out))


def find_program(name: str) -> str | None:
    """On the app's own PATH, which may begin with a project's `.venv/bin`."""
    given = {"PATH": os.environ.get("PATH", os.defpath)}
    return shutil.which(name, path=without_written(given, None)[0].get("PATH", os.defpath))


def _has_changed(path: str, periods: _Periods) -> bool:
    """A link on the way to it, the file, or what a program would find in the folder."""
    links = [str(each) for each in Path(path).parents if each.is_symlink()]
    paths = [path, *links, *_entries(path)]
    # A virtual environment's Python runs its `.pth` files at every start.
    for venv in (Path(path), Path(path).parent):
        if os.path.isfile(venv / "pyvenv.cfg"):
            paths += [f"{venv}/pyvenv.cfg", *_entries(f"{venv}/bin")]
            paths += (e for site in venv.glob("lib*/*/site-packages") for e in _entries(str(site)))
    for each in paths:
        with suppress(OSError):
            # A folder's own time also moves when Python leaves a cache in it.
            if os.path.islink(each) and periods.changed(os.lstat(each)):
                return True
            if os.path.isfile(each) and periods.changed(os.stat(each)):
                return True
            if os.path.isfile(init := f"{each}/__init__.py") and periods.changed(os.stat(init)):
                return True
    return False


def _entries(folder: str) -> list[str]:
    try:
        return [f"{folder}/{name}" for name in os.listdir(folder)]
    except OSError:
        return []


def _written_below(folder: str, periods: list[_Periods], *, is_top: bool = False) -> list[str]:
    found: list[str] = []
    try:
        entries = list(os.scandir(folder))
    except FileNotFoundError:
        return []
    except NotADirectoryError:
        return [folder] * any(each.changed(os.stat(folder)) for each in periods)
    except OSError:
        # One that cannot be listed can still be entered.
        return [folder]
    for entry in entries:
        with suppress(FileNotFoundError):
            if entry.name in _GIT_DATA and folder.endswith("/.git"):
                continue
            if entry.is_dir(follow_symlinks=False):
                found += _written_below(entry.path, periods)
            elif any(each.changed(entry.stat(follow_symlinks=False)) for each in periods):
                # Nothing can be mounted on a link.
                if entry.is_symlink() and not is_top:
                    return [folder]
                found += filter(os.path.exists, [os.path.realpath(entry.path)])
    if len(found) > _MAX_HIDDEN and not is_top:
        return [folder]
    return found


def _periods_of(folders: list[str]) -> list[_Periods]:
    found = []
    for file in map(_record_of, dict.fromkeys(folders)):
        with _lock, suppress(FileNotFoundError), open(file, "rb") as lines:
            first_line = lines.readline()
            if file not in _known or _known[file].first_line != first_line:
                _known[file] = _Periods(file, first_line)
            lines.seek(_known[file].offset)
            _known[file].read(lines.read())
            found.append(_known[file])
    return found


def _exposed_above(path: str, top: str = "") -> Iterator[str]:
    top, folder = top or _records(), ""
    for name in path.rstrip("/").split("/"):
        folder = f"{folder}/{name}" if name else folder
        if not os.access(top + folder, os.F_OK):
            return
        if os.access(f"{top}{folder}/{_PERIODS}", os.F_OK):
            yield folder or "/"


def _records() -> str:
    """A tree that mirrors the folders' paths. The sandbox hides it."""
    return f"{Home.from_environment().data}/sandbox-writes"


def _record_of(folder: str) -> str:
    return f"{_records()}{folder.rstrip('/')}/{_PERIODS}"


def _append(file: str, line: str) -> None:
    with open(file, "a", encoding="ascii") as lines:
        lines.write(f"{line}\n")


def _is_running(pid: int) -> bool:
    try:
        os.kill(pid, 0)
    except OSError:
        return False
    return True
