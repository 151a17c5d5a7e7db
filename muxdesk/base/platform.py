"""Everything that differs between Linux and macOS, or between a checkout and a bundle."""

import contextlib
import fcntl
import os
import signal
import struct
import subprocess
import sys
from collections.abc import Mapping

IS_LINUX = sys.platform == "linux"
IS_MAC = sys.platform == "darwin"

_PR_SET_CHILD_SUBREAPER = 36
_PR_SET_NO_NEW_PRIVS = 38
_SYS_LANDLOCK_CREATE_RULESET = 444
_SYS_LANDLOCK_RESTRICT_SELF = 446
_LANDLOCK_SCOPE_ABSTRACT_UNIX_SOCKET = 1
_NS_GET_USERNS = 0xB701
_CLONE_NEWUSER = 0x10000000
_CLONE_NEWNET = 0x40000000
_COPYFILE_ACL, _COPYFILE_XATTR = 1, 4


def describe() -> str:
    """Such as "Linux x86_64, Debian GNU/Linux 12 (bookworm)"."""
    import platform

    if IS_MAC:
        return f"macOS {platform.mac_ver()[0]} {platform.machine()}"
    release = ""
    with contextlib.suppress(OSError):
        release = platform.freedesktop_os_release()["PRETTY_NAME"]
    return f"{platform.system()} {platform.machine()}, {release}".removesuffix(", ")


def bundle_folder() -> str | None:
    """Where a PyInstaller bundle keeps its libraries. There, `sys.executable` is the app."""
    return getattr(sys, "_MEIPASS", None) if getattr(sys, "frozen", False) else None


def without_bundle(environment: Mapping[str, str]) -> dict[str, str]:
    """Undo what the bundle's loader and Qt's hooks did to the environment."""
    bundle = bundle_folder()
    if bundle is None:
        return dict(environment)
    cleaned = {}
    for name, value in environment.items():
        entries = value.split(os.pathsep)
        kept = [each for each in entries if not f"{each}/".startswith(f"{bundle}/")]
        if kept and not name.startswith(("_PYI_", "_MEIPASS")):
            cleaned[name] = os.pathsep.join(kept)
    if original := cleaned.pop("LD_LIBRARY_PATH_ORIG", None):
        cleaned["LD_LIBRARY_PATH"] = original
    return cleaned


def notification_command(title: str, body: str) -> list[str] | None:
    """What shows a desktop notification, if anything here can. Both texts stay text."""
    import html
    import json

    from muxdesk.base.sandbox_writes import find_program

    title, body = (
        "".join(each if each.isprintable() else " " for each in text) for text in (title, body)
    )
    if IS_MAC:
        show = "display notification (item 2 of argv) with title (item 1 of argv)"
        return ["osascript", "-e", "on run argv", "-e", show, "-e", "end run", "--", title, body]
    # Notification servers read the body, but not the title, as markup.
    body = html.escape(body, quote=False)
    if program := find_program("notify-send"):
        # It expands backslashes in the body.
        body = body.replace("\\", "\\\\")
        return [program, "--app-name=muxdesk", "--icon=muxdesk", "--", title, body]
    if program := find_program("gdbus"):
        service, path = "org.freedesktop.Notifications", "/org/freedesktop/Notifications"
        # gdbus parses each argument as a GVariant, whose strings are quoted as JSON's are.
        texts = [json.dumps(text, ensure_ascii=False) for text in (title, body)]
        return [
            *(program, "call", "--session", "--dest", service, "--object-path", path),
            *("--method", f"{service}.Notify", "--", "muxdesk", "0", "muxdesk", *texts),
            *("[]", "{}", "-1"),
        ]
    return None


