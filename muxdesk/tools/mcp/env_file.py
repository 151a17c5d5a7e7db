"""A server's `env_file`. It is read at each start, so that its secrets stay out of the settings."""

import re
from pathlib import Path

from muxdesk.base import advice
from muxdesk.base.errors import MuxdeskError
from muxdesk.base.files import read_configuration
from muxdesk.base.sandbox_writes import was_written
from muxdesk.storage.known_secrets import remember_given_to_server

_ENTRY = re.compile(
    r"""[ \t]*(?:(?:export[ \t]+)?(?P<name>[A-Za-z_][\w.-]*)[ \t]*=[ \t]*"""
    r"""(?:'(?P<single>[^'\0]*)'|"(?P<double>(?:[^"\\\0]|\\[^\0])*)"|(?!['"])(?P<bare>[^\n\0]*?)))?"""
    r"""[ \t]*(?:(?<![^\s'"])\#.*)?(?:\n|\Z)"""
)
_ESCAPED = {"n": "\n", '"': '"', "\\": "\\", "$": "$"}


def read_env_file(path: Path) -> dict[str, str]:
    """It blocks."""
    if not path.is_file():
        raise MuxdeskError(
            f"Its env_file {path} does not exist. Create it, and restart the server."
        )
    # A server runs outside the sandbox, and a variable such as NODE_OPTIONS can load any code.
    if was_written(path):
        raise MuxdeskError(
            f"A sandboxed chat may have written its env_file {path}. Check that file, run "
            f"`{advice.command('trust', 'PROJECT')}`, and restart the server."
        )
    try:
        text = read_configuration(path)
    except OSError as error:
        raise MuxdeskError(f"Cannot read its env_file {path}: {error.strerror}.") from None
    values, offset = {}, 0
    while offset < len(text):
        if not (entry := _ENTRY.match(text, offset)):
            # The message leaves the line out: it may be a secret.
            line = text.count("\n", 0, offset) + 1
            raise MuxdeskError(f"Line {line} of {path} must be NAME=value, with its quotes closed.")
        if entry["name"]:
            quoted = re.sub(r"\\(.)", lambda e: _ESCAPED.get(e[1], e[0]), entry["double"] or "")
            values[entry["name"]] = entry["single"] or entry["bare"] or quoted
        offset = entry.end()
    remember_given_to_server(values)
    return values
