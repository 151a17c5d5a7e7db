"""Installs the system packages that are missing, or prints the one command that would.

It runs before the virtual environment exists, so it uses the standard library alone.
"""

import argparse
import importlib.util
import os
import platform
import shutil
import subprocess
import sys
from functools import partial
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))

if sys.version_info < (3, 11):  # noqa: UP036 - this script is what tells the user
    sys.exit("muxdesk needs Python 3.11 or newer. Name one, as in: make PYTHON=python3.11 run")

from muxdesk.base.platform import IS_MAC
from muxdesk.base.system_packages import PackageNames, install_command, missing_qt_libraries

EXTRAS = {
    "venv": (
        lambda: importlib.util.find_spec("ensurepip"),
        PackageNames("python3-venv", "python3", "python"),
    ),
    "xvfb": (
        lambda: shutil.which("xvfb-run") and shutil.which("xauth"),
        PackageNames("xvfb xauth", "xorg-x11-server-Xvfb", "xorg-server-xvfb"),
    ),
    "xdotool": (lambda: shutil.which("xdotool"), PackageNames("xdotool", "xdotool", "xdotool")),
    "git": (lambda: shutil.which("git"), PackageNames("git", "git", "git")),
    # What the tests of shells' hooks and git's filters need.
    **{
        name: (partial(shutil.which, name), PackageNames(name, name, name))
        for name in ("zsh", "fish", "tcsh", "direnv", "zoxide", "git-lfs", "git-crypt")
    },
    "gh": (lambda: shutil.which("gh"), PackageNames("gh", "gh", "github-cli")),
    "sshd": (
        lambda: shutil.which("ssh") and shutil.which("sshd", path="/usr/sbin:/usr/bin"),
        PackageNames("openssh-client openssh-server", "openssh-clients openssh-server", "openssh"),
    ),
    "sandbox": (
        lambda: shutil.which("bwrap"),
        PackageNames("bubblewrap", "bubblewrap", "bubblewrap"),
    ),
}
# A Mac has a screen, and no use for these.
ONLY_FOR_LINUX = ("xvfb", "xdotool", "sandbox")


def unsupported_mac() -> str | None:
    """Said before pip starts on a build that would fail."""
    version, _, machine = platform.mac_ver()
    if machine != "arm64":
        return (
            "On a Mac, muxdesk needs Apple silicon, and a Python that is built for it. This one is "
            f"for {machine}, for which the package cryptography has no wheel."
        )
    if int(version.split(".")[0]) < 14:
        return f"muxdesk needs macOS 14 or newer, as its Qt does. This is {version}."
    return None


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--with", dest="extras", nargs="*", default=[], choices=EXTRAS)
    parser.add_argument("--for-ci", action="store_true", help="all that tests would skip without")
    given = parser.parse_args()
    if IS_MAC and (problem := unsupported_mac()):
        print(problem)
        return 1
    asked = [e for e in EXTRAS if e not in ("xvfb", "xdotool")] if given.for_ci else given.extras
    extras = [EXTRAS[name] for name in asked if not (IS_MAC and name in ONLY_FOR_LINUX)]
    missing = missing_qt_libraries() + [names for present, names in extras if not present()]
    if not missing:
        return 0
    command = install_command(missing)
    if command is None:
        wanted = " ".join(names.debian for names in missing)
        print(f"Install your system's equivalent of these Debian packages: {wanted}")
        return 1
    if os.geteuid() != 0:
        print("muxdesk needs some system packages. Install them, then try again:\n")
        print(f"  sudo sh -c '{command}'\n")
        return 1
    environment = {**os.environ, "DEBIAN_FRONTEND": "noninteractive"}
    return subprocess.run(command, shell=True, env=environment).returncode


if __name__ == "__main__":
    sys.exit(main())