def adopt_orphans() -> None:
    """Become the parent of every descendant that loses its own. Only Linux can."""
    if IS_LINUX:
        _call_libc("prctl", _PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def kill_on_hangup(pipe_reader: int, target: int) -> None:
    """Have the kernel kill a process, or a negated group id, when this pipe loses its writer.

    It holds while anyone has the reading end open. Only Linux can.
    """
    if sys.platform == "linux":
        fcntl.fcntl(pipe_reader, fcntl.F_SETOWN, target)
        fcntl.fcntl(pipe_reader, fcntl.F_SETSIG, signal.SIGKILL)
        fcntl.fcntl(pipe_reader, fcntl.F_SETFL, os.O_ASYNC)


def close_abstract_sockets() -> None:
    """Cut this process and its children off from other processes' abstract Unix sockets.

    X11 and some D-Bus set-ups listen on one, and no mount can hide it. Needs Linux 6.12.
    """
    if not IS_LINUX:
        return
    rules = struct.pack("QQQ", 0, 0, _LANDLOCK_SCOPE_ABSTRACT_UNIX_SOCKET)
    ruleset = _call_libc("syscall", _SYS_LANDLOCK_CREATE_RULESET, rules, len(rules), 0)
    if ruleset >= 0:
        _call_libc("prctl", _PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0)
        _call_libc("syscall", _SYS_LANDLOCK_RESTRICT_SELF, ruleset, 0)
        os.close(ruleset)


def join_network(path: str) -> None:
    """Move this process, which must have one thread, into a network namespace. Only Linux can."""
    with contextlib.ExitStack() as opened:
        network = os.open(path, os.O_RDONLY)
        opened.callback(os.close, network)
        # The right to join comes with entering the user namespace that owns it.
        owner = fcntl.ioctl(network, _NS_GET_USERNS)
        opened.callback(os.close, owner)
        for descriptor, kind in ((owner, _CLONE_NEWUSER), (network, _CLONE_NEWNET)):
            if _call_libc("setns", descriptor, kind) != 0:
                raise OSError("the system does not let it join the sandbox's network")


def widen_pipe(descriptor: int, size: int) -> None:
    if sys.platform == "linux":
        with contextlib.suppress(OSError):
            fcntl.fcntl(descriptor, fcntl.F_SETPIPE_SZ, size)


def copy_attributes(source: int, target: int) -> None:
    """Access lists, labels and tags, from one open file to another, as far as they can be."""
    if IS_MAC:
        _call_libc("fcopyfile", source, target, 0, _COPYFILE_ACL | _COPYFILE_XATTR)
    elif sys.platform == "linux":
        for attribute in os.listxattr(source):
            # Any write ends a program's capabilities.
            if attribute != "security.capability":
                with contextlib.suppress(OSError):
                    os.setxattr(target, attribute, os.getxattr(source, attribute))


def process_parents() -> dict[int, int]:
    """The parent of every process."""
    if not IS_LINUX:
        listing = subprocess.run(
            ["/bin/ps", "-A", "-o", "pid=", "-o", "ppid="], capture_output=True
        )
        return {int(pid): int(up) for pid, up in map(bytes.split, listing.stdout.splitlines())}
    parents = {}
    for pid in filter(str.isdigit, os.listdir("/proc")):
        with contextlib.suppress(OSError, IndexError), open(f"/proc/{pid}/stat", "rb", 0) as stat:
            # The name before these fields may hold spaces and brackets.
            parents[int(pid)] = int(stat.read(512).rpartition(b")")[2].split()[1])
    return parents


def process_children(pid: int) -> list[int]:
    with contextlib.suppress(OSError), open(f"/proc/{pid}/task/{pid}/children", "rb") as listed:
        return list(map(int, listed.read().split()))
    return [child for child, parent in process_parents().items() if parent == pid]


def process_name(pid: int) -> str:
    """Empty if it has ended."""
    if not IS_LINUX:
        listing = subprocess.run(["/bin/ps", "-o", "comm=", "-p", str(pid)], capture_output=True)
        return os.path.basename(listing.stdout.decode(errors="replace").strip()).lstrip("-")
    with contextlib.suppress(OSError), open(f"/proc/{pid}/comm", "rb") as name:
        return name.read().decode(errors="replace").strip()
    return ""


def process_folder(pid: int | None) -> str | None:
    """Its working folder. None outside Linux."""
    with contextlib.suppress(OSError):
        return os.readlink(f"/proc/{pid}/cwd")
    return None


def bound_socket_paths() -> set[str]:
    """The absolute paths at which Unix sockets were bound. Empty outside Linux."""
    try:
        with open("/proc/net/unix", "rb") as table:
            rows = [row.rstrip(b"\n").split(None, 7) for row in table]
    except OSError:
        return set()
    return {os.fsdecode(row[7]) for row in rows if len(row) == 8 and row[7].startswith(b"/")}


def _call_libc(function: str, *arguments: int | bytes) -> int:
    import ctypes

    # Variadic functions read whole registers.
    words = [ctypes.c_long(each) if isinstance(each, int) else each for each in arguments]
    return int(getattr(ctypes.CDLL(None), function)(*words))
