"""This very copy of muxdesk, packed for a host, and the command that starts it there."""

import hashlib
import io
import json
import re
import tomllib
import zipfile
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path

from muxdesk import __version__
from muxdesk.base.errors import MuxdeskError
from muxdesk.base.platform import bundle_folder
from muxdesk.base.resources import resource_path
from muxdesk.protocol import hosts, wire
from muxdesk.remote.ssh import Ssh

# In the user's home folder on the host.
FOLDER = ".local/share/muxdesk-remote"
_PACKAGE = Path(__file__).resolve().parents[1]
_FOR_THE_WINDOW = ("pyside6-essentials", "qasync", "mathra")
_PYTHONS = "python3 python3.15 python3.14 python3.13 python3.12 python3.11 python"
_ELSEWHERE = "$HOME/.local/bin:/usr/local/bin:/opt/homebrew/bin:$HOME/.pyenv/shims"
_NO_PYTHON = (
    "muxdesk needs Python 3.11 or newer there, and found none. "
    "Install it, such as with: apt install python3 python3-venv, or brew install python"
)
# It drops the greeting, which was meant for muxdesk, and runs the next line.
_WAIT_FOR_INSTALLER = (
    "import sys,json;read=sys.stdin.buffer.readline;read();print();"
    "print(bytes.fromhex(sys.argv[1]).decode(),flush=True);exec(json.loads(read() or sys.exit()))"
)


def start_command(arguments: str) -> str:
    """One line with no quote, backslash or `!` in it means the same to bash, fish and csh."""
    launcher = f'"$HOME/{FOLDER}/{build()}/muxdesk"'
    missing = wire.encode(hosts.NotInstalled()).hex()
    script = (
        f"if [ -x {launcher} ] && [ -x {launcher}-python ]; then exec {launcher} {arguments}; fi; "
        f"for python in {_PYTHONS}; do "
        f'python=$(PATH="$PATH:{_ELSEWHERE}"; command -v $python) && '
        '"$python" -I -c "import sys;sys.exit(sys.version_info<(3,11))" </dev/null 2>/dev/null && '
        f'exec "$python" -I -c "{_WAIT_FOR_INSTALLER}" {missing} {arguments}; done; '
        f'echo "{_NO_PYTHON}" >&2; exit 1'
    )
    return f"exec /bin/sh -c '{script}'"


def question(host: str) -> str:
    return (
        f"Set up muxdesk {__version__} on {host}? It goes into ~/{FOLDER} there, needs no root, "
        "and downloads its Python packages with pip."
    )


def install(ssh: Ssh, host: str, report: Callable[[str], object]) -> None:
    """When it returns, muxdesk is starting at the far end of the same connection."""
    report("Copying muxdesk")
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in _files().items():
            archive.writestr(name, content)
    order = {"folder": FOLDER, "build": build(), "size": packed.tell(), **_packages()}
    lines = json.dumps(_files()["muxdesk/remote/installer.py"].decode()), json.dumps(order), ""
    # If the installer gives up early, it has said why.
    with suppress(OSError):
        ssh.pipe.connection.sendall("\n".join(lines).encode() + packed.getvalue())
    while isinstance(news := ssh.receive(), hosts.Installing):
        report(str(news.text))
        if news.is_done:
            return
    reason = news.reason if isinstance(news, wire.Refused) else "Its answer made no sense."
    raise MuxdeskError(f"muxdesk cannot be set up on {host}. {reason}")


@cache
def build() -> str:
    digest = hashlib.sha256()
    for name, content in _files().items():
        digest.update(b"%s %d %s" % (name.encode(), len(content), content))
    return f"{__version__}-{digest.hexdigest()[:12]}"


@cache
def _files() -> dict[str, bytes]:
    """Laid out as in a wheel, less the window. Read once, so that they stay those of `build`."""
    resources = resource_path()
    source = _PACKAGE / "_source" if bundle_folder() else _PACKAGE
    paths = {
        f"muxdesk/{path.relative_to(source)}": path
        for path in source.rglob("*.py")
        if not path.is_relative_to(source / "ui")
    }
    for path in resources.rglob("*"):
        if path.is_file():
            paths[f"muxdesk/_resources/{path.relative_to(resources)}"] = path
    return {name: paths[name].read_bytes() for name in sorted(paths)}


def _packages() -> dict[str, list[str]]:
    """What the service needs, and the versions of those and their own needs that run here."""
    from importlib import metadata

    def name_of(requirement: str) -> str:
        return re.split(r"[^\w.-]", requirement)[0].lower()

    if (project := _PACKAGE.parent / "pyproject.toml").is_file():
        declared = tomllib.loads(project.read_text("utf-8"))["project"]["dependencies"]
    else:
        declared = [each for each in metadata.requires("muxdesk") or () if "extra ==" not in each]
    needed = [each for each in declared if name_of(each) not in _FOR_THE_WINDOW]
    versions: dict[str, str] = {}
    waiting = list(map(name_of, needed))
    for name in waiting:
        with suppress(metadata.PackageNotFoundError):
            if name not in versions:
                versions[name] = metadata.version(name)
                needs = metadata.requires(name) or ()
                waiting += (name_of(each) for each in needs if "extra ==" not in each)
    # Not exactly these: the host's Python or C library may be too old for one.
    pins = [f"{name}<={version.partition('+')[0]}" for name, version in sorted(versions.items())]
    return {"requirements": sorted(needed), "constraints": pins}
