"""The files that a command's arguments may name, and whether it may touch them unasked."""

import glob
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

from muxdesk.base.script import Command
from muxdesk.shell.mounts import real_path
from muxdesk.tools.places import Places
from muxdesk.tools.read_only import descends, follows_links, only_reads

_MAX_MATCHES = 2000
_DEVICES = ("/dev/null", "/dev/stdin", "/dev/stdout", "/dev/stderr")
# What bash would fill in is unknown, or its sets and dot patterns are not Python's.
_UNFORESEEABLE = re.compile(r"\$(?!\?)|[`{\[]|(?:^|/)\.[.*?]*[*?][.*?]*(?:/|$)|^~[+-]")
# These lead elsewhere for the command than they do for muxdesk.
_PER_PROCESS = re.compile(r"^/+(?:proc/(?:self|thread-self|\d+)|dev/fd)\b")
# What sets a path off inside a word, as in `--out=x`, `@list`, `html:x` or `-Wl,-o,x`.
_BEFORE_A_PATH = re.compile(r"[=,@]|:(?!//)|(?<=file:)//")


class _UnforeseeableError(Exception):
    pass


def stays_in_bounds(
    command: Command, cwd: Path, places: Places, *, may_read_outside: bool, trusted_words: int = 1
) -> bool:
    """False if it names a guarded path, or one outside the folder that it might write.

    What a program does with a path is known only for those that only read. The first
    `trusted_words` name the program itself, which may lie anywhere.
    """
    is_read = only_reads(command)
    allowed = {"inside", "logs"} if is_read else {"inside"}
    if is_read and may_read_outside:
        allowed.add("outside")
    if follows_links(command) or (is_read and descends(command) and places.holds_private(cwd)):
        return False
    try:
        for index, word in enumerate(command.words):
            for path in _paths(word, word in command.expanding_words, cwd, is_read=is_read):
                place = places.of(path, to_read=is_read)
                if index < trusted_words and place != "private":
                    continue
                if place not in allowed or (descends(command) and places.holds_private(path)):
                    return False
    except (_UnforeseeableError, OSError, ValueError):
        return False
    return True


def named_paths(word: str, cwd: Path) -> Iterator[Path]:
    """The files that exist and that the word may name, as far as that can be foreseen."""
    word = word.replace("$PWD", str(cwd)).replace("$HOME", "~")
    with suppress(_UnforeseeableError, OSError, ValueError):
        yield from _paths(word, False, cwd, is_read=True)
        if re.search(r"[*?\[]", word):
            yield from (real_path(cwd / name) for name in _matches(os.path.expanduser(word), cwd))


def _paths(word: str, expands: bool, cwd: Path, *, is_read: bool) -> Iterator[Path]:
    """With their links resolved. Most words are no paths, and come out as harmless ones."""
    if expands and _UNFORESEEABLE.search(word):
        raise _UnforeseeableError
    for name in dict.fromkeys(_names(word)):
        # Some programs expand a `~` that bash has left alone.
        for spelled in {name, os.path.expanduser(name)}.difference(_DEVICES):
            for match in (spelled, *(_matches(spelled, cwd) if expands else ())):
                if _PER_PROCESS.search(os.path.normpath(cwd / match)):
                    raise _UnforeseeableError
                path = real_path(cwd / match)
                # A search for `/api/` reads nothing there.
                if not is_read or os.path.lexists(path):
                    yield path


def _names(word: str) -> Iterator[str]:
    yield word
    pieces = _BEFORE_A_PATH.split(word)
    yield from filter(None, pieces)
    if switches := re.match(r"-[A-Za-z0-9]{1,16}", word):
        # Any letter may be the one that takes a value, as in `-o../x` or `-vo/tmp/x`.
        yield from (pieces[0][start:] for start in range(2, max(switches.end(), 3)))
        rest = pieces[0][switches.end() :]
        # In `-Isrc/headers`, `/headers` is no such value.
        if not rest.startswith("/") or os.path.isdir("/" + rest.split("/")[1]):
            yield rest


def _matches(pattern: str, cwd: Path) -> list[str]:
    found = list(islice(glob.iglob(pattern, root_dir=cwd), _MAX_MATCHES + 1))
    # A file named `--output=x` would reach the program as an option.
    if len(found) > _MAX_MATCHES or any(name.startswith("-") for name in found):
        raise _UnforeseeableError
    return found
