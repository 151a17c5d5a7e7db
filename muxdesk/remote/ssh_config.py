"""Which hosts the user's SSH config names. All else in it is left to `ssh`."""

import glob
import os
import re
import shlex
from collections.abc import Iterator
from pathlib import Path

from muxdesk.base.errors import MuxdeskError
from muxdesk.base.files import decode_text

# `ssh` would take a leading hyphen for an option, and hands the name to a ProxyCommand's shell.
_NAME = re.compile(r"(?:\w[\w.@+-]*@)?\w[\w.+-]*")
_LINE = re.compile(r"\s*(host|include)(?:\s*=|\s)(.*)", re.IGNORECASE)


def checked_name(name: str) -> str:
    if not _NAME.fullmatch(name := name.strip()):
        raise MuxdeskError(
            f"{name!r} cannot name a host. Write HOST or USER@HOST. "
            "For a port or other options, give the host a name in ~/.ssh/config."
        )
    return name


def configured_hosts() -> list[str]:
    folder = Path.home() / ".ssh"
    return list(dict.fromkeys(_names_in(folder / "config", folder, set())))


def _names_in(path: Path, folder: Path, seen: set[str]) -> Iterator[str]:
    if (real := os.path.realpath(path)) in seen or not os.path.isfile(real):
        return
    seen.add(real)
    try:
        text = decode_text(path.read_bytes())
    except OSError:
        return
    for line in filter(None, map(_LINE.match, text.splitlines())):
        try:
            words = shlex.split(line[2], comments=True)
        except ValueError:
            continue
        if line[1].lower() == "host":
            yield from filter(_NAME.fullmatch, words)
            continue
        for word in words:
            for found in sorted(glob.glob(os.path.expanduser(word), root_dir=folder)):
                yield from _names_in(folder / found, folder, seen)
