"""Makes the programs that a repository's own config names safe for muxdesk's git to meet.

A sandboxed command may have written that config, so nothing from it may get more rights than that
command had. Filters cannot simply be off: git would then take an unchanged file for a changed one.
"""

import re
import shlex
from pathlib import Path
from typing import Literal

# When those of the repository's own config run. They are confined wherever there is a sandbox.
OwnFilters = Literal["never", "if confined", "always"]

HOOK_KEYS = r"^hook\..*\.command$"
PROGRAM_KEYS = (
    r"^(filter|lfs\.extension)\..*\.(clean|smudge|process|required)$"
    rf"|^merge\..*\.driver$|{HOOK_KEYS}"
)
_USERS_SCOPES = ("system", "global", "unknown", "command")
# What `git lfs install --local` writes. It has to store files, which a confined filter cannot.
_GIT_LFS = re.compile(r"git-lfs (?:(?:clean|smudge)(?: --skip)? -- %f|filter-process(?: --skip)?)")
_BARE_ENVIRONMENT = 'env -i PATH="$PATH" HOME="$HOME"'


def safe_programs(listing: str, root: Path, own_filters: OwnFilters) -> dict[str, str]:
    """The settings to lay over those in `git config -z --show-scope`'s listing of PROGRAM_KEYS."""
    words = listing.split("\0")
    users: dict[str, str] = {}
    own: dict[str, str] = {}
    for scope, entry in zip(words[::2], words[1::2], strict=False):
        key, has_value, value = entry.partition("\n")
        is_users = scope in _USERS_SCOPES or _GIT_LFS.fullmatch(value)
        (users if is_users else own)[key] = value if has_value else "true"
    hooks = {
        key.removesuffix("command") + "enabled": "false"
        for key in users | own
        if key.startswith("hook.")
    }
    off = {key: "false" if key.endswith((".required", ".driver")) else "" for key in own}
    filters = {
        key: value
        for key, value in own.items()
        if key.startswith("filter.") and value != users.get(key) and own_filters != "never"
    }
    if filters:
        from muxdesk.shell.sandbox import filter_confinement

        if confinement := filter_confinement(root):
            filters = _confined(filters, users, confinement)
        elif own_filters != "always":
            filters = {}
    return off | users | filters | hooks


def _confined(
    filters: dict[str, str], users: dict[str, str], confinement: list[str]
) -> dict[str, str]:
    start = f"{_BARE_ENVIRONMENT} {shlex.join(confinement)} /bin/sh -c"
    confined = dict(filters)
    implied: dict[str, str] = {}
    for key, command in filters.items():
        name, _, role = key.rpartition(".")
        if command and role == "process":
            confined[key] = f"{start} {shlex.quote(command)}"
        elif command and role != "required":
            # Git replaces %f with the file's name, quoted, and %% with %.
            script = re.sub("%[%f]", lambda found: '"$1"' if found[0] == "%f" else "%%", command)
            confined[key] = f"{start.replace('%', '%%')} {shlex.quote(script)} filter %f"
            implied |= {f"{name}.clean": "cat", f"{name}.smudge": "cat"}
    missing = {key: value for key, value in implied.items() if not (users | filters).get(key)}
    # Or git would pass a file on unfiltered if the sandbox made the filter fail.
    required = {f"{key.rpartition('.')[0]}.required": "true" for key in implied}
    return confined | missing | required
