"""Confines commands with bubblewrap."""

import asyncio
import contextlib
import os
import re
import shutil
import subprocess
from pathlib import Path

from muxdesk.base import advice, platform
from muxdesk.base.errors import MuxdeskError
from muxdesk.base.home import Home
from muxdesk.base.records import record
from muxdesk.base.sandbox_writes import find_program
from muxdesk.shell.git_mounts import inner_repositories, mount_repository, own_repository
from muxdesk.shell.guarded import CREDENTIALS, START_UP_FILES, hook_paths, in_home, resolved
from muxdesk.shell.loopback import Loopback
from muxdesk.shell.mounts import Mounts, real_path

_SHARED_TEMP = "/tmp"
_SPARE_TEMP = "/var/tmp"
_RUNTIME_FOLDERS = ("/run", "/var/run")
# Where NixOS and Guix keep their programs.
_SYSTEM_LINKS = ("/run/current-system", "/run/wrappers")
_AGENT_VARIABLES = (
    *("SSH_AUTH_SOCK", "DBUS_SESSION_BUS_ADDRESS", "XDG_RUNTIME_DIR"),
    *("DISPLAY", "WAYLAND_DISPLAY", "XAUTHORITY", "TMUX"),
)
# Without the network a proxy is out of reach, and would stand between a client and its server.
_PROXY_VARIABLES = (
    "http_proxy",
    "https_proxy",
    "all_proxy",
    "HTTP_PROXY",
    "HTTPS_PROXY",
    "ALL_PROXY",
)
# Root would otherwise keep its capabilities, and could unmount what hides a folder.
_ISOLATE = ("--unshare-all", "--cap-drop", "ALL")
_BLOCKED = re.compile(
    r"read-only file system|permission denied|operation not permitted|resource busy"
    r"|network is unreachable|could(?:n't| not) (?:resolve|connect)|failed to connect"
    r"|failure in name resolution|name or service not known|connection refused"
    r"|\b(?:EROFS|EACCES|EAI_AGAIN|ENOTFOUND|ENETUNREACH)\b|cannot connect to|^bwrap: "
    r"|reftable: transaction",
    re.IGNORECASE | re.MULTILINE,
)
_REFUSED_WRITE = ": Read-only file system"
_PROBE_SECS = 10
_APPARMOR_SWITCH = Path("/proc/sys/kernel/apparmor_restrict_unprivileged_userns")
_APPARMOR_REMEDY = """AppArmor keeps it from making user namespaces. To allow just that, run:
sudo apt install apparmor-profiles
sudo cp /usr/share/apparmor/extra-profiles/bwrap-userns-restrict /etc/apparmor.d/
sudo apparmor_parser -r /etc/apparmor.d/bwrap-userns-restrict"""
# A failure is not remembered, so that a remedy works without a restart.
_working: set[str] = set()


@record
class Confinement:
    """`argv` goes before the command, and confines it only once `loopback` has been joined."""

    argv: tuple[str, ...]
    loopback: str | None
    # What other programs would run, and the command could make or redirect.
    hooks: tuple[str, ...] = ()


def sandbox_problem() -> str | None:
    """Why commands cannot be confined here, if they cannot. It may run bubblewrap."""
    if not platform.IS_LINUX:
        return "The sandbox needs bubblewrap, which exists only on Linux."
    program = find_program("bwrap")
    if program is None:
        return (
            f"The sandbox needs bubblewrap{advice.on_host()}. "
            "Install your system's package named bubblewrap."
        )
    return None if program in _working else _probe(program)


def looks_blocked(output: str, exit_code: int | None) -> bool:
    """After a success most of these words are just text, but a script may carry on past a write."""
    return _BLOCKED.search(output) is not None if exit_code else _REFUSED_WRITE in output


