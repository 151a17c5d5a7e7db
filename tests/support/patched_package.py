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
    subprocess.run([sys.executable, "-c", textwrap.dedent(code)], cwd=package.parent, check=True)
