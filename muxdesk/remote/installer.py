"""Runs on the host, with the standard library alone: it installs muxdesk, then becomes it.

A build is used only once its launcher exists, and that is written last. Builds that need the same
packages share one virtual environment.
"""

import errno
import fcntl
import hashlib
import io
import json
import os
import shlex
import shutil
import subprocess
import sys
import zipfile
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from typing import Any

_NEEDED_MIB = 400
_CAUSES = ("ERROR: C", "ERROR: No", "ERROR: Failed", "WARNING: Retrying", "The user requested")
_START = (
    "import sys; sys.path.insert(0, sys.argv.pop(1)); "
    "from muxdesk.__main__ import main; sys.exit(main())"
)


class CannotInstallError(Exception):
    pass


def main() -> None:
    order = json.loads(sys.stdin.buffer.readline())
    archive = sys.stdin.buffer.read(order["size"])
    root = Path.home() / order["folder"]
    launcher = root / order["build"] / "muxdesk"
    try:
        root.mkdir(mode=0o700, parents=True, exist_ok=True)
        with open(root / "lock", "ab") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            # Another window may have been first.
            if not (launcher.exists() and launcher.with_name("muxdesk-python").exists()):
                _install(launcher, _environment(root, order), archive)
                with suppress(OSError):
                    _remove_unused(root)
    except (CannotInstallError, OSError) as error:
        is_full = getattr(error, "errno", 0) in (errno.ENOSPC, errno.EDQUOT)
        reason = f"The disk that holds {root} is full." if is_full else str(error)
        print(json.dumps({"$": "protocol.wire.Refused", "reason": reason}), flush=True)
        sys.exit(1)
    _tell("Starting muxdesk", is_done=True)
    os.execv(launcher, [str(launcher), *sys.argv[2:]])


def _tell(text: str, is_done: bool = False) -> None:
    news = {"$": "protocol.hosts.Installing", "text": text, "is_done": is_done}
    print(json.dumps(news), flush=True)


def environment_name(order: dict[str, Any]) -> str:
    wanted = [order["requirements"], order["constraints"], sys.version_info[:2], sys.base_prefix]
    return f"env-{hashlib.sha256(repr(wanted).encode()).hexdigest()[:12]}"


def _environment(root: Path, order: dict[str, Any]) -> Path:
    """Returns its Python."""
    folder = root / environment_name(order)
    python, ready = folder / "bin" / "python", folder / "ready"
    if ready.exists() and python.exists():
        return python
    if not find_spec("ensurepip"):
        raise CannotInstallError(
            f"{sys.executable} cannot make a virtual environment. Install the package "
            f"python3.{sys.version_info.minor}-venv there."
        )
    shutil.rmtree(folder, ignore_errors=True)
    if (free := shutil.disk_usage(root).free >> 20) < _NEEDED_MIB:
        raise CannotInstallError(f"It needs {_NEEDED_MIB} MiB in {root}, and {free} MiB are free.")
    try:
        _tell("Making a virtual environment")
        _run("Python could not make a virtual environment.", sys.executable, "-m", "venv", folder)
        (folder / "constraints.txt").write_text("\n".join(order["constraints"]))
        _run(
            "pip could not install its packages. The host must reach PyPI, or a mirror that its "
            "pip.conf names.",
            *(python, "-m", "pip", "install", "--no-input", "--disable-pip-version-check"),
            *("--no-user", "--prefer-binary", "--retries=2", "--progress-bar=off"),
            *("--constraint", folder / "constraints.txt", *order["requirements"]),
        )
        ready.touch()
    except BaseException:
        shutil.rmtree(folder, ignore_errors=True)
        raise
    return python


def _install(launcher: Path, python: Path, archive: bytes) -> None:
    folder, code = launcher.parent, launcher.with_name("code")
    shutil.rmtree(folder, ignore_errors=True)
    try:
        _tell("Unpacking muxdesk")
        zipfile.ZipFile(io.BytesIO(archive)).extractall(code)
        check = "import sys; sys.path.insert(0, sys.argv[1]); import muxdesk.service.service"
        _run("It does not start with this host's Python.", python, "-c", check, code)
        # It dangles if the system's Python goes, and then muxdesk is set up again.
        launcher.with_name("muxdesk-python").symlink_to(python)
        command = shlex.join([str(python), "-I", "-c", _START, str(code)])
        draft = launcher.with_name("draft")
        draft.write_text(f'#!/bin/sh\nexec {command} "$@"\n')
        draft.chmod(0o700)
        draft.rename(launcher)
    except BaseException:
        shutil.rmtree(folder, ignore_errors=True)
        raise


def _run(failure: str, python: object, *arguments: object) -> None:
    command, lines = [str(python), "-I", *map(str, arguments)], []
    with subprocess.Popen(
        command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
    ) as process:
        assert process.stdout is not None
        for raw in process.stdout:
            lines.append(line := raw.decode(errors="replace").strip())
            if line.startswith("Collecting "):
                _tell(f"Downloading {line.split()[1]}")
            elif line.startswith("Installing collected"):
                _tell("Installing the packages")
    if any(os.strerror(each) in "".join(lines) for each in (errno.ENOSPC, errno.EDQUOT)):
        raise OSError(errno.ENOSPC, "")
    if process.returncode:
        # pip ends with general advice, and names the cause earlier.
        causes = [each for each in lines if each.startswith(_CAUSES)] or lines
        raise CannotInstallError("\n".join([failure, *(each[:300] for each in causes[-6:])]))


def _remove_unused(root: Path) -> None:
    """The last two builds stay, and any whose service is running."""
    builds = sorted(root.glob("*/code"), key=lambda each: each.stat().st_mtime)
    for code in builds[:-2]:
        descriptor = os.open(code, os.O_RDONLY)
        with suppress(BlockingIOError):
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            shutil.rmtree(code.parent)
        os.close(descriptor)
    used = {each.readlink().parents[1] for each in root.glob("*/muxdesk-python")}
    for folder in set(root.glob("env-*")) - used:
        shutil.rmtree(folder)


if __name__ == "__main__":
    main()
