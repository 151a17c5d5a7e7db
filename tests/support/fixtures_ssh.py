"""Another machine, which is this one through a real sshd."""

import os
from pathlib import Path

import pytest

from muxdesk.storage.settings.file import SettingsFile
from tests.support.ssh_host import MUXDESK, SSH, SSHD, SshHost


@pytest.fixture
def ssh_host(home, tmp_path_factory, monkeypatch):
    """The settings name this checkout as its muxdesk. Keep that if you write them anew."""
    if not (SSHD and SSH):
        pytest.skip("OpenSSH's client and server are not installed")
    host = SshHost(tmp_path_factory.mktemp("host"), Path.home())
    monkeypatch.setenv("PATH", f"{host.tools}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.delenv("SSH_AUTH_SOCK", raising=False)
    SettingsFile(home).set("hosts.box.command", MUXDESK)
    yield host
    host.close()


@pytest.fixture
async def linked(home, ssh_host, monkeypatch):
    """Makes clients of the host."""
    from tests.support.linked import Linked

    monkeypatch.setattr("muxdesk.remote.link._PAUSE_SECS", 0.02)
    made = []
    yield lambda **options: made.append(Linked(home, **options)) or made[-1]
    for each in made:
        await each.close()
