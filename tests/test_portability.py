"""Faults that show only on a supported Python or system other than the one that runs the suite."""

import platform
import re
import runpy
import subprocess
import sys
from pathlib import Path

import pytest

import muxdesk

POSSESSIVE_GROUP = re.compile(r"[^(]\)[*+?]\+")


def test_no_pattern_repeats_a_group_possessively():
    """Before 3.11.5, and so on Debian 12, `re` matches these wrongly. An atomic group is safe."""
    sources = Path(muxdesk.__file__).parent.rglob("*.py")
    assert [each.name for each in sources if POSSESSIVE_GROUP.search(each.read_text("utf-8"))] == []


def test_locking_keeps_the_markers_of_the_project(pytestconfig):
    root = pytestconfig.rootpath
    pins = (root / "requirements.lock").read_text().partition("\n")[2]
    frozen = re.sub(";.*", "", pins)
    command = [sys.executable, "packaging/add_markers.py"]
    assert frozen != pins == subprocess.check_output(command, input=frozen, text=True, cwd=root)


@pytest.mark.parametrize(
    ("version", "machine", "said"),
    [("15.1", "x86_64", "Apple silicon"), ("13.7.2", "arm64", "macOS 14"), ("26.0", "arm64", "")],
)
def test_a_mac_without_wheels_is_told_before_pip_starts(
    pytestconfig, monkeypatch, capsys, version, machine, said
):
    monkeypatch.setattr("muxdesk.base.platform.IS_MAC", True)
    monkeypatch.setattr("muxdesk.base.system_packages.IS_LINUX", False)
    monkeypatch.setattr(platform, "mac_ver", lambda: (version, (), machine))
    monkeypatch.setattr(sys, "argv", ["", "--with", "xvfb", "sandbox"])
    monkeypatch.setattr(sys, "path", [*sys.path])
    monkeypatch.setenv("PATH", "")
    script = runpy.run_path(pytestconfig.rootpath / "packaging/system_packages.py")
    assert script["main"]() == bool(said)
    assert said in capsys.readouterr().out