class Sandbox:
    """One session's sandbox. Its commands share a private /tmp and a private loopback."""

    def __init__(self, home: Home, session_id: str) -> None:
        self._home = home
        self._logs = home.session_logs(session_id)
        self._temp = home.data / "sandbox" / session_id
        self.loopback = Loopback()
        # Remembered, so that removing a link to a secret does not uncover it.
        self._secrets: frozenset[Path] = frozenset()
        # By folder. Those that a command makes later are its own, and it may remove them again.
        self._inner_repositories: dict[Path, list[Path]] = {}

    def confine(self, folder: Path, *, network: bool, read_only: bool = False) -> Confinement:
        """How to confine a command. It blocks, and never returns less.

        `read_only` leaves only the private /tmp writable, and no network, not even the session's.
        """
        program = find_program("bwrap")
        if (problem := sandbox_problem()) or program is None:
            raise MuxdeskError(f"The command was not run. {problem}")
        folder, network = folder.resolve(), network and not read_only
        try:
            hooks = [] if read_only else self._hooks(folder)
            view = self._mounts(folder, network, hooks, writable=not read_only)
            mounts = view.arguments()
        except OSError as error:
            raise MuxdeskError(
                f"The command was not run, because its sandbox cannot be set up: {error}."
            ) from error
        loopback = None if network or read_only else self.loopback.path(program)
        unset = _AGENT_VARIABLES if network else (*_AGENT_VARIABLES, *_PROXY_VARIABLES)
        argv = (
            *(program, *_ISOLATE, *(["--share-net"] if network or loopback else []), *mounts),
            *(word for name in unset for word in ("--unsetenv", name)),
            *("--setenv", "TMPDIR", "/tmp", "--setenv", "XDG_CACHE_HOME", "/tmp/.cache"),
            *("--setenv", "npm_config_cache", "/tmp/.cache/npm", "--chdir", str(folder), "--"),
        )
        parents = resolved(map(os.path.dirname, hooks))
        within_reach = (hook for hook, up in zip(hooks, parents, strict=True) if view.can_write(up))
        return Confinement(argv, loopback, tuple(within_reach))

    async def close(self) -> None:
        self.loopback.close()
        # If this instance was never used, the folder may be another process's.
        if self._secrets:
            await asyncio.to_thread(shutil.rmtree, self._temp, ignore_errors=True)

    def _hooks(self, folder: Path) -> list[str]:
        if folder not in self._inner_repositories:
            self._inner_repositories[folder] = inner_repositories(folder)
        inner = self._inner_repositories[folder]
        roots = dict.fromkeys((folder, own_repository(folder) or folder, *inner))
        pointers = [f"{each}/.git" for each in inner if (each / ".git").is_file()]
        own = (path for root in roots for path in hook_paths(root))
        return list(dict.fromkeys((*own, *pointers, *in_home(START_UP_FILES))))

    def _mounts(self, folder: Path, network: bool, hooks: list[str], *, writable: bool) -> Mounts:
        for private in (self._temp.parent, self._temp, self._logs):
            private.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._secrets |= _secrets(self._home)
        if folder in self._secrets:
            raise MuxdeskError(
                f"The command was not run: the sandbox hides {folder}, so it cannot be the "
                "working folder. The user has to choose another folder or access mode."
            )
        mounts = Mounts()
        mounts.replace(real_path(_SHARED_TEMP), self._temp)
        _hide_runtime_folders(mounts, folder)
        root = own_repository(folder) or folder
        if root not in (folder, real_path(_SHARED_TEMP)):
            # Were the rest of the checkout hidden, `git commit -a` would record it as deleted.
            mounts.allow_reading(root)
        (mounts.allow_writing if writable else mounts.allow_reading)(folder)
        mount_repository(mounts, root, writable=writable)
        for hook in filter(os.path.exists, resolved(hooks)):
            mounts.protect(Path(hook))
        _hide_secrets_and_sockets(mounts, self._secrets)
        mounts.allow_reading(real_path(self._logs))
        if network:
            # With systemd, this file is a link into /run.
            mounts.allow_reading(real_path("/etc/resolv.conf"))
        return mounts


def filter_confinement(root: Path) -> list[str] | None:
    """What goes before one of a repository's git filters. None where there is no sandbox.

    The filter has no network, and keeps nothing that it writes.
    """
    program = find_program("bwrap")
    if sandbox_problem() or program is None:
        return None
    mounts = Mounts()
    # Sockets come and go there, and bubblewrap fails if one that it should cover has gone.
    mounts.hide(real_path(_SHARED_TEMP))
    _hide_runtime_folders(mounts, root)
    mounts.allow_reading(root)
    mount_repository(mounts, root, writable=False)
    _hide_secrets_and_sockets(mounts, _secrets(Home.from_environment()))
    return [program, *_ISOLATE, *mounts.arguments(), "--setenv", "TMPDIR", _SPARE_TEMP, "--"]


def _secrets(home: Home) -> frozenset[Path]:
    paths = resolved((home.config, *home.stores, home.logs, *in_home(CREDENTIALS)))
    return frozenset(map(Path, filter(os.path.exists, paths)))


def _hide_runtime_folders(mounts: Mounts, folder: Path) -> None:
    mounts.replace_with_empty(real_path(_SPARE_TEMP))
    for runtime in (*_RUNTIME_FOLDERS, os.environ.get("XDG_RUNTIME_DIR") or "/run"):
        if real_path(runtime) != folder:
            mounts.hide(real_path(runtime))
    for link in _SYSTEM_LINKS:
        mounts.allow_reading(Path(link))


def _hide_secrets_and_sockets(mounts: Mounts, secrets: frozenset[Path]) -> None:
    for secret in secrets:
        mounts.hide(secret)
    for path in map(real_path, platform.bound_socket_paths()):
        if os.path.exists(path) and path.is_socket():
            mounts.hide(path)


def _probe(program: str) -> str | None:
    try:
        trial = subprocess.run(
            [program, *_ISOLATE, *Mounts().arguments(), "--", "/bin/sh", "-c", ":"],
            cwd="/",
            env={},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=_PROBE_SECS,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        return f"bubblewrap does not start: {error}."
    if trial.returncode == 0:
        _working.add(program)
        return None
    failure = f"bubblewrap does not work here ({trial.stderr.decode(errors='replace').strip()})."
    with contextlib.suppress(OSError):
        if _APPARMOR_SWITCH.read_text().strip() == "1":
            return f"{failure} {_APPARMOR_REMEDY}"
    return f"{failure} It needs unprivileged user namespaces, which containers often forbid."
