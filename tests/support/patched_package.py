"""Runs code against a copy of the package, changed as a contributor would change it."""

import shutil
import subprocess
import sys
import textwrap
from pathlib import Path

import muxdesk


def copy_package(folder):
    skipped = shutil.ignore_patterns("ui")
    return shutil.copytree(Path(muxdesk.__file__).parent, folder / "muxdesk", ignore=skipped)


def run_with(package, code):
    """What the code prints."""
    command = [sys.executable, "-c", textwrap.dedent(code)]
    return subprocess.check_output(command, cwd=package.parent, text=True)
