"""The files on which a folder's environment may depend, and whether any of them has changed."""

import os
import re
import stat
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from muxdesk.base.files import read_configuration

# Those that programs look for. A hook written in the shell names its own.
_USUAL = (
    *(".envrc", ".env", ".venv", "venv", ".tool-versions", ".nvmrc", ".sdkmanrc"),
    *(f"{dot}mise{local}.toml" for dot in ("", ".") for local in ("", ".local")),
    *("mise/config.toml", ".mise/config.toml", ".config/mise.toml", ".config/mise/config.toml"),
    *(f".{language}-version" for language in ("python", "node", "ruby", "go", "java")),
)
_NAME = re.compile(r"(?:\$\{?\w+\}?/|\./)*([\w.@+/-]+)")
# A project's variables name these, and they change all the time.
_DATA = re.compile(r"\.(?:log|db|sqlite3?|pid|sock)$|^\.*$|^\.git(?:/|$)")
_MAX_TEXT_BYTES = 64 * 1024
_MAX_READ = 50

Stamps = dict[str, tuple[int, int]]
# By the first part of each path.
Names = Mapping[str, frozenset[str]]


def names_in(text: str) -> Names:
    """Every word that could be the relative path of a file."""
    names: dict[str, set[str]] = {}
    for word in {*_NAME.findall(text), *_USUAL}:
        if not _DATA.search(word := word.strip("/")):
            names.setdefault(word.partition("/")[0], set()).add(word)
    return {first: frozenset(words) for first, words in names.items()}


def project_files(folder: Path, names: Names) -> list[str]:
    """The files of these names in the folder and above it. Most of a home's are not a project's."""
    home, found = os.path.expanduser("~"), []
    for each in map(str, (folder, *folder.parents)):
        if f"{home}/".startswith(f"{each.rstrip('/')}/") or each == "/tmp":
            paths = (f"{each.rstrip('/')}/{name}" for name in _USUAL)
            found += [path for path in paths if os.access(path, os.F_OK)]
        else:
            found += _named_in(each, names)
    activated = (f"{path}/bin/activate" if os.path.isdir(path) else path for path in found)
    return list(filter(os.path.lexists, activated))


def named_by(files: Iterable[str]) -> list[str]:
    """What these files may read in turn, as an `.envrc` does with `source`. It need not exist."""
    found = dict.fromkeys(files)
    unread = list(found)
    for path in unread:
        with suppress(OSError):
            if len(unread) < _MAX_READ and os.path.getsize(path) <= _MAX_TEXT_BYTES:
                for word in _words_that_are_read(read_configuration(Path(path))):
                    named = os.path.normpath(os.path.join(os.path.dirname(path), word))
                    if named not in found and not os.path.isdir(named):
                        found[named] = None
                        unread += filter(os.path.isfile, [named])
    return list(found)


def stamps(paths: Iterable[str]) -> Stamps:
    """A link has its own as well as its target's."""
    found = {}
    for path in paths:
        with suppress(OSError, ValueError):
            status = os.lstat(path)
            found[path] = status.st_ctime_ns, status.st_size
            if stat.S_ISLNK(status.st_mode):
                found[path] = max(status.st_ctime_ns, os.stat(path).st_ctime_ns), status.st_size
    return found


def _named_in(folder: str, names: Names) -> Iterator[str]:
    with suppress(OSError):
        for name in os.listdir(folder):
            yield from (f"{folder}/{word}" for word in names.get(name, ()))


def _words_that_are_read(text: str) -> Iterator[str]:
    text = re.sub(r"(?:~|\$HOME|\$\{HOME\})(?=/)", lambda _: os.path.expanduser("~"), text)
    for line in re.findall(r"(?m)^[^#\n]*(?:source|dotenv|file|cat |<|(?<!\S)\. ).*", text):
        yield from (word for word in _NAME.findall(line) if not _DATA.search(word))
